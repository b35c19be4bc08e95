"""A notice of a limit is about an account, so only the first session to ask is given it."""

from collections.abc import Container
from typing import NamedTuple

from ctxleft.costs.rates import Rates
from ctxleft.index.index import Index
from ctxleft.index.record import Depth
from ctxleft.queries.gauge import read_gauge
from ctxleft.queries.notices import NoticeKind
from ctxleft.quota.forecast import PAUSE_SECONDS, forecast
from ctxleft.quota.series import SAME_RESET_SECONDS
from ctxleft.quota.windows import QuotaWindow

_NOTICE_SECONDS = 30 * 60


class LimitNotice(NamedTuple):
    window: QuotaWindow
    runs_out_at: tuple[float, float] | None = None
    """Without these moments, the limit has run out and credits are being spent."""
    session_id: str | None = None
    """The session that has used the most, of those at work."""
    is_this_session: bool = False
    points: float = 0


def take_limit_notice(index: Index, path: str, wanted: Container[NoticeKind]) -> LimitNotice | None:
    if NoticeKind.LIMIT not in wanted and NoticeKind.CREDITS not in wanted:
        return None
    heading = index.heading(path, Depth.WINDOW)
    gauge = read_gauge(index, heading)
    if NoticeKind.CREDITS in wanted and any(window.reached_at for window in gauge.windows):
        # A refusal also reads 100%, so only a request that was answered afterwards shows credits.
        last = max((r.seconds for r in index.record(path, Depth.WINDOW).own_requests()), default=0)
        passed = [each for each in gauge.windows if each.reached_at and each.reached_at < last]
        passed = [window for window in passed if not window.lacks_credits]
        if gauge.now - last < PAUSE_SECONDS:
            new = [window for window in passed if _claim(index, NoticeKind.CREDITS, window)]
            return LimitNotice(max(new, key=lambda window: window.ends_at)) if new else None
    window = gauge.first_to_run_out(_NOTICE_SECONDS, gauge.now)
    if NoticeKind.LIMIT not in wanted or not window or not _claim(index, NoticeKind.LIMIT, window):
        return None
    moments = forecast(window, gauge.now).runs_out_at
    session_id, points = _largest_user(index, window)
    return LimitNotice(window, moments, session_id, session_id == heading.session.id, points)


def _claim(index: Index, kind: NoticeKind, window: QuotaWindow) -> bool:
    """Each session reads a slightly different reset, and two neighbouring spans catch them all."""
    length = (window.minutes or 0) * 60
    span = int((window.resets_at or window.began_at + length) // SAME_RESET_SECONDS)
    cause = f"{kind} {window.limit} {window.minutes}"
    return all(index.database.claim("", f"{cause} {each}") for each in (span, span + 1))


def _largest_user(index: Index, window: QuotaWindow) -> tuple[str | None, float]:
    from ctxleft.queries.limits import Quota

    quota = Quota.read(index)
    quota.windows = [each for each in quota.windows if each.is_same_as(window)]
    limits = quota.limits(Rates.load_or_warn()[0], with_causes=False)
    sessions = (session for each in limits.windows for session in each.sessions if session.points)
    return next(((session.id, session.points) for session in sessions), (None, 0))
