"""What every screen is built from."""

import textwrap
from collections.abc import Iterator

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from ctxleft.views.breakdown import Row, breakdown, folded
from ctxleft.views.text import plain
from ctxleft.window.parts import Basis, Part

MAX_WIDTH = 80
SCREEN_HEIGHT = 28  # with a note above it and the prompt below, 30
FIXED_STYLE = "blue"
CONVERSATION_STYLE = "cyan"


def screen_width(console: Console) -> int:
    return max(40, min(console.width, MAX_WIDTH))


def print_lines(console: Console, lines: list[Text]) -> None:
    for line in lines:
        line.rstrip()
    console.print(Text("\n").join(lines), soft_wrap=True)


def fitted(text: str, width: int) -> str:
    """Exactly `width` cells. A long label loses its middle, since paths differ at their end."""
    text = plain(text[: 4 * width] + text[4 * width :][-width:])
    if cell_len(text) > width:
        head, tail = text[: width // 2], text[-(width - width // 2 - 1) :]
        while cell_len(head + tail) >= width and tail:
            head, tail = head[:-1], tail[1:]
        text = f"{head}…{tail}"
    return text + " " * (width - cell_len(text))


def paragraph(text: str, width: int, style: str = "") -> list[Text]:
    return [Text(line, style) for line in textwrap.wrap(plain(text), width)]


def percent_style(percent: int) -> str:
    return "bold green" if percent > 30 else "bold yellow" if percent > 10 else "bold red"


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
