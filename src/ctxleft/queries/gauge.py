"""A gauge tells one session, cheaply, whether a limit that it uses is about to run out.

A session's own readings show the whole account, but only while it works. For the rest there is the
board: a small file of the current windows, which one process at a time fills from other sessions.
"""

import math
import os
import time
import zlib
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from ctxleft.codex.catalog import Catalog
from ctxleft.codex.home import codex_homes
from ctxleft.index.index import Index
from ctxleft.index.locate import remembered
from ctxleft.index.record import Heading
from ctxleft.queries.times import timestamp
from ctxleft.quota.alert import LimitAlert
from ctxleft.quota.forecast import PAUSE_SECONDS, forecast
from ctxleft.quota.series import Series, latest_series, limit_of
from ctxleft.quota.windows import QuotaWindow, windows_of
from ctxleft.store.files import cache_directory, write_atomically
from ctxleft.store.stamps import Stamps, are_current, stamps
from ctxleft.window.reading import FULL_PERCENT, PLAN_LIMIT

_ALERT_SECONDS = 60 * 60
# A window is close with such a forecast or this much used. Only then is its whole past read.
_CLOSE_SECONDS, _CLOSE_PERCENT = 90 * 60, 90
# Under this, a new session waits for a pace of its own.
_HALF_USED = 50
_SECONDS_BETWEEN_LOOKS = 60
# No account has been seen to use a point in less time, for long.
_SECONDS_A_POINT = 10
_STEPS_SECONDS = 10, 1, 0.1


class _Board(msgspec.Struct):
    looked_at: float = 0
    series: list[Series] = []


class Gauge:
    """A gauge serves one moment. It opens no rollout until it is told to `look`."""

    def __init__(self, heading: Heading) -> None:
        self.now, self._path = time.time(), heading.session.path
        self._limit = limit_of(heading.session.model or "", heading.quota)
        own = latest_series(heading.quota, self._limit)
        self._own = own if any(self.now < each.ends_at for each in windows_of(own)) else []
        self._read_board()

    def alert(self) -> LimitAlert | None:
        window = self.first_to_run_out(_ALERT_SECONDS, self.now)
        if not window or not (moments := forecast(window, self.now).runs_out_at):
            return None
        return LimitAlert(
            account=window.account,
            limit=window.limit,
            limit_name=window.name,
            window_minutes=window.minutes,
            used_percent=window.used_percent,
            resets_at=timestamp(window.resets_at) if window.resets_at else None,
            runs_out_at=(timestamp(moments[0]), timestamp(moments[1])),
            runs_out_in_minutes=_minutes_until(moments, self.now),
        )

    def first_to_run_out(self, seconds: float, now: float) -> QuotaWindow | None:
        """Past one limit a session runs on credits, and so takes nothing from the others."""
        if any(window.reached_at for window in self.windows):
            return None
        soon = [window for window in self.windows if _seconds_left(window, now) <= seconds]
        return min(soon, key=lambda window: _seconds_left(window, now), default=None)

    def holds_until(self) -> float:
        """With the same `stamps`, the alert reads the same until this moment."""
        end = self._next_look if self._next_look > self.now else self.now + _SECONDS_BETWEEN_LOOKS
        if not any(map(self._is_close, self.windows)):
            return end
        said, last = self._said_at(self.now), self.now
        for step in _STEPS_SECONDS:
            while last + step <= end and self._said_at(last + step) == said:
                last += step
        return last

    def is_current(self, until: float) -> bool:
        return self.now <= time.time() <= until and are_current(self.stamps)

    def claim_look(self) -> bool:
        """Says whether a look is due. Others then find that it is not, while this one is made."""
        if self.now < self._next_look:
            return False
        return self._write_board(self._board.series)

    def look(self, index: Index) -> None:
        """Reads the sessions that are at work, and earlier ones only if a window is close."""
        since = self.now - PAUSE_SECONDS
        with remembered(Catalog.at_home()) as catalog:
            recent = [f.location for f in catalog.rollouts() if f.modified_ns / 1e9 > since]
        if not recent or (recent == [self._path] and not any(map(self._is_close, self.windows))):
            return
        from ctxleft.costs.period import Period
        from ctxleft.queries.limits import Quota

        windows = Quota(Period(index, recent), asked=[*self._board.series, *self._own]).windows
        if any(map(self._is_close, windows)):
            windows = Quota.read(index).windows
        self._write_board([_as_series(window) for window in windows])

    def _read_board(self) -> None:
        self._board, self.windows = _Board(), list[QuotaWindow]()
        self.stamps: Stamps = {}
        if self._own:
            self.stamps = stamps([path := _board_path()])
            with suppress(OSError, ValueError, zlib.error):
                board = msgspec.msgpack.decode(zlib.decompress(path.read_bytes()), type=_Board)
                self._board = board if board.looked_at <= time.time() else self._board
            self.windows = self._in_use(windows_of([*self._own, *self._board.series]))
        self._next_look = min(map(self._look_due_at, self.windows), default=math.inf)

    def _write_board(self, series: list[Series]) -> bool:
        packed = zlib.compress(msgspec.msgpack.encode(_Board(time.time(), series)))
        try:
            write_atomically(_board_path(), packed, durable=False)
        except OSError:  # Without a cache, each look would fold every session anew.
            return False
        self._read_board()
        return True

    def _in_use(self, windows: list[QuotaWindow]) -> list[QuotaWindow]:
        """A session also uses the windows that it has not read, such as one after a reset."""
        own = [w for w in windows if any(s is each for s in w.series for each in self._own)]
        read = {(w.limit, w.minutes) for w in own if self.now < w.ends_at}
        unread = [
            window
            for window in windows
            if (window.limit, window.minutes) not in read
            and window.is_in_use
            and any(map(window.may_share_account, own))
        ]
        # A limit that is no model's own is taken to count what the plan's does.
        return [
            window
            for window in own + unread
            if self.now < window.ends_at
            and self._limit in (window.limit, None if window.is_a_models else PLAN_LIMIT)
        ]

    def _is_close(self, window: QuotaWindow) -> bool:
        is_soon = _seconds_left(window, self.now) <= _CLOSE_SECONDS
        return is_soon or window.used_percent >= _CLOSE_PERCENT

    def _look_due_at(self, window: QuotaWindow) -> float:
        """Far from a limit, a session that brings readings of its own never looks."""
        looked_at = self._board.looked_at
        if self._is_close(window):
            return looked_at + (PAUSE_SECONDS if window.reached_at else _SECONDS_BETWEEN_LOOKS)
        has_pace = window.read_at - window.first_read_at >= PAUSE_SECONDS
        if has_pace or window.used_percent < _HALF_USED:
            looked_at = max(looked_at, window.read_at)
        return looked_at + _SECONDS_A_POINT * (FULL_PERCENT - window.used_percent)

    def _said_at(self, now: float) -> object:
        window = self.first_to_run_out(_ALERT_SECONDS, now)
        moments = window and forecast(window, now).runs_out_at
        return moments and (window, _minutes_until(moments, now))


def read_gauge(index: Index, heading: Heading) -> Gauge:
    """Returns the gauge after any look that was due."""
    gauge = Gauge(heading)
    if gauge.claim_look():
        gauge.look(index)
    return gauge


def _seconds_left(window: QuotaWindow, now: float) -> float:
    """A forecast errs by factors, so its middle is the geometric mean of its ends."""
    moments = forecast(window, now).runs_out_at
    return math.sqrt(math.prod(max(0, at - now) for at in moments)) if moments else math.inf


def _minutes_until(moments: tuple[float, float], now: float) -> tuple[int, int]:
    return round((moments[0] - now) / 60), max(1, round((moments[1] - now) / 60))


def _as_series(window: QuotaWindow) -> Series:
    """A forecast needs each rise, and the readings since the last one."""
    flat = {int(at // 60): (at, used) for at, used in window.levels if at >= window.rises[-1][0]}
    return replace(
        window.series[0],
        limit=window.limit,
        charged_to=window.limit,
        levels=sorted({*window.rises, *flat.values()}),
        account=window.account,
        plan=window.plan,
        name=window.name,
        lacks_credits=window.lacks_credits,
    )


def _board_path() -> Path:
    homes = b"\0".join(map(os.fsencode, codex_homes()))
    return cache_directory() / f"limits-{zlib.crc32(homes):x}"
