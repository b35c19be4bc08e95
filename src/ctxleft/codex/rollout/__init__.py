"""Read the session files of Codex 0.45 to 0.177.3 as events."""
