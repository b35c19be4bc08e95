"""HTTP, server-sent events, WebSocket and zstd. Knows nothing of how Codex is configured."""
