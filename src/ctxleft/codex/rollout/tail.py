"""The end of a rollout says when its thread last worked, and where."""

import codecs
import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ctxleft.codex.home import ordinary_path
from ctxleft.codex.rollout.lines import MAX_LINE_BYTES, LineReader
from ctxleft.codex.rollout.records import (
    UNDECODABLE,
    Line,
    decode_item_line,
    decode_line,
    seconds_of,
)
from ctxleft.errors import CtxleftError
from ctxleft.tokens.pieces import Json, text_of

_BLOCK_BYTES = 64 * 1024
_TURN_CONTEXT = b'"turn_context"'
_TURN_ENDS = ("task_complete", "turn_aborted")


class Tail(NamedTuple):
    timestamp: str | None = None
    cwd: str | None = None
    """The latest turn's directory, or None if no turn names one."""
    expanded_size: int | None = None
    """The size of a compressed file's lines, in bytes."""


def read_tail(path: Path) -> Tail:
    """A file that cannot be read says nothing."""
    try:
        return _read_forwards(path) if path.suffix == ".zst" else _read_backwards(path)
    except (OSError, CtxleftError):
        return Tail()


def is_mid_turn(path: Path, at: float = math.inf) -> bool:
    """Says whether the latest turn is open, and has more than what comes before its prompt.

    Codex starts a turn, compacts if it must, writes its own context and a `turn_context`, and then
    asks the hooks about the prompt. A line that cannot be read may be the prompt.
    """
    has_work = has_context = False
    for text in _all_lines_backwards(path):
        line = _decoded(text)
        if line and (seconds_of(line.timestamp) or 0) > at:
            continue
        if line is None or (line.type == "response_item" and line.payload.role != "developer"):
            has_work = True
        elif line.type == "turn_context":
            if has_work:
                return True
            has_context = True
        elif line.payload.type in _TURN_ENDS:
            return False
        elif line.payload.type == "task_started":
            return has_work and not has_context
    return True


def latest_change(path: Path) -> bytes:
    """Returns the last line that changed the window. A prompt that is held back writes none."""
    for text in _all_lines_backwards(path):
        if (line := _decoded(text)) and (
            line.type in ("response_item", "compacted")
            or line.payload.type in ("token_count", "thread_rolled_back")
        ):
            return text
    return b""


def latest_call(path: Path) -> Json:
    """Returns the model's last call, or nothing if a prompt has come since."""
    for text in _all_lines_backwards(path):
        line = _decoded(text)
        if line is None or line.payload.role == "user" or line.payload.type == "task_started":
            break
        if line.type == "response_item" and line.payload.type.endswith("_call"):
            return decode_item_line(text).payload
    return {}


def has_compacted(path: Path, start: int) -> bool:
    """Looks no further back than the line at `start`."""
    blocks = _blocks_backwards(path, start)
    texts = (text for block in blocks for text in _lines_backwards(block, b'"compacted"'))
    return any(line and line.type == "compacted" for line in map(_decoded, texts))


def _read_forwards(path: Path) -> Tail:
    timestamp = cwd = None
    lines = LineReader(path)
    for line, text in lines:
        timestamp = line.timestamp or timestamp
        if line.type == "turn_context":
            cwd = _turn_cwd(text) or cwd
    return Tail(timestamp, cwd, lines.offset)


def _read_backwards(path: Path) -> Tail:
    timestamp = None
    for block in _blocks_backwards(path, 0):
        if timestamp is None:
            lines = filter(None, map(_decoded, _lines_backwards(block, b"}")))
            timestamp = next((line.timestamp for line in lines if line.timestamp), None)
        for text in _lines_backwards(block, _TURN_CONTEXT):
            if cwd := _turn_cwd(text):
                return Tail(timestamp, cwd)
    return Tail(timestamp)


def _blocks_backwards(path: Path, start: int) -> Iterator[bytes]:
    """Yields runs of whole lines, the last run first."""
    end, size = path.stat().st_size, _BLOCK_BYTES
    with path.open("rb", buffering=0) as file:
        while end > start and size <= 2 * MAX_LINE_BYTES:
            position = file.seek(max(start, end - size))
            block = file.read(end - position)
            if position == start:
                yield block
                return
            if cut := block.find(b"\n", 0, -1) + 1:
                yield block[cut:]
                end, size = position + cut, _BLOCK_BYTES
            else:
                size *= 2  # One line is longer than the block.


def _all_lines_backwards(path: Path) -> Iterator[bytes]:
    for block in _blocks_backwards(path, 0):
        yield from _lines_backwards(block, b"{")


def _lines_backwards(block: bytes, holding: bytes) -> Iterator[bytes]:
    end = len(block)
    while (found := block.rfind(holding, 0, end)) >= 0:
        start = block.rfind(b"\n", 0, found) + 1
        yield block[start : block.find(b"\n", found) + 1 or None]
        end = start


def _turn_cwd(text: bytes) -> str | None:
    line = _decoded(text)
    cwd = text_of(line.payload.cwd) if line and line.type == "turn_context" else None
    return cwd and ordinary_path(cwd)


def _decoded(text: bytes) -> Line | None:
    with suppress(*UNDECODABLE):
        return decode_line(text.removeprefix(codecs.BOM_UTF8))
    return None
