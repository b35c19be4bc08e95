"""The fold: events in, a reading and its parts out.

A finished file, a growing one and a single request of a timeline all go through `Window.apply`.
Each report is compared with the ledger, and the gap is booked too. So the ledger starts every
prediction from the provider's latest count, and one miss does not spoil the next.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache

import msgspec

from ctxleft.errors import CtxleftError
from ctxleft.gauge.baseline import ContextBaseline, context_baseline_tokens
from ctxleft.gauge.formula import (
    LEGACY_CONTEXT_BASELINE_TOKENS,
    percent_of_context_window_remaining,
)
from ctxleft.gauge.meter import Meter
from ctxleft.gauge.usage import TokenUsage
from ctxleft.pricing.piece import Json, TokenCounter
from ctxleft.pricing.pricer import Pricer
from ctxleft.window import events as ev
from ctxleft.window.appraiser import Appraiser
from ctxleft.window.forecast import CompactionPolicy
from ctxleft.window.history import History
from ctxleft.window.ledger import Entry
from ctxleft.window.parts import Basis, Category, Part, in_order, total
from ctxleft.window.reading import BaselineBasis, Reading, UsedBasis
from ctxleft.window.reconcile import Reconciliation
from ctxleft.window.source import HIDDEN, UNEXPLAINED, WEB_SEARCH, Labeller


class Request(msgspec.Struct):
    """The latest request that the provider counted."""

    index: int
    usage: TokenUsage
    model: str
    inherited: bool
    predicted_input_tokens: int | None
    wrote_summary: bool = False


class Window:
    def __init__(
        self, count: TokenCounter, labeller: Callable[[], Labeller], policy: CompactionPolicy
    ) -> None:
        self.request: Request | None = None
        self.inherited_requests = 0
        self._count = count
        self._count_instructions = lru_cache(maxsize=4)(count)
        self._labeller = labeller
        self._policy = policy
        self.setup = ev.Configured(model="", codex_version="", instructions="")
        self._limits = ev.Limited(None)
        self._start_thread()

    def _start_thread(self) -> None:
        self._meter = Meter()
        self._used_basis: UsedBasis | None = None
        self._codex_total: int | None = None
        self._hidden = Entry(HIDDEN, 0, Basis.DERIVED)
        self._anchored_to: tuple[str, str] | None = None
        self._undo: tuple[Reconciliation, tuple[str, str] | None] | None = None
        self._searches: list[Entry] = []
        self._resendable: list[Entry] = []
        self._reported_since_compaction = False
        self._start_history()

    def _start_history(self) -> None:
        self.unreadable_items = 0
        self._history = History(Appraiser(self.setup.model, self._count, self._labeller()))
        self._history.ledger.add([self._hidden])
        self._configure(self.setup)

    # ---- Events

    def apply(self, event: ev.Event) -> None:
        match event:
            case ev.Appended():
                self._append(event.author, event.load)
            case ev.Reported():
                self._report(event)
            case ev.TurnStarted():
                self._history.start_turn()
            case ev.Configured():
                self._configure(event)
            case ev.Limited():
                self._limits = event
            case ev.Estimated():
                self._estimate(event.total_tokens)
            case ev.Overflowed():
                self._used_basis, self._codex_total = UsedBasis.OVERFLOW, event.codex_total
            case ev.Compacted():
                self._compact(event)
            case ev.RolledBack():
                self._history.roll_back(event.turns)
                self._estimate(None)
            case ev.Restarted():
                self._start_thread()
            case ev.Orphaned():
                self._history.is_whole = False

    def requests(self, events: Iterable[ev.Event]) -> Iterator[Request]:
        """Apply `events`, pausing at each request once its response and results are in."""
        waiting: Request | None = None
        held: list[ev.Event] = []
        for event in events:
            if isinstance(event, ev.Estimated):
                # Some versions write it ahead of the compaction that says what the request was.
                held = [event]
                continue
            if waiting and (held or not self._follows_from_request(event)):
                if isinstance(event, ev.Compacted) and event.by_last_request:
                    self._disown_request()
                yield waiting
                waiting = None
            for due in (*held, event):
                self.apply(due)
            held = []
            if isinstance(event, ev.Reported):
                waiting = self.request
        if waiting:
            yield waiting
        for due in held:
            self.apply(due)

    def _follows_from_request(self, event: ev.Event) -> bool:
        if isinstance(event, ev.Appended):
            return event.author is ev.Author.TOOL or self._history.joins_last_response(event.author)
        return isinstance(event, ev.Limited)

    @property
    def awaits_anchor(self) -> bool:
        """Whether the next clean report will move `hidden`, and so needs every token counted."""
        return self._anchored_to != self._tools_key()

    def _tools_key(self) -> tuple[str, str]:
        return self.setup.model, self.setup.codex_version

    def _configure(self, setup: ev.Configured) -> None:
        self.setup = setup
        self._history.switch_model(setup.model)
        if setup.instructions:
            piece = Pricer(setup.model, self._count_instructions).instructions(setup.instructions)
            self._history.set_instructions(setup.instructions, piece.tokens)

    def _append(self, author: ev.Author, load: Callable[[], Json]) -> None:
        try:
            self._history.append(author, load())
        except CtxleftError:
            self.unreadable_items += 1

    def _report(self, event: ev.Reported) -> None:
        history, usage = self._history, event.usage
        response = history.book_input()
        predicted = history.ledger.total
        self.request = Request(
            index=self.request.index + 1 if self.request else 1,
            usage=usage,
            model=self.setup.model,
            inherited=event.inherited,
            predicted_input_tokens=predicted if self._anchored_to else None,
        )
        self.inherited_requests += event.inherited
        searches = [
            e for appraisal in response for e in appraisal.entries if e.source == WEB_SEARCH
        ]
        books = Reconciliation(history.ledger, usage.input_tokens - predicted, history.turn)
        self._undo = books, self._anchored_to
        if searches:
            history.book_response(response, usage)
            self._reconcile_search(books, searches)
        else:
            self._reconcile(books)
            history.book_response(response, usage)
        books.close()
        self._meter.stage(history.subtotal())
        self._meter.publish(usage)
        self._used_basis, self._codex_total = UsedBasis.REPORTED, usage.total_tokens
        self._reported_since_compaction = True

    def _reconcile(self, books: Reconciliation) -> None:
        guesses = self._history.take_guesses()
        if not self._history.is_whole:
            return
        if self._anchored_to is None:
            books.anchor(self._hidden)
        elif self.awaits_anchor:
            books.blame_tools(self._hidden, guesses)
        else:
            books.correct(guesses)
            books.release(self._searches)
        self._anchored_to = self._tools_key()

    def _reconcile_search(self, books: Reconciliation, searches: list[Entry]) -> None:
        """Its count holds the results, and more than stays: the next report settles their size."""
        self._searches += searches
        if not self.awaits_anchor:
            books.correct(searches)

    def _disown_request(self) -> None:
        """The last request turns out to have had no tools, so it says nothing about the others."""
        if self.request and self._undo:
            books, self._anchored_to = self._undo
            books.undo()
            self._meter.withhold()
            self.request.wrote_summary, self.request.predicted_input_tokens = True, None
            self._undo = None

    def _estimate(self, codex_total: int | None) -> None:
        if codex_total is not None:
            self._codex_total = codex_total
        elif self._used_basis is not UsedBasis.ESTIMATED:
            self._codex_total = None
        self._meter.withhold(codex_total)
        self._used_basis = UsedBasis.ESTIMATED

    def _compact(self, event: ev.Compacted) -> None:
        if event.by_last_request:
            self._disown_request()
        old = self._history
        if self._reported_since_compaction:
            self._resendable = old.resendable()
        self._start_history()
        if not event.replaces_all:
            self._history.ledger.add(
                e for e in old.ledger if e.source.category is Category.USER or e.source.resent_as
            )
        try:
            items = event.history()
        except CtxleftError:
            items, self.unreadable_items = [], 1
        for item in items:
            self._append(ev.Author.CLIENT, item.copy)
        self._history.book_pending()
        self._history.expect_summary()
        self._history.carry(self._resendable)
        self._searches, self._undo, self._reported_since_compaction = [], None, False
        self._estimate(None)

    # ---- Results

    @property
    def context_baseline(self) -> ContextBaseline | None:
        return self._meter.info.context_baseline if self._meter.info else None

    def reading(self, cap: BaselineBasis = BaselineBasis.COMPLETE) -> Reading | None:
        """None before any usage: nothing is known then, which is not the same as 100%."""
        if self._used_basis is None:
            return None
        window = self._limits.window
        basis, baseline = self._baseline(cap)
        used = self._used_tokens(basis)
        codex_used = used if self._codex_total is None else self._codex_total
        return Reading(
            window=window,
            used_tokens=used,
            used_basis=self._used_basis,
            pending_tokens=self._history.pending_tokens,
            baseline_tokens=baseline,
            baseline_basis=basis,
            percent_left=_percent(used, window, baseline),
            codex_percent_left=_percent(codex_used, window, LEGACY_CONTEXT_BASELINE_TOKENS),
            compacts_at=self._policy.limit(window, self.setup.codex_version) if window else None,
        )

    def parts(self, cap: BaselineBasis = BaselineBasis.COMPLETE) -> list[Part]:
        """They add up to the reading's `used_tokens`; what they lack is `unexplained`."""
        if self._used_basis is None:
            return []
        parts = [
            part
            for part in self._history.ledger.parts()
            if part.category is not Category.UNEXPLAINED
            and (part.category is not Category.HIDDEN or self._anchored_to)
        ]
        rest = self._used_tokens(self._baseline(cap)[0]) - total(parts)
        if rest:
            parts.append(Part(UNEXPLAINED.category, UNEXPLAINED.label, rest, False, Basis.DERIVED))
        return in_order(parts)

    def _baseline(self, cap: BaselineBasis) -> tuple[BaselineBasis, int]:
        fixed = self._history.ledger.fixed_total
        toolless = (
            self._used_basis is UsedBasis.REPORTED and self.request and self.request.wrote_summary
        )
        if cap is BaselineBasis.COMPLETE and self._anchored_to and fixed >= 0 and not toolless:
            return cap, fixed
        if cap is not BaselineBasis.CONSTANT and self.context_baseline:
            return BaselineBasis.SUBTOTAL, context_baseline_tokens(self.context_baseline)
        return BaselineBasis.CONSTANT, LEGACY_CONTEXT_BASELINE_TOKENS

    def _used_tokens(self, basis: BaselineBasis) -> int:
        if self._used_basis is UsedBasis.OVERFLOW and self._limits.window:
            return self._limits.window
        ours = self._used_basis is UsedBasis.ESTIMATED and basis is BaselineBasis.COMPLETE
        if ours or self._codex_total is None:
            return max(0, self._history.ledger.total)
        return self._codex_total


def _percent(used: int, window: int | None, baseline: int) -> int | None:
    return None if window is None else percent_of_context_window_remaining(used, window, baseline)
