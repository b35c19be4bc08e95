"""Puts the markup, styles, scripts and data into one file that may load nothing else."""

from base64 import b64encode
from hashlib import sha256
from html import escape
from importlib.resources import files
from itertools import groupby
from string import Template

import msgspec
from msgspec.structs import asdict

from ctxleft.analysis.report import Moment, Report
from ctxleft.analysis.timeline import Consumer
from ctxleft.version import __version__
from ctxleft.views.breakdown import Branch, branch_of, half_of
from ctxleft.views.page import summary
from ctxleft.views.text import plain
from ctxleft.views.words import (
    CATEGORY_NAMES,
    CATEGORY_NOTES,
    MARK_NAMES,
    MISS_REASONS,
    free_and_room,
)
from ctxleft.window.parts import Basis, Category, Part
from ctxleft.window.reading import Reading

MOST_CONSUMERS = 1_000

_STYLES = ("theme.css", "layout.css", "chart.css", "tables.css")
# The scripts share one scope, and each uses only those before it.
_SCRIPTS = ("elements.js", "session.js", "chart.js", "request.js", "consumers.js", "main.js")
_REQUEST_FIELDS = (
    "index",
    "input_tokens",
    "cached_input_tokens",
    "output_tokens",
    "cost_usd",
    "predicted_input_tokens",
    "inherited",
)

_Record = dict[str, object]


def report_page(report: Report, title: str = "") -> str:
    """`title` stands in for the session's date."""
    style, script = _joined(*_STYLES), _joined(*_SCRIPTS)
    latest = report.latest
    return Template(_joined("page.html")).substitute(
        policy=_policy(style, script),
        title=escape(summary.title(latest)),
        facts=summary.facts(report, title),
        verdict=summary.verdict(latest),
        overview=summary.overview(latest.reading),
        warnings=summary.warnings(latest),
        version=__version__,
        style=style,
        script=script,
        # With no "<" in it, no label can end the element or open a comment.
        data=msgspec.json.encode(page_data(report)).decode().replace("<", "\\u003c"),
    )


def _joined(*names: str) -> str:
    folder = files("ctxleft.views.page")
    return "\n".join(folder.joinpath(name).read_text(encoding="utf-8") for name in names)


def _policy(style: str, script: str) -> str:
    return (
        f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}; "
        "img-src data:; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )


def _digest(text: str) -> str:
    return f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"


def page_data(report: Report) -> _Record:
    """Labels and branches are sent once each, and records refer to them by position."""
    labels: dict[str, int] = {}
    branches: dict[Branch, int] = {}
    categories = {category: position for position, category in enumerate(Category)}

    def named(category: Category, label: str) -> _Record:
        return {"category": categories[category], "label": labels.setdefault(label, len(labels))}

    subjects = []
    for each in report.subjects:
        part = Part(each.category, "", 0, False, each.basis)
        row = part.relabelled(name=each.label, stale=True).label if each.stale else each.label
        branch = branch_of(each.category, row, each.group and plain(each.group))
        place = {"branch": branches.setdefault(branch, len(branches)), "basis": each.basis}
        own_row = None if row == each.label else plain(row)
        facts = {"row": own_row, "is_poll": each.is_poll}
        subjects.append(named(each.category, each.label) | place | facts)
    consumers = [asdict(c) | named(c.category, c.label) for c in _largest_consumers(report)]
    return {
        "categories": [
            {"id": c, "name": CATEGORY_NAMES[c], "half": half_of(c), "note": CATEGORY_NOTES.get(c)}
            for c in Category
        ],
        "branches": list(branches),
        "bases": list(Basis),
        "mark_names": MARK_NAMES,
        "miss_reasons": MISS_REASONS,
        "labels": [plain(label) for label in labels],
        "subjects": _packed(subjects),
        "moments": _packed([_moment(moment) for moment in report.moments]),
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
    return {
        **asdict(reading),
        **{field: getattr(step, field) if step else None for field in _REQUEST_FIELDS},
        "model": plain(step.model) if step and step.model else None,
        "marks": step.marks if step else [],
        "missed_tokens": miss and miss.tokens,
        "miss_reason": miss and miss.likely_reason,
        "free_tokens": free,
        "room_tokens": room,
        "compared_tokens": _compared_tokens(reading),
        "changes": [n for c in moment.changes for n in (c.subject, c.tokens, c.count)],
    }


def _compared_tokens(reading: Reading) -> int | None:
    """Codex holds this figure against its limit, which explains a compaction that seems early."""
    if reading.compacts_at is None or reading.tokens_until_compaction is None:
        return None
    return max(reading.used_tokens, reading.compacts_at - reading.tokens_until_compaction)


def _packed(records: list[_Record]) -> _Record:
    fields = records[0] if records else ()
    columns = {field: _column([record[field] for record in records]) for field in fields}
    return {"length": len(records), "columns": columns}


def _column(values: list[object]) -> object:
    runs = [(value, len(list(run))) for value, run in groupby(values)]
    return {"runs": runs} if 2 * len(runs) < len(values) else values
