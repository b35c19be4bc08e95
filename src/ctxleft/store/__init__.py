"""ctxleft keeps counts and labels, in files that only the user can read."""
