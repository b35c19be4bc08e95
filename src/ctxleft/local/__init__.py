"""A local model's own server is asked for its window and its counts."""
