"""Reads and names the two ends of a period, for the command line and the library alike."""

import re
from datetime import UTC, date, datetime, time, timedelta

from ctxleft.errors import CtxleftError

USAGE_DAYS = 7
RESET = "reset"
"""As a period's start, this word means when the current weekly limit began."""
_MONTHS = 12
_LAST_SECOND = 30_000_000_000
_DAY = timedelta(days=1)
# A unit is a length of time, or a number of calendar months.
_UNITS: dict[str, timedelta | int] = {
    "m|mins?|minutes?": timedelta(minutes=1),
    "h|hrs?|hours?": timedelta(hours=1),
    "d|days?": _DAY,
    "w|wks?|weeks?": timedelta(weeks=1),
    "mos?|mon|months?": 1,
    "y|yrs?|years?": _MONTHS,
}
_SPAN = r"(?:last |past )?(\d+) ?([a-z]+)(?: ago)?"
_DATE = r"(?P<year>\d{4})(?:[-/.](?P<month>\d\d?)(?:[-/.](?P<day>\d\d?))?)?"
_CLOCK = r"(?P<hour>\d\d?)(?P<rest>(?::\d\d){0,2}) ?(?P<half>[ap]m)?"
_ZONE = r"z|utc|[+-]\d\d:?\d\d|\+\d\d"
_DATE_AND_TIME = rf"(?:(?P<word>today|yesterday)|{_DATE})(?:[ t]{_CLOCK})? ?(?P<zone>{_ZONE})?"

When = str | datetime | date | timedelta


def moment(when: When, *, closing: bool = False) -> datetime:
    """Reads a span back from now, or a date or time, which is in the user's zone by default."""
    try:
        found = _as_datetime(when, closing)
        return (found if found.tzinfo else local(found)).astimezone(UTC)
    except (ValueError, OverflowError, OSError) as error:
        raise CtxleftError(f"{when!s} is out of range") from error


def closing_moment(when: When) -> datetime:
    """A period that ends on a day, a month or a year includes all of it."""
    return moment(when, closing=True)


def as_of(when: When) -> datetime:
    """A day or a month that is still under way is asked about as it stands now."""
    end, now = closing_moment(when), datetime.now(UTC)
    return now if moment(when) <= now < end else end


def local(when: datetime) -> datetime:
    """Windows knows the user's zone only from 1970 to 3000. Beyond, today's offset stands in."""
    try:
        return when.astimezone()
    except OSError:
        zone = datetime.now().astimezone().tzinfo
        return when.astimezone(zone) if when.tzinfo else when.replace(tzinfo=zone)


def usage_period(
    since: datetime | None, until: datetime | None, dashes: str = "", days: int = USAGE_DAYS
) -> tuple[datetime, datetime]:
    """Fills in the defaults, in the user's zone. An error puts `dashes` before each end's name."""
    try:
        end = local(until or datetime.now())
        start = local(since or end.replace(tzinfo=None) - days * _DAY)
    except (ValueError, OverflowError, OSError) as error:
        raise CtxleftError("that period is out of range") from error
    if start >= end:
        raise CtxleftError(f"{dashes}since must be before {f'{dashes}until' if until else 'now'}")
    return start, end


def period_title(since: datetime | None, until: datetime | None) -> str:
    """Returns a heading for the command line's period."""
    start, end = usage_period(since, until, dashes="--")
    if not until:
        return f"Since {start:%Y-%m-%d %H:%M}" if since else f"Last {USAGE_DAYS} days"
    if start.time() == end.time() == time():
        return f"{start.date()} to {end.date() - _DAY}"
    other_day = "" if end.date() == start.date() else f"{end.date()} "
    return f"{start:%Y-%m-%d %H:%M} to {other_day}{end:%H:%M}"


def timestamp(seconds: float) -> str:
    """Spells a moment for JSON. One from a damaged clock becomes the nearest that can be spelt."""
    return datetime.fromtimestamp(int(min(max(seconds, 0), _LAST_SECOND)), UTC).isoformat()


def _as_datetime(when: object, closing: bool) -> datetime:
    """Each is made anew, since the subclasses that pandas has behave otherwise."""
    match when:
        case str():
            return _as_datetime(_parsed(when, closing), closing)
        case datetime():
            return datetime.combine(when.date(), when.timetz())
        case date():
            return datetime.combine(when, time()) + closing * _DAY
        case timedelta() if when < timedelta():
            raise CtxleftError("a span counts back from now, so it cannot be negative")
        case timedelta():
            return datetime.now(UTC) - timedelta(seconds=when.total_seconds())
    raise CtxleftError(
        f'expected a date, a datetime, a timedelta or text such as "7d", not {type(when).__name__}'
    )


def _parsed(text: str, closing: bool) -> date | timedelta:
    words = re.sub(" +", " ", text.strip(" ").lower())
    if words == "now":
        return timedelta()
    if found := re.fullmatch(_DATE_AND_TIME, words):
        try:
            return _on_calendar(found, closing)
        except ValueError as error:
            raise CtxleftError(f"{text!r} is not on the calendar or the clock") from error
    if found := re.fullmatch(_SPAN, words):
        count = int(found[1])
        # Nobody means months by 30m, but many do by 3m and by 18M.
        if found[2] == "m" and (0 < count <= _MONTHS or "M" in text):
            raise CtxleftError(f"{text!r} could be minutes or months: say {count}min or {count}mo")
        for names, unit in _UNITS.items():
            if re.fullmatch(names, found[2]):
                length = count * unit
                return _months_on(datetime.now(), -length) if isinstance(length, int) else length
    for read in date.fromisoformat, datetime.fromisoformat:
        try:
            return read(text)
        except ValueError:
            continue
    raise CtxleftError(f"{text!r} is not a span such as 12h or 7d, or a date such as 2026-01-31")


def _on_calendar(found: re.Match[str], closing: bool) -> datetime:
    offset = found["zone"] and found["zone"].replace("utc", "z").upper()
    zone = time.fromisoformat(f"00:00{offset}").tzinfo if offset else None
    if found["word"]:
        day = datetime.now(zone).date() - (found["word"] == "yesterday") * _DAY
    else:
        day = date(int(found["year"]), int(found["month"] or 1), int(found["day"] or 1))
    if found["hour"]:
        hour = int(found["hour"])
        if found["half"] and 1 <= hour <= 12:
            hour = hour % 12 + 12 * (found["half"] == "pm")
        return datetime.combine(day, time.fromisoformat(f"{hour:02}{found['rest']}"), zone)
    start = datetime.combine(day, time(), zone)
    if found["word"] or found["day"]:
        return start + closing * _DAY
    return _months_on(start, closing * (1 if found["month"] else _MONTHS))


def _months_on(start: datetime, months: int) -> datetime:
    """A day that the new month lacks becomes its last."""
    year, month = divmod(start.year * _MONTHS + start.month + months, _MONTHS)
    last = date(year, month + 1, 1) - _DAY
    return start.replace(last.year, last.month, min(start.day, last.day))
