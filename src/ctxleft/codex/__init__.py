"""Holds all that ctxleft knows of Codex: its files, its config and how to start it."""
