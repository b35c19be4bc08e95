"""What each request of a session added, and what took the most over all of them."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path

import msgspec

from ctxleft.session.reader import Session
from ctxleft.session.snapshot import SessionInfo
from ctxleft.window import readout
from ctxleft.window.ledger import STALE
from ctxleft.window.parts import Basis, Category, Part
from ctxleft.window.reading import BaselineBasis, Mark, Reading, Request

# What a response wrote is first sent, and paid for as input, by the request after it.
_WRITTEN_BY_MODEL = frozenset({Category.ASSISTANT, Category.REASONING, Category.TOOL_CALLS})
_TOOLS = frozenset({Category.TOOLS, Category.HIDDEN})

_Key = tuple[Category, str]


class Addition(msgspec.Struct, frozen=True):
    category: Category
    label: str
    tokens: int


class Step(msgspec.Struct, frozen=True, kw_only=True):
    index: int
    model: str | None
    input_tokens: int
    output_tokens: int
    predicted_input_tokens: int | None
    predictable: bool
    inherited: bool
    marks: list[Mark]
    reading: Reading
    added: list[Addition]
    """What grew since the request before, largest first."""
    dropped: list[Addition]
    """What shrank, and by how much."""


class Consumer(msgspec.Struct, kw_only=True):
    category: Category
    label: str
    fixed: bool
    basis: Basis
    tokens: int = 0
    """All that it ever added."""
    times: int = 0
    carried_tokens: int = 0
    """Its size, summed over the requests that carried it."""


class Timeline(msgspec.Struct, frozen=True, kw_only=True):
    session: SessionInfo
    requests: list[Step]
    consumers: list[Consumer]
    warnings: list[str]


def read_timeline(
    path: Path,
    cap: BaselineBasis = BaselineBasis.COMPLETE,
    progress: Callable[[str], object] = lambda _: None,
) -> Timeline:
    session, chronicle = Session(path), Chronicle(cap, progress)
    for request in session.requests():
        chronicle.record(session, request)
    return chronicle.timeline(session)


class Chronicle:
    """Builds a timeline from a session that is paused at each request in turn."""

    def __init__(self, cap: BaselineBasis, progress: Callable[[str], object]) -> None:
        self._cap = cap
        self._progress = progress
        self._steps: list[Step] = []
        self._consumers: dict[_Key, Consumer] = {}
        self._tokens: Counter[_Key] = Counter()
        self._items: Counter[_Key] = Counter()

    def record(self, session: Session, request: Request) -> list[Part]:
        """Returns the parts that the request left."""
        self._progress(f"Read {request.index:,} requests")
        reading = readout.reading(session.window, self._cap)
        assert reading is not None
        parts = readout.parts(session.window, self._cap)
        added, dropped = self._take_changes(parts, Mark.WROTE_SUMMARY not in request.marks)
        self._steps.append(
            Step(
                index=request.index,
                model=request.model or None,
                input_tokens=request.usage.input_tokens,
                output_tokens=request.usage.output_tokens,
                predicted_input_tokens=request.predicted_input_tokens,
                predictable=request.predictable,
                inherited=request.inherited,
                marks=request.marks,
                reading=reading,
                added=added,
                dropped=dropped,
            )
        )
        return parts

    def timeline(self, session: Session) -> Timeline:
        consumers = [c for c in self._consumers.values() if c.category is not Category.UNEXPLAINED]
        return Timeline(
            session=session.info(),
            requests=self._steps,
            consumers=sorted((c for c in consumers if c.tokens), key=lambda c: -c.tokens),
            warnings=session.warnings(),
        )

    def _take_changes(
        self, parts: list[Part], has_tools: bool
    ) -> tuple[list[Addition], list[Addition]]:
        tokens: Counter[_Key] = Counter()
        items: Counter[_Key] = Counter()
        for part in parts:
            key = part.category, part.label.removesuffix(STALE)
            tokens[key] += part.tokens
            items[key] += part.count
            if key not in self._consumers:
                self._consumers[key] = Consumer(
                    category=key[0],
                    label=key[1],
                    fixed=part.fixed,
                    basis=part.basis,
                )
        for key, size in tokens.items():
            consumer, before = self._consumers[key], self._tokens[key]
            if key[0] in _WRITTEN_BY_MODEL:
                consumer.carried_tokens += min(size, before)
            elif has_tools or key[0] not in _TOOLS:
                consumer.carried_tokens += size
            if size > before:
                consumer.tokens += size - before
                consumer.times += max(0, items[key] - self._items[key])
        changes = _largest_first(tokens - self._tokens), _largest_first(self._tokens - tokens)
        self._tokens, self._items = tokens, items
        return changes


def _largest_first(tokens: Counter[_Key]) -> list[Addition]:
    return [Addition(*key, size) for key, size in tokens.most_common()]
