"""Cuts valid TOML into statements that know their full key, and join up to the same text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import tomli

Key = tuple[str, ...]

_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_UP_TO_EQUALS = re.compile(r"""(?:[^"'=]|"(?:\\.|[^"\\])*"|'[^']*')*""")


class Kind(Enum):
    BLANK = auto()
    COMMENT = auto()
    HEADER = auto()
    ASSIGNMENT = auto()


@dataclass(frozen=True)
class Statement:
    kind: Kind
    text: str
    section: Key
    """The header that it is, or stands under."""
    key: Key = ()
    """From the root of the document. Empty for blank lines and comments."""


def statements_of(text: str) -> Iterator[Statement]:
    section: Key = ()
    pending = ""
    for line in _LINE.findall(text):
        pending += line
        try:
            parsed = tomli.loads(pending)
        except tomli.TOMLDecodeError:
            continue  # a string or an array goes on in the next line
        if not parsed:
            yield Statement(Kind.COMMENT if pending.strip() else Kind.BLANK, pending, section)
        elif pending.lstrip().startswith("["):
            section = _only_key(parsed)
            yield Statement(Kind.HEADER, pending, section, section)
        else:
            name = _UP_TO_EQUALS.findall(pending)[0]
            key = section + _only_key(tomli.loads(f"{name} = 0"))
            yield Statement(Kind.ASSIGNMENT, pending, section, key)
        pending = ""


def is_within(key: Key, outer: Key) -> bool:
    return key[: len(outer)] == outer


def _only_key(parsed: Any) -> Key:
    if not (parsed and isinstance(parsed, dict)):
        return ()
    [(name, inner)] = parsed.items()
    return (name, *_only_key(inner))
