"""`advise` knows these changes. Each has lines that make it, and scenarios that bound it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from ctxleft.advice.replay import Outcome, Scenario
from ctxleft.codex.config import Table
from ctxleft.setup.toml_edit import Edits, Key, value_at

POLL_LESS, FLOODS, LONG_CONTEXT = "poll-less", "floods", "long-context"
USUAL_LONG_CONTEXT_TOKENS = 272_000
MOST_REREAD_TOKENS = 30_000
FIRST_WITH_POST_TURN = "0.156"
_FIRST_WITH_SCRIPT_WAIT = "0.148"

_COMPACT_AT = ("model_auto_compact_token_limit",)
_LIMIT_SCOPE = ("model_auto_compact_token_limit_scope",)
_POST_TURN = ("model_post_turn_compact_threshold_percent",)
_OUTPUT_LIMIT = ("tool_output_token_limit",)
_CODE_MODE = ("features", "code_mode")
_SCRIPT_WAIT = "default_exec_yield_time_ms"

_EARLY_LIMIT_TOKENS = 160_000
_POST_TURN_PERCENT = 50
_OUTPUT_LIMIT_TOKENS = 4_000
# The request that compacts holds the limit and whatever has just passed it.
_LONG_CONTEXT_MARGIN_TOKENS = 32_000
# A wait of five minutes often loses the cache, and this one is well short of that.
_WAIT_SECONDS = 120
_DEFAULT_WAIT_SECONDS = 30

_REREADS = f"The model reads up to {MOST_REREAD_TOKENS:,} tokens again after each compaction."


@dataclass(frozen=True, kw_only=True)
class Proposal:
    name: str
    title: str
    cautious: dict[str, Any]
    hopeful: dict[str, Any]
    """These two set the fields of a `Scenario` for each end of the range."""
    assumes: str
    costs: Callable[[Outcome, Outcome], str]
    """It is given the replay without the change, and then with it."""
    edits: Edits = field(default_factory=dict)
    agents_md: str | None = None
    first_version: str | None = None
    """An older Codex ignores the edits, or refuses to start with them."""
    is_followed: bool = False
    """The user has it already, or has made a choice that it would loosen."""


def as_configured(config: Table, *, knows_post_turn: bool) -> Scenario:
    """A saving is counted from today's limits, which older sessions may not have had."""
    post_turn = _number(config, _POST_TURN) if knows_post_turn else 0
    return Scenario(
        compact_at=_number(config, _COMPACT_AT),
        limit_spares_prefix=value_at(config, _LIMIT_SCOPE) == "body_after_prefix",
        post_turn_share=(post_turn or math.inf) / 100,
    )


def settings(config: Table, long_context_tokens: int = USUAL_LONG_CONTEXT_TOKENS) -> list[Proposal]:
    return [
        _script_wait(config),
        _compact_after_turn(config),
        *_compaction_limits(config, long_context_tokens),
        _output_limit(config),
    ]


def poll_less(instructions: Sequence[str]) -> Proposal:
    wait_ms = _WAIT_SECONDS * 1_000
    return Proposal(
        name=POLL_LESS,
        title="Have the model wait longer for commands",
        cautious={"poll_seconds": _DEFAULT_WAIT_SECONDS},
        hopeful={"poll_seconds": _WAIT_SECONDS},
        assumes=(
            f"Each poll waits {_DEFAULT_WAIT_SECONDS} to {_WAIT_SECONDS} seconds. "
            f"In code mode, more than {_DEFAULT_WAIT_SECONDS} takes script-wait too."
        ),
        costs=_later_news,
        agents_md=(
            f"- To wait for a running command or script, set `yield_time_ms` to {wait_ms}\n"
            "  (`timeout_ms` for an agent). The call returns as soon as the work ends."
        ),
        is_followed=bool(instructions) and all("yield_time_ms" in text for text in instructions),
    )


def _script_wait(config: Table) -> Proposal:
    current, wait_ms = value_at(config, _CODE_MODE), _WAIT_SECONDS * 1_000
    edits: Edits = {(*_CODE_MODE, _SCRIPT_WAIT): wait_ms}
    if isinstance(current, bool):
        edits = {_CODE_MODE: {"enabled": current, _SCRIPT_WAIT: wait_ms}}
    longer = {"script_seconds": _WAIT_SECONDS}
    return Proposal(
        name="script-wait",
        title="Have Codex wait longer for scripts",
        cautious=longer | {"script_seconds_already": _DEFAULT_WAIT_SECONDS},
        hopeful=longer,
        assumes="The model's scripts do not set a shorter wait of their own.",
        costs=_later_news,
        edits=edits,
        first_version=_FIRST_WITH_SCRIPT_WAIT,
        is_followed=value_at(config, (*_CODE_MODE, _SCRIPT_WAIT)) is not None,
    )


def _compact_after_turn(config: Table) -> Proposal:
    scenario = {"post_turn_share": _POST_TURN_PERCENT / 100}
    return Proposal(
        name="compact-after-turn",
        title=f"Compact when a turn ends past {_POST_TURN_PERCENT}% of the window",
        cautious=scenario,
        hopeful=scenario,
        assumes=_REREADS,
        costs=_more_compactions,
        edits={_POST_TURN: _POST_TURN_PERCENT},
        first_version=FIRST_WITH_POST_TURN,
        is_followed=0 < _number(config, _POST_TURN) <= _POST_TURN_PERCENT,
    )


def _compaction_limits(config: Table, threshold: int) -> list[Proposal]:
    """Both set one key. The stricter comes last, so that it holds when both are made."""
    cheap = max(threshold - _LONG_CONTEXT_MARGIN_TOKENS, threshold * 3 // 4)
    limits = [
        (cheap, LONG_CONTEXT, f"Stay under the higher price past {threshold:,} tokens"),
        (_EARLY_LIMIT_TOKENS, "compact-earlier", f"Compact at {_EARLY_LIMIT_TOKENS:,} tokens"),
    ]
    return [
        Proposal(
            name=name,
            title=title,
            cautious={"compact_at": limit},
            hopeful={"compact_at": limit},
            assumes=_REREADS,
            costs=_more_compactions,
            edits={_COMPACT_AT: limit},
            is_followed=_number(config, _COMPACT_AT) <= limit,
        )
        for limit, name, title in sorted(limits, reverse=True)
    ]


def _output_limit(config: Table) -> Proposal:
    scenario = {"output_limit": _OUTPUT_LIMIT_TOKENS}
    return Proposal(
        name="output-limit",
        title=f"Cut tool output at {_OUTPUT_LIMIT_TOKENS:,} tokens",
        cautious=scenario | {"refetches": True},
        hopeful=scenario,
        assumes=(
            "At best, the model never needs what was cut. At worst, it asks again for "
            "every file, diff and search that was cut, and does without only the logs."
        ),
        costs=lambda _, after: f"It cuts the middle from {after.cut_results:,} of your results.",
        edits={_OUTPUT_LIMIT: _OUTPUT_LIMIT_TOKENS},
        is_followed=_number(config, _OUTPUT_LIMIT) <= _OUTPUT_LIMIT_TOKENS,
    )


def _later_news(_before: Outcome, after: Outcome) -> str:
    return (
        f"With up to {after.dropped_polls:,} fewer polls, "
        f"the model may take {_WAIT_SECONDS // 60} minutes to notice that a command hangs."
    )


def _more_compactions(before: Outcome, after: Outcome) -> str:
    noun = "compaction" if after.compactions == 1 else "compactions"
    return (
        f"Up to {after.compactions:,} {noun} instead of {before.compactions:,} "
        f"(in mid-turn, {after.mid_turn_compactions:,} instead of "
        f"{before.mid_turn_compactions:,}). Each can lose details of the task."
    )


def _number(config: Table, key: Key) -> float:
    """A limit that is not set is infinite."""
    value = value_at(config, key)
    return value if type(value) is int else math.inf
