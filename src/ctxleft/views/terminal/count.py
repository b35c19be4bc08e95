"""The screen of `count`."""

from rich.text import Text

from ctxleft.analysis.count.request import RequestCount
from ctxleft.views.terminal.lines import fitted
from ctxleft.views.terminal.parts import parts_table
from ctxleft.views.text import plain
from ctxleft.views.words import counted


def count_screen(count: RequestCount, width: int, height: int | None) -> list[Text]:
    total = f"{'about ' * count.estimated}{counted(count.input_tokens, 'input token')}"
    verdict = Text.assemble((total, "bold"), f" on {plain(count.model)}" if count.model else "")
    if count.partial:
        verdict.append(", plus what the server holds")
    return [verdict, Text(), *parts_table(count.parts, width, height and height - 2)]


def count_row(place: str, count: RequestCount) -> str:
    """One of many requests."""
    note = "   and more on the server" if count.partial else "   estimated" * count.estimated
    return f"{place:<14}{fitted(count.model or '', 30)}{count.input_tokens:>11,}{note}"
