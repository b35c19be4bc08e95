"""Recognises where each piece of a request comes from, and names it as a person would."""
