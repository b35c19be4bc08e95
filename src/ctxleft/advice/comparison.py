"""The sessions from before an applied change are compared with those that began after it."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import pairwise

import msgspec
from msgspec.structs import replace

from ctxleft.advice.changes import HOLD_POLLS, spares_prefix
from ctxleft.advice.effects import occasions, repeated_polls
from ctxleft.advice.history import History
from ctxleft.advice.replay import real_cost
from ctxleft.advice.work import Work
from ctxleft.costs.rates import Rates
from ctxleft.setup.applied import AppliedChange
from ctxleft.store.holds import read_holds
from ctxleft.window.reading import Mark

SESSIONS_TO_COMPARE = 5
LOOK_BACK = timedelta(days=30)
# An interrupt or a script's own wait can pass a setting by, and a stray request is no new model.
_NEARLY_ALL = 0.8


class PeriodSpending(msgspec.Struct, frozen=True, kw_only=True):
    """What the sessions on one side of a change spent."""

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
    in_force: bool = True
    """A change stays in force until the config says something else."""
    times_due: int = 0
    """Later sessions called for the change this often. A repeated poll calls for a hold."""
    times_acted: int = 0
    held_seconds: float | None = None
    """The holds of `hold-polls`, which `times_acted` counts, lasted this long in all."""
    took_effect: bool | None
    """The answer is null until a session has called for the change."""
    same_models: bool
    enough_history: bool
    """Without it, a difference says nothing."""
    cost_change: float | None
    """A step's cost moved by this share. It is null unless the three fields above are true."""
    before: PeriodSpending
    after: PeriodSpending


def compare_setting(change: AppliedChange, history: History, rates: Rates) -> Comparison:
    keys = [each.key for each in change.keys]
    reached = [w for w in history.sessions if not history.project_of(w).files_overriding(keys)]
    acted: list[bool] = []
    for work in _begun_since(change.time, reached):
        spares = spares_prefix(history.project_of(work).config)
        for each in change.keys:
            acted += occasions(work, each.key, each.new, limit_spares_prefix=spares)
    took_effect = sum(acted) >= _NEARLY_ALL * len(acted) if acted else None
    found = _compare(change.name, change.time, reached, rates, took_effect)
    found = replace(found, times_due=len(acted), times_acted=sum(acted))
    return found if change.is_in_force() else replace(found, in_force=False, cost_change=None)


def compare_holds(since: datetime, history: History, rates: Rates) -> Comparison:
    """The record of holds covers every Codex home, so only those of these sessions count."""
    ends = {work.session_id: work.requests[-1].seconds for work in history.sessions}
    holds = [h for h in read_holds(since.timestamp()) if h.began <= ends.get(h.thread_id, 0)]
    due = sum(map(repeated_polls, _begun_since(since, history.sessions)))
    found = _compare(
        HOLD_POLLS, since, history.sessions, rates, bool(holds) if holds or due else None
    )
    held = round(sum((hold.seconds for hold in holds), 0.0), 1)
    return replace(found, times_due=due, times_acted=len(holds), held_seconds=held)


def count_sessions(sessions: Sequence[Work]) -> int:
    """A sub-agent is more of the same piece of work, so it is no further evidence."""
    return len({work.session_id for work in sessions if not work.is_subagent})


def _begun_since(time: datetime, sessions: Sequence[Work]) -> list[Work]:
    return [work for work in sessions if work.requests[0].seconds >= time.timestamp()]


def _compare(
    name: str, time: datetime, sessions: Sequence[Work], rates: Rates, took_effect: bool | None
) -> Comparison:
    """A session that was open at the time is on neither side, since it kept its old settings."""
    moment, earliest = time.timestamp(), (time - LOOK_BACK).timestamp()
    before = _spending([w for w in sessions if earliest <= w.requests[-1].seconds < moment], rates)
    after = _spending(_begun_since(time, sessions), rates)
    old, new = before.cost_per_step_usd or 0, after.cost_per_step_usd or 0
    enough = min(before.sessions, after.sessions) >= SESSIONS_TO_COMPARE and min(old, new) > 0
    same_models = _have_same_models(before, after)
    return Comparison(
        name=name,
        applied_at=time,
        took_effect=took_effect,
        same_models=same_models,
        enough_history=enough,
        cost_change=round(new / old - 1, 4) if took_effect and same_models and enough else None,
        before=before,
        after=after,
    )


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
