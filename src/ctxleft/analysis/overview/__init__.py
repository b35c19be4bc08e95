"""All of the user's threads at a glance, from the head and tail of each file."""
