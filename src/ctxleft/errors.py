"""The one error that ctxleft raises on purpose, and the warnings that it gives instead."""

from collections.abc import Iterable
from typing import NamedTuple, TypedDict


class CtxleftError(Exception):
    """Input or a set-up that ctxleft cannot work with. The message is one line naming the cause."""


class Caution(NamedTuple):
    """A warning. Its code is for programs and stays; its message is for people and may change."""

    code: str
    message: str


class WarningFields(TypedDict):
    warnings: list[str]
    warning_codes: list[str]


def warning_fields(cautions: Iterable[Caution]) -> WarningFields:
    """The two lists that every document gives its warnings in."""
    listed = list(cautions)
    return {"warnings": [c.message for c in listed], "warning_codes": [c.code for c in listed]}
