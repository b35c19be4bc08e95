"""Where every item is counted, results are read and counted in batches, ahead of the fold.

The tokenizer is twice as quick when its tables stay in the processor's cache between texts.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from msgspec.structs import replace

from ctxleft.errors import CtxleftError
from ctxleft.tokens.content import counted_texts
from ctxleft.tokens.pieces import TokenCounter
from ctxleft.window.events import Appended, Event, Ran

_BATCH_EVENTS = 512
_BATCH_BYTES = 1024 * 1024


class ReadAhead:
    def __init__(self, count: TokenCounter) -> None:
        self._count = count
        self._counts: dict[str, int] = {}

    def count(self, text: str) -> int:
        """Counts any text, whether or not it was read ahead."""
        return self._counts.get(text) or self._count(text)

    def events(self, events: Iterable[Event]) -> Iterator[Event]:
        """Yields the same events, with their items decoded."""
        for batch in _batches(events):
            texts: list[str] = []
            for position, event in enumerate(batch):
                if isinstance(event, Appended):
                    with suppress(CtxleftError):  # The fold counts a damaged item.
                        item = event.load()
                        batch[position] = replace(event, load=item.copy)
                        if content := item.get("output") or item.get("input"):
                            texts += counted_texts(content)
            self._counts = {text: self._count(text) for text in texts}
            yield from batch
        self._counts = {}


def _batches(events: Iterable[Event]) -> Iterator[list[Event]]:
    batch, size = [], 0
    for event in events:
        batch.append(event)
        size += event.stored_bytes if isinstance(event, (Appended, Ran)) else 0
        if size >= _BATCH_BYTES or len(batch) >= _BATCH_EVENTS:
            yield batch
            batch, size = [], 0
    yield batch
