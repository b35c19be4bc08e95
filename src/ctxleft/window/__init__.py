"""Events in; parts, a reading and a forecast out. Nothing here does I/O or knows Codex's files."""
