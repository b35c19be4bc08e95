"""A replay gives what a session would have cost under other settings, for the same work.

A replay takes from each real request only how much the window grew, what share of it the cache
served, and the output. It builds the window's size up from those, and models every compaction.
"""

import math
from dataclasses import dataclass
from itertools import groupby

from ctxleft.advice.held_polls import HeldPolls, working_seconds
from ctxleft.advice.work import Work
from ctxleft.codex.rollout.sending import OUTPUT_ALLOWANCE
from ctxleft.costs.rates import Rates
from ctxleft.window.parts import Activity, PollMethod
from ctxleft.window.reading import Mark, Request

SUMMARY_OUTPUT_TOKENS = 3_000
KEPT_BY_COMPACTION_TOKENS = 6_000
_CALL_TOKENS = 100
# Left alone, Codex compacts at 90% of a window of which it reports 95%.
_FULL_SHARE = 90 / 95
# A log's start and end are usually enough. Anything else was asked for in order to be read.
_LOGS = (Activity.TESTS_AND_BUILDS, Activity.WAITING)


@dataclass(frozen=True, kw_only=True)
class Scenario:
    """A scenario has settings, and assumes how the model behaves. The defaults change nothing."""

    on_plan: bool = False
    """Requests are weighed as a subscription weighs them."""
    window: float = math.inf
    """The config makes the window no larger than this, as Codex would report it."""
    compact_at: float = math.inf
    limit_spares_prefix: bool = False
    """`compact_at` counts only what the window has gained since its first request."""
    post_turn_share: float = math.inf
    reread_tokens: int = 0
    """What the model reads again after each compaction that the replay adds."""
    poll_seconds: float = 0
    """The model waits this long in each poll."""
    script_seconds: float = 0
    """Codex waits this long for a script before the model has to poll it."""
    script_seconds_already: float = 0
    """Polls sooner than this after a script's start are not the setting's doing."""
    holds: bool = False
    """The hook of `hold-polls` holds the request that follows a poll."""
    polls_before_leaving: bool = False
    """After a hold the model polls once more, and is held again, before it leaves a running job."""
    output_limit: float = math.inf
    refetches: bool = False
    """The model fetches again what the output limit cut from anything but a log."""
    quietened: frozenset[str] = frozenset()
    quietened_from: int = 0
    quietened_share: float = 1
    """A result with one of those names and of at least that size keeps this share of it."""


@dataclass
class Outcome:
    cost: float = 0
    requests: int = 0
    compactions: int = 0
    mid_turn_compactions: int = 0
    dropped_polls: int = 0
    cut_results: int = 0
    holds: int = 0
    held_seconds: float = 0
    added_seconds: float = 0
    """The holds made the turns this much longer."""
    working_seconds: float = 0
    """How long the real turns took. Only a replay with holds measures it."""


def replay(work: Work, scenario: Scenario, rates: Rates) -> Outcome:
    outcome = Outcome()
    _Replay(work, scenario, rates, outcome).run()
    return outcome


def real_cost(request: Request, rates: Rates) -> float:
    """A request to an unpriced model adds nothing, here or in a replay."""
    return rates.cost_of(request) or 0.0


class _Replay:
    """Adds one session to an outcome."""

    def __init__(self, work: Work, scenario: Scenario, rates: Rates, outcome: Outcome) -> None:
        self._requests, self._scenario = work.requests, scenario
        self._rates, self._outcome = rates, outcome
        self._dropped = _needless_polls(work.requests, scenario)
        if scenario.holds:
            self._hold_polls(work)
        self._cut: dict[int, float] = {}
        self._refetched: set[int] = set()
        if scenario.quietened or scenario.output_limit < math.inf:
            self._cut_results(work)
        self._largest_input = max(request.usage.input_tokens for request in work.requests)
        self._size = 0.0
        self._prefix = 0.0
        self._sent = 0.0  # The cache can serve no more than this.
        self._hit_share = math.inf
        self._has_own_compaction = False

    def run(self) -> None:
        previous, compacted = None, False
        for position, request in enumerate(self._requests):
            if request.is_compaction:
                compacted = True
                continue
            if previous is None:
                size = request.usage.input_tokens - self._cut.get(request.index, 0)
                self._size = self._sent = self._prefix = size
                self._hit_share = request.usage.cached_input_tokens / request.usage.input_tokens
            elif compacted or Mark.COMPACTION in request.marks:
                self._pass_real_compaction(previous, request)
            else:
                self._grow(previous, request, self._cut.get(request.index, 0))
            if position in self._dropped:
                self._outcome.dropped_polls += 1
            else:
                self._send(request, request.usage.output_tokens)
            if request.index in self._refetched:
                self._hit_share = 1
                self._send(request, _CALL_TOKENS)
            previous, compacted = request, False
        # Codex cannot know that a turn is the session's last.
        if previous and (self._ends_past_threshold(previous) or compacted):
            self._compact(previous, previous, hit_share=1, mid_turn=False)

    def _grow(self, previous: Request, request: Request, cut: float) -> None:
        growth = request.usage.input_tokens - previous.usage.input_tokens - cut
        reusable = min(previous.usage.input_tokens, request.usage.input_tokens)
        # What a dropped poll lost from the cache is lost to the next request instead.
        self._hit_share = min(self._hit_share, request.usage.cached_input_tokens / reusable)
        new_turn = request.turn != previous.turn
        if new_turn and self._ends_past_threshold(previous):
            self._add_compaction(previous, request, hit_share=1, mid_turn=False)
            growth = max(0, growth - previous.usage.output_tokens)
        self._size = max(self._size + growth, min(request.fixed_tokens, request.usage.input_tokens))
        if self._size >= self._limit(request):
            self._add_compaction(request, request, self._hit_share, mid_turn=not new_turn)

    def _pass_real_compaction(self, previous: Request, request: Request) -> None:
        """A real compaction is repeated, unless the replay has made room since the one before."""
        new_turn = request.turn != previous.turn
        self._size += previous.usage.output_tokens
        self._hit_share = 1
        if not self._has_own_compaction or (new_turn and self._ends_past_threshold(previous)):
            # What the model then read again is in the growth of the real requests that follow.
            self._compact(previous, request, hit_share=1, mid_turn=not new_turn)
        self._has_own_compaction = False

    def _ends_past_threshold(self, last: Request) -> bool:
        threshold = self._scenario.post_turn_share * self._window_of(last)
        return self._size + last.usage.output_tokens > threshold

    def _window_of(self, request: Request) -> float:
        then = request.reading.codex_window if request.reading else None
        return min(then or math.inf, self._scenario.window)

    def _limit(self, request: Request) -> float:
        full = max(self._window_of(request) * _FULL_SHARE, self._largest_input + 1)
        full = min(full, self._scenario.window * _FULL_SHARE)
        spared = self._prefix if self._scenario.limit_spares_prefix else 0
        return min(self._scenario.compact_at + spared, full)

    def _add_compaction(
        self, by: Request, then: Request, hit_share: float, *, mid_turn: bool
    ) -> None:
        before = self._size
        self._compact(by, then, hit_share, mid_turn=mid_turn)
        self._size += min(self._scenario.reread_tokens, max(0, before - self._size))
        self._has_own_compaction = True

    def _compact(self, by: Request, then: Request, hit_share: float, *, mid_turn: bool) -> None:
        """A compaction reads the window and writes a summary, and then nothing is cached."""
        self._hit_share = hit_share
        self._send(by, SUMMARY_OUTPUT_TOKENS)
        self._size, self._sent = then.fixed_tokens + KEPT_BY_COMPACTION_TOKENS, 0
        self._prefix = self._size
        self._hit_share = 1
        self._outcome.compactions += 1
        self._outcome.mid_turn_compactions += mid_turn

    def _send(self, like: Request, output_tokens: int) -> None:
        size = self._size
        if rate := self._rates.of(like, size, on_plan=self._scenario.on_plan):
            cached = min(size, self._hit_share * min(self._sent, size))
            written_share = like.usage.cache_write_input_tokens / max(
                1, like.usage.input_tokens - like.usage.cached_input_tokens
            )
            written = (size - cached) * written_share
            self._outcome.cost += rate.cost(size, cached, output_tokens, written)
        self._outcome.requests += 1
        self._sent, self._hit_share = size, math.inf

    def _hold_polls(self, work: Work) -> None:
        held = HeldPolls(work, polls_before_leaving=self._scenario.polls_before_leaving)
        self._dropped |= held.dropped
        self._outcome.holds += len(held.holds)
        self._outcome.held_seconds += sum(held.holds)
        self._outcome.added_seconds += held.added_seconds
        self._outcome.working_seconds += working_seconds(work)

    def _cut_results(self, work: Work) -> None:
        scenario = self._scenario
        for result in work.results:
            kept = float(result.tokens)
            if result.source.name in scenario.quietened and kept >= scenario.quietened_from:
                kept *= scenario.quietened_share
            if kept > scenario.output_limit * OUTPUT_ALLOWANCE:
                self._outcome.cut_results += 1
                if scenario.refetches and result.source.activity not in _LOGS:
                    self._refetched.add(result.first_sent)
                else:
                    kept = scenario.output_limit * OUTPUT_ALLOWANCE
            if kept < result.tokens:
                self._cut[result.first_sent] = (
                    self._cut.get(result.first_sent, 0) + result.tokens - kept
                )


def _needless_polls(requests: list[Request], scenario: Scenario) -> set[int]:
    """The last poll of a command brings its result, so it is never among them."""
    needless: set[int] = set()
    if not (scenario.poll_seconds or scenario.script_seconds):
        return needless

    def awaited(position: int) -> tuple[int, str] | None:
        request = requests[position]
        poll = request.poll
        return (
            (request.turn, poll.command) if poll and poll.method is not PollMethod.SLEEP else None
        )

    for command, positions in groupby(range(len(requests)), awaited):
        if command is None:
            continue
        run = list(positions)
        waiting_since, script_began = requests[run[0]].seconds, requests[max(0, run[0] - 1)].seconds
        for position in run[:-1]:
            request = requests[position]
            if not (request.poll and request.poll.method is PollMethod.CELL):
                script_began = request.seconds
            elif (
                request.seconds - script_began >= scenario.script_seconds_already
                and requests[position + 1].seconds - script_began < scenario.script_seconds
            ):
                needless.add(position)
            if requests[position + 1].seconds - waiting_since < scenario.poll_seconds:
                needless.add(position)
            else:
                waiting_since = requests[position + 1].seconds
    return needless
