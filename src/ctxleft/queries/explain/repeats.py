"""Finds the output that came back: the same lines, whichever command fetched them.

Lines are compared in runs, since any two files share single lines such as a closing brace. Only
the hashes of the latest runs are remembered, so time is linear and memory is bounded.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable

import msgspec

from ctxleft.naming.calls import CallLabels, output_texts
from ctxleft.queries.explain.records import Reread
from ctxleft.queries.explain.stays import Stay, calls_and_results
from ctxleft.window.itemiser import Label
from ctxleft.window.parts import Category

RUN_LINES = 4
REMEMBERED_RUNS = 150_000
"""At least this many are remembered, and at most twice as many."""
# Pages of one file often overlap a little, so a repeat must be a third of its result, or large.
_SMALLEST_TOKENS = 100
_SMALLEST_SHARE = 1 / 3
_LARGE_TOKENS = 1_000

# `nl` and `cat -n` number a line, `rg` may name its file too, and a diff marks it.
_DECORATION = re.compile(r"^[ \t+-]*(?:[\w./@-]{1,200}?[:-]\d+[:-]|\d+[:\t-])?", re.MULTILINE)
_IGNORED = dict.fromkeys(map(ord, " \t\r\\"))


class Repeat(msgspec.Struct, frozen=True):
    """Much of this result had come before."""

    stay: Stay
    name: str
    tokens: dict[int, int]
    """They are given by how many compactions preceded their earlier coming."""

    def only_dropped_by(self, compaction: int) -> "Repeat":
        return Repeat(self.stay, self.name, {compaction - 1: self.tokens.get(compaction - 1, 0)})


def find_repeats(stays: list[Stay], cwd: str, progress: Callable[[str], object]) -> list[Repeat]:
    seen, labels, repeats = SeenText(), CallLabels(cwd), []
    for sharers, place, item in calls_and_results(stays):
        progress(f"Looking for repeats in request {sharers[0].request:,}")
        if sharers[0].part.category is Category.TOOL_CALLS:
            labels.of_call(item, place)
            continue
        for owners, text in _divided(sharers, output_texts(item), labels.of_result(item)):
            overlap = seen.add(text, owners[0].compactions_before)
            size = sum(stay.tokens for stay in owners)
            tokens = {when: size * n // overlap.length for when, n in overlap.repeated.items()}
            enough = max(_SMALLEST_TOKENS, min(_LARGE_TOKENS, size * _SMALLEST_SHARE))
            if sum(tokens.values()) >= enough:
                names = dict.fromkeys(stay.part.file or stay.part.label for stay in owners)
                repeats.append(Repeat(owners[0], " + ".join(names), tokens))
    return repeats


def _divided(
    sharers: list[Stay], texts: list[str], labels: list[Label]
) -> list[tuple[list[Stay], str]]:
    """Gives each of a result's commands its own text, or all of it to all of them together."""
    owners: dict[str, list[Stay]] = defaultdict(list)
    for stay in sharers:
        if stay.part.category is Category.TOOL_RESULTS:
            owners[stay.part.name].append(stay)
    by_name: dict[str, list[str]] = defaultdict(list)
    for text, label in zip(texts, labels, strict=True):
        rest = text
        for source, section in label.sections:
            by_name[source.name].append(section)
            rest = rest.replace(section, "", 1)
        by_name[label.source.name].append(rest)
    if owners.keys() <= by_name.keys():
        return [(stays, "\n".join(by_name[name])) for name, stays in owners.items()]
    return [([stay for stays in owners.values() for stay in stays], "\n".join(texts))]


def rereads(repeats: Iterable[Repeat]) -> list[Reread]:
    """Adds repeats up by their file or command, the largest first."""
    rows: dict[str, Reread] = {}
    for repeat in repeats:
        if tokens := sum(repeat.tokens.values()):
            row, stay = rows.setdefault(repeat.name, Reread(name=repeat.name)), repeat.stay
            row.times += 1
            row.tokens += tokens
            row.tokens_in_window += tokens if stay.last_sent is None else 0
            row.tokens_after_compaction += tokens - repeat.tokens.get(stay.compactions_before, 0)
    return sorted(rows.values(), key=lambda row: -row.tokens)


class Overlap(msgspec.Struct, frozen=True):
    length: int
    """The text has this many characters that are compared."""
    repeated: Counter[int]
    """It counts those that came before, by how many compactions preceded their latest coming."""


class SeenText:
    def __init__(self) -> None:
        self._newer: dict[int, int] = {}
        self._older: dict[int, int] = {}

    def add(self, text: str, compactions_before: int) -> Overlap:
        """Says how much of `text` earlier texts held. What it repeats of itself does not count."""
        lines = _bare_lines(text)
        shifted = (lines[start:] for start in range(RUN_LINES))
        runs = list(map(hash, zip(*shifted, strict=False)))
        repeated: Counter[int] = Counter()
        counted_to = 0
        for start, run in enumerate(runs):
            seen = self._newer.get(run, self._older.get(run))
            if seen is not None:
                end = start + RUN_LINES
                repeated[seen] += sum(map(len, lines[max(start, counted_to) : end]))
                counted_to = end
        self._newer.update(dict.fromkeys(runs[:REMEMBERED_RUNS], compactions_before))
        if len(self._newer) >= REMEMBERED_RUNS:
            self._newer, self._older = {}, self._newer
        return Overlap(sum(map(len, lines)), repeated)


def _bare_lines(text: str) -> list[str]:
    """A script often prints a command's output as JSON, so escaped lines count as lines."""
    unescaped = text.replace("\\n", "\n").replace("\\t", "\t").replace("\\r", "")
    return _DECORATION.sub("", unescaped).translate(_IGNORED).split()
