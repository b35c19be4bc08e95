"""The fold: events in, a reading and its parts out.

A finished file, a growing one and each request of a timeline all go through `Window.apply`.
Each report is compared with the ledger, and the gap is booked too. So every prediction starts
from the provider's latest count, and one miss does not spoil the next.
"""

from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import lru_cache

from ctxleft.baseline.meter import Meter
from ctxleft.errors import CtxleftError
from ctxleft.tokens.counter import RequestCounter
from ctxleft.tokens.pieces import Json, TokenCounter
from ctxleft.window import events as ev
from ctxleft.window.events import (
    Appended,
    Author,
    Compacted,
    Estimated,
    Event,
    Limited,
    Reported,
    Unstored,
)
from ctxleft.window.forecast import CompactionPolicy, Pace
from ctxleft.window.history import History
from ctxleft.window.itemiser import Appraiser
from ctxleft.window.ledger import Entry
from ctxleft.window.parts import Category
from ctxleft.window.reading import Mark, Request, UsedBasis
from ctxleft.window.reconcile import Reconciler
from ctxleft.window.sources import WEB_SEARCH, Labeller

_RECENT_PREDICTIONS = 8


class Window:
    """The state that events leave. `readout` turns it into a reading and parts."""

    def __init__(
        self, count: TokenCounter, labeller: Callable[[], Labeller], policy: CompactionPolicy
    ) -> None:
        self.policy = policy
        self.setup = ev.Configured(model="", codex_version="", instructions="")
        self.limits = ev.Limited(None)
        self.request: Request | None = None
        self.inherited_requests = 0
        self._count = count
        self._count_instructions = lru_cache(maxsize=4)(count)
        self._labeller = labeller
        self._start_thread()

    def _start_thread(self) -> None:
        self.meter = Meter()
        self.pace = Pace()
        self.used_basis: UsedBasis | None = None
        self.codex_total: int | None = None
        self._books = Reconciler()
        self._unstored = Unstored()
        self._unstored_for = self._setup_key()
        self._recorded_changes = 0
        self._marks: dict[Mark, None] = {}
        self._resendable: list[Entry] = []
        self._start_history()

    def _start_history(self) -> None:
        self.unreadable_items = 0
        self.first_input_tokens: int | None = None
        self.recent_gaps: deque[int] = deque(maxlen=_RECENT_PREDICTIONS)
        """Reported less predicted, for the latest requests that should have been exact."""
        appraiser = Appraiser(self.setup.model, self._count, self._labeller())
        self.history = History(appraiser, self.policy)
        self.history.ledger.add([self._books.hidden, *self._books.named])
        self._configure(self.setup)

    @property
    def is_anchored(self) -> bool:
        return self._books.anchored_to is not None

    @property
    def awaits_anchor(self) -> bool:
        """Whether the next clean report will move `hidden`, and so needs every token counted."""
        return self._books.anchored_to != self._tools_evidence()

    @property
    def counts_reasoning(self) -> bool:
        stated = self.limits.counts_reasoning
        return self.policy.counts_reasoning(self.setup.model) if stated is None else stated

    def apply(self, event: ev.Event) -> None:
        match event:
            case ev.Passed():
                self._books.keep()
                self._count_request(event.report, predicted=0)
            case ev.Appended():
                self._append(event.author, event.load)
            case ev.Reported():
                self._report(event)
            case ev.TurnStarted():
                self.history.start_turn()
                self.pace.start_turn()
            case ev.Configured():
                self._configure(event)
            case ev.Limited():
                self.limits = event
            case ev.Estimated():
                self._estimate(event.total_tokens)
            case ev.Overflowed():
                self.used_basis, self.codex_total = UsedBasis.OVERFLOW, event.codex_total
                self._marks[Mark.OVERFLOW] = None
            case ev.Compacted():
                self._compact(event)
            case ev.RolledBack():
                self.history.roll_back(event.turns)
                self._rewritten(Mark.ROLLBACK)
            case ev.Restarted():
                self._start_thread()
            case ev.Orphaned():
                self.history.is_whole = False

    def disown_request(self) -> None:
        """The last request only wrote a summary. It had no tools, so it tells nothing of ours."""
        if self.request and Mark.WROTE_SUMMARY not in self.request.marks:
            self._books.undo()
            self.meter.withhold()
            self.request.marks.append(Mark.WROTE_SUMMARY)
            self.request.predicted_input_tokens, self.request.predictable = None, False

    def renames_tools(self, report: ev.Reported) -> bool:
        """Whether its recording, or the lack of one, changes the parts that recordings name."""
        return self._unstored_in(report) != self._unstored

    def _unstored_in(self, report: ev.Reported) -> Unstored:
        if report.measurement:
            return report.measurement.unstored
        same_setup = self._unstored_for == self._setup_key()
        return self._unstored.presumed_next() if same_setup else Unstored()

    def _name_tools(self, report: ev.Reported) -> None:
        unstored, before = self._unstored_in(report), self._unstored
        if unstored != before or self._unstored_for != self._setup_key():
            named = unstored.entries(items_are_stored=self.history.holds_tools)
            self._books.rename(self.history.ledger, named)
            if before.has_other_tools_than(unstored):
                self._recorded_changes += 1
                self._marks[Mark.TOOL_CHANGE] = None
        self._unstored, self._unstored_for = unstored, self._setup_key()

    def _setup_key(self) -> tuple[str, str]:
        return self.setup.model, self.setup.codex_version

    def _tools_evidence(self) -> Hashable:
        return self._setup_key(), self._recorded_changes

    def _configure(self, setup: ev.Configured) -> None:
        if self.is_anchored and setup.codex_version != self.setup.codex_version:
            self._marks[Mark.TOOL_CHANGE] = None
        self.setup = setup
        self.history.switch_model(setup.model)
        if setup.instructions:
            piece = RequestCounter(setup.model, self._count_instructions).instructions(
                setup.instructions
            )
            self.history.set_instructions(setup.instructions, piece.tokens)

    def _append(self, author: ev.Author, load: Callable[[], Json]) -> None:
        try:
            item = load()
            self.history.append(author, item)
        except CtxleftError:
            self.unreadable_items += 1
        else:
            if item.get("type") == "additional_tools" and self.first_input_tokens is not None:
                self._marks[Mark.TOOL_CHANGE] = None

    def _report(self, event: ev.Reported) -> None:
        history, usage = self.history, event.usage
        response = history.book_input()
        self._name_tools(event)
        gap = usage.input_tokens - history.ledger.total
        request = self._count_request(event, predicted=history.ledger.total)
        searches = [e for item in response for e in item.entries if e.source is WEB_SEARCH]
        if searches:
            request.marks.append(Mark.WEB_SEARCH)
            history.book_response(response, usage)
        known = self._books.settle(history, gap, self._tools_evidence(), searches)
        request.predictable = known and not request.marks
        if not searches:
            history.book_response(response, usage)
        if request.predictable:
            self.recent_gaps.append(gap)
        if self.first_input_tokens is None:
            self.first_input_tokens = usage.input_tokens
        self.meter.stage(event.measurement.baseline if event.measurement else history.subtotal())
        self.meter.publish(usage)
        self.used_basis, self.codex_total = UsedBasis.REPORTED, usage.total_tokens

    def _count_request(self, event: ev.Reported, predicted: int) -> Request:
        previous, marks, self._marks = self.request, list(self._marks), {}
        if previous and previous.model not in ("", self.setup.model):
            marks.append(Mark.MODEL_SWITCH)
        self.inherited_requests += event.inherited
        self.pace.report(event.usage, self.counts_reasoning)
        self.request = Request(
            index=previous.index + 1 if previous else 1,
            usage=event.usage,
            model=self.setup.model,
            inherited=event.inherited,
            predicted_input_tokens=predicted if self.is_anchored else None,
            marks=marks,
        )
        return self.request

    def _estimate(self, codex_total: int | None) -> None:
        # Codex writes its estimate before or after the change that caused it.
        if codex_total is not None or self.used_basis is not UsedBasis.ESTIMATED:
            self.codex_total = codex_total
        self.meter.withhold(codex_total)
        self.used_basis = UsedBasis.ESTIMATED

    def _rewritten(self, mark: Mark) -> None:
        self._marks[mark] = None
        self.pace.interrupt()
        self._estimate(None)

    def _compact(self, event: ev.Compacted) -> None:
        if event.by_last_request:
            self.disown_request()
        old = self.history
        old.book_pending()
        if self.first_input_tokens is not None:
            self._resendable = old.resendable()
        self._start_history()
        if not event.replaces_all:
            old.ledger.remove(old.carried)
            self.history.ledger.add(
                e for e in old.ledger if e.source.category is Category.USER or e.source.resent_as
            )
        try:
            items = event.history()
        except CtxleftError:
            items, self.unreadable_items = [], 1
        for item in items:
            self._append(ev.Author.CLIENT, item.copy)
        self.history.book_pending()
        self.history.expect_summary()
        self.history.carry(self._resendable)
        self._rewritten(Mark.COMPACTION)


def each_request(window: Window, events: Iterable[Event]) -> Iterator[Request]:
    """Apply `events`, pausing at each request once its response and its tools' results are in."""
    waiting: Request | None = None
    held: list[Event] = []
    for event in events:
        if isinstance(event, Estimated):
            # Some versions write it ahead of the compaction that says what the request was for.
            held = [event]
            continue
        if waiting and (held or not _follows_from_request(window, event)):
            if isinstance(event, Compacted) and event.by_last_request:
                window.disown_request()
            yield waiting
            waiting = None
        for due in (*held, event):
            window.apply(due)
        held = []
        if isinstance(event, Reported):
            waiting = window.request
    if waiting:
        yield waiting
    for due in held:
        window.apply(due)


def _follows_from_request(window: Window, event: Event) -> bool:
    if isinstance(event, Appended):
        return event.author is Author.TOOL or window.history.joins_last_response(event.author)
    return isinstance(event, Limited)
