"""Reads the two ends of a period, for the command line and the library alike."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta

from ctxleft.errors import CtxleftError

USAGE_DAYS = 7
_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}

When = str | datetime | date | timedelta


def moment(when: When) -> datetime:
    """Reads a span back from now, or a date or time, which is in the user's zone by default."""
    try:
        return _as_datetime(when).astimezone(UTC)
    except (ValueError, OverflowError, OSError) as error:
        raise CtxleftError(f"{when!s} is out of range") from error


def closing_moment(when: When) -> datetime:
    """A period that ends on a date includes all of that day."""
    with suppress(ValueError, OverflowError):
        day = date.fromisoformat(when) if isinstance(when, str) else when
        if isinstance(day, date) and not isinstance(day, datetime):
            when = day + timedelta(days=1)
    return moment(when)


def usage_period(
    since: datetime | None, until: datetime | None, dashes: str = ""
) -> tuple[datetime, datetime]:
    """Fills in the defaults, in the user's zone. An error puts `dashes` before each end's name."""
    try:
        end = (until or datetime.now()).astimezone()
        start = (since or end - timedelta(USAGE_DAYS)).astimezone()
    except (ValueError, OverflowError, OSError) as error:
        raise CtxleftError("that period is out of range") from error
    if start >= end:
        raise CtxleftError(f"{dashes}since must be before {f'{dashes}until' if until else 'now'}")
    return start, end


def _as_datetime(when: object) -> datetime:
    """Each is made anew, since the subclasses that pandas has behave otherwise."""
    match when:
        case str():
            return _as_datetime(_parsed(when))
        case datetime():
            return datetime.combine(when.date(), when.timetz())
        case date():
            return datetime.combine(when, time())
        case timedelta() if when < timedelta():
            raise CtxleftError("a span counts back from now, so it cannot be negative")
        case timedelta():
            return datetime.now(UTC) - timedelta(seconds=when.total_seconds())
    raise CtxleftError(
        f'expected a date, a datetime, a timedelta or text such as "7d", not {type(when).__name__}'
    )


def _parsed(text: str) -> datetime | timedelta:
    if span := re.fullmatch(r"(\d+) ?([mhdw])", text):
        return timedelta(**{_UNITS[span[2]]: int(span[1])})
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        raise CtxleftError(
            f"{text!r} is not a span such as 12h or 7d, or a date such as 2026-01-31"
        ) from None
