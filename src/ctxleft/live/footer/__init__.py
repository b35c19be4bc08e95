"""The status line provider that Codex polls."""
