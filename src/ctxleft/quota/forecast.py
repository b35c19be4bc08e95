"""A forecast says when a limit will run out, at the recent pace of all sessions together."""

import math
from bisect import bisect_right
from collections.abc import Iterator
from enum import StrEnum
from itertools import pairwise
from operator import itemgetter
from statistics import median, median_high
from typing import NamedTuple

from ctxleft.quota.series import Level
from ctxleft.quota.windows import ROUNDING_POINTS, QuotaWindow
from ctxleft.window.reading import DAY_SECONDS, FULL_PERCENT

PAUSE_SECONDS = 15 * 60
_FEWEST_POINTS, _FEWEST_RISES = 3, 2
# The middle one of three paces follows a lasting change, and ignores a burst.
_RECENT_RISES = 5, 15, 45
_MOST_DAYS = 7
_SPREAD = 2
# Work that needs longer than this will probably meet a night.
_SITTING_SECONDS = 3 * 60 * 60


class Outlook(StrEnum):
    RAN_OUT = "ran_out"
    RUNS_OUT = "runs_out"
    TOO_CLOSE = "too_close"
    """The reset comes first at this pace, but not at twice the pace."""
    LASTS = "lasts"
    """The reset comes, or came, first."""
    HELD = "held"
    """The window stands still, since another of the account's limits is out."""
    PAUSED = "paused"
    TOO_LITTLE_MOVEMENT = "too_little_movement"


class Forecast(NamedTuple):
    outlook: Outlook
    runs_out_at: tuple[float, float] | None = None
    """The limit runs out between these moments, by estimate. The reset cuts the range short."""


def forecast(window: QuotaWindow, now: float) -> Forecast:
    if window.reached_at is not None:
        return Forecast(Outlook.RAN_OUT)
    if now >= window.ends_at:
        return Forecast(Outlook.LASTS)
    if now < window.held_until:
        return Forecast(Outlook.HELD)
    if now - _last_used_at(window) > PAUSE_SECONDS:
        return Forecast(Outlook.PAUSED)
    moved = window.used_percent - window.from_percent
    if len(window.rises) <= _FEWEST_RISES or moved < _FEWEST_POINTS:
        return Forecast(Outlook.TOO_LITTLE_MOVEMENT)
    seconds = _seconds_left(window, now)
    if now + seconds >= window.ends_at:
        is_close = now + seconds / _SPREAD < window.ends_at
        return Forecast(Outlook.TOO_CLOSE if is_close else Outlook.LASTS)
    # Both ends are rounded inwards, so that whole seconds do not widen the range.
    earliest = math.floor(now + seconds / _SPREAD) + 1
    latest = math.floor(now + (earliest - now) * _SPREAD**2)
    return Forecast(Outlook.RUNS_OUT, (min(earliest, window.ends_at), min(latest, window.ends_at)))


def _last_used_at(window: QuotaWindow) -> float:
    """A reading that came with no request shows work only by a rise that is more than rounding."""
    worked = [each.levels[-1] for each in window.series if each.since < math.inf]
    at, used = max(worked, default=(window.read_at, 0))
    rose_at, highest = window.rises[-1]
    return max(at, rose_at) if highest - used > ROUNDING_POINTS else at


def _seconds_left(window: QuotaWindow, now: float) -> float:
    rises, left = window.rises, FULL_PERCENT - window.used_percent
    since = max(rises[-1][0], window.held_until)
    moments = [at for at, _ in window.levels if at >= since]
    gaps = (later - earlier for earlier, later in pairwise([since, *moments, now]))
    flat_seconds = sum(gap for gap in gaps if gap <= PAUSE_SECONDS)
    recent = median(_at_pace_of(rises[-count - 1 :], left, flat_seconds) for count in _RECENT_RISES)
    if recent < _SITTING_SECONDS:
        return recent
    return median([recent, *_as_on_earlier_days(rises, left, now)])


def _at_pace_of(rises: list[Level], left: float, flat_seconds: float) -> float:
    """Returns the seconds that `left` points take. `flat_seconds` of work followed the last rise.

    A gap counts for at most half the time ahead, since a break that long seldom comes again so
    soon. What was used elsewhere in a pause counts no faster than the usual pace.
    """
    steps = [(max(at - then, 0.1), used - was) for (then, was), (at, used) in pairwise(rises)]
    usual = median_high(seconds / points for seconds, points in steps)
    longest = usual * max(left / 2, _RECENT_RISES[0])
    all_seconds, all_points = flat_seconds, 0.0
    for seconds, points in steps:
        counted = min(seconds, longest)
        all_seconds += counted
        all_points += min(points, counted / usual) if seconds > PAUSE_SECONDS else points
    return left * all_seconds / all_points


def _as_on_earlier_days(rises: list[Level], left: float, now: float) -> Iterator[float]:
    """Yields how long `left` points take if the last day repeats, or the last two, and so on."""
    for days in range(1, min(int((now - rises[0][0]) / DAY_SECONDS), _MOST_DAYS) + 1):
        start = now - days * DAY_SECONDS
        _, was = rises[bisect_right(rises, start, key=itemgetter(0)) - 1]
        if gained := rises[-1][1] - was:
            repeats = math.ceil(left / gained) - 1
            rest = left - repeats * gained
            at = next((at for at, used in rises if used - was >= rest), now)
            yield repeats * days * DAY_SECONDS + at - start
