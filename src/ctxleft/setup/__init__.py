"""Setup is the only code that writes a user's files."""
