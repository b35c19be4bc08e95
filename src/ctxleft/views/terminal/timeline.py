"""The screen of `timeline`."""

import math
from collections import Counter
from operator import attrgetter

from rich.text import Text

from ctxleft.analysis.timeline import Consumer, Step, Timeline
from ctxleft.views.terminal.lines import bar, basis_note, fitted, paragraph, table_line
from ctxleft.views.terminal.show import heading
from ctxleft.views.words import CATEGORY_NOTES, MARK_NAMES, bar_edges, counted
from ctxleft.window.parts import Basis, Category
from ctxleft.window.reading import Mark

_FOLDED_ROWS = 12  # With the consumers below them, these make 30 lines.
_FOLDED_CONSUMERS = 3
_UNFOLDED_CONSUMERS = 20
_BAR_WIDTH = 14
_SMALLEST_REREAD = 500


def timeline_screen(timeline: Timeline, width: int, unfolded: bool, title: str = "") -> list[Text]:
    lines = [heading(timeline.session, width, title), Text()]
    steps = timeline.requests
    if not steps:
        return [*lines, Text("No request has been counted yet.")]
    lines += _rows(steps, width, len(steps) if unfolded else _FOLDED_ROWS)
    lines += _consumers(timeline, width, _UNFOLDED_CONSUMERS if unfolded else _FOLDED_CONSUMERS)
    return [*lines, Text(), *paragraph(_accuracy(steps), width)]


def _rows(steps: list[Step], width: int, most: int) -> list[Text]:
    runs = _runs(steps, most)
    scale = max(max(step.reading.window or 0, step.reading.used_tokens, 1) for step in steps)
    span_width = max(len("Request"), *(len(_span(run)) for run in runs))
    bar_width = _BAR_WIDTH if width >= 70 else 0
    titles = f"{'Request':>{span_width}} {'':{bar_width}}{'Used':>8} Left {'Change':>8}  Most from"
    lines = [Text(titles, "dim")]
    used_before = 0
    for run in runs:
        last = run[-1].reading
        left = "" if last.percent_left is None else f"{last.percent_left}%"
        change = last.used_tokens - used_before
        edges = bar_edges(last, scale)[:2]
        line = Text(f"{_span(run):>{span_width}} ") + bar(edges, scale, bar_width, math.ceil)
        line.append(f"{last.used_tokens:>8,} {left:>4} {change:>+8,}  ")
        marks = _marks(run)
        cause = fitted(marks or _main_cause(run, change), max(8, width - len(line)))
        line.append(cause, "yellow" if marks else "")
        lines.append(line)
        used_before = last.used_tokens
    return lines


def _runs(steps: list[Step], most: int) -> list[list[Step]]:
    """Merges neighbours into about `most` rows. Marked ones stand apart, as far as room allows."""
    if len(steps) <= most:
        return [[step] for step in steps]
    marked = {step.index for step in steps if set(step.marks) - {Mark.WEB_SEARCH}}
    alone = marked | {index + 1 for index in marked}
    starts = next((each for each in (alone, marked) if len(each) <= most // 2), set())
    length = math.ceil((len(steps) - 1) / (most - 1 - len(starts)))
    runs = [steps[:1], steps[1:2]]
    for step in steps[2:]:
        if step.index in starts or len(runs[-1]) == length:
            runs.append([])
        runs[-1].append(step)
    return runs


def _span(run: list[Step]) -> str:
    return f"{run[0].index}–{run[-1].index}" if len(run) > 1 else str(run[0].index)


def _marks(run: list[Step]) -> str:
    names = Counter(
        f"switch to {step.model}" if mark is Mark.MODEL_SWITCH else MARK_NAMES[mark]
        for step in run
        for mark in step.marks
        if mark is not Mark.WEB_SEARCH
    )
    return ", ".join(f"◆ {name} ×{n}" if n > 1 else f"◆ {name}" for name, n in names.items())


def _main_cause(run: list[Step], change: int) -> str:
    """Names what grew most, or what shrank most where the window shrank."""
    sizes: Counter[str] = Counter()
    for step in run:
        for part in step.dropped if change < 0 else step.added:
            sizes[part.label] += part.tokens
    sign = "-" if change < 0 else ""
    return "".join(f"{sign}{tokens:,} {label}" for label, tokens in sizes.most_common(1))


def _consumers(timeline: Timeline, width: int, most: int) -> list[Text]:
    everything, lines = timeline.consumers, [Text()]
    for title, consumers, size in (
        ("Largest", everything, attrgetter("tokens")),
        ("Largest, times the requests that carried them", everything, attrgetter("carried_tokens")),
        ("Read again and again", list(filter(_is_reread, everything)), attrgetter("tokens")),
    ):
        lines += [Text(title, "bold")] if consumers else []
        for each in sorted(consumers, key=size, reverse=True)[:most]:
            figure, note = f"{size(each):>14,}", basis_note(each.basis)
            lines.append(table_line(f"  {_name(each)}", figure, note, width - len("   estimated")))
    return lines


def _name(consumer: Consumer) -> str:
    note = CATEGORY_NOTES.get(consumer.category)
    name = f"{consumer.label} ({note})" if note else consumer.label
    repeated = consumer.times > 1 and consumer.category is Category.TOOL_RESULTS
    return f"{name} ×{consumer.times}" if repeated else name


def _is_reread(consumer: Consumer) -> bool:
    """A bare program's name stands for many different commands."""
    is_output = consumer.category is Category.TOOL_RESULTS and consumer.basis is Basis.COUNTED
    is_named = " " in consumer.label and not consumer.label.startswith("apply_patch")
    return is_output and is_named and consumer.times > 1 and consumer.tokens >= _SMALLEST_REREAD


def _accuracy(steps: list[Step]) -> str:
    predicted = [step for step in steps if step.predicted_input_tokens is not None]
    if not predicted:
        return "No request was predicted: the first one sets the fixed cost."
    missed = [step for step in predicted if step.predicted_input_tokens != step.input_tokens]
    exact = len(predicted) - len(missed)
    sentence = f"We predicted {exact:,} of {counted(len(predicted), 'request')} exactly"
    unknowable = sum(not step.predictable for step in missed)
    return sentence + (f"; {unknowable:,} had input that no file records." if unknowable else ".")
