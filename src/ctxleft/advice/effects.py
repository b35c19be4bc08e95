"""A session shows whether a setting was at work, on each occasion when it should have acted."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

from ctxleft.advice import changes
from ctxleft.advice.work import Work
from ctxleft.setup.toml_edit import Key
from ctxleft.window.parts import PollMethod
from ctxleft.window.reading import Mark, Request

# Codex cuts by bytes, so a dense result keeps more tokens than the limit says.
_DENSEST = 2


def occasions(work: Work, key: Key, value: Any, *, limit_spares_prefix: bool) -> Iterator[bool]:
    """Yields whether the setting acted, each time that it should have."""
    if key == changes.CODE_MODE:  # The change made a table of the user's `true` or `false`.
        key, value = changes.SCRIPT_WAIT, value[changes.SCRIPT_WAIT[-1]]
    if key == changes.COMPACT_AT and limit_spares_prefix:
        value += work.requests[0].usage.input_tokens
    return _CHECKS[key](work, value) if key in _CHECKS else iter(())


def repeated_polls(work: Work) -> int:
    """Counts the polls of a command that straight followed another."""
    return sum(
        before.poll == after.poll and after.poll.method in (PollMethod.CELL, PollMethod.STDIN)
        for before, after in _steps(work)
        if after.poll
    )


def _compacted_at(work: Work, limit: int) -> Iterator[bool]:
    """Results that no request has counted yet may be what passes the limit."""
    for before, after in _steps(work):
        compacted = Mark.COMPACTION in after.marks
        if before.usage.input_tokens >= limit - compacted * changes.OVERSHOOT_TOKENS:
            yield compacted


def _compacted_after_turn(work: Work, percent: int) -> Iterator[bool]:
    for before, after in _steps(work):
        window = before.reading.codex_window if before.reading else None
        size = before.usage.input_tokens + before.usage.output_tokens
        if window and before.turn != after.turn and 100 * size > percent * window:
            yield Mark.COMPACTION in after.marks


def _cut_output(work: Work, limit: int) -> Iterator[bool]:
    return (result.tokens <= _DENSEST * limit for result in work.results if result.tokens >= limit)


def _waited_for_script(work: Work, wait_ms: int) -> Iterator[bool]:
    for before, after in _steps(work):
        if _polls_script(after) and not _polls_script(before):
            yield after.seconds - before.seconds >= wait_ms / 1_000


def _polls_script(request: Request) -> bool:
    return request.poll is not None and request.poll.method is PollMethod.CELL


def _steps(work: Work) -> Iterator[tuple[Request, Request]]:
    return pairwise(request for request in work.requests if not request.is_compaction)


_CHECKS: dict[Key, Callable[[Work, int], Iterator[bool]]] = {
    changes.COMPACT_AT: _compacted_at,
    changes.POST_TURN: _compacted_after_turn,
    changes.OUTPUT_LIMIT: _cut_output,
    changes.SCRIPT_WAIT: _waited_for_script,
}
