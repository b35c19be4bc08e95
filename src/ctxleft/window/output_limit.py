"""The provider's counts show at what limit Codex cut tool output, where a rollout does not say.

Today's config is no evidence about an old session. A limit is taken to have been in force only if
it is a round number under which the results come to what the provider counted.
"""

from bisect import bisect_left
from collections.abc import Callable
from functools import cache

import msgspec

from ctxleft.tokens.pieces import Json
from ctxleft.window.estimated_sizes import Divider
from ctxleft.window.events import DEFAULT_OUTPUT_LIMIT
from ctxleft.window.itemiser import Itemiser
from ctxleft.window.ledger import Entry, Ledger
from ctxleft.window.parts import Basis

_MARGIN = 10
_SMALLEST_GAP = 64
# A gap below this has many other causes, so it must match one of fewer limits.
_LARGE_GAP = 1_000
_HIGHEST = 200_001
_ROUNDEST_LIMITS = sorted({*range(0, _HIGHEST, 500), *range(0, _HIGHEST, 1_024)})
_ROUND_LIMITS = sorted({*range(0, _HIGHEST, 100), *_ROUNDEST_LIMITS})


class _Result(msgspec.Struct):
    entries: list[Entry]
    cut_at: Callable[[int], Json]


class OutputLimit:
    """An output limit follows one history, whose results arrive cut at the default."""

    def __init__(self, ledger: Ledger, itemiser: Itemiser, divider: Divider) -> None:
        self._ledger, self._itemiser, self._divider = ledger, itemiser, divider
        self._limit = DEFAULT_OUTPUT_LIMIT
        self._results: list[_Result] = []

    def add(self, entries: list[Entry], cut_at: Callable[[int], Json]) -> None:
        """Cuts a newly booked result at the limit that the counts last showed."""
        self._results.append(_Result(entries, cut_at))
        self._recut(self._results[-1], DEFAULT_OUTPUT_LIMIT, self._limit)

    def settle(self, gap: int) -> bool:
        """Books `gap` if another limit explains it, and says whether one did."""
        results, self._results = self._results, []
        results = [each for each in results if all(e in self._ledger for e in each.entries)]
        if abs(gap) < _SMALLEST_GAP or not results:
            return False

        @cache
        def size(limit: int) -> int:
            return sum(self._itemiser.guess(each.cut_at(limit)) for each in results)

        wanted = size(self._limit) + gap
        if size(_HIGHEST) < wanted - _MARGIN:
            return False  # The results fall short even uncut, so the search is spared.
        limits = _ROUND_LIMITS if abs(gap) >= _LARGE_GAP else _ROUNDEST_LIMITS
        position = bisect_left(limits, wanted - _MARGIN, key=size)
        # Only a limit that leaves something of the results is believed.
        if not 0 < position < len(limits):
            return False
        # Text that takes very few tokens, as blanks do, matches some limit whatever the count.
        if not (limit := limits[position]) / 4 <= size(limit) <= wanted + _MARGIN:
            return False
        for result in results:
            self._recut(result, self._limit, limit)
        self._limit = limit
        return True

    def _recut(self, result: _Result, old: int, new: int) -> None:
        guess = self._itemiser.guess
        if old != new and (growth := guess(result.cut_at(new)) - guess(result.cut_at(old))):
            tokens = sum(entry.tokens for entry in result.entries) + growth
            for entry, change in self._divider.share(result.entries, tokens).items():
                basis = entry.basis if len(result.entries) == 1 else Basis.DERIVED
                self._ledger.revise(entry, entry.tokens + change, basis)
