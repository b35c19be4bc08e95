"""`diff` shows two fixed costs, and the parts in which they differ."""

from rich.text import Text

from ctxleft.probe.diff import Change, Diff, Side
from ctxleft.views.breakdown import least_sure
from ctxleft.views.terminal.lines import (
    basis_key,
    basis_note,
    fact_lines,
    led_by,
    named_row,
    paragraph,
)
from ctxleft.views.words import TOOL_NAMES, counted

_FOLDED_ROWS = 20
_WIDTH_FOR_SIDES = 60


def diff_screen(diff: Diff, width: int, unfolded: bool) -> list[Text]:
    lines = [*_side("Before", diff.before, width), *_side("After", diff.after, width), Text()]
    if not diff.changes:
        return lines + paragraph("The fixed cost is the same, part for part.", width)
    moved = f"{'grew' if diff.tokens > 0 else 'fell'} by {counted(abs(diff.tokens), 'token')}"
    verdict = f"The fixed cost {moved}" if diff.tokens else "The total is the same"
    lines += [Text(verdict, "bold"), Text()]
    lines += _row("", "Before", "After", Text(f"{'Change':>10}"), width, "dim")
    rows = _rows(diff.changes, by_group=not unfolded)
    if not unfolded and len(rows) > _FOLDED_ROWS:
        rest = rows[_FOLDED_ROWS - 1 :]
        others = [change for _, changes in rest for change in changes]
        rows[_FOLDED_ROWS - 1 :] = [(counted(len(rest), "other"), others)]
    lines += [line for label, changes in rows for line in _change(label, changes, width, unfolded)]
    return lines + basis_key((change.basis for change in diff.changes if unfolded), width)


def _side(name: str, side: Side, width: int) -> list[Text]:
    kind = side.kind if side.request is None else f"session at request {side.request:,}"
    version = side.codex_version and f"Codex {side.codex_version}"
    start = f"{name:<7}{side.fixed_tokens:>8,}  "
    facts = side.source, kind, side.model, version
    return led_by(Text(start), fact_lines(facts, width - len(start), "dim"))


def _rows(changes: list[Change], *, by_group: bool) -> list[tuple[str, list[Change]]]:
    rows: dict[str, list[Change]] = {}
    for change in changes:
        rows.setdefault((by_group and change.group) or change.label, []).append(change)
    return sorted(rows.items(), key=lambda row: -abs(sum(change.tokens for change in row[1])))


def _change(label: str, changes: list[Change], width: int, unfolded: bool) -> list[Text]:
    tokens = sum(change.tokens for change in changes)
    before = [change.before for change in changes if change.before is not None]
    after = [change.after for change in changes if change.after is not None]
    sides = f"{sum(before):,}" if before else "new", f"{sum(after):,}" if after else "gone"
    weakest = least_sure(change.basis for change in changes)
    change = Text.assemble(
        (f"{tokens:>+10,}", "red" if tokens > 0 else "green"),
        (f"  {basis_note({weakest}, unfolded, is_short=width < _WIDTH_FOR_SIDES)}", "dim"),
    )
    return _row(label, *sides, change, width)


def _row(
    label: str, before: str, after: str, change: Text, width: int, style: str = ""
) -> list[Text]:
    """A narrow screen has room only for the label and the change."""
    room, sides = width - len("  100,000  100,000  +100,000  estimated"), f"{before:>9}{after:>9}"
    if width < _WIDTH_FOR_SIDES:
        room, sides = width - len("  +100,000  est."), ""
    return named_row(TOOL_NAMES.get(label, label), room, Text(sides, style) + change, width)
