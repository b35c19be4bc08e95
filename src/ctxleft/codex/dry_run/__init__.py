"""Has Codex build its first request without sending it to a model."""
