"""The server's own tool search, which lists the deferred tools until the last one is loaded."""

from collections import defaultdict

from ctxleft.pricing.fields import text_of
from ctxleft.pricing.piece import Kind, Piece, TokenCounter
from ctxleft.pricing.tools import Leaf

# Seen on gpt-5.4 to gpt-5.6, to within a few tokens.
_SEARCH_TOOL = 358
_LISTING = 11
_CAVEAT = "The server writes the definition of tool_search, so its size is an estimate."


class DeferredTools:
    def __init__(self, count: TokenCounter) -> None:
        self._count = count
        self._search: list[Piece] = []
        # A namespace is listed as a whole, and a loose tool by itself.
        self._listings: dict[str, Piece] = {}
        self._waiting: dict[str, set[tuple[str, str]]] = defaultdict(set)

    def offer(self, deferred: list[Leaf]) -> list[Piece]:
        """The search tool, and a listing for each thing that it can load."""
        for leaf in deferred:
            listed = leaf.namespace or leaf.name
            self._waiting[listed].add((leaf.namespace, leaf.name))
            if listed not in self._listings:
                self._listings[listed] = self._listing(leaf)
        if deferred:
            self._search = [
                Piece(Kind.TOOL, _SEARCH_TOOL, estimated=True, name="tool_search", caveat=_CAVEAT)
            ]
        return self._search + list(self._listings.values())

    def load(self, loaded: list[Leaf]) -> list[Piece]:
        """The pieces that go now that these tools are declared in full."""
        dropped = []
        for leaf in loaded:
            listed = leaf.namespace or leaf.name
            if listed in self._listings:
                self._waiting[listed].discard((leaf.namespace, leaf.name))
                if not self._waiting[listed]:
                    dropped.append(self._listings.pop(listed))
        if not self._listings:
            dropped, self._search = dropped + self._search, []
        return dropped

    def _listing(self, leaf: Leaf) -> Piece:
        name = "" if leaf.namespace else leaf.name
        description = text_of((leaf.group or leaf.spec).get("description"))
        tokens = _LISTING + self._count(leaf.namespace or name) + self._count(description)
        return Piece(Kind.TOOL, tokens, estimated=True, name=name, namespace=leaf.namespace)
