"""The counts that the model's own server gave for a request replace our estimates."""

from collections import Counter

from ctxleft.window.events import ServerCounts
from ctxleft.window.itemiser import ItemCost
from ctxleft.window.ledger import Entry, Ledger
from ctxleft.window.parts import BASE_INSTRUCTIONS, DROPPED, UNEXPLAINED, Basis, Category, Source

TEMPLATE_BETWEEN_MESSAGES = Source(Category.INJECTED, "Chat template between messages")


class ExactCounts:
    """One of these follows one history. An item has the same id in the rollout as in a request."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._slots: dict[str, dict[int, list[Entry]]] = {}

    def remember(self, item_id: str, cost: ItemCost) -> None:
        if item_id:
            slots: dict[int, list[Entry]] = {}
            self._slots[item_id] = slots
            for slot, entry in cost.stretches:
                slots.setdefault(slot, []).append(entry)

    def apply(self, counts: ServerCounts, hidden: Entry) -> None:
        """Earlier gaps go too, since they were only the errors of estimates."""
        ledger, exact = self._ledger, Counter[Entry]()
        for item_id, slots in counts.items.items():
            exact.update(_matched(self._slots.get(item_id, {}), slots))
        for entry in ledger:
            if entry.source == BASE_INSTRUCTIONS and not entry.stale:
                exact[entry] = counts.instructions
            elif entry.source in (UNEXPLAINED, DROPPED, TEMPLATE_BETWEEN_MESSAGES):
                ledger.remove([entry])
        for entry, tokens in exact.items():
            if entry in ledger:
                ledger.revise(entry, tokens, Basis.COUNTED)
        ledger.revise(hidden, counts.template, Basis.DERIVED)
        if counts.between_messages:
            ledger.add([Entry(TEMPLATE_BETWEEN_MESSAGES, counts.between_messages, Basis.COUNTED)])


def _matched(ours: dict[int, list[Entry]], theirs: list[list[int]]) -> Counter[Entry]:
    """An item that was cut up otherwise in the request keeps its estimates."""
    matched = Counter[Entry]()
    for slot, entries in ours.items():
        if slot >= len(theirs) or len(theirs[slot]) not in (0, len(entries)):
            return Counter()
        for entry, tokens in zip(entries, theirs[slot] or [0] * len(entries), strict=True):
            matched[entry] += tokens
    return matched
