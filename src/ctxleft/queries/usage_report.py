"""A period's usage, divided in every way at once, for a page."""

from collections import defaultdict
from datetime import date

import msgspec

from ctxleft.costs.causes import Costs, DailyCost
from ctxleft.errors import SessionWarning
from ctxleft.queries.usage import (
    CauseShare,
    GroupBy,
    Usage,
    UsageGroup,
    causes_of,
    daily_costs,
    groups_of,
    usage_of,
)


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


def usage_report(costs: list[Costs], warnings: list[SessionWarning]) -> UsageReport:
    daily = daily_costs(costs)
    public_names = (one.key[2] for each in costs for one in each.consumers if one.is_public)
    return UsageReport(
        usage=usage_of(costs, None, None, None, warnings),
        days=_days(daily),
        projects=groups_of(daily, GroupBy.PROJECT),
        models=groups_of(daily, GroupBy.MODEL),
        sessions=groups_of(daily, GroupBy.SESSION),
        public_names=frozenset(public_names),
    )


def _days(daily: list[DailyCost]) -> list[Day]:
    by_day: dict[date, list[DailyCost]] = defaultdict(list)
    for each in daily:
        by_day[each.day].append(each)
    return [
        Day(
            number=(day - daily[0].day).days + 1,
            date=day,
            totals=groups_of(own, GroupBy.DAY)[0],
            causes=causes_of(own),
        )
        for day, own in by_day.items()
    ]
