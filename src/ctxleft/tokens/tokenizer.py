"""Counts text in o200k_base tokens, offline: splintr carries the vocabulary in its wheel."""

import re
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from splintr import AnyTokenizer

# splintr holds the GIL and needs memory in proportion to its input, so it is given chunks.
# The size is a power of two because a run of one character merges into tokens of such lengths.
_CHUNK = 2**16
# No token spans the end of a word or number and the space or punctuation after it.
_LAST_TOKEN_BOUNDARY = re.compile(r".*[A-Za-z0-9](?=[\s\",.:;)/+-])", re.DOTALL | re.ASCII)
_SPECIAL_TOKEN_OPENING = "<|"
_BYTES_PER_TOKEN_ID = 4


def count_tokens(text: str) -> int:
    """Count the tokens in `text`. Text that spells a special token is ordinary text."""
    if len(text) <= _CHUNK:
        return _count_chunk(text) if text else 0
    return sum(map(_count_chunk, _chunks(text)))


def load_tokenizer() -> None:
    """Do now what the first counts would otherwise wait for, as before a fork or a first turn."""
    # splintr builds its table of merges at the first word that is not a single token.
    count_tokens("ctxleft")


def _count_chunk(text: str) -> int:
    try:
        if _SPECIAL_TOKEN_OPENING in text:
            return len(_tokenizer().encode_ordinary(text))
        # `encode_flat` is quicker because it builds no list, but it would match special tokens.
        return len(_tokenizer().encode_flat(text)) // _BYTES_PER_TOKEN_ID
    except UnicodeEncodeError:
        # JSON can hold half of a character. As in tiktoken, it counts as U+FFFD.
        return _count_chunk(text.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))


def _chunks(text: str) -> Iterator[str]:
    start = 0
    while len(text) - start > _CHUNK:
        boundary = _LAST_TOKEN_BOUNDARY.match(text, start, start + _CHUNK)
        end = boundary.end() if boundary else start + _CHUNK
        yield text[start:end]
        start = end
    yield text[start:]


@cache
def _tokenizer() -> "AnyTokenizer":
    from splintr import Tokenizer

    return Tokenizer.from_pretrained("o200k_base")
