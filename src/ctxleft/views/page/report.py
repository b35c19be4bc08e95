"""The page of `report` is a template, and the data from which its scripts draw."""

from collections.abc import Sequence
from itertools import groupby

from msgspec.structs import asdict

from ctxleft.queries.report import Moment, Report
from ctxleft.queries.timeline import Consumer
from ctxleft.views.breakdown import Branch, branch_of, half_of
from ctxleft.views.page import causes, summary
from ctxleft.views.page.document import document
from ctxleft.views.text import plain
from ctxleft.views.words import (
    CATEGORY_NAMES,
    CATEGORY_NOTES,
    MARK_NAMES,
    MISS_REASONS,
    TOOL_NAMES,
    counted_by_codex,
    free_and_room,
)
from ctxleft.window.parts import Basis, Category, Part

MOST_CONSUMERS = 1_000

# Each script uses only those before it.
_SCRIPTS = "elements session plot legend chart caption request consumers address main".split()
_REQUEST_FIELDS = (
    "index",
    "input_tokens",
    "cached_input_tokens",
    "output_tokens",
    "cost_usd",
    "predicted_input_tokens",
    "inherited",
    "turn",
)
_CONSUMER_FIELDS = ("basis", "tokens", "times", "carried_tokens")

_Record = dict[str, object]


def report_page(report: Report, title: str = "", names: Sequence[str] = ()) -> str:
    """`title` stands in for the session's date. `names` say which session it is."""
    return document(
        "report.html",
        report=report,
        summary=summary,
        title=summary.title(report.latest),
        facts=[*names, *summary.facts(report, title)],
        styles=["chart.css", "causes.css"],
        scripts=[f"{name}.js" for name in (*_SCRIPTS, "causes", "cost")],
        data=_data(report) | {"costs": causes.cost_data(report.cost)},
    )


def _data(report: Report) -> _Record:
    """Labels and branches are sent once each, and records refer to them by position."""
    labels: dict[str, int] = {}
    branches: dict[Branch, int] = {}
    categories = {category: position for position, category in enumerate(Category)}

    def place_of(label: str) -> int:
        return labels.setdefault(label, len(labels))

    def named(category: Category, label: str) -> _Record:
        return {"category": categories[category], "label": place_of(label)}

    subjects = []
    for each in report.subjects:
        part = Part(each.category, "", 0, False, each.basis)
        row = part.relabelled(name=each.label, stale=True).label if each.stale else each.label
        row = TOOL_NAMES.get(row, row)
        branch = branch_of(each.category, row, each.group and plain(each.group))
        place = {"branch": branches.setdefault(branch, len(branches)), "basis": each.basis}
        own_row = None if row == each.label else plain(row)
        facts = {"row": own_row, "is_poll": each.is_poll}
        subjects.append(named(each.category, each.label) | place | facts)
    consumers = [
        named(each.category, each.label) | {name: getattr(each, name) for name in _CONSUMER_FIELDS}
        for each in _largest_consumers(report)
    ]
    moments = [
        _moment(each) | {"cause": place_of(each.cause) if each.cause else None}
        for each in report.moments
    ]
    return {
        "categories": [
            {"id": c, "name": CATEGORY_NAMES[c], "half": half_of(c), "note": CATEGORY_NOTES.get(c)}
            for c in Category
        ],
        "branches": list(branches),
        "bases": list(Basis),
        "mark_names": MARK_NAMES,
        "fixed_cost_notes": summary.FIXED_COST_NOTES,
        "miss_reasons": MISS_REASONS,
        "labels": [plain(label) for label in labels],
        "subjects": _packed(subjects),
        "opening_words": [plain(turn.opening_words or "") for turn in report.explanation.turns],
        "moments": _packed(moments),
        "consumers": _packed(consumers),
        "consumers_left_out": len(report.consumers) - len(consumers),
    }


def _largest_consumers(report: Report) -> list[Consumer]:
    """Keeps the largest by either measure, so that sorting by one loses none of its largest."""
    everything = report.consumers
    most_carried = sorted(everything, key=lambda c: -c.carried_tokens)[:MOST_CONSUMERS]
    kept = {(c.category, c.label) for c in (*everything[:MOST_CONSUMERS], *most_carried)}
    return [c for c in everything if (c.category, c.label) in kept]


def _moment(moment: Moment) -> _Record:
    reading, step = moment.reading, moment.request
    free, room = free_and_room(reading)
    miss = step.cache_miss if step else None
    until = None if reading.compacts_too_late else reading.tokens_until_compaction
    return {
        **asdict(reading),
        **{field: getattr(step, field) if step else None for field in _REQUEST_FIELDS},
        "model": plain(step.model) if step and step.model else None,
        "marks": moment.marks,
        "tokens_until_compaction": until,
        "compacts_at": None if reading.lacks_input_count else reading.compacts_at,
        "missed_tokens": miss and miss.tokens,
        "miss_reason": miss and miss.likely_reason,
        "free_tokens": free,
        "room_tokens": room,
        "compared_tokens": counted_by_codex(reading),
        "changes": [n for c in moment.changes for n in (c.subject, c.tokens, c.count)],
    }


def _packed(records: list[_Record]) -> _Record:
    fields = records[0] if records else ()
    columns = {field: _column([record[field] for record in records]) for field in fields}
    return {"length": len(records), "columns": columns}


def _column(values: list[object]) -> object:
    runs = [(value, len(list(run))) for value, run in groupby(values)]
    return {"runs": runs} if 2 * len(runs) < len(values) else values
