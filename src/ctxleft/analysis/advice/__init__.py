"""What to change: the user's own sessions, replayed under each change."""
