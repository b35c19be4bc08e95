"""The proxy forwards Codex's requests and records them, also behind the app-server relay."""
