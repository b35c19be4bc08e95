"""A script prints what it likes, so each command's recorded output is looked for in its result.

The output may be there whole, cut, filtered or written as JSON, so it is followed line by line.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence, Set
from itertools import groupby

import msgspec

from ctxleft.naming.jobs import together
from ctxleft.window.parts import Source

# Fewer characters than this match by chance, unless they are all that a command printed.
_TELLING_CHARACTERS = 20
_LONG_LINE = 200
_MOST_OUTPUTS = 256
_CUT = re.compile(r"(…\d{1,12} tokens truncated…)")
_LINE = re.compile(r".*\n|.+")
_LINE_IN_JSON = re.compile(r'((?:[^"\\]|\\[^n])*+)(?:\\n|["\\]|\Z)')


class Stretch(msgspec.Struct):
    """A stretch of a result is from one command's output, or from none that was recorded."""

    text: str
    source: Source | None = None
    outputs: frozenset[int] = frozenset()
    is_whole: bool = False


class KnownOutputs:
    def __init__(self, outputs: Sequence[tuple[Source, list[str]]]) -> None:
        self._outputs = [(source, _trimmed(lines)) for source, lines in outputs[-_MOST_OUTPUTS:]]
        self._first_at: dict[str, dict[int, int]] = defaultdict(dict)
        for number, (_, lines) in enumerate(self._outputs):
            for position, line in enumerate(lines):
                self._first_at[line].setdefault(number, position)
        self._long_lines = [line for line in self._first_at if len(line) >= _LONG_LINE]

    def find_in(self, text: str, allowed: Set[Source], expected: Set[Source]) -> list[Stretch]:
        """Divides `text` among the `allowed`. Of those that print the same, the `expected` win."""
        pieces = list(self._pieces(text))
        lines = [line for _, line in pieces]
        stretches, start = [], 0
        while start < len(pieces):
            length, is_whole, numbers = self._longest_match(lines, start, allowed, expected)
            written = "".join(piece for piece, _ in pieces[start : start + length])
            if is_whole or (numbers and len(written) >= _TELLING_CHARACTERS):
                source = together(self._outputs[number][0] for number in numbers)
                stretches.append(Stretch(written, source, frozenset(numbers), is_whole))
                start += length
            else:
                stretches.append(Stretch(pieces[start][0]))
                start += 1
        return _with_gaps_closed(_without_chance_matches(stretches))

    def _pieces(self, text: str) -> Iterator[tuple[str, str | None]]:
        """Yields each line as it is written, and as a command printed it, if one did."""
        for written in (line for uncut in _CUT.split(text) for line in _LINE.findall(uncut)):
            if (line := self._known_line(written)) is not None:
                yield written, line
            else:
                for piece in filter(lambda found: found[0], _LINE_IN_JSON.finditer(written)):
                    yield piece[0], self._known_line(_unescaped(piece[1]))

    def _known_line(self, text: str) -> str | None:
        """One line can be a whole output, which a script then cuts or puts a heading before."""
        if (text := text.rstrip()) in self._first_at:
            return text
        alike = [
            line
            for line in (self._long_lines if len(text) >= _LONG_LINE else ())
            if text in line or (len(text) < len(line) + _LONG_LINE and text.endswith(line))
        ]
        return alike[0] if len(alike) == 1 else None

    def _longest_match(
        self, lines: list[str | None], start: int, allowed: Set[Source], expected: Set[Source]
    ) -> tuple[int, bool, list[int]]:
        """Returns its lines, whether it is a whole output, and every output that it fits."""
        ranks: dict[tuple[int, bool, bool], list[int]] = defaultdict(list)
        first = lines[start]
        for number, position in self._first_at[first].items() if first else ():
            source, known = self._outputs[number]
            if source not in allowed:
                continue
            most, length = min(len(lines) - start, len(known) - position), 1
            while length < most and lines[start + length] == known[position + length]:
                length += 1
            ranks[length, source in expected, length == len(known)].append(number)
        length, _, is_whole = best = max(ranks, default=(0, False, False))
        return length, is_whole, ranks[best]


def _without_chance_matches(stretches: list[Stretch]) -> list[Stretch]:
    """A command that has no record yet can share a few lines with one that has."""
    partial = sum(len(each.text) for each in stretches if each.source and not each.is_whole)
    unknown = sum(len(each.text) for each in stretches if not each.source)
    if unknown <= max(partial, 2 * _LONG_LINE):
        return stretches
    return [each if each.is_whole else Stretch(each.text) for each in stretches]


def _with_gaps_closed(stretches: list[Stretch]) -> list[Stretch]:
    """What lies between two stretches of one output, such as the mark of a cut, belongs to it."""
    runs = groupby(stretches, key=lambda each: (each.source, each.outputs, each.is_whole))
    closed = [Stretch("".join(each.text for each in run), *origin) for origin, run in runs]
    for before, gap, after in zip(closed, closed[1:], closed[2:], strict=False):
        if not (gap.source or after.is_whole) and before.outputs == after.outputs:
            gap.source = after.source
    return closed


def _trimmed(lines: list[str]) -> list[str]:
    """A script often trims an output, and a terminal ends each line with a return."""
    return [line.rstrip() for line in "\n".join(lines).rstrip().lstrip("\r\n").split("\n")]


def _unescaped(text: str) -> str:
    try:
        return msgspec.json.decode(f'"{text}"', type=str) if "\\" in text else text
    except ValueError:
        return text
