"""Putting ctxleft into Codex's footer, and taking it out again."""
