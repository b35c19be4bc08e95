"""Simulated subscribers, whose every request has a known cost in points."""

import math
import random
from collections import Counter, defaultdict
from typing import NamedTuple

from ctxleft.costs.points import Spent
from ctxleft.quota.series import Series

MINUTE, HOUR, DAY = 60, 3_600, 86_400
FIVE_HOURS, WEEK = 300, 10_080
START = 1_800_000_000


class Kind(NamedTuple):
    """A kind of account is scored on the first of its limits."""

    limits: tuple[int, ...]
    hours: tuple[float, float]
    """Work at the usual pace would use that limit up in between so many hours."""
    days: int
    request_seconds: float
    is_light_at_first: bool = False
    """All days but the last use only 20 to 70 points."""


KINDS = {
    "5 hours, gone in 20 to 60 min": Kind((FIVE_HOURS,), (0.33, 1), 1, 15),
    "5 hours, slower": Kind((FIVE_HOURS,), (1, 5), 1, 30),
    "a week, gone in hours": Kind((WEEK,), (1.5, 6), 1, 30),
    "a week, light and then a rush": Kind((WEEK,), (1.5, 6), 3, 60, is_light_at_first=True),
    "a week, over days": Kind((WEEK,), (12, 45), 7, 150),
    "a week, with a 5-hour limit": Kind((WEEK, FIVE_HOURS), (12, 45), 7, 150),
}
# A real week of a Plus plan held about this many five-hour windows.
_WINDOWS_IN_A_WEEK = 6.5


class Request(NamedTuple):
    at: float
    session: int
    weight: float
    """We weigh the request so."""
    charge: float
    """The provider weighs it so."""
    is_here: bool


class Account(NamedTuple):
    rollouts: list[tuple[list[Series], list[Spent]]]
    minutes: int
    points: Counter
    """Each session truly used this much of the first window. `None` stands for elsewhere."""


def simulate(kind, seed):
    chance = random.Random(f"{kind} {seed}")
    stints = list(_stints(chance, kind.days))
    requests = sorted(_requests(chance, kind, stints))
    hours = math.exp(chance.uniform(*map(math.log, kind.hours)))
    worked = sum(end - start for start, end in stints)
    price = 100 * worked / (hours * HOUR) / sum(each.charge for each in requests)
    if kind.is_light_at_first:
        rush = START + (kind.days - 1.25) * DAY
        early = price * sum(each.charge for each in requests if each.at < rush)
        kept = chance.uniform(20, 70) / early
        requests = [each for each in requests if each.at >= rush or chance.random() < kept]
    return _metered(chance, kind, requests, price)


def _stints(chance, days):
    """A day's work lasts some hours, with breaks. One day in seven is free."""
    for day in range(days):
        if day and chance.random() < 1 / 7:
            continue
        now = START + day * DAY + chance.gauss(0, HOUR)
        evening = now + chance.uniform(5, 12) * HOUR
        while now < evening:
            end = min(evening, now + chance.uniform(30, 180) * MINUTE)
            yield now, end
            now = end + chance.lognormvariate(math.log(20 * MINUTE), 0.8)


def _requests(chance, kind, stints):
    """One session runs through each stint and others come and go, some on another machine."""
    beside, has_other_machine = chance.choice((0, 0.5, 1, 2)), chance.random() < 1 / 3
    spans = []
    for start, end in stints:
        spans.append((start, end, True))
        for at in _arrivals(chance, start, end, beside / (25 * MINUTE)):
            spans.append((at, min(end, at + chance.expovariate(1 / (25 * MINUTE))), True))
        for at in _arrivals(chance, start, end + HOUR, has_other_machine / (2 * HOUR)):
            spans.append((at, at + chance.expovariate(1 / (25 * MINUTE)), False))
    for session, (now, end, is_here) in enumerate(spans):
        size, misjudged = chance.lognormvariate(0, 0.4), chance.lognormvariate(0, 0.2)
        context = chance.uniform(0.4, 1)
        while now < end:
            burst = chance.lognormvariate(0, 0.4)
            turn_end = min(end, now + chance.expovariate(1 / (6 * MINUTE)))
            while now < turn_end:
                now += kind.request_seconds / burst * (0.3 + 0.7 * chance.expovariate(1))
                context = context + 0.02 if context < 2 else 0.5
                weight = size * context * (8 if chance.random() < 0.04 else 1)  # A cache miss.
                yield Request(now, session, weight, weight * misjudged, is_here)
            now += chance.lognormvariate(math.log(MINUTE), 1)


def _arrivals(chance, now, end, rate):
    while rate and (now := now + chance.expovariate(rate)) < end:
        yield now


def _metered(chance, kind, requests, price):
    """A reading is a whole percent. Most leave out their own request, and some are older still."""
    lateness, has_credits = chance.choice((0, 1, 1, 3)), chance.random() < 0.5
    scored = kind.limits[0]
    resets, used = dict.fromkeys(kind.limits, 0), {}
    series, spent, points = defaultdict(dict), defaultdict(list), Counter()
    for at, session, weight, charge, is_here in requests:
        if scored in used and at >= resets[scored]:
            break
        for minutes in kind.limits:
            if at >= resets[minutes]:
                resets[minutes], used[minutes] = round(at) + minutes * MINUTE, [0]
        is_out = any(levels[-1] >= 100 for levels in used.values())
        if not is_out:
            points[str(session) if is_here else None] += min(charge * price, 100 - used[scored][-1])
            for minutes, levels in used.items():
                scale = 1 if minutes == scored else _WINDOWS_IN_A_WEEK
                levels.append(min(100, levels[-1] + charge * price * scale))
        own = series[session]
        was_refused = any(each.levels[-1][1] == 100 and at < each.until for each in own.values())
        if not is_here or (was_refused and not has_credits):
            continue
        if has_credits or not is_out:
            spent[session].append(Spent(at, str(session), "codex", 0, 0, 0, None, weight, ()))
        late = 0 if is_out else chance.randint(min(1, lateness), lateness)
        for minutes, levels in used.items():
            reset = resets[minutes]
            if (reset, minutes) not in own:
                own[reset, minutes] = Series("codex", minutes, reset, [], since=at, until=reset)
            own[reset, minutes].levels.append((at, int(levels[max(0, len(levels) - 1 - late)])))
        if own[resets[scored], scored].levels[-1][1] == 100:
            break
    rollouts = [(list(own.values()), spent[session]) for session, own in series.items()]
    return Account(rollouts, scored, points)
