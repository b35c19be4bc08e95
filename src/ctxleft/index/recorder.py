"""The recorder writes down what the fold learns, as that pauses at each request.

A request costs in proportion to what it moved, however many items the window holds.
"""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec

from ctxleft.codex.messages import Opener, find_prompt
from ctxleft.codex.rollout.records import seconds_of
from ctxleft.codex.rollout.uses import uses_in
from ctxleft.errors import CtxleftError
from ctxleft.index.record import Compaction, Depth, Item, PollResult, Record, TurnStart
from ctxleft.index.repeats import Overlap, SeenText
from ctxleft.naming.calls import Answer
from ctxleft.window import events as ev
from ctxleft.window.fold import Window
from ctxleft.window.ledger import Entry, Ledger
from ctxleft.window.parts import (
    IMPLIED,
    WRITTEN_BY_MODEL,
    Account,
    Category,
    Place,
    PollMethod,
    Source,
)
from ctxleft.window.reading import BaselineBasis, Poll, QuotaReading, Request


class RecorderState(msgspec.Struct):
    """The recorder stood so just after a compaction."""

    lengths: list[int]
    """The lengths that the record's lists had."""
    fixed_before: dict[str, int]
    seen_text: dict[int, int] = {}


class Recorder:
    def __init__(
        self,
        record: Record,
        window: Window,
        depth: Depth,
        cap: BaselineBasis,
        path: Path,
        state: RecorderState | None,
    ) -> None:
        """With a `state`, the record is cut back to the compaction that it is of."""
        for rows, length in zip(
            record.growing_lists(), state.lengths if state else (), strict=False
        ):
            del rows[length:]
        self._record, self._window, self._cap, self._path = record, window, cap, path
        self._depth, self._state = depth, state
        self._labels = {account: label for label, account in enumerate(record.labels)}
        self._identities = {request.identity for request in record.own_requests()}
        self._seen = SeenText(state.seen_text if state else {})
        self._overlaps: dict[Place, dict[str, Overlap]] = {}
        self._written_at: dict[Place, str | None] = {}
        self._present: dict[Entry | Source, Item] = {}
        self._fixed_tokens = self._result_tokens = 0
        self._is_skipped = False
        self._start_window(state.fixed_before if state else {})

    def apply(self, event: ev.Event, apply: Callable[[ev.Event], None]) -> None:
        """Has `event` applied to the window, and notes what it tells and the window forgets."""
        if isinstance(event, ev.Appended):
            self._note_item(event)
            apply(event)
            return
        record, ledger = self._record, self._window.ledger
        apply(event)
        match event:
            case ev.Reported() | ev.ReportSkipped():
                self._is_skipped = isinstance(event, ev.ReportSkipped)
                if not record.turns:
                    at = self._window.request.at if self._window.request else None
                    record.turns.append(TurnStart(at, len(record.prompts), True))
            case QuotaReading():
                request, turn = self._requests_made(), len(record.turns)
                record.quota.append(msgspec.structs.replace(event, request=request, turn=turn))
            case ev.PlanNamed():
                record.names_plan = True
            case ev.TurnStarted():
                record.turns.append(TurnStart(event.at, len(record.prompts), event.follows_message))
            case ev.Used():
                record.uses.append(event.name)
            case ev.Restarted():
                self._end_window()
                self._start_window({})
            case ev.Compacted():
                self._compact(event, ledger)

    def note_output(self, place: Place, texts: dict[str, str], answer: Answer | None) -> None:
        """Takes a result's text under each of its names, to see how much of it came before."""
        window = len(self._record.compactions)
        self._overlaps[place] = {name: self._seen.add(text, window) for name, text in texts.items()}
        if answer:
            self._note_answer(answer, place)

    def pause_at(self, request: Request) -> None:
        self._date(request)
        if self._depth >= Depth.WINDOW and not self._is_skipped:
            arrived = self._follow()
            request.poll = self._mark_response(arrived)
            request.fixed_tokens, request.result_tokens = self._fixed_tokens, self._result_tokens
            request.reading = self._window.reading(self._cap)
            request.context_baseline = self._window.context_baseline
            request.warnings = self._window.warnings()
        self._record.requests.append(request)

    def finish(self) -> RecorderState | None:
        """Takes in what followed the last request. Returns the state at the last compaction."""
        if self._depth >= Depth.WINDOW and self._window.reading():
            self._mark_response(self._follow())
        self._record.later_marks = list(self._window.thread.marks)
        self._record.turn_growth = self._window.thread.pace.growth[:]
        return self._state and msgspec.structs.replace(self._state, seen_text=self._seen.earlier)

    def _requests_made(self) -> int:
        return self._window.request.index if self._window.request else 0

    def _note_item(self, event: ev.Appended) -> None:
        is_clients, is_deep = event.author is ev.Author.CLIENT, self._depth is Depth.ITEMS
        if is_deep:
            self._written_at[event.place] = event.at
        if is_clients or (is_deep and event.author is ev.Author.MODEL):
            with suppress(CtxleftError):  # The fold counts a damaged item.
                item = event.load()
                if is_clients and find_prompt(item).opener is not Opener.NOTHING:
                    self._record.prompts.append(event.place)
                if is_deep and event.place.path == str(self._path):
                    self._record.uses += uses_in(item)

    def _note_answer(self, answer: Answer, place: Place) -> None:
        began, asked, answered = (
            seconds_of(self._written_at.get(each))
            for each in (answer.wait_began, answer.call, place)
        )
        if asked and answered:
            ran_out = answered - (began or asked) >= answer.wait_seconds
            is_running = ran_out if answer.is_running is None else answer.is_running
            self._record.poll_results.append(
                PollResult(answer.call, answer.job, asked, answered, is_running)
            )

    def _date(self, request: Request) -> None:
        """A request without a time takes that of the one before it, or else its file's."""
        if (seconds := seconds_of(request.at)) is None:
            earlier = self._record.requests
            seconds = earlier[-1].seconds if earlier else self._path.stat().st_mtime
        request.seconds = seconds
        # Some files hold the same lines twice.
        request.is_own = request.is_own and request.identity not in self._identities
        if request.is_own:
            self._identities.add(request.identity)

    def _compact(self, event: ev.Compacted, ledger: Ledger) -> None:
        if self._depth is Depth.ITEMS:
            self._follow_entries(ledger)  # A result may have come only to be compacted.
        record, held = self._record, Counter[int]()
        for account, (tokens, _) in ledger.balances.items():
            held[self._label(account)] += tokens
        request = self._window.compaction_request(event.report) if event.report else None
        if request:
            self._date(request)
        fixed = self._end_window()
        record.compactions.append(
            Compaction(len(record.requests), len(record.items), dict(held), request)
        )
        self._start_window(fixed)
        if event.replaces_all:
            self._seen.start_window()
            self._state = RecorderState([*map(len, record.growing_lists())], fixed)

    def _start_window(self, fixed_before: dict[str, int]) -> None:
        """What the ledger holds by now was kept, and the set-up that comes back is not new."""
        self._fixed_before = Counter(fixed_before)
        self._kept = {e for e in self._window.ledger if e.source.category is not Category.SUMMARY}
        if not self._record.compactions:
            self._kept.clear()

    def _end_window(self) -> dict[str, int]:
        fixed = Counter(self._fixed_before)
        for key, item in list(self._present.items()):
            source = self._record.labels[item.label].source
            if source.is_fixed:
                fixed[source.name] += item.tokens
            self._close(key)
        self._overlaps.clear()
        self._written_at.clear()
        return dict(fixed)

    def _follow(self) -> list[Item]:
        """Opens and closes the items of what moved, and returns the new ones."""
        first = len(self._record.items)
        implied = self._window.implied_balances(self._cap)
        for source in IMPLIED:
            if source in implied:
                self._resize(source, *implied[source], None)
            elif source in self._present:
                self._close(source)
        self._follow_entries(self._window.ledger)
        return [item for item in self._record.items[first:] if item.is_new]

    def _follow_entries(self, ledger: Ledger) -> None:
        for entry in ledger.take_moved():
            if entry in ledger and entry.source not in IMPLIED:
                self._resize(entry, entry.account, entry.tokens, entry.place)
            elif entry in self._present:
                self._close(entry)
        self._fixed_before.clear()
        self._kept.clear()

    def _resize(
        self, key: Entry | Source, account: Account, tokens: int, place: Place | None
    ) -> None:
        label, source, old = self._label(account), account.source, self._present.get(key)
        if old and (old.label, old.tokens) == (label, tokens):
            return
        before = old.tokens if old else 0
        if old:
            self._close(key)
        elif source.is_fixed:
            before = min(tokens, self._fixed_before[source.name])
            self._fixed_before[source.name] -= before
        elif key in self._kept:
            before = tokens
        number = len(self._record.requests) + 1
        is_new = not (old or before)
        item = Item(label, tokens, max(0, tokens - before), is_new, place, number, number)
        if is_new and place and source.category is Category.TOOL_RESULTS:
            overlap = self._overlaps.get(place, {}).pop(source.name, None)
            item.repeated = overlap.tokens_of(tokens) if overlap else None
        self._present[key] = item
        self._record.items.append(item)
        self._count(source, tokens)

    def _close(self, key: Entry | Source) -> None:
        item = self._present.pop(key)
        item.left = len(self._record.requests) + 1
        self._count(self._record.labels[item.label].source, -item.tokens)

    def _count(self, source: Source, tokens: int) -> None:
        if source.is_fixed:
            self._fixed_tokens += tokens
        elif source.is_result:
            self._result_tokens += tokens

    def _mark_response(self, arrived: list[Item]) -> Poll | None:
        """A response comes last, and only the next request is sent it. Returns what it polls."""
        calls = []
        for item in reversed(arrived):
            source = self._record.labels[item.label].source
            if source.category in WRITTEN_BY_MODEL:
                item.first_sent += 1
                calls += [source] if source.category is Category.TOOL_CALLS else []
            elif source.category is not Category.UNEXPLAINED:
                break
        polls = [Poll(call.name, call.poll) for call in reversed(calls) if call.poll]
        if not polls or len(polls) < len(calls):
            return None
        return next((poll for poll in polls if poll.method is not PollMethod.SLEEP), polls[0])

    def _label(self, account: Account) -> int:
        label = self._labels.setdefault(account, len(self._labels))
        if label == len(self._record.labels):
            self._record.labels.append(account)
        return label
