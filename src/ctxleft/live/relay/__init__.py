"""Stands between Codex's app-server and its client, and adds to the usage notifications."""
