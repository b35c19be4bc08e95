"""A shell's output is divided among its commands, as far as their text makes that certain.

Four things do: a line that an `echo` prints, line numbers that start again, the most lines that a
command can print, and the form of a diff. Lines that several commands may have printed are named
for them together.
"""

import json
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise

import msgspec
from msgspec.structs import replace

from ctxleft.naming.commands import Command
from ctxleft.naming.jobs import Job, sources_of, together
from ctxleft.window.itemiser import Label
from ctxleft.window.parts import Activity, Source

_MAX_COMMANDS = 100
_END_OF_HEADER = "\nOutput:\n"
_CUT = re.compile(r"truncated(?:…| for persistence)|\[\.\.\. omitted \d")
_ENDS_A_DIFF = re.compile(r"diff --|commit [0-9a-f]{7}")
_DIFF_HEADING = "diff --git "
_ABOUT_DIFF = re.compile(r"index |--- |\+\+\+ |\\ |(?:new|deleted) file|rename |similarity ")
_HUNK = re.compile(r"@@ -\d+(?:,(\d{1,9}))? \+\d+(?:,(\d{1,9}))? @@")
_LINE_NUMBER = re.compile(r" {0,5}(\d{1,9})\t")

_Stretch = tuple[Sequence[Command], list[str]]


class _PrintedAsJson(msgspec.Struct):
    output: str


def label_output(job: Job, text: str, *, has_header: bool) -> Label:
    if not is_divisible(job):
        return Label(together(job.sources))
    output, is_json = output_in(text, has_header)
    texts = {source: "\n".join([*own, ""]) for source, own in lines_by_source(job, output).items()}
    if is_json:
        texts = {source: json.dumps(t, ensure_ascii=False)[1:-1] for source, t in texts.items()}
    return label_of(list(texts.items())) if texts else Label(together(job.sources))


def label_of(shares: list[tuple[Source, str]]) -> Label:
    """The largest source takes what the others leave, so its text is not tokenised again."""
    sizes: Counter[Source] = Counter()
    for source, text in shares:
        sizes[source] += len(text)
    ((largest, _),) = sizes.most_common(1)
    return Label(largest, [(s, text) for s, text in shares if s != largest and text.strip()])


def is_divisible(job: Job) -> bool:
    has_several = len(set(job.sources)) > 1 or any(map(_diffs_several_files, job.commands))
    return has_several and len(job.commands) <= _MAX_COMMANDS


def lines_by_source(job: Job, output: str) -> dict[Source, list[str]]:
    lines = output.removesuffix("\n").split("\n")
    if not (is_divisible(job) and (job.commands or _DIFF_HEADING in output)):
        return {together(job.sources): lines}
    lines_of: dict[Source, list[str]] = defaultdict(list)
    for source, share in _shares(job, lines):
        lines_of[source] += share
    return {source: share for source, share in lines_of.items() if share}


def _shares(job: Job, output: list[str]) -> Iterator[tuple[Source, list[str]]]:
    if not job.commands:
        yield from _diffs_apart(job.sources, output)
        return
    for between_separators in _by_separators(job.commands, output):
        for commands, lines in _divided(*between_separators):
            yield from _by_diffed_file(commands, lines)


def output_in(text: str, has_header: bool) -> tuple[str, bool]:
    """Returns what the command printed, and whether the result writes that as JSON."""
    try:
        return msgspec.json.decode(text, type=_PrintedAsJson).output, True
    except (ValueError, RecursionError):
        return (text.split(_END_OF_HEADER, 1)[-1] if has_header else text), False


def _by_separators(commands: Sequence[Command], lines: list[str]) -> Iterator[_Stretch]:
    """A separator counts only if the output holds it exactly as often as it was printed."""
    marks: list[tuple[int, int]] = []
    for echo in {command for command in commands if command.separator is not None}:
        printers = [n for n, command in enumerate(commands) if command == echo]
        printed = [n for n, line in enumerate(lines) if echo.prints(line)]
        if len(printers) == len(printed):
            marks += zip(printers, printed, strict=True)
    marks.sort()
    if any(earlier >= later for (_, earlier), (_, later) in pairwise(marks)):
        marks = []
    for (echo_at, start), (next_echo, end) in pairwise(
        [(-1, -1), *marks, (len(commands), len(lines))]
    ):
        between = commands[echo_at + 1 : next_echo] or commands
        if start >= 0:
            yield between, [lines[start]]
        yield between, lines[start + 1 : end]


def _divided(commands: Sequence[Command], lines: list[str]) -> list[_Stretch]:
    if len(commands) == 1 or any(map(_CUT.search, lines)):
        return [(commands, lines)]
    return _by_numbering(commands, lines) or _by_limits(commands, lines)


def _by_numbering(commands: Sequence[Command], lines: list[str]) -> list[_Stretch]:
    """Each `nl` or `cat -n` prints one run of consecutive numbers."""
    runs: list[list[str]] = []
    expected = None
    for line in lines:
        if not (number := _LINE_NUMBER.match(line)):
            return []
        if int(number[1]) != expected:
            runs.append([])
        runs[-1].append(line)
        expected = int(number[1]) + 1
    fits = len(runs) == len(commands) and all(
        command.activity is Activity.READING and len(run) <= _limit(command)
        for command, run in zip(commands, runs, strict=True)
    )
    return [([command], run) for command, run in zip(commands, runs, strict=True)] if fits else []


def _by_limits(commands: Sequence[Command], lines: list[str]) -> list[_Stretch]:
    """A command can have printed only the lines that the limits before and after it leave open."""
    limits = [_limit(command) for command in commands]
    count = int(min(len(lines), sum(limits)))
    if any(lines[count:]):
        return [(commands, lines)]
    ends = [int(min(count, total)) for total in accumulate(limits)]
    starts = [int(max(0, count - total)) for total in accumulate(reversed(limits))][::-1]
    spans = list(zip(commands, starts, ends, strict=True))
    return [
        ([command for command, first, last in spans if first <= start < last], lines[start:end])
        for start, end in pairwise(sorted({*starts, *ends}))
    ]


def _by_diffed_file(
    commands: Sequence[Command], lines: list[str]
) -> Iterator[tuple[Source, list[str]]]:
    """Git heads each file's changes. Any that the command does not name stay with the command."""
    whole = together(sources_of(commands))
    if len(commands) != 1 or not _diffs_several_files(commands[0]):
        yield from _diffs_apart(sources_of(commands), lines)
        return
    files = {f"diff --git a/{file} b/{file}": file for file in commands[0].files}
    starts = [n for n, line in enumerate(lines) if _ENDS_A_DIFF.match(line) or _CUT.search(line)]
    for start, end in pairwise(sorted({0, *starts, len(lines)})):
        file = files.get(lines[start])
        yield replace(whole, name=f"diff {file}", file=file) if file else whole, lines[start:end]


def _diffs_apart(sources: Sequence[Source], lines: list[str]) -> Iterator[tuple[Source, list[str]]]:
    """A diff among other output is from the commands that show diffs. Its hunks say their size."""
    whole = together(sources)
    differs = [source for source in sources if source.activity is Activity.DIFFS]
    reads_patch = any((source.file or "").endswith((".diff", ".patch")) for source in sources)
    if not differs or whole.activity is Activity.DIFFS or reads_patch:
        yield whole, lines
        return
    diff: list[str] = []
    rest: list[str] = []
    is_in_diff, old, new = False, 0, 0
    for line in lines:
        if (old > 0 or new > 0) and line.startswith((" ", "+", "-")):
            old, new = old - (line[0] != "+"), new - (line[0] != "-")
        elif is_in_diff and (hunk := _HUNK.match(line)):
            old, new = int(hunk[1] or 1), int(hunk[2] or 1)
        elif not (is_in_diff and _ABOUT_DIFF.match(line)):
            is_in_diff, old, new = line.startswith(_DIFF_HEADING), 0, 0
        (diff if is_in_diff else rest).append(line)
    yield together(differs), diff
    yield whole, rest


def _diffs_several_files(command: Command) -> bool:
    return command.activity is Activity.DIFFS and len(command.files) > 1


def _limit(command: Command) -> float:
    return math.inf if command.max_lines is None else command.max_lines
