"""A period's rollouts are found, folded where they have changed, and priced."""

import math
import os
import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec.structs import asdict, replace

from ctxleft.codex.catalog import FOLDERS, Catalog, RolloutFile, ids_in_name
from ctxleft.codex.home import codex_homes
from ctxleft.codex.projects import Projects, Site, Start
from ctxleft.costs.causes import Cause, Consumed, ConsumerKey, Costs, DailyCost, costs_of
from ctxleft.costs.rates import Rates
from ctxleft.costs.selection import Filter, Selection
from ctxleft.costs.shares import Shares, ShareTable
from ctxleft.errors import CtxleftError, SessionWarning
from ctxleft.index.digest import TOLERATED_SHARE, Digest
from ctxleft.index.index import Index, Question
from ctxleft.index.locate import locate, remembered
from ctxleft.index.record import Depth, Heading, Record
from ctxleft.quota.series import Series
from ctxleft.quota.windows import windows_of

T = TypeVar("T")

_DAY_IN_NAME = re.compile(r"rollout-(\d{4}-\d\d-\d\d)T")
# A name gives the day in the zone where the file was written, which may not be this one.
_ZONES_APART = timedelta(days=2)


class Spending(msgspec.Struct):
    """What a period's requests cost."""

    days: list[DailyCost] = []
    quota: list[Series] = []
    consumers: dict[ConsumerKey, Shares] = {}
    session_numbers: dict[str, int] = {}
    public_names: set[str] = set()
    """ctxleft or Codex chose these consumers' names."""


class _Outline(msgspec.Struct, array_like=True, gc=False):
    """An outline says when and where a rollout made requests."""

    own_period: tuple[float, float] | None
    start: Start
    ran_in: list[str | None]
    damage: list[SessionWarning]


class _Priced(_Outline, array_like=True, gc=False):
    version: int | None
    costs: Costs
    """A digest keeps none of the consumers, which are in a table of their own."""


Outline = TypeVar("Outline", bound=_Outline)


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
        self._unfiltered = paths
        self._renames_files = True
        self._looked_at: dict[Depth, Digest[_Priced]] = {}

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
        outlines = self._outlines(Depth.REQUESTS)
        ends = {path: each.own_period[1] for path, each in outlines.items() if each.own_period}
        self.paths = sorted(ends, key=lambda path: -ends[path])[:count]

    def unread(self, rates: Rates) -> list[str]:
        """Returns the rollouts that `costs` would have to fold in full."""
        digest = self._looked_at[Depth.ITEMS] = self._prices(rates, Depth.ITEMS)
        return self.index.unread(digest.missing, Depth.ITEMS)

    def costs(self, rates: Rates, depth: Depth = Depth.ITEMS) -> Spending:
        """Only a rollout that the selection cuts through is priced anew each time."""
        whole, pricing = partial(costs_of, rates=rates), _pricing(rates)
        ask = partial(Index.derived, depth=depth, key=pricing, derive=whole, as_type=Costs)

        def price(path: str, heading: Heading) -> _Priced:
            costs = replace(ask(self.index, path), consumers=[])
            return _Priced(**asdict(_outline(path, heading)), version=heading.version, costs=costs)

        digest = self._looked_at.pop(depth, None) or self._prices(rates, depth)
        spending, sessions = Spending(), defaultdict[str, dict[str, _Priced]](dict)
        homes = {f"{home / each}{os.sep}": str(home) for home in codex_homes() for each in FOLDERS}
        for path, priced in self._in_period(*digest.read(price, ask)).items():
            with suppress(CtxleftError):  # The file has gone since its heading was read.
                costs = self._cut_to_selection(path, priced, rates, depth)
                home = next((name for tree, name in homes.items() if path.startswith(tree)), None)
                self._place(costs.days, priced.start, home)
                spending.days += costs.days
                spending.quota += costs.quota
                sessions[costs.session_id][path] = priced
        spending.days.sort(key=attrgetter("day", "session_id", "model"))
        if self._keeps and spending.quota:
            spending.quota = self._as_all_read(spending.quota, rates)
        if depth is Depth.ITEMS:
            self._add_consumers(spending, self._table(digest.kind, pricing, sessions, ask))
        return spending

    def slices(self, rates: Rates, cuts: list[float]) -> Iterator[tuple[float, Costs]]:
        """Yields the costs again, cut as `slices_of` does, once the period has been read."""
        from ctxleft.costs.slices import Slices, slices_of

        for path, outline in self._outlines(Depth.ITEMS).items():
            assert outline.own_period
            first, last = outline.own_period
            own = sorted(cut for cut in (self.start, *cuts, self.end) if first < cut <= last)
            elsewhere = self.directories_left_out(outline)
            key = ascii([_pricing(rates), own, elsewhere])
            cut_up = partial(slices_of, rates=rates, cuts=own, left_out=elsewhere)
            with suppress(CtxleftError):
                for at, costs in self.index.derived(path, Depth.ITEMS, key, cut_up, Slices).costs:
                    if self.start <= at < self.end:
                        self._place(costs.days, outline.start)
                        for each in costs.consumers:
                            each.key = self._attributed(each.key, outline.start)
                        yield at, costs

    def derived(
        self, depth: Depth, key: str, derive: Callable[[Record], T], as_type: type[T]
    ) -> Iterator[tuple[str, Heading, T]]:
        """Yields what `derive` makes of each rollout's whole record, as `Index.derived` does."""
        ask = partial(Index.derived, depth=depth, key=key, derive=derive, as_type=as_type)
        for path in self._outlines(depth, ask):
            with suppress(CtxleftError):
                yield path, self.index.heading(path, depth), ask(self.index, path)

    def project_of(self, heading: Heading, directory: str | None = None) -> str | None:
        """Returns the project of a turn, by default the latest, once the period has been read."""
        directory = directory or heading.session.cwd
        return directory and self._site(directory, heading.start).project

    def records(self) -> Iterator[Record]:
        """A record is whole, so it may hold requests from outside the selection too."""
        for path in self._outlines(Depth.ITEMS):
            with suppress(CtxleftError):
                yield self.index.record(path, Depth.ITEMS)

    def directories_left_out(self, heading: Heading | _Outline) -> list[str | None]:
        """The rollout's requests in these directories do not pass the filters."""
        if not (keeps := self._keeps):
            return []
        start = heading.start
        return [cwd for cwd in heading.ran_in if not (cwd and keeps(self._site(cwd, start)))]

    def _narrow(self, selection: Selection) -> None:
        """The requests alone say where each turn ran, so no other rollout is folded in full."""
        warnings = self.warnings
        headings = self._outlines(Depth.REQUESTS)
        assert self._projects
        sites = (self._site(cwd, h.start) for h in headings.values() for cwd in h.ran_in if cwd)
        self._keeps = selection.filter(self._projects, sites)
        self.paths = [
            path
            for path in self.paths
            if not (heading := headings.get(path))
            or self.directories_left_out(heading) != heading.ran_in
        ]
        self.warnings = warnings

    def _as_all_read(self, quota: list[Series], rates: Rates) -> list[Series]:
        """A limit is the account's, so the sessions that a filter leaves out show how it moved."""
        everyone = Period(self.index, self._unfiltered, self.start, self.end)
        own = {(each.resets_at, each.levels[0]) for each in quota if each.levels}
        return [
            series
            for window in windows_of(everyone.costs(rates, Depth.REQUESTS).quota)
            if any((each.resets_at, each.levels[0]) in own for each in window.series)
            for series in window.series
        ]

    def _site(self, directory: str, start: Start | None) -> Site:
        assert self._projects
        return self._projects.site(directory, start)

    def _cut_to_selection(self, path: str, priced: _Priced, rates: Rates, depth: Depth) -> Costs:
        assert priced.own_period
        (first, last), elsewhere = priced.own_period, self.directories_left_out(priced)
        if first < self.start or last >= self.end or elsewhere:
            priced.version, record = None, self.index.record(path, depth)
            priced.costs = costs_of(record, rates, self.start, self.end, elsewhere)
        return priced.costs

    def _table(
        self,
        kind: str,
        pricing: str,
        sessions: dict[str, dict[str, _Priced]],
        ask: Callable[[Index, str], Costs],
    ) -> ShareTable:
        def consumers(session: str) -> Iterator[tuple[Start, Consumed]]:
            for path, priced in sessions[session].items():
                with suppress(CtxleftError):
                    costs = priced.costs if priced.version is None else ask(self.index, path)
                    yield from ((priced.start, consumed) for consumed in costs.consumers)

        table = self.index.database.load("", kind := f"shares of {kind}", ShareTable)
        table = table if table and table.pricing == pricing else ShareTable(pricing)
        versions = {key: [each.version for each in own.values()] for key, own in sessions.items()}
        if table.update(versions, consumers) > len(sessions) * TOLERATED_SHARE:
            self.index.database.save([("", kind, table)])
        return table

    def _add_consumers(self, spending: Spending, table: ShareTable) -> None:
        spending.session_numbers = table.numbers
        # A project is spelled as it was first asked for, so the table's past must not show.
        for row in sorted(table.rows, key=lambda row: row.key[3] or ""):
            key, shares = self._attributed(row.key, row.start), table.rows[row]
            if (known := spending.consumers.setdefault(key, shares)) is not shares:
                known.extend(shares)
            if row.is_public:
                spending.public_names.add(key[2])

    def _place(self, days: list[DailyCost], start: Start, home: str | None = None) -> None:
        for day in days:
            day.project, day.home = day.directory and self._site(day.directory, start).project, home

    def _attributed(self, key: ConsumerKey, start: Start | None) -> ConsumerKey:
        assert self._projects
        cause, kind, name, directory, activity = key
        if not directory:
            return key
        site = self._site(directory, start)
        project: str | None = site.project
        if self._renames_files and cause is not Cause.FIXED:  # AGENTS.md is from the root.
            name, project = self._projects.file(name, site.project, site.folder)
        return cause, kind, name, project, activity

    def _prices(self, rates: Rates, depth: Depth) -> Digest[_Priced]:
        return Digest(self.index, self.paths, depth, _Priced, _pricing(rates))

    def _outlines(self, depth: Depth, ask: Question | None = None) -> dict[str, _Outline]:
        return self._in_period(*Digest(self.index, self.paths, depth, _Outline).read(_outline, ask))

    def _in_period(
        self, outlines: dict[str, Outline], left_out: list[SessionWarning]
    ) -> dict[str, Outline]:
        found, warnings = {}, self.warnings + left_out
        for path, outline in outlines.items():
            own = outline.own_period
            if own is None or (own[0] < self.end and own[1] >= self.start):
                warnings += outline.damage  # Damage may be why there is no request.
                if own:
                    found[path] = outline
        self.warnings = list(dict.fromkeys(warnings))
        self._projects = self._projects or Projects(each.start for each in found.values())
        return found


def _outline(_: str, heading: Heading) -> _Outline:
    path = heading.session.path
    damage = [SessionWarning(code, f"{path}: {message}") for code, message in heading.damage]
    return _Outline(heading.own_period, heading.start, heading.ran_in, damage)


def _pricing(rates: Rates) -> str:
    return ascii([rates.checksum, time.tzname, time.timezone])  # Days are the user's own.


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
