"""The fold turns events into a reading and its parts.

A finished file, a growing one and each request of a timeline all go through `Window.apply`.
Each report is compared with the ledger, and the gap is booked too. So every prediction starts
from the provider's latest count, and one miss does not spoil the next.

A window holds counts, names and places, and no prompt text.
"""

from collections import deque
from collections.abc import Callable
from functools import partial

import msgspec
from msgspec.structs import astuple, replace

from ctxleft.baseline.formula import (
    LEGACY_CONTEXT_BASELINE_TOKENS,
    percent_of_context_window_remaining,
)
from ctxleft.baseline.meter import Meter
from ctxleft.baseline.subtotal import ContextBaseline, approx_token_count, context_baseline_tokens
from ctxleft.errors import CtxleftError, SessionWarning
from ctxleft.tokens.counter import RequestCounter
from ctxleft.tokens.models import identify
from ctxleft.tokens.pieces import TokenCounter
from ctxleft.window import events as ev
from ctxleft.window import warnings
from ctxleft.window.forecast import CompactionPolicy, Pace, Prefix
from ctxleft.window.history import History, InstructionsSize
from ctxleft.window.itemiser import Itemiser, Labeller
from ctxleft.window.ledger import Entry, Ledger
from ctxleft.window.parts import (
    HIDDEN,
    IMPLIED,
    OVERFLOW,
    UNEXPLAINED,
    WEB_SEARCH,
    Account,
    Balances,
    Basis,
    Place,
    Source,
)
from ctxleft.window.reading import (
    BaselineBasis,
    FirstRequest,
    Mark,
    Reading,
    Request,
    UsedBasis,
    WindowSource,
)
from ctxleft.window.reconcile import Anchor, Reconciler, RecordedTools, ToolsEvidence
from ctxleft.window.sizing import Sizing

# The first request nearly always shows the fixed cost. Only web searches put that off.
_MOST_REQUESTS_BEFORE_ANCHOR = 20


class Thread(msgspec.Struct):
    """A thread is what outlives a compaction, so that a new window can fold on from one."""

    setup: ev.Configured = ev.Configured()
    cwd: str | None = None
    request: Request | None = None
    first_request: FirstRequest | None = None
    inherited_requests: int = 0
    turns_started: int = 0
    sizing: Sizing = msgspec.field(default_factory=Sizing)
    instructions: InstructionsSize | None = None

    # The fields from here on begin anew where a file goes on with another thread.
    pace: Pace = msgspec.field(default_factory=Pace)
    used_basis: UsedBasis | None = None
    codex_total: int | None = None
    codex_knows_overflow: bool = False
    anchor: Anchor = msgspec.field(default_factory=Anchor)
    recorded: RecordedTools = msgspec.field(default_factory=RecordedTools)
    marks: dict[Mark, None] = {}
    """The next request will take these."""
    resendable: list[Entry] = []


class Window:
    """A window is the state that events leave."""

    def __init__(
        self,
        count: TokenCounter,
        labeller: Callable[[], Labeller],
        policy: CompactionPolicy,
        thread: Thread | None = None,
    ) -> None:
        self.thread = thread or Thread()
        self._policy = policy
        self._count = count
        self._labeller = labeller
        self._start_history()

    def _restart(self) -> None:
        kept = astuple(self.thread)[: Thread.__struct_fields__.index("pace")]
        self.thread = Thread(*kept)
        self._start_history()

    def _start_history(self) -> None:
        self.unreadable_items = 0
        self._has_report = False
        self._set_first_request = False
        self._meter = Meter()
        self._reconciler = Reconciler(self.thread.anchor)
        self._server_counts: ev.ServerCounts | None = None
        self._prefix = Prefix()
        self._recent_gaps: deque[int] = deque(maxlen=warnings.RECENT_PREDICTIONS)
        itemiser = Itemiser(self.setup.model, self._count, self._labeller())
        self._history = History(itemiser, self._policy)
        self._history.ledger.add([self.thread.anchor.hidden, *self.thread.anchor.named])
        self._history.switch_model(self.setup)
        if self.thread.instructions:
            self._history.set_instructions(self.thread.instructions)

    # What can be asked of a window.

    @property
    def is_anchored(self) -> bool:
        """Says whether a request has shown the fixed cost. That one is "the first request"."""
        return self._can_predict() and not self.thread.anchor.is_provisional

    @property
    def awaits_anchor(self) -> bool:
        """Says whether the next clean report will move `hidden`, and so needs a full count."""
        return not self.is_anchored or self.thread.anchor.tools != self._tools_evidence()

    @property
    def has_report(self) -> bool:
        """Returns whether the provider has counted this history since the last compaction."""
        return self._has_report

    @property
    def setup(self) -> ev.Configured:
        return self.thread.setup

    @property
    def request(self) -> Request | None:
        return self.thread.request

    @property
    def turn(self) -> int:
        """Returns how many of the user's turns this history holds."""
        return self._history.turn

    @property
    def ledger(self) -> Ledger:
        """The ledger holds the entries of this history. A compaction starts another."""
        return self._history.ledger

    @property
    def context_baseline(self) -> ContextBaseline | None:
        return self._meter.info.context_baseline if self._meter.info else None

    def pending_places(self) -> list[Place]:
        return [item.place for item in self._history.pending]

    def renames_tools(self, report: ev.Reported) -> bool:
        """Says whether its recording, or the lack of one, changes the recorded parts."""
        return self.thread.recorded.parts_in(report, self.setup) != self.thread.recorded.parts

    def reading(self, cap: BaselineBasis = BaselineBasis.COMPLETE) -> Reading | None:
        """There is none before any usage: nothing is known then, which is not the same as 100%."""
        if self.thread.used_basis is None:
            return None
        size = self.thread.sizing.codex.window
        pending, codex_pending = self._history.pending_sizes(self.setup)
        window, source = self._window()
        basis, baseline = self._baseline(cap)
        used = self._used_tokens(basis)
        codex_used = used if self.thread.codex_total is None else self.thread.codex_total
        earlier_reasoning = 0 if self._counts_reasoning() else self._history.earlier_reasoning()
        dropped = self._history.divider.dropped_tokens  # A server drops only when it is full.
        limit = until = None
        if size:
            limit = self._prefix.limit(partial(self._policy.limit, size, self.setup), codex_used)
            compared = codex_used + earlier_reasoning + codex_pending
            is_due = (
                self.thread.used_basis is UsedBasis.OVERFLOW and self.thread.codex_knows_overflow
            )
            until = 0 if is_due else max(0, limit - compared)
        return Reading(
            window=window,
            used_tokens=used,
            used_basis=self.thread.used_basis,
            pending_tokens=pending,
            baseline_tokens=baseline,
            baseline_basis=basis,
            percent_left=0 if window and dropped else _percent(used, window, baseline),
            codex_percent_left=_percent(codex_used, size, LEGACY_CONTEXT_BASELINE_TOKENS),
            compacts_at=limit,
            tokens_until_compaction=until,
            turns_until_compaction=self.thread.pace.turns_to_use(until) if until else None,
            earlier_reasoning_tokens=earlier_reasoning,
            window_source=source,
            codex_window=size,
            dropped_tokens=dropped,
            lacks_input_count=bool(self.request and warnings.lacks_input_count(self.request)),
        )

    def balances(self, cap: BaselineBasis) -> Balances:
        """Balances add up to the reading's `used_tokens`; what the ledger lacks is unexplained."""
        if self.thread.used_basis is None:
            return {}
        found = {a: size for a, size in self.ledger.balances.items() if a.source not in IMPLIED}
        return found | {a: (tokens, 1) for a, tokens in self.implied_balances(cap).values()}

    def implied_balances(self, cap: BaselineBasis) -> dict[Source, tuple[Account, int]]:
        """Returns `hidden` once it is measured, and what the reading has beyond the ledger."""
        ledger, hidden = self.ledger, self.thread.anchor.hidden
        known = ledger.total - ledger.unexplained
        found = {HIDDEN: (hidden.account, hidden.tokens)} if self._can_predict() else {}
        known -= 0 if found else hidden.tokens
        if rest := self._used_tokens(self._baseline(cap)[0]) - known:
            source = OVERFLOW if self.thread.used_basis is UsedBasis.OVERFLOW else UNEXPLAINED
            found[source] = Account(source, Basis.DERIVED), rest
        return found

    def warnings(self) -> list[SessionWarning]:
        return [
            *([warnings.SEARCH_IN_FIRST_REQUEST] if self.thread.anchor.is_provisional else []),
            *(warnings.about_request(self.request, self._server_counts) if self.request else []),
            *warnings.about_drops(self._history.divider.dropped_tokens),
            *warnings.about_predictions(self._recent_gaps),
        ]

    @property
    def counts_exactly(self) -> bool:
        """Says whether the fixed parts have sizes of their own, which no later report revises."""
        return identify(self.setup.model).is_known and not self._history.is_divided

    def _can_predict(self) -> bool:
        return self.thread.anchor.tools is not None

    def _window(self) -> tuple[int | None, WindowSource | None]:
        return self.thread.sizing.window(
            self._policy, self.setup, is_full=self.thread.used_basis is UsedBasis.OVERFLOW
        )

    def _counts_reasoning(self) -> bool:
        stated = self.thread.sizing.codex.counts_reasoning
        return self._policy.counts_reasoning(self.setup) if stated is None else stated

    def _baseline(self, cap: BaselineBasis) -> tuple[BaselineBasis, int]:
        fixed = self._history.ledger.fixed_total
        reported = self.request if self.thread.used_basis is UsedBasis.REPORTED else None
        toolless = (
            reported and Mark.WROTE_SUMMARY in reported.marks and not self._history.is_divided
        )
        if cap is BaselineBasis.COMPLETE and self.is_anchored and fixed >= 0 and not toolless:
            return cap, fixed
        if cap is not BaselineBasis.CONSTANT and self.context_baseline:
            return BaselineBasis.SUBTOTAL, context_baseline_tokens(self.context_baseline)
        return BaselineBasis.CONSTANT, LEGACY_CONTEXT_BASELINE_TOKENS

    def _used_tokens(self, basis: BaselineBasis) -> int:
        if self.thread.used_basis is UsedBasis.OVERFLOW and (window := self._window()[0]):
            return window if self.thread.codex_knows_overflow else max(window, self.ledger.total)
        if self.thread.used_basis is UsedBasis.OVERFLOW and self._history.is_divided:
            return max(0, self.ledger.total)
        is_estimate = self.thread.used_basis is UsedBasis.ESTIMATED
        if is_estimate and self.request and not self.request.usage.input_tokens:
            return max(self._history.ledger.total, self.thread.codex_total or 0)
        if (is_estimate and basis is BaselineBasis.COMPLETE) or self.thread.codex_total is None:
            return max(0, self._history.ledger.total)
        return self.thread.codex_total

    # What changes a window.

    def apply(self, event: ev.Event) -> None:
        match event:
            case ev.ReportSkipped():
                self._reconciler.keep()
                self._history.book_pending()
                self._count_request(event.report, predicted=0)
                self._note_first_request()
            case ev.Appended():
                self._append(event)
            case ev.Ran():
                self._history.note_command(event)
            case ev.Reported() if event.usage.input_tokens:
                self._report(event)
            case ev.Reported():
                self._report_without_input(event)
            case ev.TurnStarted():
                self.thread.turns_started += 1
                self._history.start_turn()
                self.thread.pace.start_turn()
                self._prefix.start_turn(in_new_process=event.in_new_process)
            case ev.Configured():
                self._configure(event)
            case ev.Moved():
                self.thread.cwd = event.cwd
            case ev.Instructed():
                self._instruct(event.text)
            case ev.WindowSized():
                self.thread.sizing.hear_codex(event)
            case ev.Estimated():
                self._history.book_pending()  # Codex's estimate covers every item.
                self._estimate(event.total_tokens)
            case ev.Overflowed():
                self.thread.codex_total = event.codex_total
                self._overflow(codex_knows=True)
            case ev.Refused():
                self.thread.sizing.server_window = (
                    event.server_window or self.thread.sizing.server_window
                )
                self._overflow(codex_knows=False)
            case ev.Compacted():
                self._compact(event)
            case ev.RolledBack():
                self._history.roll_back(event.turns)
                self._rewritten(Mark.ROLLBACK)
            case ev.Restarted():
                self._restart()
            case ev.Orphaned():
                self._history.is_whole = False

    def follows_from_request(self, event: ev.Event) -> bool:
        """Returns whether the event is the last request's response, or a result of it."""
        if isinstance(event, ev.Appended):
            return event.author is ev.Author.TOOL or self._history.joins_last_response(event.author)
        return isinstance(event, ev.WindowSized | ev.Used | ev.Ran)

    def disown_request(self) -> None:
        """The last request only wrote a summary. It had no tools, so it tells nothing of ours."""
        if self.request and Mark.WROTE_SUMMARY not in self.request.marks:
            self._reconciler.undo()
            self._meter.withhold()
            self.request.marks.append(Mark.WROTE_SUMMARY)
            self.request.predicted_input_tokens, self.request.predictable = None, False
            if self._set_first_request:
                self.thread.first_request = None

    def _tools_evidence(self) -> ToolsEvidence:
        return self.setup, self.thread.recorded.changes

    def _configure(self, setup: ev.Configured) -> None:
        # A change of model has a mark of its own.
        if self._can_predict() and replace(setup, model=self.setup.model) != self.setup:
            self.thread.marks[Mark.TOOL_CHANGE] = None
        if setup.model != self.setup.model:
            self.thread.sizing.server_window = None
        self.thread.setup = setup
        self._history.switch_model(setup)

    def _overflow(self, *, codex_knows: bool) -> None:
        self.thread.used_basis, self.thread.codex_knows_overflow = UsedBasis.OVERFLOW, codex_knows
        self.thread.marks[Mark.OVERFLOW] = None

    def _instruct(self, text: str) -> None:
        tokens = RequestCounter(self.setup.model, self._count).instructions(text).tokens
        self.thread.instructions = InstructionsSize(tokens, approx_token_count(text))
        self._history.set_instructions(self.thread.instructions)

    def _append(self, event: ev.Appended) -> None:
        try:
            item = event.load()
            self._history.append(event, item, self.setup)
        except CtxleftError:
            self.unreadable_items += 1
        else:
            if item.get("type") == "additional_tools" and self.has_report:
                self.thread.marks[Mark.TOOL_CHANGE] = None

    def _report(self, event: ev.Reported) -> None:
        history, usage = self._history, event.usage
        response = history.book_input()
        changes_before = self.thread.recorded.changes
        if self.thread.recorded.follow(event, self.setup):
            self._reconciler.name_tools(history, self.thread.recorded.parts)
        if self.thread.recorded.changes != changes_before:
            self.thread.marks[Mark.TOOL_CHANGE] = None
        self._server_counts = event.measurement.server_counts if event.measurement else None
        if self._server_counts:
            history.exact.apply(self._server_counts, self.thread.anchor.hidden)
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
        self.thread.used_basis, self.thread.codex_total = UsedBasis.REPORTED, usage.total_tokens
        self._note_first_request()

    def _report_without_input(self, event: ev.Reported) -> None:
        """Some gateways leave the input out. There is nothing to reconcile, so our count stands."""
        response = self._history.book_input()
        self._history.book_response(response, event.usage)
        self._count_request(event, predicted=None)
        self._reconciler.keep()
        self._has_report = True
        self._estimate(event.usage.total_tokens)
        self._note_first_request()

    def _count_request(self, event: ev.Reported, predicted: int | None) -> Request:
        previous, marks, self.thread.marks = self.request, list(self.thread.marks), {}
        if previous and previous.model not in ("", self.setup.model):
            marks.append(Mark.MODEL_SWITCH)
        self.thread.sizing.hear_report(event)
        self.thread.inherited_requests += event.inherited
        self.thread.turns_started = max(1, self.thread.turns_started)
        if event.usage.input_tokens:
            self.thread.pace.report(event.usage, self._counts_reasoning())
            self._prefix.report(event.usage)
        request = self.thread.request = self._request(event, marks)
        request.index += 1
        request.predicted_input_tokens = predicted if self._can_predict() else None
        return request

    def compaction_request(self, report: ev.Reported) -> Request:
        """Returns a remote compaction's own request, which has the number of the one before."""
        return self._request(report, [Mark.WROTE_SUMMARY])

    def _request(self, report: ev.Reported, marks: list[Mark]) -> Request:
        thread = self.thread
        return Request(
            index=thread.request.index if thread.request else 0,
            usage=report.usage,
            setup=thread.setup,
            cwd=thread.cwd,
            at=report.at,
            turn=max(1, thread.turns_started),
            marks=marks,
            inherited=report.inherited,
            is_own=report.is_own,
            response_id=report.response_id,
            effort=report.effort,
            service_tier=report.service_tier,
        )

    def _note_first_request(self) -> None:
        thread = self.thread
        is_late = (
            thread.request is not None and thread.request.index >= _MOST_REQUESTS_BEFORE_ANCHOR
        )
        self._set_first_request = thread.first_request is None and (self.is_anchored or is_late)
        if self._set_first_request:
            basis, fixed = self._baseline(BaselineBasis.COMPLETE)
            is_known = basis is BaselineBasis.COMPLETE
            thread.first_request = FirstRequest(thread.setup.model, fixed if is_known else None)

    def _estimate(self, codex_total: int | None) -> None:
        # Codex writes its estimate before or after the change that caused it.
        if codex_total is not None or self.thread.used_basis is not UsedBasis.ESTIMATED:
            self.thread.codex_total = codex_total
        self._meter.withhold(codex_total)
        self.thread.used_basis = UsedBasis.ESTIMATED

    def _rewritten(self, mark: Mark) -> None:
        self.thread.marks[mark] = None
        self.thread.pace.interrupt()
        self._estimate(None)

    def _compact(self, event: ev.Compacted) -> None:
        if event.by_last_request:
            self.disown_request()
        old = self._history
        old.book_pending()
        if self.has_report:
            self.thread.resendable = old.resendable()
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
        self._history.carry(self.thread.resendable)
        self._rewritten(Mark.COMPACTION)


def _percent(used: int, size: int | None, baseline: int) -> int | None:
    return None if size is None else percent_of_context_window_remaining(used, size, baseline)
