"""The pieces that every screen is built from: fitted text, and the table of parts."""

import textwrap
from collections.abc import Callable, Iterable, Iterator, Mapping

from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.text import Text

from ctxleft.views.breakdown import Row, breakdown, folded, least_sure
from ctxleft.views.text import plain
from ctxleft.window.parts import Basis, Part

USUAL_WIDTH = 80
READABLE_WIDTH = 100  # Past this, the eye loses its way from a label to its figure.
SCREEN_HEIGHT = 28  # A note above it and the prompt below make 30.
FIXED_STYLE = "blue"
CONVERSATION_STYLE = "cyan"

_BAR_LOOKS = (("█", FIXED_STYLE), ("▓", CONVERSATION_STYLE), ("░", "dim"), ("▒", "dim"))
_FIGURE_WIDTH = len("  1,000,000")
_NOTE_WIDTH = len("   partly estimated")
_WIDEST_TABLE = 130
_WIDTH_FOR_NOTES = 60
_SHORT_NOTES = {
    "reported": "rep.",
    "derived": "der.",
    "estimated": "est.",
    "partly estimated": "est.",
}


def screen_width(console: Console, *, wide: bool = False) -> int:
    """A pipe gets the usual width. A `wide` screen keeps its own figures near their names."""
    most = USUAL_WIDTH if not console.is_terminal else console.width if wide else READABLE_WIDTH
    return max(40, min(console.width, most))


def table_width(labels: Iterable[str], width: int) -> int:
    """A table grows past the usual width only as far as its labels need."""
    needed = max(map(cell_len, labels), default=0) + _FIGURE_WIDTH + _NOTE_WIDTH
    return min(width, max(USUAL_WIDTH, min(needed, _WIDEST_TABLE)))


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


def clipped(text: str, width: int) -> str:
    """Fills `width` cells. A long sentence loses its end."""
    text = plain(text)
    if cell_len(text) > width:
        text = set_cell_size(text, width - 1) + "…"
    return text + " " * (width - cell_len(text))


def paragraph(text: str, width: int, style: str = "") -> list[Text]:
    return [Text(line, style) for line in textwrap.wrap(plain(text), min(width, READABLE_WIDTH))]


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
    lines, is_narrow = [], width < _WIDTH_FOR_NOTES
    width = table_width(_indented_labels(halves), width)
    width -= len("   est.") if is_narrow else _NOTE_WIDTH
    notes = _SHORT_NOTES if is_narrow else {}
    for half in halves:
        style = f"bold {FIXED_STYLE if half.parts[0].fixed else CONVERSATION_STYLE}"
        note = half.basis if least_sure(p.basis for p in half.parts) is Basis.ESTIMATED else ""
        lines.append(table_line(half.label, half.tokens, notes.get(note, note), width, style))
        lines += tree_lines(half.children, width, "  ", notes=notes)
    return lines


def _indented_labels(rows: list[Row], indent: str = "") -> Iterator[str]:
    for row in rows:
        yield indent + row.label
        yield from _indented_labels(row.children, indent + "  ")


def tree_lines(
    rows: list[Row], width: int, indent: str = "", style: str = "", notes: Mapping[str, str] = {}
) -> Iterator[Text]:
    """`notes` gives other words for a basis."""
    for row in rows:
        note = notes.get(row.basis, basis_note(row.basis))
        yield table_line(indent + row.label, row.tokens, note, width, style)
        yield from tree_lines(row.children, width, indent + "  ", "dim", notes)
