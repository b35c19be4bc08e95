"""An explanation adds a session's items up by activity, command and file, and by compaction."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from itertools import pairwise
from pathlib import Path

import msgspec

from ctxleft.costs.causes import label_costs
from ctxleft.costs.period import Period
from ctxleft.costs.rates import Rates
from ctxleft.errors import CtxleftError, warning_fields
from ctxleft.index.figures import Figures
from ctxleft.index.index import Index
from ctxleft.index.record import Depth, Item
from ctxleft.queries.explain.calls import calls_behind
from ctxleft.queries.explain.records import (
    BeforeAndAfter,
    CompactionEffect,
    Explanation,
    Jump,
    Reread,
    Share,
    summed,
)
from ctxleft.queries.session import NamedRecord
from ctxleft.queries.usage import causes_of
from ctxleft.window.parts import Activity, Basis, Category, Part
from ctxleft.window.reading import Mark

LAST = -1
_MOST_JUMPS = 20

_Naming = Callable[[Part], str | None]
_Priced = list[tuple[Part, float, float]]
"""Each label has what it cost to send, and to wait for."""


class _LabelCosts(msgspec.Struct):
    costs: list[float]


def read_explanation(
    index: Index, path: Path, *, part: str | None = None, compaction: int | None = None
) -> Explanation:
    """`part` asks for the calls behind the rows that match it, and `compaction` for only that one.

    Raises `CtxleftError` if the session has no such part or compaction.
    """
    named = NamedRecord(index.record(str(path.absolute()), Depth.ITEMS))
    return explanation_of(index, named, part, compaction)


def explanation_of(
    index: Index, named: NamedRecord, part: str | None = None, compaction: int | None = None
) -> Explanation:
    record, heading = named.record, named.record.heading
    numbers = range(1, len(record.compactions) + 1)
    chosen = numbers if compaction is None else [_compaction_number(compaction, len(numbers))]
    rates, about_rates = Rates.load_or_warn()
    period = Period.of_session(index, Path(heading.session.path))
    costs, reverted = period.costs(rates), Period(index, period.paths[:-1]).records()
    rollouts = (named, *map(NamedRecord, reverted))
    priced = [row for each in rollouts for row in _priced(index, each, rates)]
    labelled = list(zip(record.labels, named.figures, strict=True))
    edges = [0, *(each.items_before for each in record.compactions), len(record.items)]
    windows = [record.items[start:end] for start, end in pairwise(edges)]
    return Explanation(
        session=heading.session,
        reading=heading.reading,
        fixed_tokens=sum(figures.tokens for label, figures in labelled if label.source.is_fixed),
        activities=_shares(
            named, priced, lambda each: each.activity or each.category, with_calls=True
        ),
        commands=_shares(named, priced, _command),
        files=_shares(named, priced, lambda each: each.file),
        turns=named.turns,
        jumps=_jumps(named),
        read_again=_rereads(named, enumerate(windows)),
        waits=sum(figures.times for label, figures in labelled if label.source.poll),
        compactions=[_effect(named, number, windows[number]) for number in chosen],
        causes=causes_of(costs.days),
        calls=None if part is None else calls_behind(part, named),
        **warning_fields(heading.warnings + about_rates),
    )


def _compaction_number(wanted: int, made: int) -> int:
    if not made:
        raise CtxleftError("this session has had no compaction")
    if wanted != LAST and not 1 <= wanted <= made:
        there_are = f"compactions 1 to {made}" if made > 1 else "only compaction 1"
        raise CtxleftError(f"there is no compaction {wanted}: this session has {there_are}")
    return made if wanted == LAST else wanted


def _command(part: Part) -> str | None:
    return part.label if part.activity and not part.file else None


def _priced(index: Index, named: NamedRecord, rates: Rates) -> _Priced:
    record, waits = named.record, defaultdict[str, float](float)
    for request in record.own_requests():
        if request.poll:
            waits[request.poll.command] += rates.cost_of(request) or 0
    kept = index.derived(
        record.heading.session.path,
        Depth.ITEMS,
        f"{record.heading.version} {rates.checksum}",
        lambda _: _LabelCosts(label_costs(record, rates)),
        _LabelCosts,
    )
    return [
        (
            part,
            0 if part.category is Category.TOOL_CALLS else cost,
            waits.pop(label.source.name, 0) if label.source.poll else 0,
        )
        for part, label, cost in zip(named.parts, record.labels, kept.costs, strict=True)
    ]


def _shares(
    named: NamedRecord, priced: _Priced, name_of: _Naming, *, with_calls: bool = False
) -> list[Share]:
    """Returns the conversation under each name, the largest in the window first."""
    members: dict[str, list[Share]] = defaultdict(list)
    activities: dict[str, Counter[Activity | None]] = defaultdict(Counter)
    for part, figures in zip(named.parts, named.figures, strict=True):
        if not part.fixed and (figures.tokens or figures.times) and (name := name_of(part)):
            activities[name][part.activity] += figures.added_tokens
            members[name].append(_share(part, figures, with_calls))
    for part, cost, waiting in priced:
        if not part.fixed and (own := members.get(name_of(part) or "")):
            own.append(Share(name="", cost_usd=cost or None, waiting_cost_usd=waiting or None))
    shares = (
        summed(
            own,
            name=str(name),
            category=own[0].category,
            activity=activities[name].most_common(1)[0][0],
        )
        for name, own in members.items()
    )
    found = (each for each in shares if each.tokens or each.added_tokens or each.call_tokens)
    return sorted(found, key=lambda each: (-each.tokens - each.call_tokens, -each.added_tokens))


def _share(part: Part, figures: Figures, with_calls: bool) -> Share:
    category = None if part.activity else part.category
    if part.category is Category.TOOL_CALLS and not with_calls:
        return Share(name="", category=category, call_tokens=figures.tokens)
    results = figures if part.category is Category.TOOL_RESULTS else Figures()
    return Share(
        name="",
        category=category,
        estimated=part.basis is Basis.ESTIMATED,
        tokens=figures.tokens,
        added_tokens=figures.added_tokens,
        carried_tokens=figures.carried_tokens,
        results=results.times,
        results_in_window=results.items,
        polls=results.polls,
        polls_in_window=results.polls_in_window,
    )


def _jumps(named: NamedRecord) -> list[Jump]:
    """The provider's totals give a jump's size, and what arrived with it gives the cause."""
    requests, names = named.record.requests, named.names
    growth = {
        after.index: after.usage.total_tokens - before.usage.total_tokens
        for before, after in pairwise(requests)
        if Mark.COMPACTION not in after.marks
    }
    largest = dict(Counter(growth).most_common(_MOST_JUMPS))
    arrivals: dict[int, list[Item]] = defaultdict(list)
    for item in named.record.items:
        if largest.get(item.arrived, 0) > 0 and item.left != item.arrived:
            arrivals[item.arrived].append(item)
    jumps, present = [], [item for item in named.record.items if item.left is None]
    for number, arrived in arrivals.items():
        ((cause, tokens),) = _sums((names[i.label], i.added) for i in arrived).most_common(1)
        request, places = (
            requests[number - 1],
            {i.place for i in arrived if names[i.label] == cause},
        )
        jumps.append(
            Jump(
                request=number,
                turn=request.turn,
                at=request.at,
                tokens=largest[number],
                cause=cause,
                cause_tokens=tokens,
                in_window=any(i.place in places and names[i.label] == cause for i in present),
            )
        )
    return sorted(jumps, key=lambda jump: -jump.tokens)


def _rereads(
    named: NamedRecord, windows: Iterable[tuple[int, list[Item]]], *, only_dropped: bool = False
) -> list[Reread]:
    """Adds repeats up by file or command. `only_dropped` takes those of the window before."""
    rows: dict[str, list[Reread]] = defaultdict(list)
    for window, items in windows:
        for item, repeated in ((each, each.repeated) for each in items if each.repeated):
            if tokens := repeated.get(window - 1, 0) if only_dropped else sum(repeated.values()):
                name = named.parts[item.label].file or named.names[item.label]
                row = Reread(
                    name=name,
                    times=1,
                    tokens=tokens,
                    tokens_in_window=tokens if item.left is None else 0,
                    tokens_after_compaction=tokens
                    - (0 if only_dropped else repeated.get(window, 0)),
                )
                rows[name].append(row)
    return sorted((summed(own, name=name) for name, own in rows.items()), key=lambda r: -r.tokens)


def _effect(named: NamedRecord, number: int, items_after: list[Item]) -> CompactionEffect:
    requests, compaction = named.record.requests, named.record.compactions[number - 1]
    made = compaction.after_request
    earlier = (requests[position] for position in reversed(range(made)))
    last = next((each for each in earlier if not each.is_compaction), None)
    following = requests[made] if made < len(requests) else None
    reported = following.usage.input_tokens if following else 0
    before = [(named.parts[label], tokens) for label, tokens in compaction.held.items()]
    after = [(named.parts[i.label], i.tokens) for i in items_after if i.first_sent == made + 1]
    outputs = [
        [s for s in side if s[0].category is not Category.TOOL_CALLS] for side in (before, after)
    ]
    return CompactionEffect(
        number=number,
        after_request=made,
        turn=last.turn if last else 0,
        at=last.at if last else None,
        mid_turn=following.turn == last.turn if following and last else None,
        before_tokens=sum(tokens for _, tokens in before),
        after_tokens=reported or sum(tokens for _, tokens in after),
        after_is_estimated=not reported,
        categories=_sides([before, after], lambda part: "fixed" if part.fixed else part.category),
        commands=_sides(outputs, _command),
        files=_sides(outputs, lambda part: part.file),
        read_again=_rereads(named, [(number, items_after)], only_dropped=True),
    )


def _sides(sides: list[list[tuple[Part, int]]], name_of: _Naming) -> list[BeforeAndAfter]:
    """Returns each name's tokens before and after, with the greatest loss first."""
    before, after = (_sums((name_of(part) or "", n) for part, n in side) for side in sides)
    guessed = {name_of(part) for side in sides for part, _ in side if part.basis is Basis.ESTIMATED}
    rows = [
        BeforeAndAfter(
            name=str(name), before=before[name], after=after[name], estimated=name in guessed
        )
        for name in {**before, **after}
        if name and (before[name] or after[name])
    ]
    return sorted(rows, key=lambda row: row.after - row.before)


def _sums(sizes: Iterable[tuple[str, int]]) -> Counter[str]:
    sums: Counter[str] = Counter()
    for name, tokens in sizes:
        sums[name] += tokens
    return sums
