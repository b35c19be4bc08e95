"""Codex's session files, 0.45 to 0.177.3, read as events."""
