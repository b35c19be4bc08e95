"""The questions that ctxleft answers, as plain records for a view to draw."""
