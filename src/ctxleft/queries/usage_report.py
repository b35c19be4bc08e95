"""A page gets a period's usage in slices, which its script adds up for whatever is chosen."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from datetime import date, datetime, timedelta
from functools import partial
from heapq import nlargest
from typing import TYPE_CHECKING, NamedTuple

import msgspec
from msgspec.structs import replace

from ctxleft.costs.causes import Amount, Cause, Consumed, ConsumerKind, Costs
from ctxleft.costs.period import Period, Spending
from ctxleft.costs.rates import Rates
from ctxleft.errors import SessionWarning
from ctxleft.queries.consumers import Consumers, UsageConsumer
from ctxleft.queries.times import timestamp
from ctxleft.queries.usage import LimitMove, Usage, share_of, usage_of
from ctxleft.quota.windows import windows_of

if TYPE_CHECKING:
    from ctxleft.advice.adviser import Suggestion

# Every file that was ever read would make a year's page too large.
_MOST_OF_A_KIND = 5
# A replay of this many takes a few seconds, and the page should not wait longer for advice.
MOST_REPLAYED_REQUESTS = 20_000
# Costs keep enough digits for thousands to add up to the right cent.
_DIGITS = 9


class ModelUse(NamedTuple):
    model: str
    requests: int
    is_priced: bool
    cost: float
    tokens: int


class Slice(msgspec.Struct, frozen=True, kw_only=True):
    session: str
    project: str
    day: int
    """The period's first day is 0."""
    stretch: int
    """The edges of all the limits' windows divide time into stretches."""
    models: list[ModelUse]
    causes: list[tuple[int, float, int]]
    """Each `Cause`, in order, has its requests, cost and tokens."""
    rows: list[tuple[int, float, int]]
    """Each is a place in the report's rows, a cost and tokens."""


class LimitSpan(msgspec.Struct, frozen=True, kw_only=True):
    """Where one window of a limit lies among the slices."""

    move: LimitMove
    ends_at: str | None
    stretches: tuple[int, int]
    """The second is the first that lies after the window."""
    began_on: int
    reached_on: int | None


class UsageReport(msgspec.Struct, frozen=True, kw_only=True):
    """Text added here must be handled by `anonymised_usage`."""

    usage: Usage
    rows: list[UsageConsumer]
    """The costliest consumers in the period or in any slice, with the whole period's figures."""
    slices: list[Slice]
    public_names: frozenset[str]
    """The consumers' names that ctxleft or Codex gave."""
    first_day: date | None = None
    """An anonymous page has none."""
    days: int = 0
    windows: list[LimitSpan] = []
    change: "Suggestion | None" = None
    replayed: int | None = None
    """How many of the newest sessions a long period's change rests on."""
    anonymous: bool = False


def usage_report(costs: Spending, warnings: list[SessionWarning]) -> UsageReport:
    """One session's costs are one slice, which suits a page that narrows nothing."""
    usage = usage_of(costs, None, None, None, warnings)
    consumers = [Consumed(key, *shares.size()) for key, shares in costs.consumers.items()]
    whole = [(0, 0, Costs(day.session_id, costs.days, consumers, [])) for day in costs.days[:1]]
    return _report(usage, costs, whole)


def period_report(
    period: Period, costs: Spending, rates: Rates, since: datetime | None, until: datetime | None
) -> UsageReport:
    """`costs` are the period's. The period is of no further use, since advice may shorten it."""
    from ctxleft.queries.advice import first_change

    report = sliced_report(costs, partial(period.slices, rates), since, until, period.warnings)
    totals, change, replayed = report.usage.totals, None, None
    try:
        if totals.requests > MOST_REPLAYED_REQUESTS:
            replayed = max(1, totals.sessions * MOST_REPLAYED_REQUESTS // totals.requests)
            period.keep_newest(replayed)
        change = first_change(period, rates) if totals.cost_usd else None
    except Exception as error:  # The figures are worth having, whatever stopped the advice.
        usage, message = report.usage, f"The page has no advice: {error}"
        warnings, codes = [*usage.warnings, message], [*usage.warning_codes, "no_advice"]
        return replace(report, usage=replace(usage, warnings=warnings, warning_codes=codes))
    return replace(report, change=change, replayed=replayed)


def sliced_report(
    costs: Spending,
    cut_at: Callable[[list[float]], Iterable[tuple[float, Costs]]],
    since: datetime | None,
    until: datetime | None,
    warnings: list[SessionWarning],
) -> UsageReport:
    """`cut_at` gives the same costs in slices, as `Period.slices` does."""
    usage = usage_of(costs, since, until, None, warnings)
    dates = [day.day for day in costs.days]
    if not dates:
        return _report(usage, costs, [])
    first = since.date() if since else min(dates)
    last = max(*dates, (until - timedelta.resolution).date()) if since and until else max(dates)
    windows = windows_of(costs.quota)
    # Whole seconds are what the terminal can be asked for.
    edges = [(each.began_at // 1, each.ends_at // 1) for each in windows]
    cuts = sorted({edge for both in edges for edge in both})

    def day_of(moment: str) -> int:
        return (date.fromtimestamp(datetime.fromisoformat(moment).timestamp()) - first).days

    spans = [
        LimitSpan(
            move=move,
            ends_at=timestamp(end),
            stretches=(bisect_right(cuts, start), bisect_right(cuts, end)),
            began_on=day_of(move.began_at),
            reached_on=day_of(move.reached_at) if move.reached_at else None,
        )
        for move, (start, end) in zip(usage.limits, edges, strict=True)
    ]
    placed = [((c.days[0].day - first).days, bisect_right(cuts, at), c) for at, c in cut_at(cuts)]
    report = _report(usage, costs, placed)
    return replace(report, first_day=first, days=(last - first).days + 1, windows=spans)


def _report(usage: Usage, costs: Spending, placed: list[tuple[int, int, Costs]]) -> UsageReport:
    names = {each.name for each in usage.consumers}
    names.update(name for _, _, each in placed for name in _costliest_names(each))
    found = Consumers(costs, partial(share_of, totals=usage.totals)).named(names)
    rows = [each for each in found if each.kind is not ConsumerKind.PROJECT]
    places = {(r.cause, r.kind, r.name, r.project): place for place, r in enumerate(rows)}
    slices = [
        Slice(
            session=each.session_id,
            project=each.days[0].project or "unknown",
            day=day,
            stretch=stretch,
            models=list(_models(each)),
            causes=[_total([getattr(one, cause) for one in each.days]) for cause in Cause],
            rows=[
                (places[one.key[:4]], one.cost, one.tokens)
                for one in each.consumers
                if one.key[:4] in places
            ],
        )
        for day, stretch, each in placed
    ]
    return UsageReport(
        usage=usage, rows=rows, slices=slices, public_names=frozenset(costs.public_names)
    )


def _costliest_names(costs: Costs) -> Iterator[str]:
    kinds = defaultdict(list)
    for each in costs.consumers:
        kinds[each.key[:2]].append((each.cost, each.tokens, each.key[2]))
    return (name for own in kinds.values() for _, _, name in nlargest(_MOST_OF_A_KIND, own))


def _models(costs: Costs) -> Iterator[ModelUse]:
    for day in costs.days:
        _, cost, tokens = _total([amount for _, amount in day.amounts()])
        yield ModelUse(day.model or "unknown", day.requests, day.is_priced, cost, tokens)


def _total(amounts: list[Amount]) -> tuple[int, float, int]:
    return (
        sum(each.requests for each in amounts),
        round(sum(each.cost for each in amounts), _DIGITS),
        sum(each.input_tokens + each.output_tokens for each in amounts),
    )
