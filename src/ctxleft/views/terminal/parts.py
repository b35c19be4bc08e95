"""The table of parts."""

from collections.abc import Iterator

from rich.text import Text

from ctxleft.views.breakdown import Row, breakdown, folded
from ctxleft.views.terminal.lines import CONVERSATION_STYLE, FIXED_STYLE, fitted
from ctxleft.window.parts import Basis, Part

_FIGURES_WIDTH = len("  1,000,000   partly estimated")


def parts_table(parts: list[Part], width: int, height: int | None) -> list[Text]:
    """Folded to `height` lines, or whole."""
    halves = breakdown(parts) if height is None else folded(breakdown(parts), height)
    return list(_lines(halves, 0, max(20, width - _FIGURES_WIDTH)))


def _lines(rows: list[Row], depth: int, label_width: int) -> Iterator[Text]:
    for row in rows:
        heading = f"bold {FIXED_STYLE if row.parts[0].fixed else CONVERSATION_STYLE}"
        style = (heading, "", "dim")[min(depth, 2)]
        noted = row.basis != Basis.COUNTED if depth else row.basis.endswith(Basis.ESTIMATED)
        figure = f"{fitted('  ' * depth + row.label, label_width)}{row.tokens:>11,}"
        yield Text.assemble((figure, style), (f"   {row.basis}" if noted else "", "dim"))
        yield from _lines(row.children, depth + 1, label_width)
