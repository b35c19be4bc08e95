"""Finds the commands and files that keep flooding the window, and words the lines against them."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import islice

from ctxleft.advice.changes import FLOODS, AgentsLine, Proposal
from ctxleft.advice.work import Result, Work, sole_project
from ctxleft.naming.jobs import WEB
from ctxleft.window.parts import Activity, NamedBy, Source

_LARGE_TOKENS = 2_500
_FEWEST_TIMES = 4
_MOST_NAMED = 3
_MEANT_TO_BE_READ_WHOLE = ("SKILL.md", "AGENTS.md")


def floods(sessions: Sequence[Work], instructions: Sequence[str]) -> Proposal | None:
    """Takes those that were sent most in all, and that the `instructions` do not mention yet."""
    times: Counter[str] = Counter()
    sent: Counter[str] = Counter()
    seen_in: defaultdict[str, dict[str, Work]] = defaultdict(dict)
    lines: dict[str, str] = {}
    for work in sessions:
        for result in work.results:
            if _could_shrink(result):
                times[result.source.name] += 1
                sent[result.source.name] += result.tokens * result.times_sent
                seen_in[result.source.name][work.session_id] = work
                lines[result.source.name] = _instruction(result.source)
    # What floods only one session of several belongs to its task, and needs no lasting rule.
    fewest_sessions = min(2, len({work.session_id for work in sessions}))
    repeated = (
        name
        for name, _ in sent.most_common()
        if times[name] >= _FEWEST_TIMES and len(seen_in[name]) >= fewest_sessions
    )
    new = (name for name in repeated if not any(lines[name] in text for text in instructions))
    worst = list(islice(new, _MOST_NAMED))
    if not worst:
        return None
    scenario = {"quietened": frozenset(worst), "quietened_from": _LARGE_TOKENS}
    named = ", ".join(f"{name} ({times[name]:,} results)" for name in worst)
    return Proposal(
        name=FLOODS,
        title="Stop what keeps flooding the window",
        scenario=scenario | {"quietened_share": 0.1},
        cautious={"quietened_share": 0.5},
        assumes=f"Large results shrink to between a half and a tenth: {named}.",
        costs=lambda *_: "The model has to obey, and may need more requests to find what matters.",
        lines=[AgentsLine(sole_project(seen_in[name].values()), lines[name]) for name in worst],
    )


def _could_shrink(result: Result) -> bool:
    source = result.source
    is_instructions = (source.file or "").endswith(_MEANT_TO_BE_READ_WHOLE)
    # The model would not know what a name of our own stands for.
    is_known_to_model = source.activity is not None and source.named_by is not NamedBy.CTXLEFT
    return result.tokens >= _LARGE_TOKENS and is_known_to_model and not is_instructions


def _instruction(source: Source) -> str:
    if source.name == WEB.name:
        return "- Web searches return a lot: ask for less at a time."
    if source.file and source.activity is Activity.READING:
        return f"- {code_span(source.file)} is large: search it, or read a few lines at a time."
    if source.activity in (Activity.MCP, Activity.SEARCHING, Activity.DIFFS, Activity.READING):
        return f"- {code_span(source.name)} returns a lot: ask it for less at a time."
    return f"- {code_span(source.name)} prints a lot: save its output to a file, and search that."


def code_span(text: str) -> str:
    """Writes a session's text as Markdown that stays on its line and within its backticks."""
    text = "".join(each if each.isprintable() else "\ufffd" for each in text)
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text else f"{fence}{text}{fence}"
