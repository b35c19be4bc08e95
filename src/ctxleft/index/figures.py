"""Every command's figures for a label are defined here, once.

- *In the window*: its tokens now.
- *Ever added*: all that it brought. What a compaction kept, and set-up that Codex sent again after
  one, is not added twice. A result counts even if it was compacted before any request held it.
- *Re-sent*: its size, summed over the requests that were sent it.
- *Runs*: its results, less those that a poll fetched.

A command's row is its output. The call that asked for it is a row of its own.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import accumulate
from typing import TypeVar

import msgspec

from ctxleft.index.record import Item, Record
from ctxleft.window.parts import Account, Balances, Category
from ctxleft.window.reading import Mark

Key = TypeVar("Key", bound=Hashable)

# The request that writes a local compaction's summary has no tools.
_TOOLS = frozenset({Category.TOOLS, Category.HIDDEN})


class Figures(msgspec.Struct, gc=False):
    tokens: int = 0
    """The tokens now in the window."""
    items: int = 0
    added_tokens: int = 0
    times: int = 0
    carried_tokens: int = 0
    """The tokens that were re-sent."""
    polls: int = 0
    polls_in_window: int = 0

    def add(self, other: "Figures") -> None:
        self.tokens += other.tokens
        self.items += other.items
        self.added_tokens += other.added_tokens
        self.times += other.times
        self.carried_tokens += other.carried_tokens
        self.polls += other.polls
        self.polls_in_window += other.polls_in_window


def runs(results: int, polls: int) -> int:
    """Says how often a command ran. A poll brings one more result of the same run."""
    return max(results - polls, min(results, 1))


def figures_of(record: Record, counted: Sequence[bool] | None = None) -> list[Figures]:
    """Returns each label's figures, over all requests or those that are `counted`."""
    counted = [True] * len(record.requests) if counted is None else counted
    before = [0, 0, *accumulate(counted)]
    figures, end = [Figures() for _ in record.labels], len(record.requests) + 1
    is_whole = all(counted)
    for item in record.items:
        own = figures[item.label]
        if item.left is None:
            own.tokens += item.tokens
            own.items += 1
        if is_whole or before[item.left or end] > before[item.arrived]:
            own.added_tokens += item.added
            own.times += item.is_new
    for own, tokens in zip(figures, sent_in(record, counted), strict=True):
        own.carried_tokens = int(tokens)
    _give_polls_to_results(record.labels, figures)
    return figures


def sent_in(record: Record, weights: Sequence[float]) -> list[float]:
    """Returns each label's tokens times the weight of each request that was sent them."""
    with_tools = (Mark.WROTE_SUMMARY not in request.marks for request in record.requests)
    for_tools = [weight * has for weight, has in zip(weights, with_tools, strict=True)]
    of_any, of_tools = [0, 0, *accumulate(weights)], [0, 0, *accumulate(for_tools)]
    scales = [of_tools if label.source.category in _TOOLS else of_any for label in record.labels]
    sums: list[float] = [0] * len(record.labels)
    end = len(record.requests) + 1
    for item in record.items:
        if item.first_sent < (left := item.left or end):
            before = scales[item.label]
            sums[item.label] += item.tokens * (before[left] - before[item.first_sent])
    return sums


def times_sent(item: Item, requests: int) -> int:
    """Returns how many requests were sent an item, in a session that made this many."""
    return max(0, (item.left or requests + 1) - item.first_sent)


def grouped(keys: Iterable[Key | None], figures: list[Figures]) -> dict[Key, Figures]:
    """Adds the labels up by their keys, and leaves out those that have none."""
    groups: dict[Key, Figures] = defaultdict(Figures)
    for key, own in zip(keys, figures, strict=True):
        if key is not None:
            groups[key].add(own)
    return groups


def balances_at(record: Record, request: int | None = None) -> Balances:
    """Returns what the window holds now, or held after the request of that number."""
    number = request or len(record.requests) + 1
    balances: Balances = {}
    for item in record.items:
        if item.arrived <= number and (item.left is None or number < item.left):
            tokens, count = balances.get(account := record.labels[item.label], (0, 0))
            balances[account] = tokens + item.tokens, count + 1
    return balances


def changes_by_request(record: Record, keys: Sequence[Key]) -> Iterator[dict[Key, list[int]]]:
    """Yields the tokens and items that each key gained at each request, and then after the last."""
    changes: list[dict[Key, list[int]]] = [{} for _ in range(len(record.requests) + 2)]
    for item in record.items:
        group = keys[item.label]
        for number, sign in ((item.arrived, 1), (item.left, -1)):
            if number:
                change = changes[number].setdefault(group, [0, 0])
                change[0] += sign * item.tokens
                change[1] += sign
    return iter(changes[1:])


def _give_polls_to_results(labels: list[Account], figures: list[Figures]) -> None:
    """A poll's call has the name of the command whose output it fetched."""
    results = {
        label.source.name: own
        for label, own in zip(labels, figures, strict=True)
        if label.source.category is Category.TOOL_RESULTS
    }
    for label, own in zip(labels, figures, strict=True):
        if label.source.poll and (polled := results.get(label.source.name)):
            polled.polls += own.times
            polled.polls_in_window += own.items
