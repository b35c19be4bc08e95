"""The page of `report` opens with these words on where a session stands."""

from collections import Counter

from markupsafe import Markup

from ctxleft.costs.causes import Cause
from ctxleft.index.snapshot import Snapshot
from ctxleft.queries.report import Report
from ctxleft.views import words
from ctxleft.views.finding_words import CAUSE_NAMES
from ctxleft.views.page.document import ANONYMOUS
from ctxleft.window.parts import Basis, Category, Part
from ctxleft.window.reading import BaselineBasis, Reading, UsedBasis

FIXED_COST_NOTES = {
    BaselineBasis.COMPLETE: "sent with every request",
    BaselineBasis.SUBTOTAL: "roughly: instructions and tools",
    BaselineBasis.CONSTANT: "what Codex assumes",
}


def title(latest: Snapshot) -> str:
    if latest.reading and (distance := words.until_early_limit(latest.reading)):
        return f"{distance} · ctxleft report"
    left = latest.reading.percent_left if latest.reading else None
    return "ctxleft report" if left is None else f"{left}% left · ctxleft report"


def facts(report: Report, title: str) -> tuple[str | None, ...]:
    session = report.latest.session
    return (
        session.model,
        session.cwd and words.short_path(session.cwd),
        words.requests_made(session),
        session.codex_version and f"Codex {session.codex_version}",
        title or (session.updated_at or "")[:10],
        None if title else session.id,
        ANONYMOUS if report.anonymous else None,
    )


def verdict(latest: Snapshot) -> Markup:
    """Says what is left, what took the most, and when Codex compacts, from counts alone."""
    reading = latest.reading
    if reading is None:
        return Markup(words.NO_USAGE)
    most = _what_took_most(latest.parts)
    if (until := reading.tokens_until_early_limit) is not None:
        return Markup(f"{', and '.join([_what_the_limit_leaves(reading, until), *most])}.")
    clauses = [_what_is_left(reading), *most]
    return Markup(f"{', '.join(clauses)}, and {_when_it_compacts(reading)}.")


def about_requests_counted(report: Report) -> list[str]:
    """The cost counts what `usage` counts, so it says where the chart shows other requests."""
    session, remote = report.latest.session, report.remote_compactions
    own = session.requests - session.inherited_requests
    abandoned = report.cost.usage.totals.requests - own - remote
    differences = (
        (remote, "includes {} for a compaction by the provider, which the chart does not show"),
        (abandoned, "includes {} that a revert abandoned, which the chart does not show"),
        (-abandoned, "counts only once {} that the session's file repeats"),
        (session.inherited_requests, "leaves out {} made by the session that this one came from"),
    )
    return [
        f"This {clause.format(words.counted(number, 'request'))}."
        for number, clause in differences
        if number > 0
    ]


def about_misses(report: Report) -> list[str]:
    """A cause that takes a whole request takes its miss too, so the cost says where those are."""
    misses = Counter(each.taken_by for each in report.misses if not each.inherited)
    return [
        f"Of the large cache misses on the chart, {number:,} of {misses.total():,} "
        f"{'is' if number == 1 else 'are'} counted under “{CAUSE_NAMES[cause]}”, "
        "which takes the whole cost of its requests."
        for cause, number in misses.items()
        if cause is not Cause.CACHE_MISS
    ]


def _what_is_left(reading: Reading) -> str:
    about = "About " if reading.used_basis is UsedBasis.ESTIMATED else ""
    if reading.percent_left is None:
        return f"{about}<b>{reading.used_tokens:,} tokens</b> are in use"
    if reading.used_basis is UsedBasis.OVERFLOW:
        return f"<b>{reading.percent_left}%</b> is left after an overflow"
    return f"{about}<b>{reading.percent_left}%</b> of the working room is left"


def _what_the_limit_leaves(reading: Reading, until: int) -> str:
    limit = f"at your limit of {reading.compacts_at:,}"
    if not until:
        return f"Compaction is <b>due now</b>, {limit}"
    about = "about " if reading.used_basis is UsedBasis.ESTIMATED else ""
    span = reading.turns_until_compaction
    pace = f" (about {words.turns(*span)})" if span else ""
    return f"Codex compacts in {about}<b>{words.counted(until, 'token')}</b>{pace}, {limit}"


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
        return "Codex reports no window size, so there is no telling what is left"
    if reading.compacts_too_late or reading.dropped_tokens:
        return "Codex <b>will not compact in time</b>"
    if not reading.tokens_until_compaction:
        return "compaction is <b>due now</b>"
    if reading.turns_until_compaction:
        return f"Codex compacts in about <b>{words.turns(*reading.turns_until_compaction)}</b>"
    return f"Codex compacts in <b>{words.counted(reading.tokens_until_compaction, 'token')}</b>"


def figures(reading: Reading) -> list[tuple[str, str, str, str]]:
    """Returns the name, value, basis and note of each figure under the gauge."""
    measured = reading.baseline_basis is BaselineBasis.COMPLETE
    guessed = reading.used_basis is UsedBasis.ESTIMATED
    derived = Basis.ESTIMATED if guessed else Basis.DERIVED
    of_window = f"of a window of {reading.window:,}" if reading.window else "window unknown"
    used = ("Used", f"{reading.used_tokens:,}", reading.used_basis, of_window)
    baseline = (
        "Fixed cost",
        f"{reading.baseline_tokens:,}",
        derived if measured else Basis.ESTIMATED,
        FIXED_COST_NOTES[reading.baseline_basis],
    )
    if reading.window is None or reading.compacts_at is None:
        return [used, baseline]
    free, room = words.free_and_room(reading)
    differs = reading.codex_percent_left not in (None, reading.percent_left)
    footer = f"Codex shows {reading.codex_percent_left}%" if differs else None
    left = (
        "Left",
        f"{reading.percent_left}%",
        derived,
        words.joined(f"{free:,} of {room:,}", footer),
    )
    if reading.compacts_too_late:
        return [left, used, baseline]
    until = f"{reading.tokens_until_compaction:,}"
    limit = f"Codex compacts at {reading.compacts_at:,}"
    theirs = words.counted_by_codex(reading)
    if reading.tokens_until_compaction and theirs != reading.used_tokens:
        limit = f"Codex counts {theirs:,} of {reading.compacts_at:,}"
    distance = ("Until compaction", until, Basis.ESTIMATED, limit)
    if reading.tokens_until_early_limit is not None:
        return [distance, used, baseline, left]
    return [left, used, baseline, distance]
