"""This layer speaks HTTP, server-sent events, WebSocket and zstd, and reads no config."""
