"""`timeline` shows how the window filled, turn by turn, and what filled it most."""

import math
from collections import Counter
from itertools import groupby
from operator import attrgetter

from rich.cells import cell_len
from rich.text import Text

from ctxleft.codex.messages import Opener
from ctxleft.costs.bills import total_cost
from ctxleft.index.figures import runs as runs_of_command
from ctxleft.queries.session import Turn
from ctxleft.queries.timeline import Consumer, Step, Timeline
from ctxleft.views.finding_words import NO_INPUT_COUNT
from ctxleft.views.terminal.lines import (
    bar,
    bar_legend,
    basis_key,
    basis_note,
    clipped,
    fact_lines,
    paragraph,
    table_row,
    table_width,
    within,
    wrapped,
)
from ctxleft.views.terminal.show import heading, lead
from ctxleft.views.text import plain
from ctxleft.views.words import (
    CATEGORY_NOTES,
    MARK_NAMES,
    MISS_REASONS,
    MOST_ADDED,
    MOST_SENT,
    TOOL_NAMES,
    bar_edges,
    cached_share,
    clock,
    counted,
    dollars,
    not_counting,
)
from ctxleft.window.parts import Basis, Category
from ctxleft.window.reading import Mark

_FOLDED_ROWS = 11
_FOLDED_HEIGHT = 14  # With all that stands around the table, that makes about 30 lines.
_FOLDED_CAUSES = 2
_FOLDED_CONSUMERS = 3
_UNFOLDED_CONSUMERS = 20
_BAR_WIDTH = 14
_WIDTH_FOR_BARS = 120
_WIDTH_FOR_CACHED = 100
_WIDTH_FOR_COSTS = 80
_WIDTH_FOR_CHANGES = 60
_LEAST_WORDS = len("requests 100–110")
_LEFT_KEY = "Left is of the whole window, and your compaction limit comes sooner."
_WITHOUT_WORDS = {
    Opener.USER: "(an attachment)",
    Opener.GOAL: "(goal continues)",
    Opener.SCHEDULE: "(a scheduled prompt)",
    Opener.AGENT: "(an agent's message)",
    Opener.NOTHING: "(no message)",
}

_Run = list[Step]
"""A run is the neighbouring requests that share a row."""


def timeline_screen(timeline: Timeline, width: int, unfolded: bool, title: str = "") -> list[Text]:
    lines = [heading(timeline.session, width, title), Text()]
    steps = timeline.requests
    if not steps:
        return [*lines, Text("No request has been counted yet.")]
    if timeline.reading and timeline.reading.tokens_until_early_limit is not None:
        lines += [lead(timeline.reading), *paragraph(_LEFT_KEY, width, "dim")]
    table = _Table(timeline, width, unfolded)
    if unfolded:
        lines += table.lines(_unfolded(steps))
    else:
        lines += within(_FOLDED_HEIGHT, lambda n: table.lines(_folded(steps, min(n, _FOLDED_ROWS))))
    if later := ", ".join(MARK_NAMES[mark] for mark in timeline.later_marks):
        lines += paragraph(f"◆ Since the last request: {later}.", width)
    lines += _consumers(timeline, width, unfolded)
    lines += [Text(), *fact_lines(_spending(timeline), width)]
    for sentence in _misses(steps, unfolded):
        lines += paragraph(sentence, width, "yellow")
    return lines + paragraph(_accuracy(steps) if unfolded else "", width, "dim")


def _by_turn(steps: list[Step]) -> list[_Run]:
    return [list(turn) for _, turn in groupby(steps, attrgetter("turn"))]


def _unfolded(steps: list[Step]) -> list[list[_Run]]:
    return [[[step] for step in turn] for turn in _by_turn(steps)]


def _folded(steps: list[Step], most: int) -> list[list[_Run]]:
    """With too many turns the small ones merge into one run; with few, the long ones split."""
    turns = _by_turn(steps)
    if len(turns) >= most:
        return [[run] for run in _merged(turns, most)]
    rows, spare = [1] * len(turns), most - len(turns)
    weights = list(map(_weight, turns))
    while spare > 0:
        # A turn's first split costs two lines, since its words then take one of their own.
        divisible = [
            n for n, turn in enumerate(turns) if rows[n] < len(turn) and (rows[n] > 1 or spare > 1)
        ]
        if not divisible:
            break
        largest = max(divisible, key=lambda n: weights[n] / rows[n])
        spare -= 2 if rows[largest] == 1 else 1
        rows[largest] += 1
    return [_split(turn, share) for turn, share in zip(turns, rows, strict=True)]


def _weight(run: _Run) -> int:
    return sum(part.tokens for step in run for part in step.added)


def _merged(turns: list[_Run], most: int) -> list[_Run]:
    """The turns that added most keep a row of their own, and those between them share one."""
    starts = {0, 1, len(turns) - 1}
    for position in sorted(range(len(turns)), key=lambda n: -_weight(turns[n])):
        if len(more := (starts | {position, position + 1}) - {len(turns)}) <= most:
            starts = more
    runs: list[_Run] = []
    for position, turn in enumerate(turns):
        if position in starts:
            runs.append([])
        runs[-1] += turn
    return runs


def _split(turn: _Run, most: int) -> list[_Run]:
    """A marked request begins a run, as far as room allows. Then the longest runs are halved."""
    marked = [n for n, step in enumerate(turn) if n and set(step.marks) - {Mark.WEB_SEARCH}]
    starts = [0, *marked] if len(marked) < most else [n * len(turn) // most for n in range(most)]
    runs = [turn[start:end] for start, end in zip(starts, [*starts[1:], len(turn)], strict=True)]
    while len(runs) < most:
        longest = max(range(len(runs)), key=lambda n: len(runs[n]))
        run = runs[longest]
        runs[longest : longest + 1] = run[: len(run) // 2], run[len(run) // 2 :]
    return runs


class _Table:
    """The columns are turn, time, opening words, figures and cause. Narrow screens have fewer.

    Causes that do not all fit beside their rows stand under them. Folded, only the largest do.
    """

    def __init__(self, timeline: Timeline, width: int, unfolded: bool) -> None:
        self._turns, self._width = timeline.turns, width
        steps = timeline.requests
        self._scale = max(max(s.reading.window or 0, s.reading.used_tokens, 1) for s in steps)
        self._bar_width = _BAR_WIDTH if width >= _WIDTH_FOR_BARS else 0
        self._has_changes = width >= _WIDTH_FOR_CHANGES
        self._unfolded = unfolded
        fits_cached = width >= (_WIDTH_FOR_COSTS if unfolded else _WIDTH_FOR_CACHED)
        self._has_cached = fits_cached and any(step.cached_input_tokens for step in steps)
        self._has_costs = width >= _WIDTH_FOR_COSTS and _cost(steps) is not None
        days = {clock(each, "%b %d") for each in (self._turns[0].at, steps[-1].at)}
        self._time_format = "%H:%M" if len(days) == 1 else "%b %d %H:%M"
        self._time_title = (days.pop() if len(days) == 1 else "") or "Time"
        self._time_width = max(len(self._time_title), len(clock(steps[-1].at, self._time_format)))
        self._turn_width = self._words_width = 0
        used = [0, *(step.reading.used_tokens for step in steps)]
        self._used_before = {step.index: used[n] for n, step in enumerate(steps)}

    def lines(self, turns: list[list[_Run]]) -> list[Text]:
        rows = [run for runs in turns for run in runs]
        figures = f" {'':{self._bar_width}}{'Used':>8} Left{self._more('Change', 'Cached', 'Cost')}"
        is_beside = self._share_width(rows, len(figures) + len("! "))
        # The first request brings the fixed cost, and a mark is its own explanation.
        unmarked = (run for run in rows if run[-1].index > 1 and not _marks(run))
        explained = sorted(unmarked, key=lambda run: -abs(self._change(run)))[:_FOLDED_CAUSES]
        titles = self._start("Turn", self._time_title) + clipped("Began with", self._words_width)
        lines = [Text(titles + figures + "  Largest part" * is_beside, "dim")]
        for runs in turns:
            turn = self._turns[runs[0][0].turn - 1]
            start = self._start(_span(runs[0], "turn"), clock(turn.at, self._time_format))
            if len(runs) > 1:
                lines.append(Text(start + clipped(_words(turn), self._width - len(start))))
            for run in runs:
                if len(runs) > 1:
                    time = clock(run[0].at, self._time_format)
                    line = Text.assemble((self._start("", time) + self._requests(run), "dim"))
                else:
                    line = Text(start + clipped(_words(turn), self._words_width))
                lines.append(line + self._figures(run))
                if is_beside:
                    lines[-1] += self._beside(run)
                else:
                    lines += self._below(run, with_cause=self._unfolded or run in explained)
        return lines + (bar_legend((1, 2), self._width) if self._bar_width else [])

    def _share_width(self, rows: list[_Run], for_figures: int) -> bool:
        """Returns whether there is room for the causes beside the rows."""
        self._turn_width = max(len("Turn"), *(len(_span(run, "turn")) for run in rows))
        room = self._width - len(self._start("", "")) - for_figures
        for_causes = max(len("Largest part"), *(self._beside(run).cell_len for run in rows))
        is_beside = room - for_causes >= _LEAST_WORDS
        room = room - for_causes if is_beside else room + 1  # No space follows a row's last mark.
        wanted = max(cell_len(_words(self._turns[run[0].turn - 1])) for run in rows)
        self._words_width = max(2, min(max(wanted, _LEAST_WORDS), room))
        return is_beside

    def _start(self, turn: str, time: str) -> str:
        return f"{turn:>{self._turn_width}} {time:{self._time_width}} "

    def _more(self, change: str, cached: str, cost: str) -> str:
        return (
            f"{change:>9}" * self._has_changes
            + f"{cached:>8}" * self._has_cached
            + f"{cost:>7}" * self._has_costs
        )

    def _requests(self, run: _Run) -> str:
        span = _span(run, "index")
        named = f"requests {span}" if len(run) > 1 else f"request {span}"
        return clipped(named if len(named) <= self._words_width else span, self._words_width)

    def _change(self, run: _Run) -> int:
        return run[-1].reading.used_tokens - self._used_before[run[0].index]

    def _figures(self, run: _Run) -> Text:
        last, cost = run[-1].reading, _cost(run)
        left = "" if last.percent_left is None else f"{last.percent_left}%"
        cached = f"{run[0].cached_input_tokens:,}" if self._unfolded else _cached_share(run)
        return Text.assemble(
            " ",
            bar(bar_edges(last, self._scale)[:2], self._scale, self._bar_width, math.ceil),
            f"{last.used_tokens:>8,} {left:>4}",
            self._more(f"{self._change(run):+,}", cached, "" if cost is None else dollars(cost)),
            ("! " if any(step.cache_miss for step in run) else "  ", "yellow"),
        )

    def _cause(self, run: _Run) -> str:
        return _main_cause(run, has_shrunk=self._change(run) < 0 and not _marks(run))

    def _beside(self, run: _Run) -> Text:
        marks = _marks(run)
        return Text.assemble((plain(marks and f"{marks}  "), "yellow"), plain(self._cause(run)))

    def _below(self, run: _Run, *, with_cause: bool) -> list[Text]:
        indent, cause = self._start("", ""), self._cause(run) * with_cause
        marks = wrapped(_marks(run), self._width, indent, "yellow")
        return marks + wrapped(cause and f"↳ {cause}", self._width, indent, "dim")


def _words(turn: Turn) -> str:
    return turn.opening_words or _WITHOUT_WORDS[turn.opened_by]


def _span(run: _Run, field: str) -> str:
    first, last = getattr(run[0], field), getattr(run[-1], field)
    return str(first) if first == last else f"{first}–{last}"


def _marks(run: _Run) -> str:
    names = Counter(
        f"switch to {step.model}" if mark is Mark.MODEL_SWITCH else MARK_NAMES[mark]
        for step in run
        for mark in step.marks
        if mark is not Mark.WEB_SEARCH
    )
    return ", ".join(f"◆ {name} ×{n}" if n > 1 else f"◆ {name}" for name, n in names.items())


def _main_cause(run: _Run, *, has_shrunk: bool) -> str:
    """Names what grew most, or what shrank most where the window shrank."""
    sizes: Counter[str] = Counter()
    for step in run:
        for part in step.dropped if has_shrunk else step.added:
            sizes[TOOL_NAMES.get(part.label, part.label)] += part.tokens
    sign = "-" if has_shrunk else ""
    return "".join(f"{sign}{tokens:,} {label}" for label, tokens in sizes.most_common(1))


def _cost(run: _Run) -> float | None:
    return total_cost(step.cost_usd for step in run)


def _cached_share(run: _Run) -> str:
    sent = sum(step.input_tokens for step in run)
    return cached_share(sum(step.cached_input_tokens for step in run), sent) if sent else ""


def _spending(timeline: Timeline) -> tuple[str | None, ...]:
    """A fork's inherited requests were paid for by its parent."""
    steps, compacting = timeline.requests, timeline.compaction_cost_usd
    own = [step for step in steps if not step.inherited]
    sent, cost = sum(step.input_tokens for step in own), _cost(own)
    unpriced = sum(step.cost_usd is None for step in own)
    return (
        f"{sent:,} tokens in, {_cached_share(own)} cached" if sent else None,
        NO_INPUT_COUNT if own and not sent else None,
        None if cost is None else f"about {dollars(cost + compacting)} at API rates",
        f"no price for {counted(unpriced, 'request')}" if unpriced else None,
        not_counting(timeline.uncounted_compactions),
        "not counting requests from before the fork" if len(own) < len(steps) else None,
    )


def _misses(steps: list[Step], unfolded: bool) -> list[str]:
    """Folded, the largest miss stands for them all."""
    misses = [(step.index, step.cache_miss) for step in steps if step.cache_miss]
    if len(misses) > 1 and not unfolded:
        _, largest = max(misses, key=lambda each: each[1].tokens)
        size, reason = f"{largest.tokens:,} tokens", MISS_REASONS[largest.likely_reason]
        return [f"! {len(misses):,} cache misses; the largest is {size}, {reason}."]
    return [
        f"! Request {index} missed the cache by {miss.tokens:,} tokens, "
        f"{MISS_REASONS[miss.likely_reason]}."
        for index, miss in misses
    ]


def _consumers(timeline: Timeline, width: int, unfolded: bool) -> list[Text]:
    most = _UNFOLDED_CONSUMERS if unfolded else _FOLDED_CONSUMERS
    tables = {}
    for title, field in ((MOST_ADDED, "tokens"), (MOST_SENT, "carried_tokens")):
        size = attrgetter(field)
        ranked = sorted(timeline.consumers, key=size, reverse=True)
        rows = [(_name(c), size(c), basis_note({c.basis}, unfolded), "") for c in ranked[:most]]
        if rest := ranked[most:]:
            note = basis_note({each.basis for each in rest}, unfolded=False)
            rows.append((f"{len(rest):,} more", sum(map(size, rest)), note, "dim"))
        tables[title] = rows
    labels = [(f"  {name}", note) for rows in tables.values() for name, _, note, _ in rows]
    lines, room = [Text()], table_width(labels, width)
    for title, rows in tables.items():
        lines += paragraph(title, width, "bold") if rows else []
        for name, tokens, note, style in rows:
            lines += table_row(f"  {name}", tokens, note, room, style)
    return lines + basis_key((Basis(note) for _, note in labels if note in list(Basis)), width)


def _name(consumer: Consumer) -> str:
    note = CATEGORY_NOTES.get(consumer.category)
    name = TOOL_NAMES.get(consumer.label, consumer.label) + (f" ({note})" if note else "")
    times = runs_of_command(consumer.times, consumer.polls)
    return f"{name} ×{times}" if times > 1 and consumer.category is Category.TOOL_RESULTS else name


def _accuracy(steps: list[Step]) -> str:
    predicted = [step for step in steps if step.predicted_input_tokens is not None]
    if not predicted:
        return "There are too few requests to check ctxleft's counts."
    missed = [step for step in predicted if step.predicted_input_tokens != step.input_tokens]
    exact, requests = len(predicted) - len(missed), counted(len(predicted), "request")
    sentence = f"ctxleft predicted the provider's count exactly for {exact:,} of {requests}."
    if unknowable := sum(not step.predictable for step in missed):
        sentence += f" Of the rest, {unknowable:,} held input that Codex does not save to disk."
    return sentence
