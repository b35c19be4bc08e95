"""The screens, the pages, the footer and the notices share this wording of limits."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import groupby
from typing import TYPE_CHECKING

from ctxleft.views.words import clock, counted
from ctxleft.window.reading import DAY_SECONDS, FULL_PERCENT, PLAN_LIMIT, SPARKS_LIMIT

if TYPE_CHECKING:
    from ctxleft.queries.limits import LimitWindow
    from ctxleft.queries.usage import LimitMove
    from ctxleft.quota.alert import LimitAlert

_MINUTE, _HOUR = 60, 3_600
_LENGTH_NAMES = {None: "Limit", 1_440: "Daily", 10_080: "Weekly"}
_MODELS_LIMITS = {SPARKS_LIMIT: "Spark"}
_LATEST_WINDOWS = 3


def length_name(minutes: int | None) -> str:
    if minutes is None or minutes in _LENGTH_NAMES:
        return _LENGTH_NAMES[minutes]
    if minutes % 1_440 == 0:
        return counted(minutes // 1_440, "day")
    return counted(minutes // 60, "hour") if minutes % 60 == 0 else counted(minutes, "minute")


def limit_names(windows: "Sequence[LimitWindow | LimitMove]") -> list[str]:
    """Names each window by its length, and by its model and account where those differ."""
    has_accounts = len({window.account for window in windows if window.account}) > 1
    names = []
    for window in windows:
        owners = _model_of(window.limit, window.limit_name)
        owners += [f"account …{window.account[-4:]}"] if has_accounts and window.account else []
        length = length_name(window.window_minutes)
        names.append(f"{length} ({', '.join(owners)})" if owners else length)
    return names


def limit_noun(limit: str, name: str | None, minutes: int | None) -> str:
    """Returns a name for within a sentence, such as `5-hour limit`."""
    length = [length_name(minutes).lower().removesuffix("s").replace(" ", "-")] if minutes else []
    return " ".join([*length, *_model_of(limit, name), "limit"])


def running_out(alert: "LimitAlert") -> str:
    least, most = alert.runs_out_in_minutes
    when = f"in {least}–{most} min" if 0 < least < most else f"within {most} min"
    return f"{limit_noun(alert.limit, alert.limit_name, alert.window_minutes)} likely out {when}"


def _model_of(limit: str, name: str | None) -> list[str]:
    return [] if limit == PLAN_LIMIT else [name or _MODELS_LIMITS.get(limit, limit)]


def seconds_between(earlier: str, later: str) -> float:
    return (datetime.fromisoformat(later) - datetime.fromisoformat(earlier)).total_seconds()


def duration(seconds: float) -> str:
    if seconds < _MINUTE:
        return f"{max(0, seconds):.0f} s"
    days, minutes = divmod(round(seconds / _MINUTE), DAY_SECONDS // _MINUTE)
    hours, minutes = divmod(minutes, _MINUTE)
    units = [(days, "d"), (hours, "h")] if days else [(hours, "h"), (minutes, "min")]
    return " ".join(f"{count} {unit}" for count, unit in units if count)


def time_range(least: float, most: float) -> str:
    """Both ends are in seconds from now."""
    units = (("day", DAY_SECONDS, 3), ("hour", _HOUR, 3), ("minute", _MINUTE, 0))
    name, unit = next((name, unit) for name, unit, fewest in units if most >= fewest * unit)
    low, high = round(least / unit), max(1, round(most / unit))
    if not low:
        return f"within {counted(high, name)}"
    return f"in {low} to {high} {name}s" if low < high else f"in about {counted(high, name)}"


def day_and_time(timestamp: str) -> str:
    return clock(timestamp, "%d %b %H:%M").lstrip("0")


def points(amount: float) -> str:
    return "<1 point" if 0 < amount < 0.5 else counted(round(amount), "point")


def how_it_ran_out(began_at: str, reached_at: str, from_percent: float) -> str:
    """A first reading of 100% shows only that it had run out by then."""
    relation = "within" if from_percent >= FULL_PERCENT else "after"
    return f"ran out {relation} {duration(seconds_between(began_at, reached_at))}"


def limit_moves(moves: "Sequence[LimitMove]") -> Iterator[str]:
    """A long window has a line of its own, and the short ones of a kind share one."""
    named = sorted(
        zip(limit_names(moves), moves, strict=True),
        key=lambda pair: (pair[1].limit != PLAN_LIMIT, -(pair[1].window_minutes or 0), pair[0]),
    )
    for name, group in groupby(named, key=lambda pair: pair[0]):
        own = [move for _, move in group]
        spent = [move for move in own if move.reached_at]
        if (own[0].window_minutes or 0) * _MINUTE > DAY_SECONDS:
            shown = [each for each in own if each in own[-_LATEST_WINDOWS:] or each.reached_at]
            yield from (f"{name}, from {day_and_time(m.began_at)}: {_course(m)}." for m in shown)
            if rest := [each.to_percent for each in own if each not in shown]:
                yield f"{name}, {len(rest)} earlier: at most {max(rest):g}% used."
        elif len(spent) > 1:
            last = day_and_time(spent[-1].reached_at or "")
            yield f"{name}: ran out {len(spent)} times of {len(own)}, last on {last}."
        else:
            fullest = max(own, key=lambda move: move.to_percent)
            which = f", the fullest of {len(own)}" if len(own) > 1 else ""
            yield f"{name}, from {day_and_time(fullest.began_at)}{which}: {_course(fullest)}."


def _course(move: "LimitMove") -> str:
    if move.reached_at:
        return how_it_ran_out(move.began_at, move.reached_at, move.from_percent)
    if move.from_percent == move.to_percent:
        return f"{move.to_percent:g}% used"
    return f"went from {move.from_percent:g}% to {move.to_percent:g}%"
