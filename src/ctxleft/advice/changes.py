"""`advise` knows these changes. Each has lines that make it, and scenarios that bound it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec

from ctxleft.advice.replay import Outcome, Scenario
from ctxleft.codex.config import Table
from ctxleft.setup import holding
from ctxleft.setup.toml_edit import Edits, Key, value_at

HOLD_POLLS = holding.NAME
POLL_LESS, FLOODS = "poll-less", "floods"
COMPACT_EARLIER, LONG_CONTEXT = "compact-earlier", "long-context"
USUAL_LONG_CONTEXT_TOKENS = 272_000
_MOST_REREAD_TOKENS = 30_000
_FIRST_WITH_POST_TURN = "0.156"
_FIRST_WITH_SCRIPT_WAIT = "0.148"

COMPACT_AT = ("model_auto_compact_token_limit",)
_WINDOW = ("model_context_window",)
_LIMIT_SCOPE = ("model_auto_compact_token_limit_scope",)
POST_TURN = ("model_post_turn_compact_threshold_percent",)
OUTPUT_LIMIT = ("tool_output_token_limit",)
CODE_MODE = ("features", "code_mode")
SCRIPT_WAIT = (*CODE_MODE, "default_exec_yield_time_ms")

_REPORTED_SHARE = 0.95  # Codex keeps back the rest of a window.
_EARLY_LIMIT_TOKENS = 160_000
_POST_TURN_PERCENT = 50
_OUTPUT_LIMIT_TOKENS = 4_000
# The request that compacts holds the limit and whatever has just passed it.
OVERSHOOT_TOKENS = 32_000
# A wait of five minutes often loses the cache, and this one is well short of that.
_WAIT_SECONDS = 120
_DEFAULT_WAIT_SECONDS = 30

CAUTIOUS: dict[str, Any] = {
    "reread_tokens": _MOST_REREAD_TOKENS,
    "script_seconds_already": _DEFAULT_WAIT_SECONDS,
    "polls_before_leaving": True,
}
"""The cautious end of every range has these fields of a `Scenario`."""

_LATER_NEWS = f"A command that hangs may go unnoticed for {_WAIT_SECONDS // 60} minutes."
_REREADS = f"The model reads up to {_MOST_REREAD_TOKENS:,} tokens again after each compaction."


class AgentsLine(msgspec.Struct, frozen=True):
    project: str | None
    """The line goes in this project's AGENTS.md, or else in the one in Codex's home."""
    text: str


@dataclass(frozen=True, kw_only=True)
class Proposal:
    name: str
    title: str
    scenario: dict[str, Any]
    """The change sets these fields of a `Scenario`."""
    cautious: dict[str, Any] = field(default_factory=dict)
    """The fields that differ at the cautious end of the range."""
    is_trade: bool = False
    assumes: str
    costs: Callable[[Sequence[Outcome], Sequence[Outcome]], str]
    """The function takes both ends of the replay without the change, and then with it."""
    edits: Edits = field(default_factory=dict)
    lines: Sequence[AgentsLine] = ()
    first_version: str | None = None
    """An older Codex ignores the edits, or refuses to start with them."""
    is_followed: bool = False
    """The user has it already, or has made a choice that it would loosen."""


def as_configured(config: Table, supports: Callable[[str], bool]) -> Scenario:
    """A saving is counted from today's settings, which older sessions may not have had."""
    post_turn = _number(config, POST_TURN) if supports(_FIRST_WITH_POST_TURN) else 0
    return Scenario(
        window=_number(config, _WINDOW) * _REPORTED_SHARE,
        compact_at=_number(config, COMPACT_AT),
        limit_spares_prefix=spares_prefix(config),
        post_turn_share=(post_turn or math.inf) / 100,
        script_seconds=_number(config, SCRIPT_WAIT, unset=0) / 1_000,
    )


def spares_prefix(config: Table) -> bool:
    return bool(value_at(config, _LIMIT_SCOPE) == "body_after_prefix")


def settings(config: Table, long_context_tokens: int = USUAL_LONG_CONTEXT_TOKENS) -> list[Proposal]:
    return [
        _script_wait(config),
        _compact_after_turn(config),
        *_compaction_limits(config, long_context_tokens),
        _output_limit(config),
    ]


def hold_polls(*, is_installed: bool) -> Proposal:
    return Proposal(
        name=HOLD_POLLS,
        title="Pause the model while it waits for a command",
        scenario={"holds": True},
        assumes=(
            "The model does the same work. At worst, it polls once more before it turns from "
            "a command that still runs."
        ),
        costs=_added_time,
        first_version=holding.FIRST_VERSION,
        is_followed=is_installed,
    )


def poll_less(instructions: Sequence[str], project: str | None) -> Proposal:
    text = (
        "- To wait for a running command or script, set `yield_time_ms` to "
        f"{_WAIT_SECONDS * 1_000}\n"
        "  (`timeout_ms` for an agent). The call returns as soon as the work ends."
    )
    return Proposal(
        name=POLL_LESS,
        title="Ask the model to wait longer for commands",
        scenario={"poll_seconds": _WAIT_SECONDS},
        cautious={"poll_seconds": _DEFAULT_WAIT_SECONDS},
        assumes=(
            f"Each poll waits {_DEFAULT_WAIT_SECONDS} to {_WAIT_SECONDS} seconds. In code mode, "
            f"Codex stops a wait at {_DEFAULT_WAIT_SECONDS} seconds unless you apply script-wait."
        ),
        costs=lambda *_: f"The model has to obey. {_LATER_NEWS}",
        lines=[AgentsLine(project, text)],
        is_followed=bool(instructions) and all("yield_time_ms" in each for each in instructions),
    )


def _script_wait(config: Table) -> Proposal:
    current, wait_ms = value_at(config, CODE_MODE), _WAIT_SECONDS * 1_000
    edits: Edits = {SCRIPT_WAIT: wait_ms}
    if isinstance(current, bool):
        edits = {CODE_MODE: {"enabled": current, SCRIPT_WAIT[-1]: wait_ms}}
    return Proposal(
        name="script-wait",
        title="Have Codex wait longer for scripts",
        scenario={"script_seconds": _WAIT_SECONDS},
        assumes="The model's scripts do not set a shorter wait of their own.",
        costs=lambda *_: _LATER_NEWS,
        edits=edits,
        first_version=_FIRST_WITH_SCRIPT_WAIT,
        is_followed=value_at(config, SCRIPT_WAIT) is not None,
    )


def _compact_after_turn(config: Table) -> Proposal:
    return Proposal(
        name="compact-after-turn",
        title=f"Compact when a turn ends over {_POST_TURN_PERCENT}% full",
        scenario={"post_turn_share": _POST_TURN_PERCENT / 100},
        is_trade=True,
        assumes=_REREADS,
        costs=_more_compactions,
        edits={POST_TURN: _POST_TURN_PERCENT},
        first_version=_FIRST_WITH_POST_TURN,
        is_followed=0 < _number(config, POST_TURN) <= _POST_TURN_PERCENT,
    )


def _compaction_limits(config: Table, threshold: int) -> list[Proposal]:
    cheap = max(threshold - OVERSHOOT_TOKENS, threshold * 3 // 4)
    limits = [
        (cheap, LONG_CONTEXT, f"Stay under the higher price past {threshold:,} tokens"),
        (_EARLY_LIMIT_TOKENS, COMPACT_EARLIER, f"Compact at {_EARLY_LIMIT_TOKENS:,} tokens"),
    ]
    return [
        Proposal(
            name=name,
            title=title,
            scenario={"compact_at": limit},
            is_trade=True,
            assumes=_REREADS,
            costs=_more_compactions,
            edits={COMPACT_AT: limit},
            is_followed=_number(config, COMPACT_AT) <= limit,
        )
        for limit, name, title in limits
    ]


def _output_limit(config: Table) -> Proposal:
    return Proposal(
        name="output-limit",
        title=f"Cut tool output at {_OUTPUT_LIMIT_TOKENS:,} tokens",
        scenario={"output_limit": _OUTPUT_LIMIT_TOKENS},
        cautious={"refetches": True},
        is_trade=True,
        assumes=(
            "At best, the model never needs what was cut. At worst, it asks again for "
            "every cut result except test and build logs."
        ),
        costs=lambda _, ends: f"It cuts the middle from {ends[0].cut_results:,} of your results.",
        edits={OUTPUT_LIMIT: _OUTPUT_LIMIT_TOKENS},
        is_followed=_number(config, OUTPUT_LIMIT) <= _OUTPUT_LIMIT_TOKENS,
    )


def _added_time(_before: Sequence[Outcome], ends: Sequence[Outcome]) -> str:
    least, most = sorted(round(100 * e.added_seconds / max(1, e.working_seconds)) for e in ends)
    share = f"{least} to {most}%" if least < most else f"{most}%" if most else "under 1%"
    return f"Your turns would have taken {share} longer."


def _more_compactions(without: Sequence[Outcome], with_it: Sequence[Outcome]) -> str:
    before, after = max(zip(without, with_it, strict=True), key=lambda end: end[1].compactions)
    noun = "compaction" if after.compactions == 1 else "compactions"
    return (
        f"Up to {after.compactions:,} {noun} instead of {before.compactions:,} "
        f"(in mid-turn, {after.mid_turn_compactions:,} instead of "
        f"{before.mid_turn_compactions:,})."
    )


def _number(config: Table, key: Key, unset: float = math.inf) -> float:
    value = value_at(config, key)
    return value if type(value) is int else unset
