"""What the server counts: its layout of a request, in o200k tokens."""
