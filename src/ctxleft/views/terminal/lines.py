"""Every screen is built from these pieces: wrapped text, and the table of parts."""

import re
import sys
import textwrap
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial

from rich.cells import cell_len, chop_cells, set_cell_size
from rich.console import Console
from rich.text import Text

from ctxleft.views.breakdown import Row, breakdown, folded, least_sure
from ctxleft.views.text import plain
from ctxleft.views.words import BAR_NAMES, joined
from ctxleft.window.parts import Basis, Part

USUAL_WIDTH = 80
READABLE_WIDTH = 100  # Past this, the eye loses its way from a label to its figure.
SCREEN_HEIGHT = 28  # A note above it and the prompt below make 30.
WIDTH_FOR_NOTES = 60
FIXED_STYLE = "blue"
CONVERSATION_STYLE = "cyan"

_BAR_LOOKS = (("█", FIXED_STYLE), ("▓", CONVERSATION_STYLE), ("░", "dim"), ("▒", "dim"))
_FIGURE_WIDTH = len("  1,000,000")
_USUAL_TABLE = USUAL_WIDTH - len("   partly estimated")
_WIDEST_TABLE = 110
_BASIS_MEANINGS = {
    Basis.REPORTED: "the provider's count",
    Basis.DERIVED: "found by subtraction",
}
_CODE_SPAN = re.compile(r"`[^`]+`")
_STRETCH = re.compile(r"×[\d,]+ of [\d,]+ ?|(?:~/)?[^ /]*[ /]|[^ /]+")
_LEAST_NAME = 10
_UNBREAKABLE = "\0"  # `plain` leaves none of these in a text.


def new_console() -> Console:
    """On Windows, rich would take a pipe for an old console, and keep a column back."""
    return Console(legacy_windows=None if sys.stdout and sys.stdout.isatty() else False)


def screen_width(console: Console, *, wide: bool = False) -> int:
    """A pipe gets the usual width. A `wide` screen keeps its own figures near their names."""
    most = USUAL_WIDTH if not console.is_terminal else console.width if wide else READABLE_WIDTH
    return max(40, min(console.width, most))


def table_width(labels_and_notes: Sequence[tuple[str, str]], width: int) -> int:
    """Figures end at the usual place, or as much later as the labels need and the notes allow."""
    needed = max((cell_len(label) for label, _ in labels_and_notes), default=0) + _FIGURE_WIDTH
    for_notes = max((len(f"   {note}") for _, note in labels_and_notes if note), default=0)
    return min(width - for_notes, max(_USUAL_TABLE, min(needed, _WIDEST_TABLE)))


def print_lines(console: Console, lines: list[Text]) -> None:
    for line in lines:
        line.rstrip()
    console.print(Text("\n").join(lines), soft_wrap=True)


def fact_lines(facts: Iterable[str | None], width: int, style: str = "") -> list[Text]:
    """Joins facts, and breaks a line between two of them where it can."""
    lines = [""]
    for fact in filter(None, facts):
        if cell_len(longer := joined(lines[-1], fact)) <= width:
            lines[-1] = longer
        else:
            lines.append(fact)
    return [part for line in lines for part in wrapped(line, width, style=style)]


def clipped(text: str, width: int) -> str:
    """Fills `width` cells. A long sentence loses its end."""
    text = plain(text)
    if cell_len(text) > width:
        text = set_cell_size(text, width - 1) + "…"
    return text + " " * (width - cell_len(text))


def named_row(name: str, room: int, figures: Text, width: int, style: str = "") -> list[Text]:
    """The figures start after `room` cells. A longer name is not cut: they follow it below."""
    indent, name = " " * (len(name) - len(name.lstrip(" "))), name.strip(" ")
    first, *rest = wrapped(name, width - 2, indent, style) or [Text()]
    lines = [first, *(Text("  ") + line for line in rest)]
    if lines[-1].cell_len > room:
        lines.append(Text())
    lines[-1].pad_right(room - lines[-1].cell_len)
    return [*lines[:-1], Text.assemble(lines[-1], figures)]


def led_by(start: Text, lines: list[Text]) -> list[Text]:
    """The first line follows `start`, and the others stand under the first."""
    first, *rest = lines or [Text()]
    return [Text.assemble(start, first), *(Text(" " * start.cell_len) + line for line in rest)]


def wrapped(name: str, width: int, indent: str = "", style: str = "") -> list[Text]:
    """Keeps all of a name, and breaks it after a space or a slash where it can."""
    lines, room = [""], max(_LEAST_NAME, width - len(indent))
    for stretch in _STRETCH.findall(plain(name)):
        if cell_len(lines[-1] + stretch.rstrip()) <= room:
            lines[-1] += stretch
        else:
            lines += chop_cells(stretch, room)
    return [Text(indent + line.rstrip(), style) for line in lines if line.strip()]


def paragraph(text: str, width: int, style: str = "") -> list[Text]:
    """Wraps our own sentences. A path, an option or a `command` stays whole, to be pasted."""
    glued = _CODE_SPAN.sub(lambda span: span[0].replace(" ", _UNBREAKABLE), plain(text))
    width = min(width, READABLE_WIDTH)
    lines = textwrap.wrap(glued, width, break_long_words=False, break_on_hyphens=False)
    return [Text(line.replace(_UNBREAKABLE, " "), style) for line in lines]


def quotation(text: str, width: int, style: str = "") -> list[Text]:
    """Wraps text from a session, whose words can be of any length."""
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


def bar_legend(edges: Sequence[int], width: int) -> list[Text]:
    """Names the stretches that a bar has. Each has its own character, so colour is not needed."""
    lines = [Text()]
    stretches = zip([0, *edges], edges, _BAR_LOOKS, BAR_NAMES, strict=False)
    for start, end, look, name in stretches:
        if end > start:
            key = Text.assemble(look, (f" {name}", "dim"))
            if len(lines[-1]) + len(key) > width:
                lines.append(Text())
            lines[-1] += key + Text("  ")
    return lines


def table_row(label: str, figure: int | str, note: str, width: int, style: str = "") -> list[Text]:
    """The label and the figure fill `width`, and the note follows them."""
    digits = f"  {figure:,}" if isinstance(figure, int) else f"  {figure}"
    room = width - len(digits)
    return named_row(
        label, room, Text.assemble((digits, style), (f"   {note}", "dim")), width, style
    )


def basis_note(bases: Collection[Basis], unfolded: bool, *, is_short: bool = False) -> str:
    """A sum is only as sure as its least sure term. A folded screen marks only estimates."""
    weakest = least_sure(bases)
    if weakest == Basis.COUNTED or not (unfolded or weakest == Basis.ESTIMATED):
        return ""
    if is_short:
        return f"{weakest[:3]}."
    return f"partly {weakest}" if len(bases) > 1 else weakest


def basis_key(bases: Iterable[Basis], width: int) -> list[Text]:
    """Explains the marks on an unfolded screen."""
    used = set(bases)
    meanings = [f"{basis}: {text}" for basis, text in _BASIS_MEANINGS.items() if basis in used]
    return [line for meaning in meanings for line in paragraph(meaning, width, "dim")]


def parts_key(parts: list[Part], width: int) -> list[Text]:
    """Explains the marks on an unfolded table of parts."""
    lines = basis_key((part.basis for part in parts), width)
    if any(part.stale for part in parts):
        lines += paragraph("stale: replaced by a newer copy, but still sent", width, "dim")
    if any(part.deferred and part.server for part in parts):
        lines += paragraph("deferred: only named; its tools load on demand", width, "dim")
    return lines


def parts_table(parts: list[Part], width: int, height: int | None) -> list[Text]:
    """The table is folded to `height` lines, or whole when there is no height."""
    halves = breakdown(parts)
    if height is None:
        lines, key = _halves(halves, width, unfolded=True), parts_key(parts, width)
        return [*lines, Text(), *key] if key else lines
    return within(height, lambda rows: _halves(folded(halves, rows), width, unfolded=False))


def within(height: int, draw: Callable[[int], list[Text]]) -> list[Text]:
    """A long name takes more than a line, so `draw` is asked for fewer rows until they fit."""
    attempts = map(draw, range(height, 0, -1))
    return next((lines for lines in attempts if len(lines) <= height), None) or draw(0)


def _halves(halves: list[Row], width: int, *, unfolded: bool) -> list[Text]:
    note_of = partial(basis_note, unfolded=unfolded, is_short=width < WIDTH_FOR_NOTES)
    labels = [(label, note_of(row.bases)) for label, row in _indented(halves)]
    width = table_width(labels, width)
    lines = []
    for half in halves:
        style = f"bold {FIXED_STYLE if half.parts[0].fixed else CONVERSATION_STYLE}"
        lines += table_row(
            half.label, half.tokens, note_of(half.bases, unfolded=False), width, style
        )
        lines += tree_lines(half.children, width, note_of, "  ")
    return lines


def _indented(rows: list[Row], indent: str = "") -> Iterator[tuple[str, Row]]:
    for row in rows:
        yield indent + row.label, row
        yield from _indented(row.children, indent + "  ")


def tree_lines(
    rows: list[Row],
    width: int,
    note_of: Callable[[set[Basis]], str],
    indent: str = "",
    style: str = "",
) -> Iterator[Text]:
    """`note_of` says how sure a row's figure is."""
    for row in rows:
        yield from table_row(indent + row.label, row.tokens, note_of(row.bases), width, style)
        yield from tree_lines(row.children, width, note_of, indent + "  ", "dim")
