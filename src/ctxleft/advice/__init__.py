"""Advice says what to change, by replaying the user's own sessions under each change."""
