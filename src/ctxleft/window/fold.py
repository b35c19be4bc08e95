"""The fold turns events into a reading and its parts.

A finished file, a growing one and each request of a timeline all go through `Window.apply`.
Each report is compared with the ledger, and the gap is booked too. So every prediction starts
from the provider's latest count, and one miss does not spoil the next.

A window holds counts, names and places, and no prompt text, so a checkpoint can store it whole.
"""

from collections import deque
from collections.abc import Callable, Hashable, Iterable
from functools import partial

from msgspec.structs import replace

from ctxleft.baseline.formula import (
    LEGACY_CONTEXT_BASELINE_TOKENS,
    percent_of_context_window_remaining,
)
from ctxleft.baseline.meter import Meter
from ctxleft.baseline.subtotal import ContextBaseline, approx_token_count, context_baseline_tokens
from ctxleft.errors import CtxleftError, SessionWarning
from ctxleft.tokens.counter import RequestCounter
from ctxleft.tokens.pieces import TokenCounter
from ctxleft.window import events as ev
from ctxleft.window import warnings
from ctxleft.window.forecast import CompactionPolicy, Pace, Prefix
from ctxleft.window.history import History, InstructionsSize
from ctxleft.window.itemiser import Itemiser, Labeller
from ctxleft.window.ledger import Entry, Ledger
from ctxleft.window.parts import (
    HIDDEN,
    OVERFLOW,
    UNEXPLAINED,
    WEB_SEARCH,
    Account,
    Balances,
    Basis,
    Place,
)
from ctxleft.window.reading import BaselineBasis, Mark, Reading, Request, UsedBasis, WindowSource
from ctxleft.window.reconcile import Reconciler, RecordedTools
from ctxleft.window.sizing import Sizing

# These are shown as the reading implies, which is not always as the ledger has them.
_DERIVED_ACCOUNTS = [
    Account(source, basis)
    for source in (HIDDEN, UNEXPLAINED, OVERFLOW)
    for basis in (Basis.DERIVED, Basis.ESTIMATED)
]


class Window:
    """A window is the state that events leave."""

    def __init__(
        self, count: TokenCounter, labeller: Callable[[], Labeller], policy: CompactionPolicy
    ) -> None:
        self._policy = policy
        self.setup = ev.Configured()
        self.request: Request | None = None
        self.inherited_requests = 0
        self._turns_started = 0
        self._sizing = Sizing(policy)
        self._instructions: InstructionsSize | None = None
        self._count = count
        self._labeller = labeller
        self._start_thread()

    def _start_thread(self) -> None:
        self._meter = Meter()
        self._pace = Pace()
        self._used_basis: UsedBasis | None = None
        self._codex_total: int | None = None
        self._codex_knows_overflow = False
        self._reconciler = Reconciler()
        self._recorded = RecordedTools(self.setup)
        self._marks: dict[Mark, None] = {}
        self._resendable: list[Entry] = []
        self._start_history()

    def _start_history(self) -> None:
        self.unreadable_items = 0
        self._has_report = False
        self._server_counts: ev.ServerCounts | None = None
        self._prefix = Prefix()
        self._recent_gaps: deque[int] = deque(maxlen=warnings.RECENT_PREDICTIONS)
        itemiser = Itemiser(self.setup.model, self._count, self._labeller())
        self._history = History(itemiser, self._policy)
        self._history.ledger.add([self._reconciler.hidden, *self._reconciler.named])
        self._history.switch_model(self.setup)
        if self._instructions:
            self._history.set_instructions(self._instructions)

    # What can be asked of a window.

    @property
    def is_anchored(self) -> bool:
        """Says whether a request has shown the fixed cost. That one is "the first request"."""
        return self._can_predict() and not self._reconciler.is_provisional

    @property
    def awaits_anchor(self) -> bool:
        """Says whether the next clean report will move `hidden`, and so needs a full count."""
        return not self.is_anchored or self._reconciler.anchored_to != self._tools_evidence()

    @property
    def has_report(self) -> bool:
        """Returns whether the provider has counted this history since the last compaction."""
        return self._has_report

    @property
    def marks_since_request(self) -> list[Mark]:
        """The next request will take these, if there is one."""
        return list(self._marks)

    @property
    def turn(self) -> int:
        """Returns how many of the user's turns this history holds."""
        return self._history.turn

    @property
    def ledger(self) -> Ledger:
        """It holds the entries of this history. A compaction starts another ledger."""
        return self._history.ledger

    @property
    def context_baseline(self) -> ContextBaseline | None:
        return self._meter.info.context_baseline if self._meter.info else None

    def pending_places(self) -> list[Place]:
        return [item.place for item in self._history.pending]

    def turns_to_use(self, tokens: int) -> tuple[int, int] | None:
        return self._pace.turns_to_use(tokens)

    def share_of_turns_using(self, tokens: int) -> float:
        return self._pace.share_of_turns_using(tokens)

    def renames_tools(self, report: ev.Reported) -> bool:
        """Says whether its recording, or the lack of one, changes the recorded parts."""
        return self._recorded.parts_in(report, self.setup) != self._recorded.parts

    def reading(self, cap: BaselineBasis = BaselineBasis.COMPLETE) -> Reading | None:
        """There is none before any usage: nothing is known then, which is not the same as 100%."""
        if self._used_basis is None:
            return None
        size = self._sizing.codex.window
        pending, codex_pending = self._history.pending_sizes(self.setup)
        window, source = self._window()
        basis, baseline = self._baseline(cap)
        used = self._used_tokens(basis)
        codex_used = used if self._codex_total is None else self._codex_total
        earlier_reasoning = 0 if self._counts_reasoning() else self._history.earlier_reasoning()
        dropped = self._history.divider.dropped_tokens  # A server drops only when it is full.
        limit = until = None
        if size:
            limit = self._prefix.limit(partial(self._policy.limit, size, self.setup), codex_used)
            compared = codex_used + earlier_reasoning + codex_pending
            is_due = self._used_basis is UsedBasis.OVERFLOW and self._codex_knows_overflow
            until = 0 if is_due else max(0, limit - compared)
        return Reading(
            window=window,
            used_tokens=used,
            used_basis=self._used_basis,
            pending_tokens=pending,
            baseline_tokens=baseline,
            baseline_basis=basis,
            percent_left=0 if window and dropped else _percent(used, window, baseline),
            codex_percent_left=_percent(codex_used, size, LEGACY_CONTEXT_BASELINE_TOKENS),
            compacts_at=limit,
            tokens_until_compaction=until,
            turns_until_compaction=self.turns_to_use(until) if until else None,
            earlier_reasoning_tokens=earlier_reasoning,
            window_source=source,
            codex_window=size,
            dropped_tokens=dropped,
        )

    def balances(self, cap: BaselineBasis, among: Iterable[Account] | None = None) -> Balances:
        """They add up to the reading's `used_tokens`; what the ledger lacks is unexplained."""
        if self._used_basis is None:
            return {}
        ledger, hidden = self._history.ledger, self._reconciler.hidden
        accounts = ledger.balances if among is None else among
        found = {a: ledger.balances[a] for a in accounts if a in ledger.balances}
        unexplained = Account(UNEXPLAINED, Basis.DERIVED)
        found.pop(unexplained, None)
        known = ledger.total - ledger.balances.get(unexplained, (0, 0))[0]
        if not self._can_predict():
            found.pop(Account(HIDDEN, hidden.basis), None)
            known -= hidden.tokens
        if rest := self._used_tokens(self._baseline(cap)[0]) - known:
            source = OVERFLOW if self._used_basis is UsedBasis.OVERFLOW else UNEXPLAINED
            found[Account(source, Basis.DERIVED)] = rest, 1
        return found

    def take_changed(self) -> set[Account] | None:
        """Returns the accounts that may have moved since the last call, or None if any may have."""
        changed = self._history.ledger.take_changed()
        return None if changed is None else changed.union(_DERIVED_ACCOUNTS)

    def warnings(self) -> list[SessionWarning]:
        return [
            *([warnings.SEARCH_IN_FIRST_REQUEST] if self._reconciler.is_provisional else []),
            *(warnings.about_request(self.request, self._server_counts) if self.request else []),
            *warnings.about_drops(self._history.divider.dropped_tokens),
            *warnings.about_predictions(self._recent_gaps),
        ]

    def _can_predict(self) -> bool:
        return self._reconciler.anchored_to is not None

    def _window(self) -> tuple[int | None, WindowSource | None]:
        return self._sizing.window(self.setup, is_full=self._used_basis is UsedBasis.OVERFLOW)

    def _counts_reasoning(self) -> bool:
        stated = self._sizing.codex.counts_reasoning
        return self._policy.counts_reasoning(self.setup) if stated is None else stated

    def _baseline(self, cap: BaselineBasis) -> tuple[BaselineBasis, int]:
        fixed = self._history.ledger.fixed_total
        reported = self.request if self._used_basis is UsedBasis.REPORTED else None
        toolless = (
            reported and Mark.WROTE_SUMMARY in reported.marks and not self._history.is_divided
        )
        if cap is BaselineBasis.COMPLETE and self.is_anchored and fixed >= 0 and not toolless:
            return cap, fixed
        if cap is not BaselineBasis.CONSTANT and self.context_baseline:
            return BaselineBasis.SUBTOTAL, context_baseline_tokens(self.context_baseline)
        return BaselineBasis.CONSTANT, LEGACY_CONTEXT_BASELINE_TOKENS

    def _used_tokens(self, basis: BaselineBasis) -> int:
        if self._used_basis is UsedBasis.OVERFLOW and (window := self._window()[0]):
            return window if self._codex_knows_overflow else max(window, self.ledger.total)
        if self._used_basis is UsedBasis.OVERFLOW and self._history.is_divided:
            return max(0, self.ledger.total)
        is_estimate = self._used_basis is UsedBasis.ESTIMATED
        if is_estimate and self.request and not self.request.usage.input_tokens:
            return max(self._history.ledger.total, self._codex_total or 0)
        if (is_estimate and basis is BaselineBasis.COMPLETE) or self._codex_total is None:
            return max(0, self._history.ledger.total)
        return self._codex_total

    # What changes a window.

    def apply(self, event: ev.Event) -> None:
        match event:
            case ev.ReportSkipped():
                self._reconciler.keep()
                self._count_request(event.report, predicted=0)
            case ev.Appended():
                self._append(event)
            case ev.Reported() if event.usage.input_tokens:
                self._report(event)
            case ev.Reported():
                self._report_without_input(event)
            case ev.TurnStarted():
                self._turns_started += 1
                self._history.start_turn()
                self._pace.start_turn()
                self._prefix.start_turn(in_new_process=event.in_new_process)
            case ev.Configured():
                self._configure(event)
            case ev.Instructed():
                self._instruct(event.text)
            case ev.WindowSized():
                self._sizing.hear_codex(event)
            case ev.Estimated():
                self._history.book_pending()  # Codex's estimate covers every item.
                self._estimate(event.total_tokens)
            case ev.Overflowed():
                self._codex_total = event.codex_total
                self._overflow(codex_knows=True)
            case ev.Refused():
                self._sizing.server_window = event.server_window or self._sizing.server_window
                self._overflow(codex_knows=False)
            case ev.Compacted():
                self._compact(event)
            case ev.RolledBack():
                self._history.roll_back(event.turns)
                self._rewritten(Mark.ROLLBACK)
            case ev.Restarted():
                self._start_thread()
            case ev.Orphaned():
                self._history.is_whole = False

    def follows_from_request(self, event: ev.Event) -> bool:
        """Returns whether the event is the last request's response, or a result of it."""
        if isinstance(event, ev.Appended):
            return event.author is ev.Author.TOOL or self._history.joins_last_response(event.author)
        return isinstance(event, ev.WindowSized)

    def disown_request(self) -> None:
        """The last request only wrote a summary. It had no tools, so it tells nothing of ours."""
        if self.request and Mark.WROTE_SUMMARY not in self.request.marks:
            self._reconciler.undo()
            self._meter.withhold()
            self.request.marks.append(Mark.WROTE_SUMMARY)
            self.request.predicted_input_tokens, self.request.predictable = None, False

    def _tools_evidence(self) -> Hashable:
        return self.setup, self._recorded.changes

    def _configure(self, setup: ev.Configured) -> None:
        # A change of model has a mark of its own.
        if self._can_predict() and replace(setup, model=self.setup.model) != self.setup:
            self._marks[Mark.TOOL_CHANGE] = None
        if setup.model != self.setup.model:
            self._sizing.server_window = None
        self.setup = setup
        self._history.switch_model(setup)

    def _overflow(self, *, codex_knows: bool) -> None:
        self._used_basis, self._codex_knows_overflow = UsedBasis.OVERFLOW, codex_knows
        self._marks[Mark.OVERFLOW] = None

    def _instruct(self, text: str) -> None:
        tokens = RequestCounter(self.setup.model, self._count).instructions(text).tokens
        self._instructions = InstructionsSize(tokens, approx_token_count(text))
        self._history.set_instructions(self._instructions)

    def _append(self, event: ev.Appended) -> None:
        try:
            item = event.load()
            self._history.append(event, item, self.setup)
        except CtxleftError:
            self.unreadable_items += 1
        else:
            if item.get("type") == "additional_tools" and self.has_report:
                self._marks[Mark.TOOL_CHANGE] = None

    def _report(self, event: ev.Reported) -> None:
        history, usage = self._history, event.usage
        response = history.book_input()
        changes_before = self._recorded.changes
        if self._recorded.follow(event, self.setup):
            self._reconciler.name_tools(history, self._recorded.parts)
        if self._recorded.changes != changes_before:
            self._marks[Mark.TOOL_CHANGE] = None
        self._server_counts = event.measurement.server_counts if event.measurement else None
        if self._server_counts:
            history.exact.apply(self._server_counts, self._reconciler.hidden)
        request = self._count_request(event, predicted=history.ledger.total)
        was_recut = history.output_limit.settle(usage.input_tokens - history.ledger.total)
        was_in_doubt = was_recut or bool(history.doubts)
        gap = history.doubts.settle(usage.input_tokens - history.ledger.total)
        searches = [e for item in response for e in item.cost.entries if e.source == WEB_SEARCH]
        if searches:
            request.marks.append(Mark.WEB_SEARCH)
            history.book_response(response, usage)
        known = self._reconciler.settle(history, gap, self._tools_evidence(), searches)
        request.predictable = known and not was_in_doubt and not request.marks
        if not searches:
            history.book_response(response, usage)
        if request.predictable:
            self._recent_gaps.append(gap)
        self._has_report = True
        self._meter.stage(event.measurement.baseline if event.measurement else history.subtotal())
        self._meter.publish(usage)
        self._used_basis, self._codex_total = UsedBasis.REPORTED, usage.total_tokens

    def _report_without_input(self, event: ev.Reported) -> None:
        """Some gateways leave the input out. There is nothing to reconcile, so our count stands."""
        response = self._history.book_input()
        self._history.book_response(response, event.usage)
        self._count_request(event, predicted=None)
        self._reconciler.keep()
        self._has_report = True
        self._estimate(event.usage.total_tokens)

    def _count_request(self, event: ev.Reported, predicted: int | None) -> Request:
        previous, marks, self._marks = self.request, list(self._marks), {}
        if previous and previous.model not in ("", self.setup.model):
            marks.append(Mark.MODEL_SWITCH)
        self._sizing.hear_report(event)
        self.inherited_requests += event.inherited
        self._turns_started = max(1, self._turns_started)
        if event.usage.input_tokens:
            self._pace.report(event.usage, self._counts_reasoning())
            self._prefix.report(event.usage)
        self.request = Request(
            index=previous.index + 1 if previous else 1,
            usage=event.usage,
            model=self.setup.model,
            inherited=event.inherited,
            predicted_input_tokens=predicted if self._can_predict() else None,
            marks=marks,
            at=event.at,
            turn=self._turns_started,
            effort=event.effort,
            service_tier=event.service_tier,
        )
        return self.request

    def _estimate(self, codex_total: int | None) -> None:
        # Codex writes its estimate before or after the change that caused it.
        if codex_total is not None or self._used_basis is not UsedBasis.ESTIMATED:
            self._codex_total = codex_total
        self._meter.withhold(codex_total)
        self._used_basis = UsedBasis.ESTIMATED

    def _rewritten(self, mark: Mark) -> None:
        self._marks[mark] = None
        self._pace.interrupt()
        self._estimate(None)

    def _compact(self, event: ev.Compacted) -> None:
        if event.by_last_request:
            self.disown_request()
        old = self._history
        old.book_pending()
        if self.has_report:
            self._resendable = old.resendable()
        self._start_history()
        if not event.replaces_all:
            self._history.ledger.add(old.survivors())
        try:
            items = event.history()
        except CtxleftError:
            items, self.unreadable_items = [], 1
        for number, item in enumerate(items):
            self._append(
                ev.Appended(ev.Author.CLIENT, item.copy, replace(event.place, item=number))
            )
        self._history.book_pending()
        # A reset keeps the set-up alone, without the user's messages or a summary.
        if self._history.turn or not items:
            self._history.expect_summary()
        self._history.carry(self._resendable)
        self._rewritten(Mark.COMPACTION)


def _percent(used: int, size: int | None, baseline: int) -> int | None:
    return None if size is None else percent_of_context_window_remaining(used, size, baseline)
