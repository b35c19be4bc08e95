"""Reading a session tells what is left of it, and what fills it."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path

from ctxleft.codex.compaction import CodexPolicy
from ctxleft.codex.config import Settings, config_files, read_settings
from ctxleft.codex.rollout.reader import RolloutReader
from ctxleft.codex.rollout.tail import read_ending
from ctxleft.errors import CtxleftError, SessionWarning, warning_fields
from ctxleft.index.recorded import Recordings
from ctxleft.index.snapshot import SessionInfo, Snapshot
from ctxleft.index.turns import TurnLog
from ctxleft.naming.agents_md import possible_files
from ctxleft.naming.labeller import CodexLabeller, OpeningWords
from ctxleft.naming.quoting import read_opening_words
from ctxleft.store import cache
from ctxleft.tokens.tokenizer import count_tokens
from ctxleft.window.events import Event
from ctxleft.window.fold import Window
from ctxleft.window.parts import Account, Place, parts_of
from ctxleft.window.reading import BaselineBasis, Request
from ctxleft.window.skipping import apply_skipping_compacted
from ctxleft.window.stepping import each_request

# The first request nearly always shows the fixed cost. Only web searches put that off.
MOST_REQUESTS_BEFORE_ANCHOR = 20


def read_session(
    path: Path, *, baseline: BaselineBasis = BaselineBasis.COMPLETE, request: int | None = None
) -> Snapshot:
    """Read a rollout to its end, or as request number `request` (from 1) left it."""
    session = Session(path)
    if request is None:
        session.catch_up()
        return session.snapshot(baseline)
    made = 0
    for made in (each.index for each in session.requests()):
        if made == request:
            return session.snapshot(baseline)
    raise CtxleftError(
        f"there is no request {request}: this session has "
        + (f"requests 1 to {made}" if made else "made none")
    )


def read_first_request(path: Path) -> Snapshot | None:
    """Reads a session as far as the first request whose count shows the fixed cost."""
    session = Session(path)
    return session.snapshot() if reach_first_request(session.window, session.requests()) else None


def reach_first_request(window: Window, requests: Iterator[Request]) -> bool:
    """Advances `requests`, which move `window`, to the first request. Says if there is one."""
    for request in requests:
        if window.is_anchored or request.index >= MOST_REQUESTS_BEFORE_ANCHOR:
            return window.is_anchored
    return False


class Session:
    """A session joins a rollout to a window. It can follow a file that is still growing.

    A checkpoint pickles all that a session refers to, so none of that may keep prompt text.
    """

    def __init__(self, path: Path, *, names_calls: bool = True) -> None:
        self.path = path.absolute()
        self.reader = RolloutReader(path)
        started_in = self.reader.meta.cwd if self.reader.meta else None
        self.cwd = read_ending(path).cwd or started_in
        self._cwd_checked_to = 0
        self.sources: cache.Stamps = {}
        """Every file that the result depends on was like this before the last read."""
        self._recordings = Recordings(self.reader.thread_ids())
        self._extents: dict[Path, cache.Extent] = {}
        self._agents_md = cache.stamps([*possible_files(started_in), *possible_files(self.cwd)])
        self._opening_words = OpeningWords()
        labeller = partial(
            CodexLabeller, self.cwd or "", self._opening_words, names_calls=names_calls
        )
        self._policy = CodexPolicy(Settings())
        self.window = Window(count_tokens, labeller, self._policy)
        self.turn_log = TurnLog()
        """It holds the turns that `requests` has passed."""
        self._config_warnings: list[SessionWarning] = []

    def catch_up(self) -> None:
        apply_skipping_compacted(self.window, self._new_events())

    def requests(
        self, watch: Callable[[Iterable[Event]], Iterator[Event]] | None = None
    ) -> Iterator[Request]:
        """Read on, pausing with the window as each request left it.

        The events pass through `watch` on their way, and by default through the log of turns.
        """
        return each_request(self.window, (watch or self.turn_log.watch)(self._new_events()))

    def can_continue(self) -> bool:
        """Says whether reading only what is new gives what reading it all again would."""
        grown = [p for p, extent in self._extents.items() if cache.stamp(p) != extent.stamp]
        return (
            all(p.suffix != ".zst" and self._extents[p].is_start_of(p) for p in grown)
            and not (grown and self._has_moved())
            and cache.are_current(self._agents_md)
            and not self._recordings.have_changed_the_past()
            and (self.reader.is_whole or self._parent_is_still_lost(grown))
        )

    def info(self) -> SessionInfo:
        setup, request, meta = self.window.setup, self.window.request, self.reader.meta
        return SessionInfo(
            id=self.reader.thread_id,
            path=str(self.path),
            cwd=self.cwd,
            model=setup.model or None,
            codex_version=setup.codex_version or None,
            updated_at=self.reader.timestamp,
            requests=request.index if request else 0,
            inherited_requests=self.window.inherited_requests,
            parent_id=meta.parent_id if meta else None,
            agent_name=meta.agent_name if meta else None,
        )

    def snapshot(
        self, cap: BaselineBasis = BaselineBasis.COMPLETE, *, with_parts: bool = True
    ) -> Snapshot:
        balances = self.window.balances(cap) if with_parts else {}
        return Snapshot(
            session=self.info(),
            reading=self.window.reading(cap),
            context_baseline=self.window.context_baseline,
            parts=parts_of(balances, self.opening_words(balances)),
            **warning_fields(self.warnings()),
        )

    def opening_words(self, accounts: Iterable[Account]) -> Mapping[Place, str | int]:
        """Returns the words that name these accounts, reading again those a checkpoint lost."""
        places = filter(None, (account.source.quoted_from for account in accounts))
        known = self._opening_words
        known.update(read_opening_words([place for place in places if place not in known]))
        return known

    def warnings(self) -> list[SessionWarning]:
        return [
            *self.reader.warnings(self.window.unreadable_items),
            *self._config_warnings,
            *self._recordings.warnings,
            *self.window.warnings(),
        ]

    def _new_events(self) -> Iterator[Event]:
        rollouts, self._cwd_checked_to = self.reader.files(), self.reader.lines.offset
        side_files = [*config_files(self.cwd), *self._recordings.files()]
        self.sources = cache.stamps(rollouts + side_files) | self._agents_md
        for path in rollouts:
            if path not in self._extents or self._extents[path].stamp != cache.stamp(path):
                self._extents[path] = cache.Extent.of(path)
        self._policy.settings, self._config_warnings = read_settings(self.cwd)
        return self._recordings.join(self.reader.events())

    def _has_moved(self) -> bool:
        """A turn in another directory changes the config and the labels."""
        return read_ending(self.path, self._cwd_checked_to).cwd not in (None, self.cwd)

    def _parent_is_still_lost(self, grown: list[Path]) -> bool:
        return set(grown) <= {self.path} and RolloutReader(self.path).files() == self.reader.files()
