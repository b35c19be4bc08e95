"""Keeps a session's text from steering a terminal."""

import re

# Control characters, line separators, and the marks that reorder text.
_STEERS_TERMINAL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: str) -> str:
    """Text from a session, made unable to do anything but be read."""
    return _STEERS_TERMINAL.sub("\ufffd", text)
