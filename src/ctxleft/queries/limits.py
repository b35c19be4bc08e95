"""The limits say how much of each window is used, who used it, and when it will run out."""

import math
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

import msgspec

from ctxleft.costs.causes import Cause
from ctxleft.costs.period import Period
from ctxleft.costs.points import Charged, Spent, SpentRequests, shares_of, spending_of
from ctxleft.costs.rates import Rates
from ctxleft.costs.selection import Selection
from ctxleft.errors import CtxleftError, SessionWarning, warning_fields
from ctxleft.index.index import Index
from ctxleft.index.locate import EXAMPLE
from ctxleft.index.record import Depth, Heading, Record
from ctxleft.queries.times import timestamp
from ctxleft.queries.usage import UsageTotals
from ctxleft.quota.forecast import Outlook, forecast
from ctxleft.quota.series import Series, series_of
from ctxleft.quota.windows import ACTIVE_SECONDS, WEEK_MINUTES, QuotaWindow, windows_of
from ctxleft.window.reading import DAY_SECONDS, PLAN_LIMIT

_LONGEST_WINDOW_DAYS = 31
_PLAN_UNREAD = SessionWarning(
    "plan_unread", "No session holds a reading of the plan's own limit: try --refresh."
)


class CausePoints(msgspec.Struct, frozen=True, kw_only=True):
    cause: Cause
    points: float


class LimitSession(msgspec.Struct, frozen=True, kw_only=True):
    id: str
    project: str | None
    parent_id: str | None
    points: float
    """A point is one percent of the limit. A session's share is an estimate."""
    waiting_points: float
    """The session's points that went on waiting for commands."""
    requests: int
    requests_on_credits: int
    last_request_at: str
    is_active: bool
    """The session made a request in the last five minutes."""
    is_running: bool
    """The session is active, and its turn is not known to have ended."""


class LimitWindow(msgspec.Struct, frozen=True, kw_only=True):
    account: str | None
    """Older rollouts name none."""
    plan: str | None
    limit: str
    """The plan's own allowance is `codex`, and a model's has another name."""
    limit_name: str | None
    window_minutes: int | None
    began_at: str
    resets_at: str | None
    is_current: bool
    is_in_use: bool
    """It is false once later requests have gone to another account, plan or model instead."""
    from_percent: float
    """The first reading on this machine."""
    used_percent: float
    read_at: str
    reached_at: str | None
    outlook: Outlook
    runs_out_at: tuple[str, str] | None
    """The earliest and the latest moment, by estimate."""
    within: UsageTotals
    past_limit: UsageTotals
    """The requests that came past this limit or another, and used no points."""
    lacks_credits: bool
    """The account had none, so what came past a limit was not paid for with credits."""
    sessions: list[LimitSession]
    """The active ones come first, and then those with the most points."""
    elsewhere_points: float
    """Points that no request here explains. With the sessions' they add up to `used_percent`."""
    causes: list[CausePoints]


class Limits(msgspec.Struct, frozen=True, kw_only=True):
    at: str
    since: str | None
    windows: list[LimitWindow]
    """Of current windows, the first to run out leads. Past ones come in order."""
    last_read_at: str | None
    """No recent session has a reading where this is null."""
    warnings: list[str]
    warning_codes: list[str] = []


class _Read(msgspec.Struct, array_like=True):
    series: list[Series]


class Quota:
    """A quota has the windows of some rollouts as they were known at one moment.

    The windows need no more than each rollout's requests. `asked` is what Codex says of them now.
    """

    def __init__(
        self,
        period: Period,
        at: datetime | None = None,
        since: datetime | None = None,
        asked: Sequence[Series] = (),
    ) -> None:
        self._period, self._at, self._since = period, at, since
        self.now = at.timestamp() if at else time.time()
        self._series = {
            path: (heading, [each.between(-math.inf, period.end) for each in read.series])
            for path, heading, read in period.derived(Depth.REQUESTS, "", _read, _Read)
        }
        self.has_sessions = bool(self._series)
        self._all = windows_of([*(s for _, own in self._series.values() for s in own), *asked])
        start = since.timestamp() if since else math.inf
        self.windows = [w for w in self._all if w.read_at >= start or self.now < w.ends_at]

    @classmethod
    def read(
        cls,
        index: Index,
        at: datetime | None = None,
        since: datetime | None = None,
        asked: Sequence[Series] = (),
    ) -> "Quota":
        """Few plans have a window longer than a week, so a week of sessions is tried first."""
        end = (at or datetime.now(UTC)).timestamp()
        start = since.timestamp() if since else end
        if start > end:
            raise CtxleftError(f"that period begins {'after it ends' if at else 'in the future'}")
        until = at and at + timedelta.resolution
        for days in 7, _LONGEST_WINDOW_DAYS:
            earliest = datetime.fromisoformat(timestamp(start - days * DAY_SECONDS))
            quota = cls(Period.of(index, Selection(earliest, until)), at, since, asked)
            if quota.windows and all((each.minutes or 0) <= WEEK_MINUTES for each in quota._all):
                break
        return quota

    @classmethod
    def of_example(cls, index: Index) -> "Quota":
        end = index.heading(str(EXAMPLE), Depth.REQUESTS).session.updated_at
        return cls(Period.of_session(index, EXAMPLE), datetime.fromisoformat(end or ""))

    def limits(
        self, rates: Rates, warnings: Sequence[SessionWarning] = (), *, with_causes: bool = True
    ) -> Limits:
        """Only the causes need the windows' sessions to be folded in full."""
        shares = self._shares(rates, Depth.ITEMS if with_causes else Depth.REQUESTS)
        headings = {heading.session.id: heading for heading, _ in reversed(self._series.values())}
        windows = [self._window(each, shares[each], headings, with_causes) for each in self.windows]
        if windows and all(each.limit != PLAN_LIMIT for each in self._all) and not self._at:
            warnings = [*warnings, _PLAN_UNREAD]
        return Limits(
            at=timestamp(self.now),
            since=timestamp(self._since.timestamp()) if self._since else None,
            windows=windows if self._since else sorted(windows, key=_urgency),
            last_read_at=max((timestamp(each.read_at) for each in self._all), default=None),
            **warning_fields([*warnings, *sorted(self._period.warnings)]),
        )

    def weekly_points(self, rates: Rates) -> dict[tuple[str, float], float]:
        """Returns the points of the plan's week that each session used at each moment."""
        points: dict[tuple[str, float], float] = defaultdict(float)
        shares = self._shares(rates, Depth.REQUESTS)
        for window in self.windows:
            if (window.limit, window.minutes) == (PLAN_LIMIT, WEEK_MINUTES):
                for request, used in shares[window].within:
                    points[request.session_id, request.at] += used
        return points

    def _shares(self, rates: Rates, depth: Depth) -> dict[QuotaWindow, Charged]:
        period, began_at = self._period, min((w.began_at for w in self.windows), default=math.inf)
        period.paths = [
            path
            for path, (_, series) in self._series.items()
            if any(each.levels and each.levels[-1][0] >= began_at for each in series)
        ]
        spent = period.derived(
            depth, str(rates.checksum), partial(spending_of, rates=rates), SpentRequests
        )
        rollouts = [
            (self._series[path][1], [each for each in own.requests if each.at < period.end])
            for path, _, own in spent
        ]
        return shares_of(self._all, rollouts)

    def _window(
        self, window: QuotaWindow, shares: Charged, headings: dict[str, Heading], with_causes: bool
    ) -> LimitWindow:
        own: dict[str, Charged] = defaultdict(lambda: Charged([], []))
        for share in shares.within:
            own[share[0].session_id].within.append(share)
        for request in shares.on_credits:
            own[request.session_id].on_credits.append(request)
        is_current = self.now < window.ends_at
        sessions = [self._session(headings[id], each, is_current) for id, each in own.items()]
        sessions.sort(key=lambda each: (not each.is_active, -each.points, -each.requests, each.id))
        outlook, runs_out_at = forecast(window, self.now)
        causes = [_cause_points(cause, shares) for cause in Cause] if with_causes else []
        return LimitWindow(
            account=window.account,
            plan=window.plan,
            limit=window.limit,
            limit_name=window.name,
            window_minutes=window.minutes,
            began_at=timestamp(window.began_at),
            resets_at=timestamp(window.resets_at) if window.resets_at else None,
            is_current=is_current,
            is_in_use=is_current and window.is_in_use,
            from_percent=window.from_percent,
            used_percent=window.used_percent,
            read_at=timestamp(window.read_at),
            reached_at=timestamp(window.reached_at) if window.reached_at else None,
            outlook=outlook,
            runs_out_at=runs_out_at and (timestamp(runs_out_at[0]), timestamp(runs_out_at[1])),
            within=_totals([request for request, _ in shares.within]),
            past_limit=_totals(shares.on_credits),
            lacks_credits=window.lacks_credits,
            sessions=sessions,
            elsewhere_points=max(
                0, round(window.used_percent - sum(s.points for s in sessions), 9)
            ),
            causes=sorted(causes, key=lambda each: -each.points),
        )

    def _session(self, heading: Heading, shares: Charged, is_current: bool) -> LimitSession:
        last = max(each.at for each in (*(s[0] for s in shares.within[-1:]), *shares.on_credits))
        is_active = is_current and self.now - last < ACTIVE_SECONDS
        return LimitSession(
            id=heading.session.id,
            project=self._period.project_of(heading),
            parent_id=heading.session.parent_id,
            points=sum(points for _, points in shares.within),
            waiting_points=_cause_points(Cause.WAITING, shares).points,
            requests=len(shares.within) + len(shares.on_credits),
            requests_on_credits=len(shares.on_credits),
            last_request_at=timestamp(last),
            is_active=is_active,
            is_running=is_active and _is_mid_turn(heading, self._period.end),
        )


def ask_codex(program: str | None = None) -> tuple[list[Series], list[SessionWarning]]:
    """Returns what the provider says of the limits now, or else why it says nothing."""
    from ctxleft.codex.account import ask_limits
    from ctxleft.codex.process import find_codex

    try:
        account, readings = ask_limits(find_codex(program))
        if not readings:
            raise CtxleftError("Codex knows of no limit on this account")
    except CtxleftError as error:
        return [], [SessionWarning("not_refreshed", f"Not refreshed: {error}.")]
    return [Series.of(reading, account) for reading in readings], []


def last_reset(index: Index, until: datetime | None = None) -> datetime:
    """Returns when the plan's current week began, or else its longest window."""
    windows = [each for each in Quota.read(index, until).windows if each.limit == PLAN_LIMIT]
    if not windows:
        raise CtxleftError("no session shows a current limit, so give a date instead of `reset`")
    chosen = max(windows, key=lambda w: (w.minutes == WEEK_MINUTES, w.minutes or 0, w.read_at))
    return datetime.fromtimestamp(min(chosen.began_at, chosen.series[0].since), UTC)


def _read(record: Record) -> _Read:
    return _Read(series_of(record))


def _urgency(window: LimitWindow) -> tuple[bool, bool, bool, str, float]:
    """An account that was left when it ran out does not lead one that is at work."""
    is_active = any(session.is_active for session in window.sessions)
    runs_out_at = window.reached_at or (window.runs_out_at and window.runs_out_at[0])
    return (
        not window.is_in_use,
        not is_active,
        not runs_out_at,
        runs_out_at or "",
        -window.used_percent,
    )


def _cause_points(cause: Cause, shares: Charged) -> CausePoints:
    place = list(Cause).index(cause)
    points = (each * spent.causes[place] / spent.weight for spent, each in shares.within if each)
    return CausePoints(cause=cause, points=sum(points, 0.0))


def _totals(requests: list[Spent]) -> UsageTotals:
    costs = [request.cost for request in requests if request.cost is not None]
    return UsageTotals(
        sessions=len({request.session_id for request in requests}),
        requests=len(requests),
        input_tokens=sum(request.input_tokens for request in requests),
        cached_input_tokens=sum(request.cached_input_tokens for request in requests),
        output_tokens=sum(request.output_tokens for request in requests),
        cost_usd=sum(costs, 0.0) if costs or not requests else None,
        unpriced_requests=len(requests) - len(costs),
    )


def _is_mid_turn(heading: Heading, at: float) -> bool:
    from ctxleft.codex.rollout.tail import is_mid_turn

    path = Path(heading.session.path)
    with suppress(OSError):
        return path.suffix != ".zst" and is_mid_turn(path, at)
    return False
