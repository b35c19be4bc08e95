"""The forecast says in how many tokens, and in how many turns, Codex will compact."""

import math
from collections.abc import Callable
from typing import Protocol

import msgspec

from ctxleft.baseline.meter import TokenUsage
from ctxleft.tokens.pieces import Json
from ctxleft.window.events import Configured, WindowSized

_RECENT_TURNS = 20
_FEWEST_TURNS = 3
_DEVIATIONS = 1.28  # The range would hold four times in five if the turns were independent.
_WIDEST_SPREAD = 10
# A range whose top is beyond both of these from its bottom helps nobody to decide.
_WIDEST_RATIO = 5
_WIDEST_GAP = 10


class CompactionPolicy(Protocol):
    """A policy says how Codex decides when to compact."""

    @property
    def output_limit(self) -> int:
        """Returns the tokens at which it cuts the results that it has yet to send."""

    def limit(self, window: int, setup: Configured, prefix_tokens: int) -> int:
        """Returns the figure at which it compacts. `Prefix` tells what the prefix is."""

    def is_fallback(self, size: WindowSized, setup: Configured) -> bool:
        """Returns whether the window is only what it assumes of a model that it does not know."""

    def estimate(self, item: Json, setup: Configured) -> int:
        """Returns what it takes an item to cost that no report covers."""

    def estimate_reasoning(self, item: Json) -> int:
        """Returns what it takes earlier reasoning to cost, or 0 where the file cannot tell."""

    def counts_reasoning(self, setup: Configured) -> bool:
        """Says whether it takes the server to count earlier reasoning, where a file is silent."""

    def input_modalities(self, setup: Configured) -> tuple[str, ...]:
        """Returns which of "text", "image" and "audio" it sends to this model."""


class Prefix:
    """A limit may count from the first request that the running Codex made in this window.

    Only `codex exec` leaves a trace of a resume, so any turn's first request could be the one.
    """

    def __init__(self) -> None:
        self._candidates: list[int] = []
        self._turn_is_new = True
        self._total = 0
        self._total_let_pass = 0

    def start_turn(self, *, in_new_process: bool) -> None:
        self._turn_is_new = True
        if in_new_process:
            self._candidates, self._total = [], 0

    def report(self, usage: TokenUsage) -> None:
        if self._turn_is_new:
            self._candidates.append(usage.input_tokens)
        self._turn_is_new = False
        self._total_let_pass, self._total = self._total, usage.total_tokens

    def limit(self, limit_from: Callable[[int], int], used: int) -> int:
        """Takes the earliest prefix under which Codex would have made its latest request."""
        limits = map(limit_from, self._candidates)
        possible = next((limit for limit in limits if limit > self._total_let_pass), None)
        return possible or limit_from(self._candidates[-1] if self._candidates else used)


class Pace(msgspec.Struct):
    """A pace is how far recent turns moved Codex's figure. It needs only the reports."""

    growth: list[int] = []
    total: int | None = None
    turn_is_new: bool = True
    reasoning: int = 0

    def start_turn(self) -> None:
        self.turn_is_new = True

    def interrupt(self) -> None:
        """The history was rewritten, so the next total is no step from the last."""
        self.total, self.reasoning = None, 0

    def report(self, usage: TokenUsage, counts_reasoning: bool) -> None:
        growth = usage.total_tokens - (usage.input_tokens if self.total is None else self.total)
        if self.turn_is_new:
            # The last turn's reasoning has left the total, but not Codex's figure.
            self.growth.append(0 if counts_reasoning else self.reasoning)
            del self.growth[:-_RECENT_TURNS]
            self.turn_is_new, self.reasoning = False, 0
        self.growth[-1] += growth
        self.reasoning += usage.reasoning_output_tokens
        self.total = usage.total_tokens

    def share_of_turns_using(self, tokens: int) -> float:
        """Returns how many of the recent turns grew by at least this much, from 0 to 1."""
        return sum(growth >= tokens for growth in self.growth) / max(1, len(self.growth))

    def turns_to_use(self, tokens: int) -> tuple[int, int] | None:
        """Returns a range, or None where the turns are too few or too uneven to tell."""
        turns = len(self.growth)
        mean = sum(self.growth) / turns if turns >= _FEWEST_TURNS else 0
        if mean <= 0 or tokens <= 0:
            return None
        deviation = math.sqrt(sum((growth - mean) ** 2 for growth in self.growth) / (turns - 1))
        expected = tokens / mean
        # Both the pace so far and the turns to come are samples.
        error = deviation / mean * math.sqrt(1 / turns + 1 / max(1, expected))
        if _DEVIATIONS * error > math.log(_WIDEST_SPREAD):
            return None
        spread = math.exp(_DEVIATIONS * error)  # A pace is off by a factor, not an amount.
        fewest, most = max(1, math.floor(expected / spread)), math.ceil(expected * spread)
        return (fewest, most) if most <= max(fewest * _WIDEST_RATIO, fewest + _WIDEST_GAP) else None
