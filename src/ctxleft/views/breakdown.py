"""Parts form a tree: fixed or conversation, then category, then group, then label.

`branch_of` decides where every row stands and what stands above it. The terminal and the page only
gather the parts that share a heading, and add them up.
"""

from collections import Counter
from collections.abc import Iterable

import msgspec

from ctxleft.index.figures import runs
from ctxleft.views.words import CATEGORY_NAMES, TOOL_NAMES, counted, is_notable
from ctxleft.window.parts import FIXED_CATEGORIES, Activity, Basis, Category, Part, total

_MOST_CHILDREN = 5
# A row smaller than this share of the whole is not worth a line on a folded screen.
_SMALLEST_SHARE = 0.01


class Branch(msgspec.Struct, frozen=True):
    """A branch is the place of a part in the tree."""

    headings: tuple[str, ...]
    lasting: int
    """The number of headings always drawn. A later one gives way to a row that is alone in it."""
    shows_count: bool


class Row(msgspec.Struct, frozen=True):
    label: str
    parts: list[Part]
    children: "list[Row]" = []

    @property
    def tokens(self) -> int:
        return total(self.parts)

    @property
    def bases(self) -> set[Basis]:
        return {part.basis for part in self.parts}


def least_sure(bases: Iterable[Basis]) -> Basis:
    return max(bases, key=list(Basis).index)


def half_of(category: Category) -> str:
    return "Fixed" if category in FIXED_CATEGORIES else "Conversation"


def branch_of(category: Category, label: str, group: str | None) -> Branch:
    name = CATEGORY_NAMES[category]
    headings = (half_of(category), name, group) if group else (half_of(category), name)
    # A command or a message says what it is only under its category's name.
    if category in FIXED_CATEGORIES or category is Category.UNEXPLAINED or label == name:
        return Branch(headings, lasting=1, shows_count=False)
    return Branch(headings, lasting=2, shows_count=True)


def breakdown(parts: list[Part]) -> list[Row]:
    """Returns the fixed half and then the conversation, each with its largest rows first."""
    placed = [(branch_of(part.category, part.label, part.group), part) for part in parts]
    polls: Counter[str] = Counter()
    for part in parts:
        if part.category is Category.TOOL_CALLS and part.activity is Activity.WAITING:
            polls[part.label] += part.count
    return sorted(_rows(placed, 0, polls), key=lambda half: not half.parts[0].fixed)


def folded(halves: list[Row], height: int) -> list[Row]:
    """Keeps the categories, and the largest rows below them that fit in `height` lines.

    A half keeps its whole sum, even where a negligible remainder gets no row.
    """
    whole = sum(abs(half.tokens) for half in halves)
    halves = [
        Row(half.label, half.parts, [row for row in half.children if _earns_a_line(row, whole)])
        for half in halves
    ]
    categories = [category for half in halves for category in half.children]
    spare = height - len(halves) - len(categories)
    smallest = _SMALLEST_SHARE * whole
    candidates = [
        (child.tokens, position)
        for position, category in enumerate(categories)
        for child in category.children[:_MOST_CHILDREN]
        if child.tokens >= smallest
    ]
    shown = [0] * len(categories)
    for _, position in sorted(candidates, reverse=True):
        # A category's first row brings with it the line that sums up the rest.
        cost = 1 if shown[position] else 2
        if cost <= spare:
            shown[position] += 1
            spare -= cost
    trimmed = (_with_first(category, n) for category, n in zip(categories, shown, strict=True))
    return [Row(half.label, half.parts, [next(trimmed) for _ in half.children]) for half in halves]


def _earns_a_line(category: Row, whole: int) -> bool:
    if category.parts[0].category in (Category.UNEXPLAINED, Category.HIDDEN):
        return any(is_notable(part.tokens, whole) for part in category.parts)
    return category.tokens != 0


def _with_first(row: Row, count: int) -> Row:
    if count and len(row.children) == count + 1:
        count += 1
    kept = [Row(child.label, child.parts) for child in row.children[:count]]
    if kept and (rest := row.children[count:]):
        kept.append(Row(counted(len(rest), "other"), [p for child in rest for p in child.parts]))
    return Row(row.label, row.parts, kept)


def _rows(placed: list[tuple[Branch, Part]], depth: int, polls: Counter[str]) -> list[Row]:
    alike: dict[tuple[bool, str], list[tuple[Branch, Part]]] = {}
    for branch, part in placed:
        is_leaf = depth == len(branch.headings)
        name = TOOL_NAMES.get(part.label, part.label) if is_leaf else branch.headings[depth]
        alike.setdefault((is_leaf, name), []).append((branch, part))
    rows = []
    for (is_leaf, name), members in alike.items():
        branch, parts = members[0][0], [part for _, part in members]
        children = [] if is_leaf else _rows(members, depth + 1, polls)
        count = sum(part.count for part in parts)
        if parts[0].category is Category.TOOL_RESULTS:
            count = runs(count, polls[name])
        if is_leaf and branch.shows_count and count > 1:
            rows.append(Row(f"{name} ×{count:,}", parts))
        elif len(children) == 1 and not children[0].children and depth >= branch.lasting:
            rows.append(children[0])
        else:
            rows.append(Row(name, parts, children))
    return sorted(rows, key=lambda row: -row.tokens)
