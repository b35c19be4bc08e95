"""Summarises a thread from its first request and its last lines."""

from collections.abc import Iterator
from itertools import pairwise

from ctxleft.baseline.formula import (
    LEGACY_CONTEXT_BASELINE_TOKENS,
    percent_of_context_window_remaining,
)
from ctxleft.codex.compaction import CodexPolicy
from ctxleft.codex.config import Settings
from ctxleft.codex.labels.labeller import CodexLabeller
from ctxleft.codex.labels.messages import is_all_fixed
from ctxleft.codex.rollout.reader import RolloutReader
from ctxleft.codex.rollout.tail import Tail, read_tail
from ctxleft.errors import CtxleftError
from ctxleft.session.snapshot import Summary
from ctxleft.tokens.tokenizer import count_tokens
from ctxleft.window.events import Appended, Author, Event, Instructed, Reported
from ctxleft.window.fold import Window
from ctxleft.window.reading import UsedBasis

# The anchor is nearly always the first request. Only web searches put it off.
_MOST_REQUESTS = 20


def summarise(reader: RolloutReader) -> Summary:
    meta, tail = reader.meta, read_tail(reader.stretches())
    first_model, fixed = _first_fixed_cost(reader)
    return Summary(
        id=reader.thread_id,
        path=str(reader.files()[-1]),
        cwd=meta.cwd if meta else None,
        model=tail.model,
        codex_version=meta.cli_version if meta else None,
        started_at=reader.timestamp,
        updated_at=tail.timestamp or None,
        window=tail.window,
        used_tokens=tail.used_tokens,
        used_basis=tail.used_basis,
        first_model=first_model,
        first_fixed_tokens=fixed,
        percent_left=_percent_left(tail, fixed),
        is_subagent=bool(meta and not meta.is_users),
        is_fork=bool(meta and meta.forked_from_id),
    )


def _first_fixed_cost(reader: RolloutReader) -> tuple[str | None, int | None]:
    window = Window(count_tokens, CodexLabeller, CodexPolicy(Settings()))
    for event in _conversation_only(reader.events()):
        window.apply(event)
        if window.is_anchored or (window.request and window.request.index >= _MOST_REQUESTS):
            break
    reading = window.reading()
    is_known = reading and reading.baseline_basis == "complete"
    return window.setup.model or None, reading.baseline_tokens if reading and is_known else None


def _conversation_only(events: Iterator[Event]) -> Iterator[Event]:
    """What is left out becomes `hidden`, which is fixed too. The sum is the same, and quicker."""
    response: list[Appended] = []
    for event in events:
        if isinstance(event, Instructed):
            continue
        if isinstance(event, Appended) and event.author is not Author.CLIENT:
            response.append(event)
        elif isinstance(event, Reported) and _is_plain_response(response):
            yield event  # the anchor, whose own response is no part of its input
        elif not (isinstance(event, Appended) and _fixed(event)):
            yield from (*response, event)
            response = []


def _is_plain_response(items: list[Appended]) -> bool:
    """One response and its results, with no web search in it."""
    pairs = pairwise(item.author for item in items)
    return (Author.TOOL, Author.MODEL) not in pairs and not any(item.searches for item in items)


def _fixed(event: Appended) -> bool:
    try:
        return is_all_fixed(event.load())
    except CtxleftError:
        return False


def _percent_left(tail: Tail, fixed: int | None) -> int | None:
    if tail.window is None or tail.used_tokens is None:
        return None
    # Codex's estimate lacks the tools, so it must not be set against a baseline that has them.
    if fixed is None or tail.used_basis is UsedBasis.ESTIMATED:
        fixed = LEGACY_CONTEXT_BASELINE_TOKENS
    return percent_of_context_window_remaining(tail.used_tokens, tail.window, fixed)
