"""Draws what the analyses found: on a terminal, as JSON, as a page. Nothing here measures."""
