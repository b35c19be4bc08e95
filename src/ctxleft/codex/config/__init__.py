"""Codex's config.toml: reading it, editing it, and the keys that matter to us."""
