"""How much of the context window a Codex session really has left, and what fills it."""
