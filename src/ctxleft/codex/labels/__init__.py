"""This package recognises where each piece of a request comes from, and names it."""
