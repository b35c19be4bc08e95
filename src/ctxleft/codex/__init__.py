"""All that ctxleft knows of Codex: its files, its wording, its config and how to start it."""
