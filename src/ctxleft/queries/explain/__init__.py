"""Explain why a session is so full, what came back, and which calls brought it."""
