"""The terminal and the pages share this wording of what `explain` and `usage` find."""

from ctxleft.costs.causes import SMALL_MISSES, Cause, ConsumerKey, ConsumerKind
from ctxleft.costs.misses import LARGE_MISS_TOKENS
from ctxleft.index.figures import runs
from ctxleft.queries.consumers import UsageConsumer
from ctxleft.queries.explain.records import CompactionEffect, Share
from ctxleft.queries.usage import UsageTotals
from ctxleft.views.words import (
    CATEGORY_NAMES,
    MISS_REASONS,
    abbreviated,
    cached_share,
    clock,
    counted,
    dollars,
    joined,
)
from ctxleft.window.parts import Activity, server_group

SHARE_NAMES: dict[str, str] = {
    **{category.value: name for category, name in CATEGORY_NAMES.items()},
    "fixed": "Fixed cost",
    Activity.READING: "Reading files",
    Activity.SEARCHING: "Searching",
    Activity.DIFFS: "Diffs",
    Activity.TESTS_AND_BUILDS: "Tests and builds",
    Activity.EDITS: "Edits",
    Activity.WAITING: "Status checks",
    Activity.MCP: "MCP tools",
    Activity.OTHER: "Other or mixed work",
}
CAUSE_NAMES = {
    Cause.WAITING: "Waiting for commands",
    Cause.COMPACTION: "Compactions",
    Cause.OUTPUT: "Output and reasoning",
    Cause.CACHE_MISS: "Cache misses",
    Cause.FIXED: "Fixed cost",
    Cause.TOOL_RESULTS: "Tool results, re-sent",
    Cause.CONVERSATION: "The rest of the conversation",
}
_REASONS: dict[str, str] = {
    **{reason.value: words for reason, words in MISS_REASONS.items()},
    SMALL_MISSES: f"normal: under {LARGE_MISS_TOKENS:,} tokens each",
}
_DONE_TO_FILES = {Activity.READING: "read", Activity.DIFFS: "diff of", Activity.EDITS: "edit"}
_TIMES = {Cause.WAITING: "poll", Cause.TOOL_RESULTS: "run", Cause.CACHE_MISS: "request"}
_NOTABLE_CALL_TOKENS = 500
NO_INPUT_COUNT = "input not counted by the provider"


def tokens_in_and_out(totals: UsageTotals) -> tuple[str, str | None]:
    out = f"{abbreviated(totals.output_tokens)} out"
    if not totals.input_tokens:
        return NO_INPUT_COUNT, out if totals.output_tokens else None
    cached = cached_share(totals.cached_input_tokens, totals.input_tokens)
    return f"{abbreviated(totals.input_tokens)} tokens in, {cached} cached", out


def worth(totals: UsageTotals) -> str:
    if totals.cost_usd is None:
        return "no price known"
    worth = f"about {dollars(totals.cost_usd)} at API rates"
    unpriced = totals.unpriced_requests
    return f"{worth}; no price for {counted(unpriced, 'request')}" if unpriced else worth


def consumer_name(each: UsageConsumer, projects: dict[str, str]) -> str:
    return row_name((each.cause, each.kind, each.name, each.project, each.activity), projects)


def row_name(key: ConsumerKey, projects: dict[str, str]) -> str:
    """A file has a figure for each activity and project, so its name says which."""
    cause, kind, name, project, activity = key
    if project and len(projects) > 1:
        name = f"{name} ({projects.get(project, project)})"
    match kind:
        case ConsumerKind.CAUSE:
            return CAUSE_NAMES[cause]
        case ConsumerKind.ACTIVITY | ConsumerKind.CATEGORY:
            return SHARE_NAMES[name]
        case ConsumerKind.LIKELY_REASON:
            return _REASONS[name]
        case ConsumerKind.SERVER:
            return server_group(name)
        case ConsumerKind.PROJECT:
            return f"in {projects.get(name, name)}"
        case ConsumerKind.FILE if activity:
            return f"{_DONE_TO_FILES.get(activity, 'from')} {name}"
    return name


def consumer_note(consumer: UsageConsumer, *, with_sessions: bool = True) -> str:
    sessions = f"in {counted(consumer.sessions, 'session')}" if with_sessions else ""
    if consumer.kind in (ConsumerKind.PROJECT, ConsumerKind.CAUSE) or consumer.cause not in _TIMES:
        return sessions
    return f"{counted(consumer.times, _TIMES[consumer.cause])} {sessions}".rstrip()


def percentage(share: float) -> str:
    return "<1%" if 0 < share < 0.005 else f"{share:.0%}"


def with_runs(share: Share) -> str:
    ever = runs(share.results, share.polls)
    held = min(ever, runs(share.results_in_window, share.polls_in_window))
    some = f"{held} of " if held < ever else ""
    name = f"{share.name} ×{some}{ever}" if ever > 1 else share.name
    # A patch is in its call, which would otherwise go unseen.
    is_written = share.call_tokens > max(share.tokens, _NOTABLE_CALL_TOKENS)
    return f"{name} (+{abbreviated(share.call_tokens)} in calls)" if is_written else name


def when_compacted(effect: CompactionEffect) -> str:
    relation = {True: "in the middle of", False: "after", None: "in or after"}[effect.mid_turn]
    moment = f"{relation} turn {effect.turn}" if effect.turn else "before the first request"
    return joined(f"Compaction {effect.number} came {moment}", clock(effect.at))
