"""A forecast says when a limit will run out, at the recent pace of all sessions together."""

from enum import StrEnum
from typing import NamedTuple

from ctxleft.quota.windows import QuotaWindow
from ctxleft.window.reading import FULL_PERCENT

PAUSE_SECONDS = 15 * 60
_RECENT_POINTS = 15
_FEWEST_POINTS = 3
_SPREAD = 1.95


class Outlook(StrEnum):
    RAN_OUT = "ran_out"
    RUNS_OUT = "runs_out"
    LASTS = "lasts"
    """The reset comes, or came, first."""
    PAUSED = "paused"
    TOO_LITTLE_MOVEMENT = "too_little_movement"


class Forecast(NamedTuple):
    outlook: Outlook
    runs_out_at: tuple[float, float] | None = None
    """The limit runs out between these moments, by estimate."""


def forecast(window: QuotaWindow, now: float) -> Forecast:
    if window.reached_at is not None:
        return Forecast(Outlook.RAN_OUT)
    if now >= window.ends_at:
        return Forecast(Outlook.LASTS)
    if now - window.read_at > PAUSE_SECONDS:
        return Forecast(Outlook.PAUSED)
    used = window.used_percent
    earlier = [level for level in window.rises if level[1] <= used - _RECENT_POINTS]
    since, was = earlier[-1] if earlier else window.rises[0]
    if used - was < _FEWEST_POINTS:
        return Forecast(Outlook.TOO_LITTLE_MOVEMENT)
    seconds = (FULL_PERCENT - used) * (now - since) / (used - was)
    if now + seconds >= window.ends_at:
        return Forecast(Outlook.LASTS)
    latest = min(now + seconds * _SPREAD, window.ends_at)
    return Forecast(Outlook.RUNS_OUT, (now + seconds / _SPREAD, latest))
