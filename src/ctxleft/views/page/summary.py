"""The top of the page, as markup: where the session stands now. It needs no script."""

from collections import Counter
from html import escape

from ctxleft.analysis.report import Report
from ctxleft.session.snapshot import Snapshot
from ctxleft.views import words
from ctxleft.views.text import plain
from ctxleft.window.parts import Basis, Category, Part
from ctxleft.window.reading import BaselineBasis, Reading, UsedBasis

_STRETCHES = (
    ("fixed", "Fixed"),
    ("conversation", "Conversation"),
    ("free", "Free"),
    ("reserve", "Past the compaction limit"),
)
_BASELINE_NOTES = {
    BaselineBasis.COMPLETE: "sent with every request",
    BaselineBasis.SUBTOTAL: "a subtotal: instructions, tools and schema",
    BaselineBasis.CONSTANT: "Codex's constant, not a measurement",
}


def title(latest: Snapshot) -> str:
    left = latest.reading.percent_left if latest.reading else None
    return "ctxleft report" if left is None else f"{left}% left · ctxleft report"


def facts(report: Report, title: str) -> str:
    session = report.latest.session
    known = (
        session.model,
        session.cwd and words.short_path(session.cwd),
        words.requests_made(session),
        session.codex_version and f"Codex {session.codex_version}",
        title or (session.updated_at or "")[:10],
        None if title else session.id,
        "anonymous: names are replaced by numbers" if report.anonymous else None,
    )
    return "".join(f"<li>{_text(fact)}</li>" for fact in known if fact)


def verdict(latest: Snapshot) -> str:
    """Says in one sentence what is left, what took the most, and when Codex compacts."""
    reading = latest.reading
    if reading is None:
        return words.NO_USAGE
    clauses = [_what_is_left(reading), *_what_took_most(latest.parts)]
    return f"{', '.join(clauses)}, and {_when_it_compacts(reading)}."


def overview(reading: Reading | None) -> str:
    if reading is None:
        return ""
    differs = reading.codex_percent_left not in (None, reading.percent_left)
    theirs = [f"Codex shows {reading.codex_percent_left}%."] if differs else []
    notes = "".join(f"<p>{note}</p>" for note in theirs + words.explanations(reading))
    return (
        f'<section class="card overview" aria-label="The window now">{_gauge(reading)}'
        f'<dl class="figures">{"".join(_figures(reading))}</dl>'
        f'<div class="note">{notes}</div></section>'
    )


def warnings(latest: Snapshot) -> str:
    return "".join(f'<p class="warning">{_text(warning)}</p>' for warning in latest.warnings)


def _what_is_left(reading: Reading) -> str:
    about = "About " if reading.used_basis is UsedBasis.ESTIMATED else ""
    if reading.percent_left is None:
        return f"{about}<b>{reading.used_tokens:,} tokens</b> are in use"
    if reading.used_basis is UsedBasis.OVERFLOW:
        return f"<b>{reading.percent_left}%</b> is left after an overflow"
    return f"{about}<b>{reading.percent_left}%</b> of the working room is left"


def _what_took_most(parts: list[Part]) -> list[str]:
    sizes: Counter[Category] = Counter()
    for part in parts:
        sizes[part.category] += part.tokens
    unexplained = sizes.pop(Category.UNEXPLAINED, 0)
    return [
        f"<b>{_mid_sentence(words.CATEGORY_NAMES[category])}</b> took the most"
        f"{' that we can name' if unexplained > tokens else ''} "
        f"({tokens:,}\N{NO-BREAK SPACE}tokens)"
        for category, tokens in sizes.most_common(1)
    ]


def _mid_sentence(name: str) -> str:
    return name if name[:2].isupper() else name[0].lower() + name[1:]


def _when_it_compacts(reading: Reading) -> str:
    if reading.tokens_until_compaction is None:
        return "Codex reports no window, so there is no percentage or forecast"
    if reading.compacts_too_late or reading.dropped_tokens:
        return "Codex <b>will not compact in time</b>"
    if not reading.tokens_until_compaction:
        return "compaction is <b>due now</b>"
    if reading.turns_until_compaction:
        return f"Codex compacts in about <b>{words.turns(*reading.turns_until_compaction)}</b>"
    return f"Codex compacts in <b>{words.counted(reading.tokens_until_compaction, 'token')}</b>"


def _gauge(reading: Reading) -> str:
    if not reading.window:
        return ""
    bars, keys, edges = "", "", words.bar_edges(reading, reading.window)
    for (look, name), edge in zip(_STRETCHES, edges, strict=True):
        # Every bar starts at zero, so a longer one is drawn behind the shorter ones.
        bars = f'<rect class="{look}" width="{max(0, edge)}" height="1"/>{bars}'
        keys += f'<li><i class="swatch {look}"></i>{name}</li>'
    return (
        f'<svg class="gauge" viewBox="0 0 {reading.window} 1" preserveAspectRatio="none" '
        f'aria-hidden="true">{bars}</svg><ul class="legend" aria-hidden="true">{keys}</ul>'
    )


def _figures(reading: Reading) -> list[str]:
    measured = reading.baseline_basis is BaselineBasis.COMPLETE
    guessed = reading.used_basis is UsedBasis.ESTIMATED
    derived = Basis.ESTIMATED if guessed else Basis.DERIVED
    of_window = f"of a window of {reading.window:,}" if reading.window else "window unknown"
    used = _figure("Used", f"{reading.used_tokens:,}", reading.used_basis, of_window)
    baseline = _figure(
        "Fixed cost" if measured else "Baseline",
        f"{reading.baseline_tokens:,}",
        derived if measured else Basis.ESTIMATED,
        _BASELINE_NOTES[reading.baseline_basis],
    )
    if reading.window is None or reading.compacts_at is None:
        return [used, baseline]
    free, room = words.free_and_room(reading)
    left = _figure("Left", f"{reading.percent_left}%", derived, f"{free:,} of {room:,} tokens")
    until = f"{reading.tokens_until_compaction:,}"
    limit = f"Codex compacts at {reading.compacts_at:,}"
    return [left, used, baseline, _figure("Until compaction", until, Basis.ESTIMATED, limit)]


def _figure(name: str, value: str, basis: str, note: str) -> str:
    return (
        f'<div><dt>{name}</dt><dd><b>{value}</b> <span class="basis {basis}">{basis}</span></dd>'
        f'<dd class="note">{note}</dd></div>'
    )


def _text(text: str) -> str:
    return escape(plain(text))
