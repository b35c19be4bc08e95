"""The overview says where the quota went: its totals, causes, consumers, groups and limits."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from enum import StrEnum
from functools import partial
from itertools import chain
from operator import attrgetter

import msgspec
from msgspec.structs import asdict, replace

from ctxleft.codex.projects import short_names
from ctxleft.costs.causes import Cause, ConsumerKey, DailyCost
from ctxleft.costs.period import Spending
from ctxleft.costs.rates import unpriced_name, user_rates_path
from ctxleft.costs.selection import Selection
from ctxleft.errors import SessionWarning, warning_fields
from ctxleft.queries.consumers import Consumers, UsageConsumer, UsagePart
from ctxleft.queries.times import timestamp
from ctxleft.quota.windows import WEEK_MINUTES, QuotaWindow, windows_of
from ctxleft.window.reading import PLAN_LIMIT

_EARLIER_WEEKS = 8
_EARLIER_MONTHS = 6


class GroupBy(StrEnum):
    DAY = "day"
    WEEK = "week"
    MONTH = "month"
    PROJECT = "project"
    SESSION = "session"
    MODEL = "model"


_CALENDAR: dict[GroupBy, Callable[[date], str]] = {
    GroupBy.DAY: str,
    GroupBy.WEEK: lambda day: str(day - timedelta(day.weekday())),
    GroupBy.MONTH: lambda day: f"{day:%Y-%m}",
}


class UsageTotals(msgspec.Struct, frozen=True, kw_only=True):
    sessions: int
    requests: int
    input_tokens: int
    """Input includes the cached tokens."""
    cached_input_tokens: int
    output_tokens: int
    cost_usd: float | None
    """The cost is at API rates and leaves out unpriced requests. With no others, it is null."""
    unpriced_requests: int


class UsageGroup(UsageTotals, frozen=True, kw_only=True):
    key: str
    """The day, the week's Monday, the month, the project, the session's id or the model."""
    project: str | None = None
    """Only a session has one."""
    parent_id: str | None = None
    """The session that started this sub-agent or reviewer. A parent's figures leave theirs out."""


class CauseShare(msgspec.Struct, frozen=True, kw_only=True):
    cause: Cause
    requests: int
    """How many requests had a share in the cause. For `cache_miss`, the number of large misses."""
    tokens: int
    """The causes' tokens add up to the input and output. A miss is a surcharge, and has none."""
    cost_usd: float | None
    share: float
    """The share is of the cost, or of the tokens where there is no cost."""


class LimitMove(msgspec.Struct, frozen=True, kw_only=True):
    """How one window of a limit moved within the period. Other machines move it too."""

    account: str | None
    limit: str
    limit_name: str | None
    window_minutes: int | None
    began_at: str
    from_percent: float
    to_percent: float
    read_at: str
    reached_at: str | None
    resets_at: str | None


class Usage(msgspec.Struct, frozen=True, kw_only=True):
    since: str | None
    until: str | None
    totals: UsageTotals
    causes: list[CauseShare]
    by: GroupBy | None
    groups: list[UsageGroup]
    consumers: list[UsageConsumer]
    """The costliest 20 consumers of each kind under each cause."""
    activities: list[UsageConsumer] = []
    """Each activity of the tool results is here, and so are its costliest 20 of each kind."""
    part: UsagePart | None = None
    project_names: dict[str, str] = {}
    """Each project has a short name, which is longer only where that tells two apart."""
    limits: list[LimitMove] = []
    weekly_limit: list[LimitMove]
    """The limits that are the plan's own weeks."""
    unpriced_models: list[str]
    warnings: list[str]
    warning_codes: list[str] = []


def usage_of(
    spending: Spending,
    since: datetime | None,
    until: datetime | None,
    by: GroupBy | None,
    warnings: list[SessionWarning],
    *,
    totals_only: bool = False,
    part: tuple[str, Callable[[ConsumerKey, dict[str, str]], str]] | None = None,
) -> Usage:
    """`part` is a text to look for, and what gives each row its name on the screen."""
    days = spending.days
    totals = _totals(days)
    consumers = Consumers(Spending() if totals_only else spending, partial(share_of, totals=totals))
    moves = list(map(_move, windows_of(spending.quota)))
    names = short_names(each.project for each in days if each.project)
    return Usage(
        since=since.isoformat(timespec="seconds") if since else None,
        until=until.isoformat(timespec="seconds") if until else None,
        totals=totals,
        causes=[] if totals_only else causes_of(days, totals),
        by=by,
        groups=groups_of(days, by) if by else [],
        consumers=consumers.costliest(),
        activities=consumers.by_activity(),
        part=consumers.part(part[0], lambda key: part[1](key, names)) if part else None,
        project_names=names,
        limits=moves,
        weekly_limit=[
            m for m in moves if (m.limit, m.window_minutes) == (PLAN_LIMIT, WEEK_MINUTES)
        ],
        unpriced_models=_unpriced_models(days),
        **warning_fields(sorted(warnings) + about_unpriced(days)),
    )


def over_calendar(selection: Selection, by: str | None) -> Selection:
    """Seven days would be a stump of a week or a month, so those reach back over whole ones."""
    if selection.since or selection.session or by not in (GroupBy.WEEK, GroupBy.MONTH):
        return selection
    day = (selection.until or datetime.now()).date()
    with suppress(ValueError, OverflowError, OSError):
        year, month = divmod(day.year * 12 + day.month - 1 - _EARLIER_MONTHS, 12)
        monday = day - timedelta(day.weekday(), weeks=_EARLIER_WEEKS)
        first = monday if by == GroupBy.WEEK else date(year, month + 1, 1)
        selection = replace(selection, since=datetime.combine(first, time()).astimezone())
    return selection


def about_unpriced(days: list[DailyCost]) -> list[SessionWarning]:
    names = {unpriced_name(each.model, each.unpriced_tier) for each in _without_rates(days)}
    if not names:
        return []
    message = f"No price is known for {', '.join(sorted(names))}, so the costs leave that use out."
    return [SessionWarning("unpriced_models", f"{message} Add one to {user_rates_path()}.")]


def _unpriced_models(days: list[DailyCost]) -> list[str]:
    return sorted({each.model or "unknown" for each in _without_rates(days)})


def _without_rates(days: list[DailyCost]) -> list[DailyCost]:
    return [each for each in days if not (each.is_priced or each.is_uncounted)]


def _totals(days: list[DailyCost]) -> UsageTotals:
    amounts = list(chain.from_iterable(map(attrgetter(*Cause), days)))
    is_unpriced = days and not any(each.is_priced for each in days)
    return UsageTotals(
        sessions=len({each.session_id for each in days}),
        requests=sum(each.requests for each in days),
        input_tokens=sum([amount.input_tokens for amount in amounts]),
        cached_input_tokens=round(sum([amount.cached_tokens for amount in amounts])),
        output_tokens=sum([amount.output_tokens for amount in amounts]),
        cost_usd=None if is_unpriced else sum([amount.cost for amount in amounts], 0.0),
        unpriced_requests=sum(each.requests for each in days if not each.is_priced),
    )


def share_of(cost: float, tokens: int, totals: UsageTotals) -> float:
    if totals.cost_usd:
        return cost / totals.cost_usd
    # Where the provider counted no input, the whole is not known.
    return tokens / (totals.input_tokens + totals.output_tokens) if totals.input_tokens else 0.0


def causes_of(days: list[DailyCost], totals: UsageTotals | None = None) -> list[CauseShare]:
    shares, totals = [], totals or _totals(days)
    for cause in Cause:
        amounts = [getattr(each, cause) for each in days]
        cost = sum([amount.cost for amount in amounts], 0.0)
        tokens = sum(amount.input_tokens + amount.output_tokens for amount in amounts)
        shares.append(
            CauseShare(
                cause=cause,
                requests=sum(amount.requests for amount in amounts),
                tokens=tokens,
                cost_usd=None if totals.cost_usd is None else cost,
                share=share_of(cost, tokens, totals),
            )
        )
    return shares


def groups_of(days: list[DailyCost], by: GroupBy) -> list[UsageGroup]:
    """Days, weeks and months come in order, and other groups with the costliest first."""
    members: dict[str, list[DailyCost]] = defaultdict(list)
    field = "session_id" if by is GroupBy.SESSION else by
    for each in days:
        key = _CALENDAR[by](each.day) if by in _CALENDAR else getattr(each, field)
        members[key or "unknown"].append(each)
    groups = [
        UsageGroup(
            key=key,
            project=group[-1].project if by is GroupBy.SESSION else None,
            parent_id=group[-1].parent_id if by is GroupBy.SESSION else None,
            **asdict(_totals(group)),
        )
        for key, group in members.items()
    ]
    if by not in _CALENDAR:
        groups.sort(key=lambda group: (-(group.cost_usd or 0), -group.input_tokens))
    return groups


def _move(window: QuotaWindow) -> LimitMove:
    return LimitMove(
        account=window.account,
        limit=window.limit,
        limit_name=window.name,
        window_minutes=window.minutes,
        began_at=timestamp(window.began_at),
        from_percent=window.from_percent,
        to_percent=window.used_percent,
        read_at=timestamp(window.read_at),
        reached_at=timestamp(window.reached_at) if window.reached_at else None,
        resets_at=timestamp(window.resets_at) if window.resets_at else None,
    )
