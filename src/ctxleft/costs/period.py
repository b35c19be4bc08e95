"""A period's rollouts are found, folded where they have changed, and priced."""

import math
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from functools import cache, partial
from pathlib import Path

from ctxleft.codex.catalog import Catalog, RolloutFile, ids_in_name
from ctxleft.costs.causes import Costs, costs_of
from ctxleft.costs.rates import Rates
from ctxleft.errors import CtxleftError, SessionWarning
from ctxleft.index.index import Index, left_out
from ctxleft.index.locate import remembered, resolved
from ctxleft.index.record import Depth, Heading, Record

_DAY_IN_NAME = re.compile(r"rollout-(\d{4}-\d\d-\d\d)T")
# A name gives the day in the zone where the file was written, which may not be this one.
_ZONES_APART = timedelta(days=2)


class Period:
    """A period is some rollouts, and of those the requests from `start` to just before `end`."""

    def __init__(
        self, index: Index, paths: list[str], start: float = -math.inf, end: float = math.inf
    ) -> None:
        self.index, self.paths, self.start, self.end = index, paths, start, end
        self.warnings: list[SessionWarning] = []
        """Once the period has been read, these name what was damaged or left out."""

    @classmethod
    def between(
        cls,
        index: Index,
        since: datetime | None = None,
        until: datetime | None = None,
        directory: Path | None = None,
    ) -> "Period":
        """`directory` keeps the sessions in or under it. The newest are read first."""
        start = since.timestamp() if since else -math.inf
        is_here = cache(partial(_is_under, directory.resolve())) if directory else None
        with remembered(Catalog.at_home()) as catalog:
            files = [file for file in catalog.rollouts() if _may_overlap(file, start, until)]
            if is_here:
                files = [f for f in files if not f.read_origin() or is_here(f.read_cwd())]
        paths = [file.location for file in reversed(files)]
        period = cls(index, paths, start, until.timestamp() if until else math.inf)
        period.warnings += catalog.warnings
        return period

    @classmethod
    def of_session(cls, index: Index, path: Path) -> "Period":
        """A session also paid for the requests in the rollouts that its reverts left."""
        thread_id, rollout_id = ids_in_name(path.name)
        files = Catalog.around(path).rollouts() if thread_id != rollout_id else []
        left = [f for f in files if f.thread_id == thread_id and f.rollout_id != rollout_id]
        return cls(index, [*(file.location for file in left), str(path.absolute())])

    def keep_newest(self, count: int) -> None:
        """Keeps the rollouts with the latest requests, so that no others are folded in full."""
        by_time = sorted(self._in_period(Depth.REQUESTS), key=lambda found: -found[1][1])
        self.paths = [path for path, _ in by_time[:count]]

    def costs(self, rates: Rates, depth: Depth = Depth.ITEMS) -> list[Costs]:
        """Only a rollout that an end of the period cuts through is priced anew each time."""
        found, price = [], partial(costs_of, rates=rates)
        key = ascii([rates.checksum, time.tzname, time.timezone])  # Days are the user's own.
        for path, (first, last) in self._in_period(depth):
            with suppress(CtxleftError):  # The file has gone since its heading was read.
                if self.start <= first and last < self.end:
                    found.append(self.index.derived(path, depth, key, price, Costs))
                else:
                    record = self.index.record(path, depth)
                    found.append(costs_of(record, rates, self.start, self.end))
        return found

    def records(self) -> Iterator[Record]:
        """A record is whole, so it may hold requests from outside the period too."""
        for path, _ in self._in_period(Depth.ITEMS):
            with suppress(CtxleftError):
                yield self.index.record(path, Depth.ITEMS)

    def _in_period(self, depth: Depth) -> Iterator[tuple[str, tuple[float, float]]]:
        self.index.refresh(self.paths, depth)
        warnings = dict.fromkeys(self.warnings)
        for path in self.paths:
            try:
                heading = self.index.heading(path, depth)
            except (CtxleftError, OSError) as error:
                warnings[left_out(error)] = None
                continue
            own = heading.own_period
            if own is None or (own[0] < self.end and own[1] >= self.start):
                warnings |= dict.fromkeys(_damage(heading))  # It may be why there is no request.
                if own:
                    yield path, own
        self.warnings = list(warnings)


def _damage(heading: Heading) -> Iterator[SessionWarning]:
    for code, message in heading.damage:
        yield SessionWarning(code, f"{heading.session.path}: {message}")


def _is_under(directory: Path, cwd: str | None) -> bool:
    place = resolved(cwd)
    return bool(place and place.is_relative_to(directory))


def _may_overlap(file: RolloutFile, start: float, until: datetime | None) -> bool:
    """A file that gives no time is tried, so that a warning names it."""
    if until and (day := _DAY_IN_NAME.search(file.location)):
        with suppress(OverflowError):
            if day[1] > (until + _ZONES_APART).date().isoformat():
                return False
    if 0 < file.modified_ns / 1e9 < start:
        return False
    # Copying an old file makes it look new, so its last line is asked too.
    return file.location.endswith(".zst") or not 0 < file.read_activity().last_line_at < start
