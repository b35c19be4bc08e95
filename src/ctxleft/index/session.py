"""A session joins a rollout to a window, whether to record it or to follow it as it grows."""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from copy import deepcopy
from functools import cache
from pathlib import Path

import msgspec
from msgspec.structs import replace

from ctxleft.codex.compaction import CodexPolicy
from ctxleft.codex.config import Settings
from ctxleft.codex.rollout.reader import Bookmark, RolloutReader
from ctxleft.errors import SessionWarning
from ctxleft.index.readings import RecentReadings
from ctxleft.index.record import Compaction, Depth, Heading, Record
from ctxleft.index.recorded import Recordings
from ctxleft.index.recorder import Recorder, RecorderState
from ctxleft.index.snapshot import SessionInfo, Snapshot
from ctxleft.index.sources import Extent, Sources, Surroundings
from ctxleft.naming.calls import Answer
from ctxleft.naming.labeller import CodexLabeller
from ctxleft.naming.quoting import read_opening_words
from ctxleft.store.stamps import stamp
from ctxleft.tokens.pieces import text_of
from ctxleft.tokens.tokenizer import count_tokens
from ctxleft.window import events as ev
from ctxleft.window.fold import Thread, Window
from ctxleft.window.parts import Place, parts_of
from ctxleft.window.read_ahead import ReadAhead
from ctxleft.window.reading import FULL_PERCENT, BaselineBasis, QuotaReading, Request
from ctxleft.window.skipping import for_present_window, without_items
from ctxleft.window.stepping import each_request

# Counts of instructions and tools are kept for each counter, so sessions must share theirs.
_shared_read_ahead = cache(ReadAhead)


class Opening(msgspec.Struct):
    """An opening is all that it takes to fold on from a rollout's last compaction."""

    version: int
    """The version of the record that the opening continues."""
    extent: Extent
    bookmark: Bookmark
    thread: Thread
    recorder: RecorderState


def read_first_request(path: Path) -> Snapshot | None:
    """Reads a session as far as the first request whose count shows the fixed cost."""
    session = Session(path)
    for _ in session.requests():
        if session.window.thread.first_request:
            return session.snapshot() if session.window.is_anchored else None
    return None


class Session:
    def __init__(
        self,
        path: Path,
        depth: Depth = Depth.WINDOW,
        cap: BaselineBasis = BaselineBasis.COMPLETE,
        surroundings: Surroundings | None = None,
    ) -> None:
        self.path, self.cap = path.absolute(), cap
        self.sources = Sources(stamp(path))
        self.reader = RolloutReader(path, gives_items=depth > Depth.REQUESTS)
        self.sources.thread_ids = self.reader.thread_ids()
        self._depth = depth
        self._surroundings = surroundings or Surroundings()
        self._recordings = Recordings(self.sources.thread_ids)
        self._policy = CodexPolicy(Settings())
        self._config_warnings: list[SessionWarning] = []
        self._extent = Extent(os.fsencode(self.path))
        self._words: dict[Place, str] = {}
        self._recorder: Recorder | None = None
        self._labeller = CodexLabeller()
        self._ahead = _shared_read_ahead(count_tokens)
        self._cwd: str | None = None
        self._readings = RecentReadings()
        self.window = Window(self._ahead.count, self._new_labeller, self._policy)
        self._move_to(self.reader.meta.cwd if self.reader.meta else None)
        self.record = Record(self.heading())
        self._resumed: Opening | None = None
        self._has_forks = False

    def resume(self, earlier: Record, opening: Opening) -> None:
        """Starts at the compaction that `opening` is of, with what `earlier` holds before it."""
        self.record, self._resumed, self._extent = earlier, opening, opening.extent
        then = earlier.heading.sources
        self.sources = replace(then, rollout=self.sources.rollout)
        self._move_to(opening.thread.cwd)
        self.window = Window(self._ahead.count, self._new_labeller, self._policy, opening.thread)
        self.window.apply(self.reader.resume(opening.bookmark))

    def lineage(self, forks: list[Path]) -> Iterator[Record]:
        """Yields this rollout's record, and then each fork's, while each continues the last.

        A fork's record holds only its own requests for certain, and the number of compactions.
        """
        self._has_forks = True
        for fork in forks:
            self.write_record(lambda _: None)
            yield self.record
            now = stamp(fork)
            if not self.reader.continue_in(fork):
                return
            ids = self.reader.thread_ids()
            if self._surroundings.may_have_recordings(ids):
                return
            last = [replace(request, is_own=False) for request in self.record.requests[-1:]]
            earlier = [Compaction(0, 0, {}, None)] * len(self.record.compactions)
            self.path, self.record = fork, Record(self.record.heading, last, compactions=earlier)
            self._extent, then = Extent(os.fsencode(fork)), self.sources
            self.sources = Sources(now, then.parents, ids, then.directories[:], then.setups[:])
            self.window.thread.inherited_requests = last[0].index if last else 0

    def write_record(self, progress: Callable[[str], object]) -> Opening | None:
        """Reads to the end, and brings `record` up to date."""
        resumed, window = self._resumed, self.window
        state = resumed.recorder if resumed else None
        recorder = Recorder(self.record, window, self._depth, self.cap, self.path, state)
        self._recorder, thread = recorder, deepcopy(window.thread) if resumed else None

        def apply(event: ev.Event) -> None:
            nonlocal thread
            recorder.apply(event, self._apply)
            if isinstance(event, ev.Compacted) and event.replaces_all:
                thread = deepcopy(window.thread)

        for request in each_request(window, self._needed(self._new_events()), apply):
            recorder.pause_at(request)
            progress(f"Reading request {request.index:,}")
        state, self._recorder = recorder.finish(), None
        self._describe_sources()
        if self._depth >= Depth.WINDOW:
            self._readings = RecentReadings.of(self.record)
        self.record.heading = heading = self.heading()
        own = [request.seconds for request in self.record.own_requests()]
        own += [each.at for each in self.record.quota if each.used_percent >= FULL_PERCENT]
        meta = self.reader.meta
        self.record.account = text_of(meta and meta.creator_account_id) or None
        heading.own_period = (min(own), max(own)) if own else None
        heading.ran_in = list(dict.fromkeys(each.cwd for each in self.record.own_requests()))
        if self.record.prompts and len(self.reader.files()) == 1:
            heading.title_offset = self.record.prompts[0].offset
        if not (thread and state and (bookmark := self.reader.bookmark)):
            return None
        self._extent = self._extent.grown_to(bookmark.end)
        return Opening(heading.version, self._extent, bookmark, thread, state)

    def catch_up(self) -> None:
        """Reads what was appended, without recording it."""
        self.sources.rollout, self._surroundings = stamp(self.path), Surroundings()
        self._move_to(self._cwd)
        for event in self._needed(self._new_events()):
            self._apply(event)
            if isinstance(event, QuotaReading):
                turn = self.window.thread.turns_started
                self._readings.add(replace(event, turn=turn), self.window.request)
        self._describe_sources()
        self._extent = self._extent.grown_to(self.reader.lines.offset)

    def requests(self) -> Iterator[Request]:
        """Reads on, pausing with the window as each request left it."""
        return each_request(self.window, self._new_events(), self._apply)

    def can_continue(self) -> bool:
        """Says whether reading only what is new gives what reading it all again would."""
        sources = self.sources
        return (
            (self.path.suffix != ".zst" or sources.rollout == stamp(self.path))
            and all(extent.is_intact() for extent in (self._extent, *sources.parents))
            and Surroundings().described(sources).checksums.names == sources.checksums.names
            and not self._recordings.have_changed_the_past()
            and (sources.is_whole or RolloutReader(self.path).files() == self.reader.files())
        )

    def heading(self) -> Heading:
        window, reader, meta = self.window, self.reader, self.reader.meta
        thread, damage = window.thread, reader.warnings(window.unreadable_items)
        return Heading(
            version=time.time_ns() ^ os.getpid(),
            sources=self.sources,
            session=SessionInfo(
                id=reader.thread_id,
                path=str(self.path),
                cwd=self._cwd,
                model=thread.setup.model or None,
                codex_version=thread.setup.codex_version or None,
                updated_at=reader.timestamp,
                requests=thread.request.index if thread.request else 0,
                inherited_requests=thread.inherited_requests,
                parent_id=meta.parent_id if meta else None,
                agent_name=meta.agent_name if meta else None,
            ),
            reading=window.reading(self.cap),
            context_baseline=window.context_baseline,
            warnings=damage + self._config_warnings + self._recordings.warnings + window.warnings(),
            damage=[warning for warning in damage if warning.code != "unknown_lines"],
            is_subagent=bool(meta and not meta.is_users),
            is_fork=bool(meta and meta.forked_from_id),
            started_in=meta.cwd if meta else None,
            remote=meta.remote if meta else None,
            started_at=reader.started_at,
            started_with=meta.cli_version if meta else None,
            first_request=thread.first_request,
            quota=self._readings.changes(),
        )

    def snapshot(self, *, with_parts: bool = True) -> Snapshot:
        balances = self.window.balances(self.cap) if with_parts else {}
        places = (account.source.quoted_from for account in balances)
        self._words |= self._labeller.opening_words
        self._words |= read_opening_words(p for p in places if p and p not in self._words)
        return self.heading().snapshot(parts_of(balances, self._words))

    def _new_events(self) -> Iterator[ev.Event]:
        events = self.reader.events()
        if self._depth is Depth.REQUESTS:
            return events
        may_have_any = self._surroundings.may_have_recordings(self.sources.thread_ids)
        return self._recordings.join(events, may_have_any=may_have_any)

    def _needed(self, events: Iterable[ev.Event]) -> Iterable[ev.Event]:
        if self._depth is Depth.ITEMS:
            return self._ahead.events(events)
        if self._depth is Depth.REQUESTS:
            return without_items(event for event in events if not isinstance(event, ev.Instructed))
        fixed_only = self._depth is Depth.FIXED_COST and not self._has_forks
        return for_present_window(self.window, events, fixed_only=fixed_only)

    def _apply(self, event: ev.Event) -> None:
        if isinstance(event, ev.Moved):
            self._move_to(event.cwd)
        elif isinstance(event, ev.Configured) and event not in self.sources.setups:
            self.sources.setups.append(event)
        self.window.apply(event)

    def _move_to(self, cwd: str | None) -> None:
        """A turn is named from the directory that it ran in, and is under that one's config."""
        self._cwd = cwd
        self._labeller.move_to(cwd or "")
        if self._depth > Depth.REQUESTS:
            self._policy.settings, self._config_warnings, *_ = self._surroundings.project(cwd)
            if cwd not in self.sources.directories:
                self.sources.directories.append(cwd)

    def _new_labeller(self) -> CodexLabeller:
        names_calls = self._depth >= Depth.WINDOW
        self._labeller = CodexLabeller(self._cwd or "", self._note_output, names_calls=names_calls)
        return self._labeller

    def _note_output(
        self, place: Place, texts: Callable[[], dict[str, str]], answer: Answer | None
    ) -> None:
        if self._recorder and self._depth is Depth.ITEMS:
            self._recorder.note_output(place, texts(), answer)

    def _describe_sources(self) -> None:
        sources = self.sources
        sources.is_whole = self.reader.is_whole
        read = self.reader.parents_read[len(sources.parents) :]
        sources.parents = sources.parents + [Extent(os.fsencode(p)).grown_to(n) for p, n in read]
        self.sources = self._surroundings.described(sources)
