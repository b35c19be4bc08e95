"""Finds the opening words of the user's messages again, since nothing may store them."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ctxleft.codex.labels.messages import opening_words
from ctxleft.codex.rollout.items import load_history, load_item
from ctxleft.codex.rollout.lines import LineReader
from ctxleft.codex.rollout.records import UNDECODABLE, decode_compaction
from ctxleft.errors import CtxleftError
from ctxleft.tokens.pieces import Json, list_of


def read_openings(starts: list[tuple[str, int]]) -> list[str]:
    """In the order of the files, each read from its offset."""
    return [
        opening_words(item, slot)
        for path, offset in starts
        for item in _items(Path(path), offset)
        if item.get("role") == "user"
        for slot in range(len(list_of(item.get("content"))) or 1)
    ]


def _items(path: Path, offset: int) -> Iterator[Json]:
    for line, text in LineReader(path, offset):
        with suppress(CtxleftError, *UNDECODABLE):
            if line.type == "compacted":
                yield from load_history(decode_compaction(text))
            elif line.type == "response_item" and line.payload.role == "user":
                yield load_item(text)
