"""The index gives what is known of a rollout, and folds only what has changed since.

Its answer always equals a fresh fold's. Where nothing can be stored, every answer is a fresh fold.
"""

import os
import zlib
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from msgspec.structs import replace

from ctxleft.codex.home import codex_home
from ctxleft.errors import CtxleftError, SessionWarning
from ctxleft.index.database import Database
from ctxleft.index.record import Depth, Heading, Record
from ctxleft.index.sources import Sources, Surroundings
from ctxleft.store.stamps import stamp
from ctxleft.window.reading import BaselineBasis

if TYPE_CHECKING:
    from ctxleft.index.session import Opening, Session

T = TypeVar("T")

Progress = Callable[[str], object]
Question = Callable[["Index", str], object]

_LIVE = "live"


class Index:
    """An index serves one question: it looks at each file once, so make another for the next.

    `cap` is the most that may be known of the fixed cost. Without `needs_settings`, a record may
    have its forecasts from an earlier config, which changes no count. Only a program of our own
    may `use_cores`, since someone else's is unsafe to fork or to start again.
    """

    def __init__(
        self,
        cap: BaselineBasis = BaselineBasis.COMPLETE,
        progress: Progress = lambda _: None,
        *,
        needs_settings: bool = True,
        use_cores: bool = False,
    ) -> None:
        self.cap, self.progress = cap, progress
        self.database = Database()
        self.needs_settings, self._use_cores = needs_settings, use_cores
        self.stamp = cache(stamp)
        self._surroundings = Surroundings()
        self._scope = f"{cap} {zlib.crc32(os.fsencode(codex_home())):x}"
        self._current: dict[str, tuple[Depth, Heading]] = {}
        self._restamped: list[tuple[str, str, object]] = []

    def heading(self, path: str, depth: Depth) -> Heading:
        """Raises `CtxleftError` if the rollout cannot be read, as do the other questions."""
        found = self._find(path, depth)
        self._save_restamped()
        return found[1] if found else self.fold(path, depth).record.heading

    def latest(self, path: str) -> Heading:
        """Returns a heading with the whole reading, which a follower may have left."""
        live = self._stored_heading(path, _LIVE)
        self._save_restamped()
        return live or self.heading(path, Depth.WINDOW)

    def record(self, path: str, depth: Depth, *, own_only: bool = False) -> Record:
        """With `own_only`, a fork's record may lack what it inherited."""
        if found := self._find(path, depth):
            self._save_restamped()
            for name in ("record", "own") if own_only else ("record",):
                record = self.database.load(path, self.kind(name, found[0].name), Record)
                if record and record.heading.version == found[1].version:
                    return record
        return self.fold(path, depth).record

    def derived(
        self,
        path: str,
        depth: Depth,
        key: str,
        derive: Callable[[Record], T],
        as_type: type[T],
        *,
        own_only: bool = False,
    ) -> T:
        """Returns what `derive` makes of the record, and keeps it while that and `key` stay."""
        kind = self.kind(as_type.__name__, depth.name)
        if found := self._find(path, depth):
            stored = self.database.load(path, kind, tuple[int, str, as_type])  # type: ignore[valid-type]
            if stored and stored[:2] == (found[1].version, key):
                return stored[2]
        record = self.record(path, depth, own_only=own_only)
        value = derive(record)
        self.database.save([(path, kind, (record.heading.version, key, value))])
        return value

    def unread(self, paths: Iterable[str], depth: Depth) -> list[str]:
        """Returns those of the rollouts that a question of this depth would have to fold."""
        stale = [path for path in paths if not self._find(path, depth)]
        self._save_restamped()
        return stale

    def refresh(self, paths: Iterable[str], depth: Depth, ask: Question | None = None) -> None:
        """Folds many rollouts ahead of the questions, in order, and keeps each as it is done.

        Whichever process folds a rollout also answers `ask`, while it has the record at hand.
        """
        stale = self.unread(paths, depth)
        if len(stale) < 2 or not self.database.is_writable():
            return
        from ctxleft.index.parallel import run_in_batches

        self.database.close()
        ask = ask or partial(Index.heading, depth=depth)
        fold = partial(_fold_batch, self.cap, ask, self.needs_settings, os.urandom(8))
        for done in run_in_batches(fold, stale, self._use_cores, depth > Depth.REQUESTS):
            self.progress(f"Read {done:,} of {len(stale):,} sessions")

    def fold(self, path: str, depth: Depth) -> "Session":
        """Folds the rollout from its last compaction where it can, and stores the record."""
        from ctxleft.index.session import Opening, Session

        kinds = [self.kind(each, depth.name) for each in ("heading", "record", "opening")]
        opening = self.database.load(path, kinds[2], Opening)
        earlier = self.database.load(path, kinds[1], Record) if opening else None
        session = Session(Path(path), depth, self.cap, self._surroundings)
        self.database.note_lineage(session.reader.files())
        if opening and earlier and self._can_resume(earlier.heading, opening):
            session.resume(earlier, opening)
        elif depth is Depth.FIXED_COST and len(files := session.reader.files()) > 2:
            self._fold_ancestors(files)
        opening = session.write_record(self.progress)
        heading = session.record.heading
        self._current[path] = depth, heading
        if heading.sources.is_whole:
            values = heading, session.record, opening
            self.database.save((path, *each) for each in zip(kinds, values, strict=True))
        return session

    def _fold_ancestors(self, files: list[Path]) -> None:
        """One pass heads a whole chain of forks, each of which would fold all before it again."""
        from ctxleft.index.session import Session

        depth = Depth.FIXED_COST
        if not self._find(str(files[-2]), depth):
            records = Session(files[0], depth, self.cap, self._surroundings).lineage(files[1:])
            self.database.save(
                (record.heading.session.path, self.kind(name, depth.name), value)
                for record in records
                if record.heading.sources.is_whole
                for name, value in (("heading", record.heading), ("own", record))
            )

    def keep_latest(self, heading: Heading) -> None:
        """A follower's reading saves `status` from folding the same lines again."""
        if heading.sources.is_whole:
            self.database.save([(heading.session.path, self.kind("heading", _LIVE), heading)])

    def _find(self, path: str, depth: Depth) -> tuple[Depth, Heading] | None:
        if (found := self._current.get(path)) and found[0] >= depth:
            return found
        for deeper in _FROM_DEPTH[depth]:
            if heading := self._stored_heading(path, deeper.name):
                self._current[path] = deeper, heading
                return deeper, heading
        return None

    def _stored_heading(self, path: str, depth: str) -> Heading | None:
        kind = self.kind("heading", depth)
        heading = self.database.load(path, kind, Heading)
        if heading is None or heading.sources.rollout != stamp(path):
            return None
        if not self._surroundings.look_unchanged(heading.sources):
            if (sources := self._confirmed(heading.sources)) is None:
                return None
            then, heading = heading.sources, replace(heading, sources=sources)
            if sources.checksums == then.checksums:
                self._restamped.append((path, kind, heading))
            elif self.needs_settings:
                return None
        return heading

    def _confirmed(self, then: Sources) -> Sources | None:
        """Returns the sources as they are now, if no more than the settings have changed."""
        now = self._surroundings.described(then)
        if now.checksums[:2] != then.checksums[:2] or not all(p.is_intact() for p in then.parents):
            return None
        return replace(now, parents=[replace(p, stamp=stamp(p.path)) for p in then.parents])

    def _can_resume(self, earlier: Heading, opening: "Opening") -> bool:
        now = self._confirmed(earlier.sources) if earlier.version == opening.version else None
        return bool(
            now and now.checksums == earlier.sources.checksums and opening.extent.is_intact()
        )

    def _save_restamped(self) -> None:
        self.database.save(self._restamped)
        self._restamped.clear()

    def kind(self, name: str, depth: str) -> str:
        return f"{name} {depth} {self._scope}"


_FROM_DEPTH = {depth: [each for each in Depth if each >= depth] for depth in Depth}


@lru_cache(maxsize=1)
def _surroundings_of(question: bytes) -> Surroundings:
    """A process reads each config once for all the batches of one question."""
    return Surroundings()


def _fold_batch(
    cap: BaselineBasis, ask: Question, needs_settings: bool, question: bytes, paths: Sequence[str]
) -> int:
    index = Index(cap, needs_settings=needs_settings)
    index._surroundings = _surroundings_of(question)
    for path in paths:
        with suppress(CtxleftError, OSError):  # The question that needs this rollout says why.
            ask(index, path)
    return len(paths)


def left_out(error: Exception) -> SessionWarning:
    return SessionWarning("rollout_unreadable", f"Left out: {error}.")
