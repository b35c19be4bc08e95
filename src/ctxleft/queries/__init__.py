"""A query answers one question about sessions from the index."""
