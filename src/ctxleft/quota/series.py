"""A series is what one rollout read of one window of a limit."""

import math
from bisect import bisect_left, insort
from collections.abc import Iterable, Iterator
from itertools import groupby, islice
from operator import itemgetter

import msgspec
from msgspec.structs import replace

from ctxleft.index.record import Record
from ctxleft.window.reading import PLAN_LIMIT, SPARKS_LIMIT, QuotaReading

# Codex works the time of a reset out anew for each response, so it wavers.
SAME_RESET_SECONDS = 300
# Some rollouts give this model's own allowance the plan's name.
_SPARK = "codex-spark"

Level = tuple[float, float]
"""At this moment, this percentage was used."""


class Series(msgspec.Struct, array_like=True):
    limit: str
    window_minutes: int | None
    resets_at: float | None
    levels: list[Level]
    account: str | None = None
    plan: str | None = None
    name: str | None = None
    """The provider calls the limit this."""
    charged_to: str = PLAN_LIMIT
    """The requests that brought the readings used this limit, whichever they reported."""
    is_beside_own: bool = False
    """Whether the series' requests reported their own limit too."""
    since: float = math.inf
    """The rollout's requests fell in the window from this moment."""
    until: float = math.inf
    lacks_credits: bool = True
    """Every reading said that the account has none."""

    @classmethod
    def of(cls, reading: QuotaReading, account: str | None) -> "Series":
        window = reading.limit, reading.window_minutes, reading.resets_at
        levels = [(reading.at, reading.used_percent)]
        return cls(*window, levels, account, reading.plan, reading.name)

    def between(self, start: float, end: float) -> "Series":
        first, last = (bisect_left(self.levels, at, key=itemgetter(0)) for at in (start, end))
        return replace(self, levels=self.levels[first:last])

    def changes(self) -> "Series":
        """Keeps the first and the last reading of each level."""
        runs = [list(run) for _, run in groupby(self.levels, itemgetter(1))]
        return replace(self, levels=[level for run in runs for level in run[:: len(run) - 1 or 1]])


def limits_by_model(record: Record) -> dict[str, str]:
    models = {"", *(request.model for request in record.requests)}
    return {model: limit_of(model, record.quota) for model in models}


def limit_of(model: str, readings: Iterable[QuotaReading]) -> str:
    """Returns the limit that a model uses. A model's own allowance bears the model's name."""
    named = {each.name.lower(): each.limit for each in readings if each.name}
    return named.get(model.lower(), SPARKS_LIMIT if _SPARK in model else PLAN_LIMIT)


def latest_series(readings: Iterable[QuotaReading], charged_to: str) -> list[Series]:
    """Takes a heading's readings, and returns the last window of each limit among them."""
    latest: dict[tuple[str, int | None], tuple[Series, QuotaReading]] = {}
    for reading in readings:
        series, last = latest.get(key := (reading.limit, reading.window_minutes), (None, None))
        if series and last and _continues(last, reading):
            insort(series.levels, (reading.at, reading.used_percent))
        else:
            series = replace(Series.of(reading, None), charged_to=charged_to, since=reading.at)
        series.lacks_credits &= reading.has_credits is False
        latest[key] = series, reading
    # A window that the limit's last response lacked, as after a change of plan, is gone.
    found = [
        series
        for series, last in latest.values()
        if all(o.request <= last.request for _, o in latest.values() if o.limit == last.limit)
    ]
    for series in found:
        series.is_beside_own = any(each.limit == charged_to for each in found)
    return found


def series_of(record: Record) -> list[Series]:
    found: list[Series] = []
    latest: dict[tuple[str, int | None, str], tuple[Series, QuotaReading]] = {}
    limits, account = limits_by_model(record), record.account
    reported = {(reading.request, reading.limit) for reading in record.quota}
    last_requests: dict[int, int] = {}
    for reading in _as_of_their_responses(record):
        request = record.requests[reading.request - 1] if reading.request else None
        charged_to = limits[request.model if request else ""]
        key = reading.limit, reading.window_minutes, charged_to
        series, last = latest.get(key, (None, None))
        if _is_stale(reading, last):
            continue
        if series and last and _continues(last, reading):
            series.levels.append((reading.at, reading.used_percent))
        else:
            is_answer = request and request.is_own and not (last and last.request == request.index)
            since = min(request.seconds, reading.at) if request and is_answer else reading.at
            if series:
                series.until = min(series.until, since)
            # A window that is left early may be left for another login.
            if series and reading.at < (series.resets_at or 0):
                account = None
                for sibling in (each for each in found if each.levels[0][0] == reading.at):
                    sibling.account = None
            series = Series.of(reading, account)
            series.charged_to, series.since = charged_to, since
            series.until = reading.resets_at or math.inf
            found.append(series)
        series.is_beside_own |= (reading.request, charged_to) in reported
        series.lacks_credits &= reading.has_credits is False
        latest[key], last_requests[id(series)] = (series, reading), reading.request
    for series in found:
        series.levels.sort()  # A clock may have been set back.
        # One request's reading may be still to come. Two without it have moved to an API key,
        # another provider or another plan.
        later = islice(record.requests, last_requests[id(series)], None)
        unread = list(islice((r for r in later if limits[r.model] == series.charged_to), 2))
        if len(unread) == 2:
            series.until = min(series.until, unread[0].seconds)
    return found


def _as_of_their_responses(record: Record) -> Iterator[QuotaReading]:
    """Codex writes a response's readings only once its tools have run, which can take minutes."""
    first_written = {reading.request: reading.at for reading in reversed(record.quota)}
    for reading in record.quota:
        request = record.requests[reading.request - 1] if reading.request else None
        is_first = reading.at == first_written[reading.request]
        if request and is_first and request.turn == reading.turn and request.seconds:
            yield replace(reading, at=min(request.seconds, reading.at))
        else:
            yield reading


def _is_stale(reading: QuotaReading, last: QuotaReading | None) -> bool:
    """Codex writes its last reading again with every count, however old the reading is."""
    if reading.at > (reading.resets_at or math.inf) + SAME_RESET_SECONDS:
        return True
    is_repeat = last and (last.request, last.used_percent) == (
        reading.request,
        reading.used_percent,
    )
    return bool(last and is_repeat and _continues(last, reading))


def _continues(last: QuotaReading, reading: QuotaReading) -> bool:
    if last.resets_at is None or reading.resets_at is None:
        return reading.used_percent >= last.used_percent / 2
    return abs(reading.resets_at - last.resets_at) <= SAME_RESET_SECONDS
