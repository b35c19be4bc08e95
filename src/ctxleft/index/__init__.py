"""The index finds sessions, folds each once, and keeps what the fold learned."""
