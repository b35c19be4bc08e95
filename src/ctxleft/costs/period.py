"""A period's rollouts are found, folded where they have changed, and priced."""

import math
import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from typing import TypeVar

from ctxleft.codex.catalog import FOLDERS, Catalog, RolloutFile, ids_in_name
from ctxleft.codex.home import codex_homes
from ctxleft.codex.projects import Projects, Site
from ctxleft.costs.causes import Cause, Costs, costs_of
from ctxleft.costs.rates import Rates
from ctxleft.costs.selection import Filter, Selection
from ctxleft.errors import CtxleftError, SessionWarning
from ctxleft.index.index import Index, Question, left_out
from ctxleft.index.locate import locate, remembered
from ctxleft.index.record import Depth, Heading, Record

T = TypeVar("T")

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
        self._projects: Projects | None = None
        self._keeps: Filter | None = None
        self._renames_files = True

    @classmethod
    def of(cls, index: Index, selection: Selection) -> "Period":
        """The newest rollouts are read first."""
        since, until = selection.since, selection.until
        start = since.timestamp() if since else -math.inf
        if selection.session is None:
            with remembered(Catalog.at_home()) as catalog:
                files = [file for file in catalog.rollouts() if _may_overlap(file, start, until)]
            paths, warnings = [file.location for file in reversed(files)], catalog.warnings
        else:
            located = locate(selection.session)
            paths, warnings = _rollouts_of(located.path), located.warnings
        period = cls(index, paths, start, until.timestamp() if until else math.inf)
        period.warnings += warnings
        if selection.directory or selection.project is not None:
            period._narrow(selection)
        return period

    @classmethod
    def of_session(cls, index: Index, path: Path) -> "Period":
        """Files keep the names that the session's own screens give them."""
        period = cls(index, _rollouts_of(path))
        period._renames_files = False
        return period

    def keep_newest(self, count: int) -> None:
        """Keeps the rollouts with the latest requests, so that no others are folded in full."""
        by_time = sorted(self._in_period(Depth.REQUESTS), key=lambda found: -found[2][1])
        self.paths = [path for path, *_ in by_time[:count]]

    def costs(self, rates: Rates, depth: Depth = Depth.ITEMS) -> list[Costs]:
        """Only a rollout that the selection cuts through is priced anew each time."""
        found, price = [], partial(costs_of, rates=rates)
        key = ascii([rates.checksum, time.tzname, time.timezone])  # Days are the user's own.
        ask = partial(Index.derived, depth=depth, key=key, derive=price, as_type=Costs)
        rollouts = list(self._in_period(depth, ask))
        self._projects = self._projects or Projects(heading.start for _, heading, _ in rollouts)
        homes = {f"{home / each}{os.sep}": str(home) for home in codex_homes() for each in FOLDERS}
        for path, heading, (first, last) in rollouts:
            with suppress(CtxleftError):  # The file has gone since its heading was read.
                elsewhere = self.directories_left_out(heading)
                if self.start <= first and last < self.end and not elsewhere:
                    costs = ask(self.index, path)
                else:
                    record = self.index.record(path, depth)
                    costs = costs_of(record, rates, self.start, self.end, elsewhere)
                home = next((name for tree, name in homes.items() if path.startswith(tree)), None)
                found.append(self._attributed(costs, heading, home))
        return found

    def slices(self, rates: Rates, cuts: list[float]) -> Iterator[tuple[float, Costs]]:
        """Yields the costs again, cut as `slices_of` does, once the period has been read."""
        from ctxleft.costs.slices import Slices, slices_of

        for path, heading, (first, last) in self._in_period(Depth.ITEMS):
            own = sorted(cut for cut in (self.start, *cuts, self.end) if first < cut <= last)
            elsewhere = self.directories_left_out(heading)
            key = ascii([rates.checksum, time.tzname, time.timezone, own, elsewhere])
            cut_up = partial(slices_of, rates=rates, cuts=own, left_out=elsewhere)
            with suppress(CtxleftError):
                for at, costs in self.index.derived(path, Depth.ITEMS, key, cut_up, Slices).costs:
                    if self.start <= at < self.end:
                        yield at, self._attributed(costs, heading, None)

    def derived(
        self, depth: Depth, key: str, derive: Callable[[Record], T], as_type: type[T]
    ) -> Iterator[tuple[str, Heading, T]]:
        """Yields what `derive` makes of each rollout's whole record, as `Index.derived` does."""
        ask = partial(Index.derived, depth=depth, key=key, derive=derive, as_type=as_type)
        rollouts = list(self._in_period(depth, ask))
        self._projects = self._projects or Projects(heading.start for _, heading, _ in rollouts)
        for path, heading, _ in rollouts:
            with suppress(CtxleftError):
                yield path, heading, ask(self.index, path)

    def project_of(self, heading: Heading, directory: str | None = None) -> str | None:
        """Returns the project of a turn, by default the latest, once the period has been read."""
        directory = directory or heading.session.cwd
        return directory and self._site(directory, heading).project

    def records(self) -> Iterator[Record]:
        """A record is whole, so it may hold requests from outside the selection too."""
        rollouts = list(self._in_period(Depth.ITEMS))
        self._projects = self._projects or Projects(heading.start for _, heading, _ in rollouts)
        for path, *_ in rollouts:
            with suppress(CtxleftError):
                yield self.index.record(path, Depth.ITEMS)

    def directories_left_out(self, heading: Heading) -> list[str | None]:
        """The rollout's requests in these directories do not pass the filters."""
        if not (keeps := self._keeps):
            return []
        return [cwd for cwd in heading.ran_in if not (cwd and keeps(self._site(cwd, heading)))]

    def _narrow(self, selection: Selection) -> None:
        """The requests alone say where each turn ran, so no other rollout is folded in full."""
        warnings = self.warnings
        headings = {path: heading for path, heading, _ in self._in_period(Depth.REQUESTS)}
        self._projects = Projects(heading.start for heading in headings.values())
        sites = (self._site(cwd, each) for each in headings.values() for cwd in each.ran_in if cwd)
        self._keeps = selection.filter(self._projects, sites)
        self.paths = [
            path
            for path in self.paths
            if not (heading := headings.get(path))
            or self.directories_left_out(heading) != heading.ran_in
        ]
        self.warnings = warnings

    def _site(self, directory: str, heading: Heading) -> Site:
        assert self._projects
        return self._projects.site(directory, heading.start)

    def _attributed(self, costs: Costs, heading: Heading, home: str | None) -> Costs:
        assert self._projects
        sites = {cwd: self._site(cwd, heading) for cwd in heading.ran_in if cwd}
        for day in costs.days:
            day.project, day.home = day.directory and sites[day.directory].project, home
        for consumed in costs.consumers:
            if directory := consumed.key[3]:
                cause, kind, name, _, activity = consumed.key
                site = sites.get(directory) or self._site(directory, heading)
                project: str | None = site.project
                if self._renames_files and cause is not Cause.FIXED:  # AGENTS.md is from the root.
                    name, project = self._projects.file(name, site.project, site.folder)
                consumed.key = cause, kind, name, project, activity
        return costs

    def _in_period(
        self, depth: Depth, ask: Question | None = None
    ) -> Iterator[tuple[str, Heading, tuple[float, float]]]:
        self.index.refresh(self.paths, depth, ask)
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
                    yield path, heading, own
        self.warnings = list(warnings)


def _damage(heading: Heading) -> Iterator[SessionWarning]:
    for code, message in heading.damage:
        yield SessionWarning(code, f"{heading.session.path}: {message}")


def _rollouts_of(path: Path) -> list[str]:
    """A session also paid for the requests in the rollouts that its reverts left."""
    thread_id, rollout_id = ids_in_name(path.name)
    files = Catalog.around(path).rollouts() if thread_id != rollout_id else []
    left = [f for f in files if f.thread_id == thread_id and f.rollout_id != rollout_id]
    return [*(file.location for file in left), str(path.absolute())]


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
