"""Output has come back if the same lines came before, whichever command fetched them.

Lines are compared in runs, since any two files share single lines such as a closing brace. Only
the checksums of the latest runs are remembered, so time is linear and memory is bounded.
"""

import re
import zlib
from itertools import groupby, islice

import msgspec

RUN_LINES = 4
REMEMBERED_RUNS = 150_000
"""The limit applies once to the present window, and once to all the windows before it."""
# Pages of one file often overlap a little, so a repeat must be a third of its result, or large.
_SMALLEST_TOKENS = 100
_SMALLEST_SHARE = 1 / 3
_LARGE_TOKENS = 1_000

# `nl` and `cat -n` number a line, `rg` may name its file too, and a diff marks it.
_DECORATION = re.compile(rb"\n[ \t+-]*+(?:[\w./@-]{1,200}?[:-]\d+[:-]|\d+[:\t-]|)")
_IGNORED = b" \t\r\\"


class Overlap(msgspec.Struct, frozen=True):
    length: int
    """How many of the text's bytes are compared."""
    repeated: dict[int, int]
    """What came before, keyed by the number of compactions up to when it last came."""

    def tokens_of(self, size: int) -> dict[int, int] | None:
        """Returns the repeated tokens of a result of this size, if there are enough to matter."""
        tokens = {when: size * length // self.length for when, length in self.repeated.items()}
        enough = max(_SMALLEST_TOKENS, min(_LARGE_TOKENS, size * _SMALLEST_SHARE))
        return tokens if sum(tokens.values()) >= enough else None


class SeenText:
    def __init__(self, earlier: dict[int, int]) -> None:
        self.earlier = earlier
        """The windows before the present one held these runs. The oldest is first."""
        self._present: dict[int, int] = {}

    def add(self, text: str, compactions_before: int) -> Overlap:
        """Says how much of `text` earlier texts held. What it repeats of itself does not count."""
        lines = _bare_lines(text)
        checksums = list(map(zlib.crc32, lines))  # Unlike a text's hash, these are the same daily.
        runs = list(map(hash, zip(*(checksums[n:] for n in range(RUN_LINES)), strict=False)))
        repeated: dict[int, int] = {}
        end = counted_to = 0
        for seen, alike in groupby(map(self._present.get, runs, map(self.earlier.get, runs))):
            start, end = end, end + len(list(alike))
            if seen is not None:
                start, counted_to = max(start, counted_to), end + RUN_LINES - 1
                repeated[seen] = repeated.get(seen, 0) + sum(map(len, lines[start:counted_to]))
        room = max(0, REMEMBERED_RUNS - len(self._present))
        self._present.update(dict.fromkeys(runs[:room], compactions_before))
        return Overlap(sum(map(len, lines)), repeated)

    def start_window(self) -> None:
        for run in self._present.keys() & self.earlier.keys():
            del self.earlier[run]
        self.earlier |= self._present
        self._present = {}
        for run in list(islice(self.earlier, max(0, len(self.earlier) - REMEMBERED_RUNS))):
            del self.earlier[run]


def _bare_lines(text: str) -> list[bytes]:
    """A script often prints a command's output as JSON, so escaped lines count as lines."""
    data = b"\n" + text.encode(errors="replace")
    if b"\\" in data:
        data = data.replace(b"\\n", b"\n").replace(b"\\t", b"\t").replace(b"\\r", b"")
    return _DECORATION.sub(b"\n", data).translate(None, _IGNORED).split()
