"""`advise` shows a plan, the trades beyond it, and how applied changes turned out."""

from collections.abc import Iterator

from rich.text import Text

from ctxleft.advice.adviser import (
    FEWEST_REQUESTS,
    FEWEST_SESSIONS,
    SMALLEST_SAVING,
    Range,
    Suggestion,
    Suggestions,
    Verdict,
)
from ctxleft.advice.changes import COMPACT_EARLIER, LONG_CONTEXT
from ctxleft.advice.comparison import SESSIONS_TO_COMPARE, Comparison
from ctxleft.codex.home import codex_home
from ctxleft.codex.projects import short_names
from ctxleft.views.limit_words import duration, points
from ctxleft.views.terminal.lines import paragraph
from ctxleft.views.text import plain
from ctxleft.views.words import counted, dollars, joined, short_path

_INDENT = "   "
_REASONS = {
    Verdict.ALREADY_SET: "Already in place",
    Verdict.REPLACED: "Replaced by hold-polls",
    Verdict.MAY_COST_MORE: "Could cost more than it saves",
    Verdict.LITTLE_GAIN: "Little or nothing more to gain",
}


def advice_screen(result: Suggestions, width: int, title: str, unfolded: bool) -> list[Text]:
    heading = joined(
        title,
        counted(result.sessions, "session"),
        counted(result.requests, "request"),
        f"about {dollars(result.cost_usd)} at API rates" if result.cost_usd else None,
    )
    blocks = [paragraph(heading, width), paragraph(_verdict(result), width, "bold")]
    has_trades = False
    for place, each in enumerate(result.advice, 1):
        if each.is_trade and not has_trades:
            has_trades = True
            blocks.append(paragraph("Trades, which can lose details of the task:", width, "bold"))
        blocks.append(_suggestion(each, place, width, unfolded))
    blocks += [paragraph(" ".join(_comparison(each)), width) for each in result.applied]
    closing = _closing(result, unfolded)
    blocks.append([line for text in closing for line in paragraph(text, width, "dim")])
    return [line for block in blocks if block for line in (Text(), *block)][1:]


def percent_range(saving: Range) -> str:
    least, most = (round(100 * share) for share in saving)
    if saving[0] < 0 and least == 0 and most > 0:
        return f"just under 0 to {most}%"
    return f"{most}%" if least == most else f"{least} to {most}%"


def points_range(saved: Range) -> str:
    least, most = map(round, saved)
    return points(saved[1]) if least == most else f"{least:,} to {most:,} points"


def overriding(files: list[str]) -> list[str]:
    return [f"{short_path(file)} overrides it, so nothing changes there." for file in files]


def _verdict(result: Suggestions) -> str:
    if not result.enough_history:
        return (
            f"Advice needs at least {FEWEST_SESSIONS} sessions and {FEWEST_REQUESTS} requests. "
            "Try an earlier --since, or --example."
        )
    idle = [each.name for each in result.applied if each.in_force and each.took_effect is False]
    if idle and not result.advice:
        return f"Nothing more to change, but {', '.join(idle)} had no effect: see below."
    if not result.advice:
        return "Change nothing: no further change would clearly have made these sessions cheaper."
    if not result.plan_saving:
        return "Only a trade would have made these sessions cheaper. Its saving is an estimate."
    sentence = f"This plan would have saved an estimated {percent_range(result.plan_saving)}"
    if result.plan_points and result.used_points:
        sentence += f": {points_range(result.plan_points)} of your weekly limit, "
        sentence += f"out of the {result.used_points:,.0f} that these sessions used"
    return f"{sentence}. It loses nothing of the task."


def _suggestion(each: Suggestion, place: int, width: int, unfolded: bool) -> list[Text]:
    saving = percent_range(each.added_saving) + " more" * (place > 1)
    saving += f" ({points_range(each.added_points)})" if each.added_points else ""
    title = f"{each.title}: saves {saving}"
    lines = _indented(title, width, "bold")
    lines[0] = Text(f"{place}.".ljust(len(_INDENT)), "bold") + lines[0][len(_INDENT) :]
    lines += _indented(" ".join([each.costs, *overriding(each.overridden_by)]), width)
    lines += _indented(f"Assumes: {each.assumes}", width) if unfolded else []
    lines += _for_pasting(each.command or "")
    projects = dict.fromkeys(line.project for line in each.agents_lines)
    names = short_names(filter(None, projects))
    for project in projects:
        file = short_path(str(codex_home() / "AGENTS.md"))
        file = f"the AGENTS.md of {names[project]}" if project else file
        lines += _indented(f"Add to {file}:", width)
        own = (line.text for line in each.agents_lines if line.project == project)
        lines += _for_pasting("\n".join(own))
    return lines


def _indented(text: str, width: int, style: str = "") -> list[Text]:
    return [Text(_INDENT) + line for line in paragraph(text, width - len(_INDENT), style)]


def _for_pasting(text: str) -> list[Text]:
    """Lines for pasting are never wrapped."""
    return [Text(f"{_INDENT}  {plain(line)}", "cyan") for line in text.splitlines()]


def _closing(result: Suggestions, unfolded: bool) -> Iterator[str]:
    for verdict, reason in _REASONS.items() if unfolded else ():
        names = [
            each.name if verdict in (Verdict.ALREADY_SET, Verdict.REPLACED) else _with_range(each)
            for each in result.passed_over
            if each.verdict is verdict
        ]
        yield f"{reason}: {', '.join(names)}." if names else ""
    yours = f"; yours is {result.codex_version}" if result.codex_version else ""
    for each in result.passed_over:
        is_notable = unfolded or each.added_saving[1] >= SMALLEST_SAVING
        if each.verdict is Verdict.NEEDS_NEWER_CODEX and is_notable:
            yield f"Codex {each.first_version} brings {_with_range(each)}{yours}."
    if result.suggests_trim:
        share = f"{result.fixed_share:.0%}"
        yield f"The fixed cost took about {share}, polls included. See `ctxleft trim`."
    if result.enough_history and not unfolded:
        yield "--all adds what each saving assumes, and the changes that were passed over."


def _with_range(each: Suggestion) -> str:
    return f"{each.name} ({percent_range(each.added_saving)})"


def _comparison(each: Comparison) -> Iterator[str]:
    yield f"You applied {each.name} on {each.applied_at.astimezone():%Y-%m-%d}."
    if not each.in_force:
        yield "Your config has changed since, so it is not compared."
    elif each.took_effect is None:
        yield "Since then, no session here has called for it."
    elif each.held_seconds is not None:
        yield from _holds(each, each.held_seconds)
    else:
        acted = f"sessions kept to it {each.times_acted:,} of {counted(each.times_due, 'time')}"
        yield f"It {'took' if each.took_effect else 'has not taken'} effect: {acted}."
        yield from _costs(each) if each.took_effect else _without_effect(each)


def _holds(each: Comparison, seconds: float) -> Iterator[str]:
    if not each.took_effect:
        yield f"It has held nothing, though the model repeated {counted(each.times_due, 'poll')}."
        yield f"`ctxleft advise --apply {each.name}` checks whether Codex trusts the hook."
        return
    yield f"It has held {counted(each.times_acted, 'request')}, for {duration(seconds)} in all."
    before, after = each.before.polls_per_waiting_minute, each.after.polls_per_waiting_minute
    if before and after:
        yield f"Polls per minute of waiting: {before:.1f} before, {after:.1f} since."
        yield "" if each.same_models else "Your models have changed too."


def _without_effect(each: Comparison) -> Iterator[str]:
    if each.name in (COMPACT_EARLIER, LONG_CONTEXT):
        yield f"Later sessions still reached {each.after.largest_request_tokens:,} tokens."
    yield "A profile or a -c option may override it."


def _costs(each: Comparison) -> Iterator[str]:
    if not each.same_models:
        yield "Your models have changed since, so costs are not compared."
    elif each.cost_change is None:
        yield f"Comparing costs needs {SESSIONS_TO_COMPARE} sessions on each side."
        yield f"You have {each.before.sessions:,} before and {each.after.sessions:,} after."
    else:
        way = "more" if each.cost_change > 0 else "less"
        yield f"Each step of work now costs {abs(each.cost_change):.0%} {way}."
        yield "Your tasks differ too, so this is no proof."
