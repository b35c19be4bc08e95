"""One session: finding it, reading it, and following it."""
