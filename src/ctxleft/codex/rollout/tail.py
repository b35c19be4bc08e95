"""How a rollout ends, found without reading the rest of it."""

from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

import msgspec

from ctxleft.codex.rollout.lines import MAX_LINE_BYTES, LineReader
from ctxleft.codex.rollout.records import UNDECODABLE, Line, UsageInfo, decode_line
from ctxleft.codex.rollout.translator import UsageLines
from ctxleft.window.events import Estimated, Overflowed, Reported
from ctxleft.window.reading import UsedBasis

_FIRST_CHUNK_BYTES = 4 * 1024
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
    compressed = cache(_compressed_latest_first)

    def latest_first(marker: bytes) -> Iterator[Line]:
        for path, end in stretches:
            if path.suffix == ".zst":
                yield from compressed(path, end)
                continue
            for text in _plain_latest_first(path, end, marker):
                with suppress(*UNDECODABLE):
                    yield decode_line(text)

    models = (line.payload.model for line in latest_first(_TURN) if line.type == "turn_context")
    tail = Tail(
        timestamp=next((line.timestamp for line in latest_first(b"")), None),
        model=next(filter(None, models), None),
    )
    usage: list[UsageInfo] = []
    for line in latest_first(_USAGE):
        if (info := line.payload.info) and info not in usage:
            usage.append(info)
            if info.last_token_usage.input_tokens or len(usage) == _USAGE_LINES:
                break
    return _with_usage(tail, usage)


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


def _plain_latest_first(path: Path, end: int | None, marker: bytes) -> Iterator[bytes]:
    """The lines that hold `marker`."""
    with path.open("rb", buffering=0) as file:
        size = file.seek(0, 2)
        position, unfinished = size if end is None else min(size, end), b""
        length = _FIRST_CHUNK_BYTES
        while position and len(unfinished) <= MAX_LINE_BYTES:
            length = min(position, max(length, len(unfinished)))
            position = file.seek(position - length)
            chunk = file.read(length) + unfinished
            first_end = chunk.find(b"\n") + 1 or len(chunk)
            unfinished, length = chunk[:first_end], _CHUNK_BYTES
            if marker in chunk:
                yield from (line for line in chunk[first_end:].split(b"\n")[::-1] if marker in line)
        yield unfinished


def _compressed_latest_first(path: Path, end: int | None) -> list[Line]:
    """It can only be read forwards, so keep the few lines that matter on the way."""
    usage: deque[Line] = deque(maxlen=4 * _USAGE_LINES)
    last = turn = None
    reader = LineReader(path)
    for line, _ in reader:
        if end is not None and reader.offset > end:
            break
        last = line
        if line.payload.info:
            usage.append(line)
        elif line.type == "turn_context":
            turn = line
    return [line for line in (last, *reversed(usage), turn) if line]
