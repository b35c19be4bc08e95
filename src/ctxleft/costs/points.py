"""A window's points are shared among the requests that came between its readings."""

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from operator import attrgetter
from statistics import median
from typing import NamedTuple

import msgspec

from ctxleft.costs.causes import cause_weights
from ctxleft.costs.rates import Rates
from ctxleft.index.record import Record
from ctxleft.quota.series import Series, limits_by_model
from ctxleft.quota.windows import ROUNDING_POINTS, QuotaWindow
from ctxleft.window.reading import PLAN_LIMIT

# A point's price wavers this much within a window. A greater rise was not ours alone.
_WAVERING = 2
_FEWEST_PRICES = 3
_PAUSE_SECONDS = 10 * 60
_OPENING_SECONDS = 2 * 60
_AT = attrgetter("at")


class Spent(msgspec.Struct, array_like=True, gc=False):
    """What one request spent."""

    at: float
    session_id: str
    limit: str
    input_tokens: int
    cached_input_tokens: int
    output_tokens: int
    cost: float | None
    weight: float
    """How much a plan charges for the request, compared with others."""
    causes: tuple[float, ...]
    """Each cause's share of the weight, in the order of `Cause`."""


class SpentRequests(msgspec.Struct, array_like=True):
    requests: list[Spent]


class Charged(NamedTuple):
    within: list[tuple[Spent, float]]
    """Each request has its estimated points."""
    on_credits: list[Spent]


Rollout = tuple[list[Series], list[Spent]]


def spending_of(record: Record, rates: Rates) -> SpentRequests:
    limits, session_id = limits_by_model(record), record.heading.session.id
    requests = [
        Spent(
            request.seconds,
            session_id,
            limits.get(request.model, PLAN_LIMIT),
            request.usage.input_tokens,
            request.usage.cached_input_tokens,
            request.usage.output_tokens,
            rates.cost_of(request),
            sum(weights),
            weights,
        )
        for request, weights in cause_weights(record, rates)
    ]
    return SpentRequests(sorted(requests, key=_AT))


def shares_of(windows: list[QuotaWindow], rollouts: list[Rollout]) -> dict[QuotaWindow, Charged]:
    """A request past any of its limits runs on credits, and so takes no points from the others."""
    members: dict[QuotaWindow, dict[int, Spent]] = defaultdict(dict)
    for window, requests in _members(windows, rollouts):
        members[window] |= {id(request): request for request in requests}
    on_credits = {
        id(request)
        for window, requests in members.items()
        if (reached_at := window.reached_at) is not None
        for request in requests.values()
        if request.at > reached_at
    }
    shares = {}
    for window in windows:
        requests = sorted(members[window].values(), key=_AT)
        within = [request for request in requests if id(request) not in on_credits]
        past = [request for request in requests if id(request) in on_credits]
        shares[window] = Charged(list(zip(within, _points(window, within), strict=True)), past)
    return shares


def _members(
    windows: list[QuotaWindow], rollouts: list[Rollout]
) -> Iterator[tuple[QuotaWindow, list[Spent]]]:
    window_of = {id(series): window for window in windows for series in window.series}
    charged = {PLAN_LIMIT, *(series.charged_to for each, _ in rollouts for series in each)}
    for own_series, requests in rollouts:
        read = [(window_of[id(each)], each) for each in own_series if id(each) in window_of]
        for window, series in read:
            # A limit that is no model's own is taken to count what the plan's does.
            if series.charged_to == (window.limit if window.limit in charged else PLAN_LIMIT):
                start = max(series.since, window.began_at - _PAUSE_SECONDS)
                yield window, _between(requests, start, series.until, series.charged_to)
        if any(window.limit != PLAN_LIMIT for window, _ in read):
            # A rollout keeps only the last of a response's limits.
            plans = [window for window, _ in read if window.limit == PLAN_LIMIT] or [
                w for w in windows if w.limit == PLAN_LIMIT and w.may_share_account(read[0][0])
            ]
            for window in plans:
                yield window, _between(requests, window.began_at, window.ends_at, PLAN_LIMIT)


def _between(requests: list[Spent], start: float, end: float, limit: str) -> list[Spent]:
    first, last = (bisect_left(requests, at, key=_AT) for at in (start, end))
    return [request for request in requests[first:last] if request.limit == limit]


class _Step(NamedTuple):
    """The window rose by `points` over these requests."""

    requests: list[Spent]
    points: float
    weight: float
    is_watched: bool
    """Readings came all along, so little could have been used unseen."""


def _points(window: QuotaWindow, requests: list[Spent]) -> Iterator[float]:
    """What the requests of a rise cannot explain, at the window's usual price, goes to none."""
    steps = list(_steps(window, requests))
    usual = _usual_price(steps)
    highest, first = usual, steps[0]
    # With no price to judge by, the requests that opened the window show how high one can be.
    if not usual and first.weight and requests[0].at - window.began_at < _OPENING_SECONDS:
        highest = (first.points + ROUNDING_POINTS) / first.weight
    for before, step in pairwise([_Step([], 0, 0, False), *steps]):
        # A reading can come late, and show what the requests of the step before used.
        most = ROUNDING_POINTS + _WAVERING * highest * (before.weight + step.weight)
        points = step.points if step.points <= most else usual * step.weight
        yield from (points * each.weight / (step.weight or 1) for each in step.requests)


def _usual_price(steps: list[_Step]) -> float:
    """Where requests are few and far apart, several unwatched rises have to serve."""
    priced = [step for step in steps if step.points and step.weight]
    watched = [step for step in priced if step.is_watched]
    weight = sum(step.weight for step in watched)
    is_sparse = 2 * weight < sum(step.weight for step in priced) and len(priced) > _FEWEST_PRICES
    chosen = priced if is_sparse else watched
    if len(chosen) < _FEWEST_PRICES:  # One of so few may have only tipped a point over.
        return sum(step.points for step in watched) / (weight or 1)
    return median(step.points / step.weight for step in chosen)


def _steps(window: QuotaWindow, requests: list[Spent]) -> Iterator[_Step]:
    last = 0
    for (_, before), (at, used) in pairwise([(-math.inf, 0), *window.rises]):
        first, last = last, bisect_right(requests, at, key=_AT)
        earlier = bisect_left(window.levels, (at, used))
        is_watched = earlier > 0 and at - window.levels[earlier - 1][0] < _PAUSE_SECONDS
        own = requests[first:last]
        yield _Step(own, used - before, sum(each.weight for each in own), is_watched)
    yield _Step(requests[last:], 0, 0, False)  # No reading shows these yet.
