"""The screen of `diff`."""

from rich.text import Text

from ctxleft.analysis.diff import Change, Diff, Side
from ctxleft.views.breakdown import least_sure
from ctxleft.views.terminal.lines import basis_note, fitted
from ctxleft.views.words import counted, joined

_FOLDED_ROWS = 20
_FIGURES_WIDTH = len("  100,000  100,000  +100,000  estimated")


def diff_screen(diff: Diff, width: int, unfolded: bool) -> list[Text]:
    label_width = max(16, width - _FIGURES_WIDTH)
    lines = [_side("Before", diff.before, width), _side("After", diff.after, width), Text()]
    if not diff.changes:
        return [*lines, Text("The fixed cost is the same, part for part.")]
    moved = f"{'grew' if diff.tokens > 0 else 'fell'} by {counted(abs(diff.tokens), 'token')}"
    verdict = f"The fixed cost {moved}" if diff.tokens else "The total is the same"
    lines += [Text(verdict, "bold"), Text()]
    lines.append(Text(f"{'':{label_width}}{'Before':>9}{'After':>9}{'Change':>10}", "dim"))
    rows = _rows(diff.changes, by_group=not unfolded)
    if not unfolded and len(rows) > _FOLDED_ROWS:
        rest = rows[_FOLDED_ROWS - 1 :]
        others = [change for _, changes in rest for change in changes]
        rows[_FOLDED_ROWS - 1 :] = [(counted(len(rest), "other"), others)]
    return lines + [_line(label, changes, label_width) for label, changes in rows]


def _side(name: str, side: Side, width: int) -> Text:
    kind = side.kind if side.request is None else f"session at request {side.request:,}"
    version = side.codex_version and f"Codex {side.codex_version}"
    facts = joined(kind, side.model, version, side.source)
    return Text.assemble(f"{name:<7}{side.fixed_tokens:>8,}  ", (fitted(facts, width - 17), "dim"))


def _rows(changes: list[Change], *, by_group: bool) -> list[tuple[str, list[Change]]]:
    rows: dict[str, list[Change]] = {}
    for change in changes:
        rows.setdefault((by_group and change.group) or change.label, []).append(change)
    return sorted(rows.items(), key=lambda row: -abs(sum(change.tokens for change in row[1])))


def _line(label: str, changes: list[Change], label_width: int) -> Text:
    tokens = sum(change.tokens for change in changes)
    before = [change.before for change in changes if change.before is not None]
    after = [change.after for change in changes if change.after is not None]
    return Text.assemble(
        fitted(label, label_width),
        f"{f'{sum(before):,}' if before else 'new':>9}{f'{sum(after):,}' if after else 'gone':>9}",
        (f"{tokens:>+10,}", "red" if tokens > 0 else "green"),
        (f"  {basis_note(least_sure(change.basis for change in changes))}", "dim"),
    )
