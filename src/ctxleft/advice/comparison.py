"""The sessions from before an applied change are compared with those that began after it."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import pairwise

import msgspec

from ctxleft.advice.changes import spares_prefix
from ctxleft.advice.effects import occasions
from ctxleft.advice.history import History
from ctxleft.advice.replay import real_cost
from ctxleft.advice.work import Work
from ctxleft.costs.rates import Rates
from ctxleft.setup.applied import AppliedChange
from ctxleft.window.reading import Mark

SESSIONS_TO_COMPARE = 5
LOOK_BACK = timedelta(days=30)
# An interrupt or a script's own wait can pass a setting by, and a stray request is no new model.
_NEARLY_ALL = 0.8


class PeriodSpending(msgspec.Struct, frozen=True, kw_only=True):
    """The sessions on one side of a change spent this."""

    sessions: int
    requests: int
    polls: int
    polls_per_waiting_minute: float | None
    compactions: int
    largest_request_tokens: int
    models: dict[str, int]
    """Each model had this many requests. The most used comes first."""
    cost_per_step_usd: float | None
    """A step is a request that neither polls nor compacts. The steps bear the cost of those too."""


class Comparison(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    applied_at: datetime
    in_force: bool
    """It is false once the config says something else."""
    times_due: int
    times_acted: int
    """Later sessions called for the change `times_due` times, and it acted in these."""
    took_effect: bool | None
    """It is null until a session has called for the change."""
    same_models: bool
    enough_history: bool
    """Without it, a difference says nothing."""
    cost_change: float | None
    """A step's cost moved by this share. It takes all three of the fields above."""
    before: PeriodSpending
    after: PeriodSpending


def compare_setting(change: AppliedChange, history: History, rates: Rates) -> Comparison:
    keys = [each.key for each in change.keys]
    reached = [w for w in history.sessions if not history.project_of(w).files_overriding(keys)]
    earlier, later = _sides(reached, change.time)
    acted: list[bool] = []
    for work in later:
        spares = spares_prefix(history.project_of(work).config)
        for each in change.keys:
            acted += occasions(work, each.key, each.new, limit_spares_prefix=spares)
    before, after = _spending(earlier, rates), _spending(later, rates)
    took_effect = sum(acted) >= _NEARLY_ALL * len(acted) if acted else None
    same_models, enough = _have_same_models(before, after), _are_enough(before, after)
    in_force, old, new = change.is_in_force(), before.cost_per_step_usd, after.cost_per_step_usd
    is_fair = in_force and took_effect and same_models and enough
    return Comparison(
        name=change.name,
        applied_at=change.time,
        in_force=in_force,
        times_due=len(acted),
        times_acted=sum(acted),
        took_effect=took_effect,
        same_models=same_models,
        enough_history=enough,
        cost_change=round(new / old - 1, 4) if is_fair and old and new else None,
        before=before,
        after=after,
    )


def count_sessions(sessions: Sequence[Work]) -> int:
    """A sub-agent is more of the same piece of work, so it is no further evidence."""
    return len({work.session_id for work in sessions if not work.is_subagent})


def _sides(sessions: Sequence[Work], time: datetime) -> tuple[list[Work], list[Work]]:
    """A session that was open at the time is on neither side, since it kept its old settings."""
    moment, earliest = time.timestamp(), (time - LOOK_BACK).timestamp()
    earlier = [work for work in sessions if earliest <= work.requests[-1].seconds < moment]
    return earlier, [work for work in sessions if work.requests[0].seconds >= moment]


def _are_enough(*sides: PeriodSpending) -> bool:
    return all(side.sessions >= SESSIONS_TO_COMPARE and side.cost_per_step_usd for side in sides)


def _have_same_models(before: PeriodSpending, after: PeriodSpending) -> bool:
    shares = (
        min(count / before.requests, after.models[model] / after.requests)
        for model, count in before.models.items()
        if model in after.models
    )
    return not (before.requests and after.requests) or sum(shares) >= _NEARLY_ALL


def _spending(sessions: Sequence[Work], rates: Rates) -> PeriodSpending:
    requests = [request for work in sessions for request in work.requests]
    steps = sum(not (request.poll or request.is_compaction) for request in requests)
    cost = sum(real_cost(request, rates) for request in requests)
    waits = [
        following.seconds - request.seconds
        for work in sessions
        for request, following in pairwise(work.requests)
        if request.poll and request.turn == following.turn
    ]
    return PeriodSpending(
        sessions=count_sessions(sessions),
        requests=len(requests),
        polls=sum(request.poll is not None for request in requests),
        polls_per_waiting_minute=round(60 * len(waits) / sum(waits), 2) if sum(waits) > 0 else None,
        compactions=sum(Mark.COMPACTION in request.marks for request in requests),
        largest_request_tokens=max((each.usage.input_tokens for each in requests), default=0),
        models=dict(Counter(request.model for request in requests).most_common()),
        cost_per_step_usd=round(cost / steps, 6) if steps else None,
    )
