"""Parts as a tree: fixed or conversation, category, group, label."""

from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

import msgspec

from ctxleft.views.words import CATEGORY_NAMES, counted
from ctxleft.window.parts import Basis, Category, Part, names_tools, total

K = TypeVar("K", bound=Hashable)

_MOST_CHILDREN = 5
# A row smaller than this share of the whole is not worth a line on a folded screen.
_SMALLEST_SHARE = 0.01


class Row(msgspec.Struct, frozen=True):
    label: str
    parts: list[Part]
    children: "list[Row]" = []

    @property
    def tokens(self) -> int:
        return total(self.parts)

    @property
    def basis(self) -> str:
        """A sum is only as sure as its least sure term."""
        bases = {part.basis for part in self.parts}
        weakest = max(bases, key=list(Basis).index)
        return f"partly {weakest}" if len(bases) > 1 and weakest != Basis.COUNTED else weakest


def breakdown(parts: list[Part]) -> list[Row]:
    """Everything, largest first at each level."""
    halves = _grouped(parts, lambda part: part.fixed)
    return [
        Row(name, halves[fixed], _categories(halves[fixed]))
        for name, fixed in (("Fixed", True), ("Conversation", False))
        if fixed in halves
    ]


def folded(halves: list[Row], height: int) -> list[Row]:
    """Every category, and the largest rows below them that fit in `height` lines."""
    categories = [category for half in halves for category in half.children]
    spare = height - len(halves) - len(categories)
    smallest = _SMALLEST_SHARE * sum(abs(half.tokens) for half in halves)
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


def _with_first(row: Row, count: int) -> Row:
    if count and len(row.children) == count + 1:
        count += 1
    kept = [Row(child.label, child.parts) for child in row.children[:count]]
    if kept and (rest := row.children[count:]):
        kept.append(Row(counted(len(rest), "other"), [p for child in rest for p in child.parts]))
    return Row(row.label, row.parts, kept)


def _categories(parts: list[Part]) -> list[Row]:
    rows = []
    for category, members in _grouped(parts, lambda part: part.category).items():
        name = CATEGORY_NAMES[category]
        labels = {member.label for member in members}
        stands_alone = members[0].fixed or category is Category.UNEXPLAINED
        if category is Category.HIDDEN and labels == {name} and names_tools(parts):
            rows.append(Row("Server additions", members))
        elif labels == {name} or (len(labels) == 1 and stands_alone):
            rows.append(Row(members[0].label, members))
        else:
            rows.append(Row(name, members, _members(members)))
    return _largest_first(rows)


def _members(parts: list[Part]) -> list[Row]:
    rows = []
    for group, members in _grouped(parts, lambda part: part.group).items():
        leaves = _largest_first(Row(_leaf_label(part), [part]) for part in members)
        rows += [Row(group, members, leaves)] if group and len(leaves) > 1 else leaves
    return _largest_first(rows)


def _leaf_label(part: Part) -> str:
    return f"{part.label} ×{part.count}" if part.count > 1 and not part.fixed else part.label


def _largest_first(rows: Iterable[Row]) -> list[Row]:
    return sorted(rows, key=lambda row: -row.tokens)


def _grouped(parts: Iterable[Part], key: Callable[[Part], K]) -> dict[K, list[Part]]:
    groups: dict[K, list[Part]] = {}
    for part in parts:
        groups.setdefault(key(part), []).append(part)
    return groups
