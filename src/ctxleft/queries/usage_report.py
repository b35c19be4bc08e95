"""A period's usage, divided in every way at once, for a page."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import date

import msgspec

from ctxleft.costs.causes import Spending, Tally
from ctxleft.costs.rates import Rates
from ctxleft.errors import SessionWarning
from ctxleft.index.record import Record
from ctxleft.queries.usage import (
    CauseShare,
    GroupBy,
    Usage,
    UsageGroup,
    causes_of,
    groups_of,
    usage_of,
)
from ctxleft.window.parts import NamedBy

PUBLIC_NAMERS = (NamedBy.CTXLEFT, NamedBy.CODEX)


class Day(msgspec.Struct, frozen=True, kw_only=True):
    number: int
    """The first day with a request is 1, and idle days are counted too."""
    date: date | None
    """An anonymous page has none."""
    totals: UsageGroup
    causes: list[CauseShare]


class UsageReport(msgspec.Struct, frozen=True, kw_only=True):
    """Text added here must be handled by `anonymised_usage`."""

    usage: Usage
    days: list[Day]
    projects: list[UsageGroup]
    models: list[UsageGroup]
    sessions: list[UsageGroup]
    public_names: frozenset[str]
    """These consumers were named by ctxleft or by Codex."""
    anonymous: bool = False


def usage_report(
    records: Iterable[Record], rates: Rates, warnings: list[SessionWarning]
) -> UsageReport:
    public_names: set[str] = set()

    def noting_names() -> Iterator[Record]:
        for record in records:
            named = (run for run in record.carried if run.named_by in PUBLIC_NAMERS)
            public_names.update(run.name for run in named)
            yield record

    tally = Tally(rates)
    usage = usage_of(noting_names(), None, None, None, warnings, tally)
    spendings = tally.spendings()
    return UsageReport(
        usage=usage,
        days=_days(spendings),
        projects=groups_of(spendings, GroupBy.PROJECT),
        models=groups_of(spendings, GroupBy.MODEL),
        sessions=groups_of(spendings, GroupBy.SESSION),
        public_names=frozenset(public_names),
    )


def _days(spendings: list[Spending]) -> list[Day]:
    by_day: dict[date, list[Spending]] = defaultdict(list)
    for each in spendings:
        by_day[each.day].append(each)
    return [
        Day(
            number=(day - spendings[0].day).days + 1,
            date=day,
            totals=groups_of(own, GroupBy.DAY)[0],
            causes=causes_of(own),
        )
        for day, own in by_day.items()
    ]
