"""A summary is a session in one row, read quickly enough to list thousands.

What is left depends on the last count and the fixed cost, not on the conversation between. So an
excerpt gives the fold only the first request, later changes to the set-up, and the last reports.
Where that cannot be trusted, the whole rollout is folded as for `show`.
"""

import codecs
import pickle
import re
from contextlib import suppress
from functools import partial
from itertools import accumulate, islice, pairwise, takewhile
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from ctxleft.codex.catalog import Catalog, ids_in_name, read_meta
from ctxleft.codex.compaction import CodexPolicy
from ctxleft.codex.config import Settings
from ctxleft.codex.messages import fixed_parts
from ctxleft.codex.rollout.lines import LineReader
from ctxleft.codex.rollout.reader import MAX_ANCESTORS
from ctxleft.codex.rollout.records import UNDECODABLE, SessionMeta, decode_line
from ctxleft.codex.rollout.translator import Translator
from ctxleft.errors import CtxleftError
from ctxleft.index.checkpoint import snapshot_of
from ctxleft.index.recorded import Recordings
from ctxleft.index.session import Session, reach_first_request, read_first_request
from ctxleft.index.snapshot import Snapshot, Summary
from ctxleft.naming.labeller import CodexLabeller
from ctxleft.tokens.models import identify
from ctxleft.tokens.pieces import Json
from ctxleft.tokens.tokenizer import count_tokens
from ctxleft.window import events as ev
from ctxleft.window.fold import Window
from ctxleft.window.parts import Place
from ctxleft.window.reading import BaselineBasis, Mark, Reading, UsedBasis
from ctxleft.window.stepping import each_request

# A line in any other layout is translated, which is slower and gives the same result.
_CONVERSATION_LINE = re.compile(
    rb'\{"timestamp":"[^"]*+",(?:"ordinal":\d++,)?"type":"(?:token_usage_record|world_state'
    rb'|event_msg","payload":\{"type":"(?!task_started|turn_started|thread_rolled_back'
    rb'|task_complete.*"error":\{)'
    rb'|response_item","payload":\{"type":"(?:reasoning|function_call|custom_tool_call'
    rb'|message",(?:"id":"[^"]*+",)?"role":"assistant"))'
)
_RESPONSE_LINE = re.compile(rb'"type":"(?:reasoning|\w+_call)"|"role":"assistant"')
_NEEDS_WHOLE_FILE = (ev.Configured, ev.Instructed, ev.RolledBack, ev.Restarted, ev.Refused)
_COMPLETE = BaselineBasis.COMPLETE
_LAST_COUNTS = 4  # Some versions write each count twice, and an excerpt needs two that differ.
_MOST_BYTES = 64 * 1024 * 1024  # An excerpt holds the file in memory.
_MOST_DRIFT = 0.02  # A fixed cost that moved by more of the window than this is counted in full.


class _FirstRequest(NamedTuple):
    model: str | None
    fixed_tokens: int | None


class _Excerpt(msgspec.Struct):
    """These events decide a session's figure, as far as its files have been read."""

    translator: Translator = msgspec.field(default_factory=Translator)
    opening: list[ev.Event] = []
    """This is everything up to the first report that has no web search in it."""
    later: list[ev.Event] = []
    is_past_opening: bool = False
    is_reopened: bool = False
    """A compaction has begun a window that has had no response yet."""
    is_trusted: bool = True
    """This turns False when the lines that were passed over may matter."""
    may_differ: bool = False
    """After `fold`, this tells whether anything could have moved the first fixed cost."""

    def copy(self) -> "_Excerpt":
        translator = pickle.loads(pickle.dumps(self.translator))
        return replace(self, translator=translator, opening=self.opening[:], later=self.later[:])

    def read(self, path: Path, end: int | None = None) -> None:
        """Read a parent's first `end` bytes, or the whole of the session's own file."""
        texts = _texts(path, end) if self.is_trusted else []
        self.translator.start_file(inherited=False)
        name, offsets = str(path), [0, *accumulate(map(len, texts))]
        ending = _start_of_ending(texts)
        passed_over, searched, reports = False, False, 0
        needs_report = self.is_past_opening and not end
        for number, text in enumerate(texts):
            if self.is_past_opening and number < ending and _CONVERSATION_LINE.match(text):
                passed_over = True
                self.is_reopened = self.is_reopened and not _RESPONSE_LINE.search(text, 0, 256)
                continue
            try:
                line = decode_line(text)
            except UNDECODABLE:
                continue
            for event in self.translator.translate(line, text, Place(name, offsets[number])):
                if not self.is_past_opening:
                    self.opening.append(event)
                    searched |= isinstance(event, ev.Appended) and event.searches
                    if isinstance(event, ev.Reported):
                        self.is_past_opening, searched = not searched, False
                elif isinstance(event, _NEEDS_WHOLE_FILE) or self._hangs_on_place(event):
                    self.is_trusted = False
                    return
                elif kept := _kept_later(event, in_ending=number >= ending and not end):
                    reports += isinstance(kept, ev.Reported)
                    if isinstance(kept, ev.Compacted) and kept.replaces_all:
                        self.later = [e for e in self.later if not isinstance(e, ev.Appended)]
                    self.later.append(kept)
        # The first report after a gap may only repeat one that was passed over.
        needed = 2 if passed_over and not end else int(needs_report)
        self.is_trusted = bool(texts) and reports >= needed

    def _hangs_on_place(self, event: ev.Event) -> bool:
        """Notes new windows, and says if only the lines passed over show an item to be fixed."""
        if isinstance(event, ev.Compacted):
            self.is_reopened = True
        elif isinstance(event, ev.Appended) and event.author is ev.Author.MODEL:
            self.is_reopened = False
        elif isinstance(event, ev.Appended) and event.author is ev.Author.CLIENT:
            parts = _fixed_parts(event)
            return None in parts and (self.is_reopened or True in parts)
        return False

    def fold(self, meta: SessionMeta) -> tuple[_FirstRequest | None, Reading | None]:
        """Returns the first request and the last reading, each where the excerpt can tell it."""
        if (model := self.translator.setup.model) and not identify(model).is_openais:
            return None, None  # Its parts hang on every report, and its window on the config.
        compacts = self.is_trusted and any(isinstance(e, ev.Compacted) for e in self.later)
        events = _cheap_opening(self.opening, keeps_fixed=compacts) + self.later
        labeller = partial(CodexLabeller, meta.cwd or "", names_calls=False)
        window = Window(count_tokens, labeller, CodexPolicy(Settings()))
        events = list(Recordings([meta.id]).join(events))
        self.may_differ = any(isinstance(e, ev.Appended | ev.Compacted) for e in self.later) or any(
            isinstance(event, ev.Reported) and event.measurement for event in events
        )
        requests = each_request(window, events)
        in_opening = sum(isinstance(event, ev.Reported) for event in self.opening)
        is_found = reach_first_request(window, islice(requests, in_opening))
        first = _first_request(window.setup.model, window.reading() if is_found else None)
        if first.fixed_tokens is None:
            return None, None
        if not self.is_trusted or any(
            Mark.TOOL_CHANGE in request.marks or window.awaits_anchor for request in requests
        ):
            return first, None
        last = window.reading()
        is_steady = (
            last
            and (last.used_basis, last.baseline_basis) == (UsedBasis.REPORTED, _COMPLETE)
            and abs(last.baseline_tokens - first.fixed_tokens) <= _MOST_DRIFT * (last.window or 0)
        )
        return first, last if is_steady else None


class Summariser:
    """It remembers each parent that it has read, so that a chain of forks is read once."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._parents: dict[tuple[str, int | None], _Excerpt] = {}

    def summarise(
        self, path: Path, meta: SessionMeta | None, *, is_growing: bool = False
    ) -> tuple[Summary, bool]:
        """Returns the row, and False if it may change although the file does not."""
        excerpt, first, reading = _Excerpt(), None, None
        if meta and not is_growing:
            excerpt = self._inherited(meta)
            excerpt.read(path)
            first, reading = excerpt.fold(meta)
        model, updated_at = excerpt.translator.setup.model or None, excerpt.translator.timestamp
        is_approximate, is_settled = excerpt.may_differ and reading is not None, True
        if reading is None:
            whole = _whole(path, is_growing=is_growing)
            reading, model, updated_at = (
                whole.reading,
                whole.session.model,
                whole.session.updated_at,
            )
            is_settled = "parent_lost" not in whole.warning_codes
        if first is None:
            first = _FirstRequest(model, None)
            if then := read_first_request(path):
                first = _first_request(then.session.model, then.reading)
        summary = Summary(
            id=meta.id if meta else ids_in_name(path.name)[0],
            path=str(path.absolute()),
            cwd=meta.cwd if meta else None,
            model=model,
            codex_version=meta.cli_version if meta else None,
            started_at=self._started_at(path),
            updated_at=updated_at,
            window=reading.window if reading else None,
            used_tokens=reading.used_tokens if reading else None,
            used_basis=reading.used_basis if reading else None,
            first_model=first.model,
            first_fixed_tokens=first.fixed_tokens,
            percent_left=reading.percent_left if reading else None,
            is_approximate=is_approximate,
            is_subagent=bool(meta and not meta.is_users),
            is_fork=bool(meta and meta.forked_from_id),
            parent_id=meta.parent_id if meta else None,
            agent_name=meta.agent_name if meta else None,
        )
        return summary, is_settled

    def _inherited(self, meta: SessionMeta) -> _Excerpt:
        unread: list[tuple[Path, tuple[str, int | None]]] = []
        excerpt, base = _Excerpt(), meta.history_base
        while base:
            if known := self._parents.get(key := (base.thread_id, base.end_byte_offset)):
                excerpt = known.copy()
                break
            path, parent = self._catalog.rollout(base.thread_id), None
            with suppress(CtxleftError):
                parent = read_meta(path) if path else None
            if not (path and parent and base.end_byte_offset) or len(unread) >= MAX_ANCESTORS:
                return _Excerpt(is_trusted=False)
            unread.append((path, key))
            base = parent.history_base
        for path, key in reversed(unread):
            excerpt.read(path, end=key[1])
            self._parents[key] = excerpt.copy()
        return excerpt

    def _started_at(self, path: Path) -> str | None:
        """A revert begins a new file, but not a new session."""
        thread_id, rollout_id = ids_in_name(path.name)
        if rollout_id != thread_id:
            path = self._catalog.rollout(thread_id) or path
        return next((line.timestamp for line, _ in LineReader(path)), None)


def _whole(path: Path, *, is_growing: bool) -> Snapshot:
    if is_growing:  # The cache has no room for a checkpoint of every finished session.
        return snapshot_of(path, _COMPLETE, with_parts=False)
    session = Session(path, names_calls=False)
    session.catch_up()
    return session.snapshot(with_parts=False)


def _first_request(model: str | None, reading: Reading | None) -> _FirstRequest:
    is_known = reading and reading.baseline_basis is _COMPLETE
    return _FirstRequest(model or None, reading.baseline_tokens if reading and is_known else None)


def _texts(path: Path, end: int | None) -> list[bytes]:
    """Returns the file's lines, as far as any `end`. There are none if no excerpt will do."""
    texts = []
    if path.suffix == ".zst":
        lines, limit = LineReader(path), min(end or _MOST_BYTES, _MOST_BYTES)
        texts = [text for _, text in takewhile(lambda _: lines.line_offset < limit, lines)]
        texts = texts if lines.offset < _MOST_BYTES else []
    elif path.stat().st_size < _MOST_BYTES:
        with path.open("rb", buffering=256 * 1024) as file:
            texts = file.readlines(end - 1 if end else -1)
    is_marked = texts and texts[0].startswith(codecs.BOM_UTF8)
    return [] if is_marked or (end and sum(map(len, texts)) != end) else texts


def _start_of_ending(texts: list[bytes]) -> int:
    counts = (n for n in reversed(range(len(texts))) if b'"last_token_usage"' in texts[n][:1024])
    return next(islice(counts, _LAST_COUNTS - 1, None), 0)


def _kept_later(event: ev.Event, *, in_ending: bool) -> ev.Event | None:
    match event:
        case ev.Appended():
            return event if event.author is ev.Author.CLIENT and any(_fixed_parts(event)) else None
        case ev.Compacted(history=history):
            return replace(event, history=lambda: _setup_among(history()))
        case ev.Reported() | ev.Estimated() | ev.Overflowed() if not in_ending:
            return None
    return None if isinstance(event, ev.TurnStarted) else event


def _setup_among(history: list[Json]) -> list[Json]:
    """All of it is needed where an item's place among the others decides whether it is fixed."""
    parts = [fixed_parts(item) for item in history]
    if any(None in each for each in parts):
        return history
    return [item for item, each in zip(history, parts, strict=True) if any(each)]


def _cheap_opening(events: list[ev.Event], *, keeps_fixed: bool) -> list[ev.Event]:
    """Fixed items that are left out become `hidden`, so the sum is the same until a compaction."""
    items = [event for event in events if isinstance(event, ev.Appended)]
    authors = [item.author for item in items]
    if any(isinstance(event, ev.Compacted | ev.RolledBack) for event in events):
        return events
    # A lone response is no part of its own request's input.
    is_lone = sum(isinstance(e, ev.Reported | ev.TurnStarted) for e in events) <= 2 and not any(
        before is not ev.Author.CLIENT and after is not ev.Author.TOOL and before is not after
        for before, after in pairwise(authors)
    )

    def is_needed(event: ev.Event) -> bool:
        if not isinstance(event, ev.Appended):
            return not isinstance(event, ev.Instructed)
        if event.author is ev.Author.CLIENT:
            return keeps_fixed or not all(_fixed_parts(event))
        return not is_lone

    return list(filter(is_needed, events))


def _fixed_parts(event: ev.Appended) -> list[bool | None]:
    try:
        return fixed_parts(event.load()) or [False]
    except CtxleftError:
        return [False]
