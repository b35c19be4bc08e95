"""The top of the page, as markup: where the session stands now. It needs no script."""

from collections import Counter
from html import escape

from ctxleft.analysis.report import Report
from ctxleft.baseline.formula import working_room
from ctxleft.session.snapshot import Snapshot
from ctxleft.views.text import plain
from ctxleft.views.words import CATEGORY_NAMES, counted, explanations, short_path
from ctxleft.window.parts import Basis, Category, Part
from ctxleft.window.reading import BaselineBasis, Reading, UsedBasis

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
    requests = counted(session.requests, "request")
    if session.inherited_requests:
        requests += f" ({session.inherited_requests:,} inherited)"
    known = (
        session.model,
        session.cwd and short_path(session.cwd),
        requests,
        session.codex_version and f"Codex {session.codex_version}",
        title or (session.updated_at or "")[:10],
        None if title else session.id,
        "anonymous: names are replaced by numbers" if report.anonymous else None,
    )
    return "".join(f"<li>{_text(fact)}</li>" for fact in known if fact)


def verdict(latest: Snapshot) -> str:
    """One sentence: what is left, what took the most, and when Codex compacts."""
    reading = latest.reading
    if reading is None:
        return "No reading yet: the provider has reported no usage."
    clauses = [_what_is_left(reading), *_what_took_most(latest.parts)]
    return f"{', '.join(clauses)}, and {_when_it_compacts(reading)}."


def overview(reading: Reading | None) -> str:
    if reading is None:
        return ""
    differs = reading.percent_left != reading.codex_percent_left
    theirs = [f"Codex shows {reading.codex_percent_left}%."] if differs else []
    notes = "".join(f"<p>{note}</p>" for note in theirs + explanations(reading))
    return (
        f'<section class="card overview" aria-label="The window now">{_gauge(reading)}'
        f'<dl class="figures">{"".join(_figures(reading))}</dl>'
        f'<div class="note">{notes}</div></section>'
    )


def warnings(latest: Snapshot) -> str:
    return "".join(f'<p class="warning">{_text(warning)}</p>' for warning in latest.warnings)


def _what_is_left(reading: Reading) -> str:
    about = "About " * (reading.used_basis is UsedBasis.ESTIMATED)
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
        f"<b>{_mid_sentence(CATEGORY_NAMES[category])}</b> took the most"
        f"{' that we can name' * (unexplained > tokens)} ({tokens:,}\N{NO-BREAK SPACE}tokens)"
        for category, tokens in sizes.most_common(1)
    ]


def _mid_sentence(name: str) -> str:
    return name if name[:2].isupper() else name[0].lower() + name[1:]


def _when_it_compacts(reading: Reading) -> str:
    if reading.tokens_until_compaction is None:
        return "Codex reports no window, so there is no percentage or forecast"
    if not reading.tokens_until_compaction:
        return "compaction is <b>due now</b>"
    if reading.turns_until_compaction is None:
        return f"Codex compacts in <b>{counted(reading.tokens_until_compaction, 'token')}</b>"
    fewest, most = reading.turns_until_compaction
    turns = f"{fewest:,} to " * (fewest < most) + counted(most, "turn")
    return f"Codex compacts in about <b>{turns}</b>"


def _gauge(reading: Reading) -> str:
    """Fixed, conversation, free, and the stretch beyond the limit that compaction keeps clear."""
    if not reading.window:
        return ""
    used = reading.used_tokens
    edges = {
        "reserve": reading.window,
        "free": max(used, reading.compacts_at or 0),
        "conversation": used,
        "fixed": min(reading.baseline_tokens, used),
    }
    bars = "".join(
        f'<rect class="{name}" width="{max(0, edge)}" height="1"/>' for name, edge in edges.items()
    )
    names = ("Fixed", "Conversation", "Free", "Past the compaction limit")
    keys = "".join(
        f'<li><i class="swatch {look}"></i>{name}</li>'
        for look, name in zip(reversed(edges), names, strict=True)
    )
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
    free, room = working_room(reading.used_tokens, reading.window, reading.baseline_tokens)
    return [
        _figure("Left", f"{reading.percent_left}%", derived, f"{free:,} of {room:,} tokens"),
        used,
        baseline,
        _figure(
            "Until compaction",
            f"{reading.tokens_until_compaction:,}",
            Basis.ESTIMATED,
            f"Codex compacts at {reading.compacts_at:,}",
        ),
    ]


def _figure(name: str, value: str, basis: str, note: str) -> str:
    return (
        f'<div><dt>{name}</dt><dd><b>{value}</b> <span class="basis {basis}">{basis}</span></dd>'
        f'<dd class="note">{note}</dd></div>'
    )


def _text(text: str) -> str:
    return escape(plain(text))
