"""How a rollout ends, found without reading the rest of it."""

from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from io import BytesIO
from pathlib import Path

import msgspec

from ctxleft.codex.rollout.lines import MAX_LINE_BYTES, LineReader
from ctxleft.codex.rollout.records import UNDECODABLE, Line, UsageInfo, decode_line
from ctxleft.codex.rollout.usage import UsageLines
from ctxleft.window.events import Estimated, Overflowed, Reported
from ctxleft.window.reading import UsedBasis

_CHUNK_BYTES = 32 * 1024
# Telling an overflow from the estimate after it takes the usage line before.
_USAGE_LINES = 2
_USAGE, _TURN = b'"token_count"', b'"turn_context"'


class Tail(msgspec.Struct):
    timestamp: str | None = None
    model: str | None = None
    window: int | None = None
    used_tokens: int | None = None
    used_basis: UsedBasis | None = None


def read_tail(stretches: list[tuple[Path, int | None]]) -> Tail:
    """`stretches` are a thread's files, newest first, each with the offset where its share ends."""
    tail = Tail()
    usage: list[UsageInfo] = []
    for path, end in stretches:
        for text in _latest_first(path, end):
            wanted = (
                tail.timestamp is None
                or (len(usage) < _USAGE_LINES and _USAGE in text)
                or (tail.model is None and _TURN in text)
            )
            if wanted and (line := _decoded(text)):
                tail.timestamp = tail.timestamp or line.timestamp or ""
                if line.type == "turn_context":
                    tail.model = tail.model or line.payload.model
                elif line.payload.info and line.payload.info not in usage:
                    usage.append(line.payload.info)
            if tail.model and usage and (len(usage) >= _USAGE_LINES or _is_report(usage[0])):
                return _with_usage(tail, usage)
    return _with_usage(tail, usage)


def _is_report(info: UsageInfo) -> bool:
    return info.last_token_usage.input_tokens > 0


def _with_usage(tail: Tail, latest_first: list[UsageInfo]) -> Tail:
    lines = UsageLines()
    for info in reversed(latest_first):
        tail.window = info.model_context_window or tail.window
        for event in lines.count(info, inherited=False):
            match event:
                case Reported():
                    tail.used_tokens, tail.used_basis = event.usage.total_tokens, UsedBasis.REPORTED
                case Estimated():
                    tail.used_tokens, tail.used_basis = event.total_tokens, UsedBasis.ESTIMATED
                case Overflowed():
                    tail.used_tokens, tail.used_basis = tail.window, UsedBasis.OVERFLOW
    return tail


def _decoded(text: bytes) -> Line | None:
    with suppress(*UNDECODABLE):
        return decode_line(text)
    return None


def _latest_first(path: Path, end: int | None) -> Iterator[bytes]:
    if path.suffix == ".zst":
        yield from _compressed_latest_first(path, end)
        return
    with path.open("rb", buffering=0) as file:
        size = file.seek(0, 2)
        position, unfinished = size if end is None else min(size, end), b""
        while position and len(unfinished) <= MAX_LINE_BYTES:
            length = min(position, max(_CHUNK_BYTES, len(unfinished)))
            position = file.seek(position - length)
            unfinished, *lines = BytesIO(file.read(length) + unfinished).readlines() or [b""]
            yield from reversed(lines)
        yield unfinished


def _compressed_latest_first(path: Path, end: int | None) -> list[bytes]:
    """It can only be read forwards, so keep the few lines that matter on the way."""
    usage: deque[bytes] = deque(maxlen=4 * _USAGE_LINES)
    last = turn = b""
    reader = LineReader(path)
    for line, text in reader:
        if end is not None and reader.offset > end:
            break
        last = text
        if line.payload.info:
            usage.append(text)
        elif line.type == "turn_context":
            turn = text
    return [last, *reversed(usage), turn]
