"""The pieces that every screen is built from: fitted text, and the table of parts."""

import textwrap
from collections.abc import Callable, Iterable, Iterator

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from ctxleft.views.breakdown import Row, breakdown, folded, least_sure
from ctxleft.views.text import plain
from ctxleft.window.parts import Basis, Part

MAX_WIDTH = 80
SCREEN_HEIGHT = 28  # A note above it and the prompt below make 30.
FIXED_STYLE = "blue"
CONVERSATION_STYLE = "cyan"

_BAR_LOOKS = (("█", FIXED_STYLE), ("▓", CONVERSATION_STYLE), ("░", "dim"), ("▒", "dim"))
_FIGURE_WIDTH = len("  1,000,000")
_NOTE_WIDTH = len("   partly estimated")


def screen_width(console: Console) -> int:
    return max(40, min(console.width, MAX_WIDTH))


def print_lines(console: Console, lines: list[Text]) -> None:
    for line in lines:
        line.rstrip()
    console.print(Text("\n").join(lines), soft_wrap=True)


def fitted(text: str, width: int) -> str:
    """Fills `width` cells. A long label loses its middle, since paths differ at their end."""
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


def bar(
    edges: Iterable[int], scale: int, width: int, whole: Callable[[float], int] = round
) -> Text:
    """Draws the stretches that end at `edges`, in the order of `words.bar_edges`."""
    drawn = Text()
    for edge, (character, style) in zip(edges, _BAR_LOOKS, strict=False):
        drawn.append(character * (whole(width * min(edge, scale) / scale) - len(drawn)), style)
    return drawn + " " * (width - len(drawn))


def table_line(label: str, figure: int | str, note: str, width: int, style: str = "") -> Text:
    """The label and the figure fill `width`, and the note follows them."""
    digits = (f"{figure:,}" if isinstance(figure, int) else figure).rjust(_FIGURE_WIDTH)
    label = fitted(label, max(14, width - len(digits)))
    return Text.assemble((label + digits, style), (f"   {note}", "dim"))


def basis_note(basis: str) -> str:
    """A figure is counted unless it says otherwise."""
    return "" if basis == Basis.COUNTED else basis


def parts_table(parts: list[Part], width: int, height: int | None) -> list[Text]:
    """The table is folded to `height` lines, or whole when there is no height."""
    halves = breakdown(parts) if height is None else folded(breakdown(parts), height)
    lines, width = [], width - _NOTE_WIDTH
    for half in halves:
        style = f"bold {FIXED_STYLE if half.parts[0].fixed else CONVERSATION_STYLE}"
        note = half.basis if least_sure(p.basis for p in half.parts) is Basis.ESTIMATED else ""
        lines.append(table_line(half.label, half.tokens, note, width, style))
        lines += tree_lines(half.children, width, "  ")
    return lines


def tree_lines(rows: list[Row], width: int, indent: str = "", style: str = "") -> Iterator[Text]:
    for row in rows:
        yield table_line(indent + row.label, row.tokens, basis_note(row.basis), width, style)
        yield from tree_lines(row.children, width, indent + "  ", "dim")
