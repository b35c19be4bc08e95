"""This layer runs beside Codex. When measuring fails here, Codex carries on."""
