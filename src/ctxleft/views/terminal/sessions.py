"""The screen of `sessions`."""

from collections import Counter
from collections.abc import Callable
from pathlib import PureWindowsPath

from rich.text import Text

from ctxleft.analysis.sessions import CostStep, Sessions, StepSide
from ctxleft.session.snapshot import Summary
from ctxleft.views.terminal.lines import fitted, paragraph, percent_style
from ctxleft.views.text import plain
from ctxleft.views.words import age, counted
from ctxleft.window.reading import UsedBasis

_MOST_STEPS = 3
_ID_WIDTH = 13  # An id's first 13 characters are its time, to the millisecond.
_FIGURES = f"{'Fixed':>7}{'Used':>9}{'Left':>6}"


def sessions_screen(listing: Sessions, width: int, all_ids: list[str]) -> list[Text]:
    short = _shortener(all_ids)
    id_width = max(len(short(session.id)) for session in listing.sessions)
    name_width = max(8, (width - id_width - len(_FIGURES) - 13) // 2)
    titles = f"{'Thread':{id_width}} {'Age':9} {'Project':{name_width}} {'Model':{name_width}} "
    lines = paragraph(
        "Fixed is the first request's fixed cost. A ~ marks an approximate figure.", width, "dim"
    )
    lines.append(Text(titles + _FIGURES, "bold"))
    for session in listing.sessions:
        lines.append(Text(f"{fitted(short(session.id), id_width)} ") + _row(session, name_width))
    if more := listing.matches - len(listing.sessions):
        lines.append(Text(f"{counted(more, 'older thread')}: --limit shows more.", "dim"))
    if listing.steps:
        lines += [Text(), Text("Where the fixed cost moved", "bold")]
        for step in listing.steps[:_MOST_STEPS]:
            lines += _step(step, width, short)
        if more := len(listing.steps[_MOST_STEPS:]):
            lines.append(Text(f"{counted(more, 'earlier step')}: --json has them all.", "dim"))
    return lines


def _row(session: Summary, name_width: int) -> Text:
    tilde = "~" if session.used_basis is UsedBasis.ESTIMATED else ""
    fixed = "" if session.first_fixed_tokens is None else f"{session.first_fixed_tokens:,}"
    used = "" if session.used_tokens is None else f"{tilde}{session.used_tokens:,}"
    about = "~" if session.is_approximate else tilde
    left = "" if session.percent_left is None else f"{about}{session.percent_left}%"
    project = ("↳ " if session.is_subagent else "") + _project(session.cwd)
    return Text.assemble(
        f"{(age(session.updated_at) or '').removesuffix(' ago'):9} ",
        f"{fitted(project, name_width)} {fitted(session.model or '', name_width)} ",
        f"{fixed:>7}{used:>9}",
        (f"{left:>6}", percent_style(session.percent_left or 0)),
    )


def _step(step: CostStep, width: int, short: Callable[[str], str]) -> list[Text]:
    place = ", ".join(filter(None, (_project(step.cwd), age(step.at))))
    return [
        Text.assemble(
            (f"{step.tokens:>+8,}", "red" if step.tokens > 0 else "green"),
            f"  {fitted(place, width - 10)}",
        ),
        Text(" " * 10 + fitted(f"{_setup(step.before)} → {_setup(step.after)}", width - 10)),
        Text(plain(f"{'':10}ctxleft diff {short(step.before.id)} {short(step.after.id)}"), "cyan"),
    ]


def _setup(side: StepSide) -> str:
    version = side.codex_version and f"Codex {side.codex_version}"
    return ", ".join(filter(None, (version, side.model)))


def _project(cwd: str | None) -> str:
    return PureWindowsPath(cwd or "").name  # This class splits at either kind of slash.


def _shortener(all_ids: list[str]) -> Callable[[str], str]:
    """Cuts ids as short as still names one thread, and makes them safe to paste into a shell."""
    openings = Counter(each[:_ID_WIDTH] for each in all_ids)

    def short(thread_id: str) -> str:
        opening = thread_id[:_ID_WIDTH] if openings[thread_id[:_ID_WIDTH]] == 1 else thread_id[:36]
        return "".join(c if c.isalnum() or c in "-." else "_" for c in opening)

    return short
