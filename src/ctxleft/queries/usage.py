"""The overview says where the quota went: its totals, causes, consumers, groups and week."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from heapq import nlargest
from itertools import chain
from operator import attrgetter

import msgspec
from msgspec.structs import asdict

from ctxleft.costs.causes import Cause, Consumed, ConsumerKey, ConsumerKind, Costs, DailyCost
from ctxleft.costs.rates import user_rates_path
from ctxleft.errors import SessionWarning, warning_fields
from ctxleft.window.reading import PLAN_LIMIT, QuotaReading

MOST_CONSUMERS = 20
_WEEK_MINUTES = range(7 * 24 * 60 - 5, 7 * 24 * 60 + 6)
# Codex works the time of a reset out anew for each response, so it wavers.
_SAME_RESET_SECONDS = timedelta(hours=1).total_seconds()


class GroupBy(StrEnum):
    DAY = "day"
    PROJECT = "project"
    SESSION = "session"
    MODEL = "model"


class UsageTotals(msgspec.Struct, frozen=True, kw_only=True):
    sessions: int
    requests: int
    input_tokens: int
    """They include the cached ones."""
    cached_input_tokens: int
    output_tokens: int
    cost_usd: float | None
    """It is at API rates and leaves out unpriced requests. It is null where all are unpriced."""
    unpriced_requests: int


class UsageGroup(UsageTotals, frozen=True, kw_only=True):
    key: str
    """This is the day, the project's directory, the session's id or the model."""
    project: str | None = None
    """Only a session has one."""


class CauseShare(msgspec.Struct, frozen=True, kw_only=True):
    cause: Cause
    requests: int
    """This many had a share in it. For `cache_miss` it counts the large misses."""
    tokens: int
    """They add up to the input and output. A miss has none: it is a surcharge on the others'."""
    cost_usd: float | None
    share: float
    """It is a share of the cost, or of the tokens where there is no cost."""


class UsageConsumer(msgspec.Struct, frozen=True, kw_only=True):
    cause: Cause
    kind: ConsumerKind
    name: str
    project: str | None
    """Only a file has one."""
    times: int
    """It counts runs, polls, misses or a project's requests, or times that a part was set up."""
    sessions: int
    tokens: int
    """These are its share of its cause's, which has none of the requests that only waited."""
    carried_tokens: int
    """A result or a fixed part was re-sent this many, in requests of any kind."""
    cost_usd: float | None
    """It is null where only unpriced requests held it."""
    share: float
    """It is a share of the whole, as a cause's is."""


class WeekMove(msgspec.Struct, frozen=True, kw_only=True):
    """The account's weekly limit moved so between two resets. Other machines move it too."""

    from_percent: float
    to_percent: float
    resets_at: str | None


class Usage(msgspec.Struct, frozen=True, kw_only=True):
    since: str | None
    until: str | None
    totals: UsageTotals
    causes: list[CauseShare]
    by: GroupBy | None
    groups: list[UsageGroup]
    consumers: list[UsageConsumer]
    """These are the costliest 20 of each kind under each cause."""
    weekly_limit: list[WeekMove]
    unpriced_models: list[str]
    warnings: list[str]
    warning_codes: list[str] = []


def usage_of(
    costs: list[Costs],
    since: datetime | None,
    until: datetime | None,
    by: GroupBy | None,
    warnings: list[SessionWarning],
    *,
    totals_only: bool = False,
) -> Usage:
    days = daily_costs(costs)
    totals = _totals(days)
    return Usage(
        since=since.isoformat(timespec="seconds") if since else None,
        until=until.isoformat(timespec="seconds") if until else None,
        totals=totals,
        causes=[] if totals_only else causes_of(days),
        by=by,
        groups=groups_of(days, by) if by else [],
        consumers=[] if totals_only else list(_consumers(costs, days, totals)),
        weekly_limit=_week_moves([seen for each in costs for seen in each.quota if _is_week(seen)]),
        unpriced_models=_unpriced_models(days),
        **warning_fields(sorted(warnings) + about_unpriced(days)),
    )


def daily_costs(costs: list[Costs]) -> list[DailyCost]:
    days = (day for each in costs for day in each.days)
    return sorted(days, key=attrgetter("day", "session_id", "model"))


def about_unpriced(days: list[DailyCost]) -> list[SessionWarning]:
    if not (models := _unpriced_models(days)):
        return []
    message = f"No price is known for {', '.join(models)}, so the costs leave that use out."
    return [SessionWarning("unpriced_models", f"{message} Add one to {user_rates_path()}.")]


def _unpriced_models(days: list[DailyCost]) -> list[str]:
    return sorted({each.model or "unknown" for each in days if not each.is_priced})


def _totals(days: list[DailyCost]) -> UsageTotals:
    amounts = [amount for each in days for _, amount in each.amounts()]
    is_unpriced = days and not any(each.is_priced for each in days)
    return UsageTotals(
        sessions=len({each.session_id for each in days}),
        requests=sum(each.requests for each in days),
        input_tokens=sum(amount.input_tokens for amount in amounts),
        cached_input_tokens=round(sum(amount.cached_tokens for amount in amounts)),
        output_tokens=sum(amount.output_tokens for amount in amounts),
        cost_usd=None if is_unpriced else sum((amount.cost for amount in amounts), 0.0),
        unpriced_requests=sum(each.requests for each in days if not each.is_priced),
    )


def _share(cost: float, tokens: int, totals: UsageTotals) -> float:
    if totals.cost_usd:
        return cost / totals.cost_usd
    return tokens / max(1, totals.input_tokens + totals.output_tokens)


def causes_of(days: list[DailyCost]) -> list[CauseShare]:
    shares, totals = [], _totals(days)
    for cause in Cause:
        amounts = [getattr(each, cause) for each in days]
        cost = sum((amount.cost for amount in amounts), 0.0)
        tokens = sum(amount.input_tokens + amount.output_tokens for amount in amounts)
        shares.append(
            CauseShare(
                cause=cause,
                requests=sum(amount.requests for amount in amounts),
                tokens=tokens,
                cost_usd=None if totals.cost_usd is None else cost,
                share=_share(cost, tokens, totals),
            )
        )
    return shares


def _projects(days: list[DailyCost]) -> Iterator[tuple[str, Consumed]]:
    for each in days:
        for cause, amount in each.amounts():
            if amount.requests or amount.cost:
                key = cause, ConsumerKind.PROJECT, each.project or "unknown", None
                tokens = amount.input_tokens + amount.output_tokens
                yield each.session_id, Consumed(key, amount.cost, tokens, 0, amount.requests)


def _consumers(
    costs: list[Costs], days: list[DailyCost], totals: UsageTotals
) -> Iterator[UsageConsumer]:
    found: dict[ConsumerKey, Consumed] = {}
    sessions: dict[ConsumerKey, set[str]] = defaultdict(set)
    named = ((each.session_id, consumed) for each in costs for consumed in each.consumers)
    for session_id, more in chain(named, _projects(days)):
        consumed = found.get(more.key) or found.setdefault(more.key, Consumed(more.key))
        consumed.cost += more.cost
        consumed.tokens += more.tokens
        consumed.carried_tokens += more.carried_tokens
        consumed.times += more.times
        sessions[more.key].add(session_id)

    def size(key: ConsumerKey) -> tuple[float, int, str]:
        return round(found[key].cost, 9), found[key].tokens, key[2]

    by_kind: dict[tuple[Cause, ConsumerKind], list[ConsumerKey]] = defaultdict(list)
    for key, consumed in found.items():
        if consumed.cost > 0 or consumed.tokens > 0:
            by_kind[key[:2]].append(key)
    for cause in Cause:
        kept = [nlargest(MOST_CONSUMERS, by_kind[cause, kind], size) for kind in ConsumerKind]
        for key in sorted((key for keys in kept for key in keys), key=size, reverse=True):
            consumed = found[key]
            yield UsageConsumer(
                cause=cause,
                kind=key[1],
                name=str(key[2]),
                project=key[3],
                times=consumed.times,
                sessions=len(sessions[key]),
                carried_tokens=consumed.carried_tokens,
                tokens=consumed.tokens,
                cost_usd=consumed.cost or None,
                share=_share(consumed.cost, consumed.tokens, totals),
            )


def groups_of(days: list[DailyCost], by: GroupBy) -> list[UsageGroup]:
    """Days come in order, and other groups with the costliest first."""
    members: dict[str, list[DailyCost]] = defaultdict(list)
    field = "session_id" if by is GroupBy.SESSION else by
    for each in days:
        members[str(getattr(each, field) or "unknown")].append(each)
    groups = [
        UsageGroup(
            key=key,
            project=group[-1].project if by is GroupBy.SESSION else None,
            **asdict(_totals(group)),
        )
        for key, group in members.items()
    ]
    if by is not GroupBy.DAY:
        groups.sort(key=lambda group: (-(group.cost_usd or 0), -group.input_tokens))
    return groups


def _is_week(reading: QuotaReading) -> bool:
    return reading.limit == PLAN_LIMIT and reading.window_minutes in _WEEK_MINUTES


def _week_moves(seen: list[QuotaReading]) -> list[WeekMove]:
    """Sessions that run side by side report late, so a lower figure alone shows no reset."""
    weeks: list[list[QuotaReading]] = []
    for each in sorted(seen, key=lambda each: (each.at, each.used_percent)):
        week = next((week for week in reversed(weeks) if _is_same_week(week[-1], each)), None)
        if week is None or (each.resets_at is None and week is not weeks[-1]):
            weeks.append([each])
        else:
            week.append(each)
    moves = [
        WeekMove(
            from_percent=week[0].used_percent,
            to_percent=max(each.used_percent for each in week),
            resets_at=_timestamp(week[-1].resets_at),
        )
        for week in weeks
    ]
    # An unused week has not begun, and its reset keeps moving.
    return [move for move in moves[:-1] if move.to_percent] + moves[-1:]


def _is_same_week(earlier: QuotaReading, later: QuotaReading) -> bool:
    if earlier.resets_at is None or later.resets_at is None:
        return earlier.resets_at == later.resets_at and later.used_percent >= earlier.used_percent
    return abs(later.resets_at - earlier.resets_at) <= _SAME_RESET_SECONDS


def _timestamp(seconds: float | None) -> str | None:
    try:
        return datetime.fromtimestamp(round(seconds), UTC).isoformat() if seconds else None
    except (ValueError, OverflowError, OSError):
        return None
