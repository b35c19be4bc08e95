"""o200k_base, offline. tiktoken would download the vocabulary, so the package carries it."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

if TYPE_CHECKING:
    from tiktoken import Encoding

VOCABULARY = Path(__file__).with_name("o200k_base.msgpack")

_LEAD = r"[^\r\n\p{L}\p{N}]?"
_UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
_LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
SPLIT_PATTERN = "|".join(
    [
        f"{_LEAD}{_UPPER}*{_LOWER}+{_CONTRACTION}",
        f"{_LEAD}{_UPPER}+{_LOWER}*{_CONTRACTION}",
        r"\p{N}{1,3}",
        r" ?[^\s\p{L}\p{N}]+[\r\n/]*",
        r"\s*[\r\n]+",
        r"\s+(?!\S)",
        r"\s+",
    ]
)

# tiktoken's regex engine panics on a very long run of one kind of character, so it is given
# chunks. The size is a power of two because runs merge into tokens of such lengths.
_CHUNK = 2**16
# No token spans the end of a word or number and the space or punctuation after it.
_LAST_TOKEN_BOUNDARY = re.compile(r".*[A-Za-z0-9](?=[\s\",.:;)/+-])", re.DOTALL | re.ASCII)


def count_tokens(text: str) -> int:
    """The o200k_base tokens in `text`. Text that spells a special token is ordinary text."""
    if len(text) <= _CHUNK:
        return len(_encoding().encode_ordinary(text)) if text else 0
    return sum(len(_encoding().encode_ordinary(chunk)) for chunk in _chunks(text))


def _chunks(text: str) -> Iterator[str]:
    start = 0
    while len(text) - start > _CHUNK:
        boundary = _LAST_TOKEN_BOUNDARY.match(text, start, start + _CHUNK)
        end = boundary.end() if boundary else start + _CHUNK
        yield text[start:end]
        start = end
    yield text[start:]


@cache
def _encoding() -> "Encoding":
    from tiktoken import Encoding

    tokens = msgspec.msgpack.decode(VOCABULARY.read_bytes(), type=list[bytes])
    ranks = dict(zip(tokens, range(len(tokens)), strict=True))
    del tokens
    encoding = Encoding(
        "o200k_base", pat_str=SPLIT_PATTERN, mergeable_ranks=ranks, special_tokens={}
    )
    # The Rust side has its own copy. This one is kept only for pickling.
    ranks.clear()
    return encoding
