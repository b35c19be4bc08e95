"""Rebuilds the server's own layout of a request, and counts it in o200k tokens."""
