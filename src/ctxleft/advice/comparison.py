"""The sessions from before an applied change are compared with those that began after it."""

from collections.abc import Sequence
from datetime import datetime, timedelta

import msgspec

from ctxleft.advice.replay import real_cost
from ctxleft.advice.work import Work
from ctxleft.costs.rates import Rates
from ctxleft.setup.applied import AppliedChange
from ctxleft.window.reading import Mark

SESSIONS_TO_COMPARE = 5
LOOK_BACK = timedelta(days=30)


class PeriodSpending(msgspec.Struct, frozen=True, kw_only=True):
    """The sessions on one side of a change spent this."""

    sessions: int
    requests: int
    polls: int
    compactions: int
    cost_per_step_usd: float | None
    """A step is a request that neither polls nor compacts. The steps bear the cost of those too."""


class Comparison(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    applied_at: datetime
    in_force: bool
    """It is false once the config says something else."""
    enough_history: bool
    """Without it, a difference says nothing."""
    before: PeriodSpending
    after: PeriodSpending


def compare(change: AppliedChange, sessions: Sequence[Work], rates: Rates) -> Comparison:
    """A session that was open at the time is on neither side, since it kept its old settings."""
    moment, earliest = change.time.timestamp(), (change.time - LOOK_BACK).timestamp()
    before = _side([r for r in sessions if earliest <= r.requests[-1].seconds < moment], rates)
    after = _side([r for r in sessions if r.requests[0].seconds >= moment], rates)
    return Comparison(
        name=change.name,
        applied_at=change.time,
        in_force=change.is_in_force(),
        enough_history=all(
            side.sessions >= SESSIONS_TO_COMPARE and side.cost_per_step_usd
            for side in (before, after)
        ),
        before=before,
        after=after,
    )


def count_sessions(sessions: Sequence[Work]) -> int:
    """A sub-agent is more of the same piece of work, so it is no further evidence."""
    return len({work.session_id for work in sessions if not work.is_subagent})


def _side(sessions: Sequence[Work], rates: Rates) -> PeriodSpending:
    requests = [request for work in sessions for request in work.requests]
    steps = sum(not (request.poll or request.is_compaction) for request in requests)
    cost = sum(real_cost(request, rates) for request in requests)
    return PeriodSpending(
        sessions=count_sessions(sessions),
        requests=len(requests),
        polls=sum(request.poll is not None for request in requests),
        compactions=sum(Mark.COMPACTION in request.marks for request in requests),
        cost_per_step_usd=round(cost / steps, 6) if steps else None,
    )
