"""ctxleft raises only one error on purpose, and otherwise gives warnings."""

from collections.abc import Iterable
from typing import NamedTuple, TypedDict


class CtxleftError(Exception):
    """ctxleft cannot work with this input or set-up. The message is one line naming the cause."""


class SessionWarning(NamedTuple):
    """A warning's code is for programs and stays the same. Its message may change."""

    code: str
    message: str


class WarningFields(TypedDict):
    warnings: list[str]
    warning_codes: list[str]


def warning_fields(warnings: Iterable[SessionWarning]) -> WarningFields:
    """Returns the two lists that every document gives its warnings in."""
    listed = list(warnings)
    return {"warnings": [c.message for c in listed], "warning_codes": [c.code for c in listed]}
