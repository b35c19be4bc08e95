"""Naming gives each item a label, and each call the name of its command or file."""
