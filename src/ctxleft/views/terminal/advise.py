"""`advise` shows the changes worth making, the rest, and how applied ones turned out."""

from rich.text import Text

from ctxleft.advice.adviser import (
    FEWEST_REQUESTS,
    FEWEST_SESSIONS,
    Range,
    Suggestion,
    Suggestions,
    Verdict,
)
from ctxleft.advice.comparison import SESSIONS_TO_COMPARE, Comparison, PeriodSpending
from ctxleft.views.terminal.lines import paragraph
from ctxleft.views.text import plain
from ctxleft.views.words import counted, dollars, joined, short_path

_INDENT = "  "
_REASONS = {
    Verdict.ALREADY_SET: "Already in place",
    Verdict.MAY_COST_MORE: "Could cost more than it saves",
    Verdict.LITTLE_GAIN: "Little or nothing to gain",
}


def advice_screen(result: Suggestions, width: int, title: str = "") -> list[Text]:
    heading = joined(
        f"Since {result.since.astimezone():%Y-%m-%d}" if result.since else title,
        counted(result.sessions, "session"),
        counted(result.requests, "request"),
        f"about {dollars(result.cost_usd)} at API rates" if result.cost_usd else None,
    )
    blocks = [paragraph(heading, width), paragraph(_verdict(result), width, "bold")]
    blocks += [_suggestion(each, width) for each in result.advice]
    blocks.append([line for text in _closing(result) for line in paragraph(text, width)])
    blocks += [paragraph(_comparison(each), width) for each in result.applied]
    return [line for block in blocks if block for line in (Text(), *block)][1:]


def percent_range(saving: Range) -> str:
    least, most = (round(100 * share) for share in saving)
    if saving[0] < 0 and least == 0 and most > 0:
        return f"just under 0 to {most}%"
    return f"{most}%" if least == most else f"{least} to {most}%"


def overriding(files: list[str]) -> list[str]:
    return [f"{short_path(file)} overrides it, so nothing changes there." for file in files]


def _verdict(result: Suggestions) -> str:
    if not result.enough_history:
        return (
            f"Change nothing: this is too little history. Advice takes {FEWEST_SESSIONS} sessions "
            f"and {FEWEST_REQUESTS} requests. Try an earlier --since, or --example."
        )
    if not result.advice:
        return "Change nothing: no further change would clearly have made these sessions cheaper."
    saving = percent_range(result.together or result.advice[0].saving)
    changes = counted(len(result.advice), "change")
    overlap = " together" if result.together else ""
    return f"On these sessions, {changes} would have saved an estimated {saving}{overlap}."


def _suggestion(each: Suggestion, width: int) -> list[Text]:
    lines = paragraph(f"{each.name}: saves {percent_range(each.saving)}", width, "bold")
    sentences = [f"{each.title}.", f"Assumes: {each.assumes}", f"Downside: {each.costs}"]
    sentences += overriding(each.overridden_by)
    if each.rests_on_model:
        sentences.append("It saves nothing unless the model follows this, in AGENTS.md:")
    else:
        sentences.append("In config.toml:")
    for sentence in sentences:
        lines += [Text(_INDENT) + line for line in paragraph(sentence, width - len(_INDENT))]
    # Lines for pasting are never wrapped.
    pasted = (each.config or each.agents_md or "").split("\n")
    return lines + [Text(2 * _INDENT + plain(line), "cyan") for line in pasted]


def _closing(result: Suggestions) -> list[str]:
    sentences = []
    for verdict, reason in _REASONS.items():
        names = [
            each.name if verdict is Verdict.ALREADY_SET else _with_range(each)
            for each in result.passed_over
            if each.verdict is verdict
        ]
        sentences += [f"{reason}: {', '.join(names)}."] if names else []
    yours = f"; yours is {result.codex_version}" if result.codex_version else ""
    sentences += [
        f"Codex {each.first_version} brings {_with_range(each)}{yours}."
        for each in result.passed_over
        if each.verdict is Verdict.NEEDS_NEWER_CODEX
    ]
    if result.suggests_trim:
        share = f"{result.fixed_share:.0%}"
        sentences.append(
            f"The fixed cost took about {share}, polls included: `ctxleft trim` shows what can go."
        )
    if any(each.config for each in result.advice):
        sentences.append("`ctxleft advise --apply NAME` edits config.toml, and never AGENTS.md.")
    return sentences


def _with_range(each: Suggestion) -> str:
    return f"{each.name} ({percent_range(each.saving)})"


def _comparison(each: Comparison) -> str:
    opening = f"You applied {each.name} on {each.applied_at.astimezone():%Y-%m-%d}"
    before, after = each.before, each.after
    if not each.in_force:
        return f"{opening}, but your config has changed since, so it is not compared."
    if not (each.enough_history and before.cost_per_step_usd and after.cost_per_step_usd):
        return (
            f"{opening}. Too few sessions to tell: {before.sessions:,} before and "
            f"{after.sessions:,} after, and it takes {SESSIONS_TO_COMPARE} of each."
        )
    change = after.cost_per_step_usd / before.cost_per_step_usd - 1
    return (
        f"{opening}. The cost per request, with waiting and compactions spread over the other "
        f"requests, has moved by {change:+.0%} since. "
        f"Before: {_side(before)}. After: {_side(after)}. "
        "Your tasks and models may differ too, so this is no proof."
    )


def _side(side: PeriodSpending) -> str:
    return (
        f"${side.cost_per_step_usd:.3f} a request in {counted(side.sessions, 'session')}, with "
        f"{counted(side.polls, 'poll')} and {counted(side.compactions, 'compaction')} "
        f"in {counted(side.requests, 'request')}"
    )
