"""Every screen is built from these pieces: fitted text, and the table of parts."""

import re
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
_NOTE_WIDTH = len("   partly estimated")
_WIDEST_TABLE = 130
_BASIS_MEANINGS = {
    Basis.REPORTED: "the provider's count",
    Basis.DERIVED: "found by subtraction",
}
_CODE_SPAN = re.compile(r"`[^`]+`")
_COUNT = re.compile(r" ×\d+( of \d+)?$")
_STRETCH = re.compile(r"[^ /]*[ /]|[^ /]+")
_LEAST_NAME = 10
_UNBREAKABLE = "\0"  # `plain` leaves none of these in a text.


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
        count = _COUNT.search(text)
        if count and count.start():
            # A count that lost a digit would be a wrong one, so it stays whole or goes.
            kept = count[0] if width - len(count[0]) >= _LEAST_NAME else ""
            return fitted(fitted(text[: count.start()], width - len(kept)).rstrip() + kept, width)
        head, tail = text[: width // 2], text[-(width - width // 2 - 1) :]
        while cell_len(head + tail) >= width and tail:
            head, tail = head[:-1], tail[1:]
        text = f"{head.rstrip('…')}…{tail.lstrip('…')}"
    return text + " " * (width - cell_len(text))


def fitted_facts(facts: Sequence[str | None], width: int) -> str:
    """Joins as many of the first facts as fit whole."""
    shown = list(filter(None, facts))
    while len(shown) > 1 and cell_len(plain(joined(*shown))) > width:
        shown.pop()
    return fitted(joined(*shown), width)


def clipped(text: str, width: int) -> str:
    """Fills `width` cells. A long sentence loses its end."""
    text = plain(text)
    if cell_len(text) > width:
        text = set_cell_size(text, width - 1) + "…"
    return text + " " * (width - cell_len(text))


def named_row(name: str, room: int, figures: Text, width: int, style: str = "") -> list[Text]:
    """The figures start after `room` cells. A longer name takes more lines, and is not cut."""
    name = plain(name)
    indent = " " * (len(name) - len(name.lstrip()) + 2)
    head, tail = name, ""
    while cell_len(head) > room:
        head = head.rpartition(" ")[0]
        tail = name[len(head) :].strip()
    if tail and " " not in head.strip():  # One word, such as "read", would say nothing alone.
        return [*wrapped(name.strip(), width, indent[2:], style), Text(" " * room) + figures]
    first = Text.assemble((set_cell_size(head, room), style), figures)
    return [first, *wrapped(tail, width, indent, style)]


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


def table_line(label: str, figure: int | str, note: str, width: int, style: str = "") -> Text:
    """The label and the figure fill `width`, and the note follows them."""
    digits = (f"{figure:,}" if isinstance(figure, int) else figure).rjust(_FIGURE_WIDTH)
    label = fitted(label, max(14, width - len(digits)))
    return Text.assemble((label + digits, style), (f"   {note}", "dim"))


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
    unfolded, is_narrow = height is None, width < WIDTH_FOR_NOTES
    halves = breakdown(parts) if height is None else folded(breakdown(parts), height)
    key = parts_key(parts, width) if unfolded else []
    lines, width = [], table_width(_indented_labels(halves), width)
    if not is_narrow:
        width -= _NOTE_WIDTH
    elif any(basis_note({part.basis}, unfolded) for part in parts):
        width -= len("   est.")
    note_of = partial(basis_note, unfolded=unfolded, is_short=is_narrow)
    for half in halves:
        style = f"bold {FIXED_STYLE if half.parts[0].fixed else CONVERSATION_STYLE}"
        note = note_of(half.bases, unfolded=False)
        lines.append(table_line(half.label, half.tokens, note, width, style))
        lines += tree_lines(half.children, width, note_of, "  ")
    return [*lines, Text(), *key] if key else lines


def _indented_labels(rows: list[Row], indent: str = "") -> Iterator[str]:
    for row in rows:
        yield indent + row.label
        yield from _indented_labels(row.children, indent + "  ")


def tree_lines(
    rows: list[Row],
    width: int,
    note_of: Callable[[set[Basis]], str],
    indent: str = "",
    style: str = "",
) -> Iterator[Text]:
    """`note_of` says how sure a row's figure is."""
    for row in rows:
        yield table_line(indent + row.label, row.tokens, note_of(row.bases), width, style)
        yield from tree_lines(row.children, width, note_of, indent + "  ", "dim")
