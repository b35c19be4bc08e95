"""A record says what a rollout spent in tokens, so a change of rates needs no second reading.

A record is cached until its rollout changes. It holds counts and labels, and no prompt text.
"""

import math
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from enum import StrEnum
from functools import cache as memoised
from functools import partial
from itertools import accumulate, compress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from ctxleft.codex.catalog import Catalog, RolloutFile, ids_in_name
from ctxleft.errors import CtxleftError, SessionWarning
from ctxleft.index.locate import resolved
from ctxleft.index.parallel import map_on_cores
from ctxleft.store import cache
from ctxleft.window.misses import MissReason
from ctxleft.window.parts import FIXED_CATEGORIES, Activity, Category, NamedBy

_MOST_RECORDS = 100_000
_BYTES_WORTH_A_PROCESS = 4_000_000
_DAY_IN_NAME = re.compile(r"rollout-(\d{4}-\d\d-\d\d)T")
# A name gives the day in the zone where the file was written, which may not be this one.
_ZONES_APART = timedelta(days=2)


class PollMethod(StrEnum):
    """A request asks in one of these ways whether something has finished."""

    CELL = "cell"
    STDIN = "write_stdin"
    AGENT = "agent"
    SLEEP = "sleep"


class Poll(msgspec.Struct, frozen=True, array_like=True, gc=False):
    command: str
    through: PollMethod


class Paid(msgspec.Struct, kw_only=True, array_like=True, gc=False):
    """This is one request that was paid for."""

    at: float
    """It is in seconds since 1970."""
    turn: int
    model: str
    effort: str | None = None
    service_tier: str | None = None
    input_tokens: int
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    output_tokens: int = 0
    window: int | None = None
    compacts_at: int | None = None
    """The config decides this, as it stood when the rollout was read."""
    fixed_tokens: int = 0
    result_tokens: int = 0
    """This much of the input was tool results."""
    missed_tokens: int = 0
    """These had been sent before, and yet were not cached."""
    miss_reason: MissReason | None = None
    """Only a large miss has one."""
    poll: Poll | None = None
    """It is set where every call of the response only waits."""
    is_compaction: bool = False
    follows_compaction: bool = False


class Carried(msgspec.Struct, kw_only=True, array_like=True, gc=False):
    """This is a tool result or a fixed part, with the run of requests that were sent it."""

    name: str
    category: Category
    activity: Activity | None = None
    file: str | None = None
    server: str | None = None
    named_by: NamedBy = NamedBy.PROJECT
    tokens: int
    first: int
    last: int
    """These two are positions in the record's `requests`, and both are included."""

    @property
    def fixed(self) -> bool:
        return self.category in FIXED_CATEGORIES


class WeekSeen(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """The account's weekly limit stood so after a request."""

    at: float
    used_percent: float
    resets_at: float | None


class Record(msgspec.Struct, kw_only=True, array_like=True):
    """It holds the requests that one rollout made itself. A reverted session has several."""

    session_id: str
    path: str
    cwd: str | None
    is_subagent: bool = False
    requests: list[Paid] = []
    carried: list[Carried] = []
    week: list[WeekSeen] = []
    warnings: list[SessionWarning] = []

    def between(self, start: float, end: float) -> "Record":
        """Returns the record with only the requests from `start` to just before `end`."""
        is_kept = [start <= request.at < end for request in self.requests]
        if all(is_kept):
            return self
        before = [0, *accumulate(is_kept)]
        kept = list(compress(self.requests, is_kept))
        # Only changes are stored, so what stood at the first request may have been seen earlier.
        opening = [replace(s, at=r.at) for r in kept[:1] for s in self.week if s.at <= r.at][-1:]
        return replace(
            self,
            requests=kept,
            carried=[
                replace(each, first=before[each.first], last=before[each.last + 1] - 1)
                for each in self.carried
                if before[each.first] < before[each.last + 1]
            ],
            week=opening + [seen for seen in self.week if start <= seen.at < end],
        )


def read_period(
    since: datetime | None = None,
    until: datetime | None = None,
    directory: Path | None = None,
    progress: Callable[[str], object] = lambda _: None,
    warnings: list[SessionWarning] | None = None,
) -> Iterator[Record]:
    """Yields a record for each rollout with requests in the period, and only those requests.

    `directory` keeps the sessions in or under it. Damaged files are named in `warnings`.
    """
    start = since.timestamp() if since else -math.inf
    end = until.timestamp() if until else math.inf
    warnings = [] if warnings is None else warnings
    catalog = Catalog.at_home()
    files = [file for file in catalog.rollouts() if _may_overlap(file, start, until)]
    warnings += catalog.warnings
    for result in _records(files, start, directory and directory.resolve(), progress):
        if isinstance(result, SessionWarning):
            warnings.append(result)
        elif (record := result.between(start, end)).requests:
            warnings += record.warnings
            yield record
        elif not result.requests:  # The damage may be why it has none.
            warnings += result.warnings


def read_session_records(path: Path, known: Record | None = None) -> list[Record]:
    """Returns the record of `path`, and those of the rollouts that its session's reverts left.

    The first of these is not read again if it is `known`.
    """
    thread_id, rollout_id = ids_in_name(path.name)
    relatives = Catalog.around(path).rollouts() if thread_id != rollout_id else []
    left = [f for f in relatives if f.thread_id == thread_id and f.rollout_id != rollout_id]
    section = _section()

    def read(location: str) -> Record | SessionWarning:
        return section.load(location, Record) or _read(section, location)

    results = [*(read(file.location) for file in left), known or read(str(path.absolute()))]
    return [result for result in results if isinstance(result, Record)]


def _section() -> cache.Section:
    return cache.Section("usage", _MOST_RECORDS)


def _may_overlap(file: RolloutFile, start: float, until: datetime | None) -> bool:
    if until and (day := _DAY_IN_NAME.search(file.location)):
        with suppress(OverflowError):
            if day[1] > (until + _ZONES_APART).date().isoformat():
                return False
    # A file that gives no time is tried, so that a warning names it.
    return start == -math.inf or not 0 < file.modified_ns / 1e9 < start


def _records(
    files: list[RolloutFile],
    start: float,
    directory: Path | None,
    progress: Callable[[str], object],
) -> Iterator[Record | SessionWarning]:
    section = _section()

    @memoised
    def is_here(cwd: str | None) -> bool:
        place = directory and resolved(cwd)
        return not directory or bool(place and place.is_relative_to(directory))

    def may_be_here(file: RolloutFile) -> bool:
        return not (directory and file.read_origin()) or is_here(file.read_cwd())

    unread = []
    for file in files:
        if record := section.load(file.location, Record):
            if is_here(record.cwd):
                yield record
        elif _is_worth_reading(file, start) and may_be_here(file):
            unread.append(file.location)
    if len(unread) > 1:
        from ctxleft.tokens.tokenizer import load_tokenizer

        load_tokenizer()  # Forked processes share it.
    size = sum(stamp[0] for stamp in map(cache.stamp, unread) if stamp)
    results = map_on_cores(partial(_read_packed, section), unread, size // _BYTES_WORTH_A_PROCESS)
    for done, result in enumerate(results, 1):
        progress(f"Read {done:,} of {len(unread):,} sessions")
        if isinstance(result, SessionWarning):
            yield result
        elif is_here((record := msgspec.msgpack.decode(result, type=Record)).cwd):
            yield record


def _is_worth_reading(file: RolloutFile, start: float) -> bool:
    """Copying an old file makes it look new, so its last line is asked too."""
    if start == -math.inf or file.location.endswith(".zst"):
        return True
    last_line_at = file.read_activity().last_line_at
    return not last_line_at or last_line_at >= start


def _read_packed(section: cache.Section, location: str) -> bytes | SessionWarning:
    """Pickling a record, to pass it between processes, would be far slower."""
    result = _read(section, location)
    return result if isinstance(result, SessionWarning) else msgspec.msgpack.encode(result)


def _read(section: cache.Section, location: str) -> Record | SessionWarning:
    """Each record is saved as soon as it is made, so an interrupted run keeps its work."""
    from ctxleft.index.recorder import record_session
    from ctxleft.index.session import Session

    try:
        session = Session(Path(location))
        sources = cache.stamps(session.reader.files())
        record = record_session(session)
    except (CtxleftError, OSError) as error:
        return SessionWarning("rollout_unreadable", f"Left out: {error}.")
    if session.reader.is_whole:  # Otherwise its parent may yet come back.
        section.save(location, sources, record)
    return record
