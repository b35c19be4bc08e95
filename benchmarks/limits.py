"""Scores the forecast of limits on real and simulated windows, and the points on simulated ones."""

import argparse
import math
import os
import sys
import tempfile
from collections import Counter
from itertools import pairwise
from pathlib import Path
from statistics import mean

from accounts import KINDS, simulate
from msgspec.structs import replace

from ctxleft.costs.points import shares_of
from ctxleft.index.index import Index
from ctxleft.index.record import Depth
from ctxleft.quota.forecast import PAUSE_SECONDS, Outlook, forecast
from ctxleft.quota.series import series_of
from ctxleft.quota.windows import windows_of

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
SETS = ("sessions", "more-sessions")
MARKS = (50, 75, 90)
WIDEST = 4
TARGET = 0.75
# The rules were chosen on seeds from 1,000 up, so the seeds from 0 are a fair test.
ACCOUNTS, ACCOUNTS_IN_CHECK = 200, 25
# The check guards what has been reached, which on simulated accounts is less than the target.
LEAST_SIMULATED = 0.55
MOST_POINTS_WRONGLY_ELSEWHERE = 1.5
FEWEST_REAL_RISES = 10


def as_known(series, window, now):
    """Returns the window as it was known at that moment."""
    known = windows_of(each.between(-math.inf, math.nextafter(now, math.inf)) for each in series)
    return next(w for w in known if w.minutes == window.minutes and now in dict(w.levels))


def score(series, window, tally, marks=MARKS):
    """Asks at the first reading past each mark. A moment with no forecast is a miss."""
    truth = window.reached_at
    moments = {next((at for at, used in window.rises if mark <= used < 100), 0) for mark in marks}
    for now in moments - {0}:
        outlook, ends = forecast(as_known(series, window, now), now)
        tally[outlook] += 1
        if truth is None:
            tally["false alarm"] += bool(ends)
            continue
        start, end = map(int, ends or (0, 0))
        held = start <= truth <= end and end - now <= WIDEST * (start - now)
        ahead = [at for at, _ in window.levels if now <= at <= truth]
        is_unbroken = all(later - at <= PAUSE_SECONDS for at, later in pairwise(ahead))
        tally.update({"moments": 1, "held": held, "none": not ends, ("ran out", outlook): 1})
        tally.update({"unbroken": is_unbroken, "unbroken held": is_unbroken and held})


def real(data):
    """Few real windows ran out, so those that rose far are also scored against their last level."""
    index = Index(needs_settings=False)
    paths = [path for name in SETS for path in sorted((data / name).rglob("*.jsonl"))]
    series = [s for path in paths for s in series_of(index.record(str(path), Depth.REQUESTS))]
    ran_out, nearer = Counter(), Counter()
    for window in windows_of(series):
        if window.reached_at is not None:
            score(series, window, ran_out)
        elif len(window.rises) > FEWEST_REAL_RISES:
            short = 100 - window.used_percent
            raised = [
                replace(each, levels=[(at, used + short) for at, used in each.levels])
                for each in window.series
            ]
            (window,) = windows_of(raised)
            first = window.from_percent
            score(raised, window, nearer, [first + (100 - first) * mark / 100 for mark in MARKS])
    return {"real, ran out": ran_out, "real, to the last level": nearer}


def simulated(kind, seeds):
    """Returns the tally, and for each account its true points and the estimated ones."""
    tally, points = Counter(), []
    for seed in seeds:
        account = simulate(kind, seed)
        series = [each for own, _ in account.rollouts for each in own]
        windows = windows_of(series)
        window = next(each for each in windows if each.minutes == account.minutes)
        score(series, window, tally)
        found = Counter()
        for request, share in shares_of(windows, account.rollouts)[window].within:
            found[request.session_id] += share
        found[None] = window.used_percent - found.total()
        points.append((account.points, found))
    return tally, points


def share(part, whole):
    return f"{part / whole:.0%} of {whole}" if whole else "-"


def print_forecasts(tallies):
    columns = (
        "held",
        "with no break",
        "no forecast",
        "lasts: wrong",
        "close: ran out",
        "false alarm",
    )
    print(" " * 30, *(f"{name:>14}" for name in columns))
    for name, tally in tallies.items():
        cells = [
            share(tally["held"], tally["moments"]),
            share(tally["unbroken held"], tally["unbroken"]),
            share(tally["none"], tally["moments"]),
            share(tally["ran out", Outlook.LASTS], tally[Outlook.LASTS]),
            share(tally["ran out", Outlook.TOO_CLOSE], tally[Outlook.TOO_CLOSE]),
            share(tally["false alarm"], tally[Outlook.RUNS_OUT]),
        ]
        print(f"{name:30}", *(f"{cell:>14}" for cell in cells))


def print_points(points):
    """Returns how many points went to elsewhere on average, where there was no other machine."""

    def misplaced(accounts):
        return mean((true - found).total() for true, found in accounts)

    alone = [(true, found) for true, found in points if not true[None]]
    shared = [(true, found) for true, found in points if true[None]]
    wrongly = mean(found[None] for _, found in alone)
    print(
        f"\nPoints of a window, on average. On one machine ({len(alone)} accounts):\n"
        f"  {misplaced(alone):.1f} in the wrong row, {wrongly:.1f} called elsewhere\n"
        f"With another machine ({len(shared)}):\n"
        f"  {misplaced(shared):.1f} in the wrong row, "
        f"{mean(found[None] for _, found in shared):.1f} called elsewhere "
        f"of a true {mean(true[None] for true, _ in shared):.1f}"
    )
    return wrongly


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--check", action="store_true", help="use fewer accounts; fail if worse")
    options = parser.parse_args()
    if not all((options.data / name).is_dir() for name in SETS):
        print(f"Cannot run the limits benchmark: no sessions in {options.data}.", file=sys.stderr)
        return 2

    accounts = ACCOUNTS_IN_CHECK if options.check else ACCOUNTS
    seeds = range(options.first_seed, options.first_seed + accounts)
    results = {name: simulated(kind, seeds) for name, kind in KINDS.items()}
    tallies = {name: tally for name, (tally, _) in results.items()}
    everyone = sum(tallies.values(), Counter())
    with tempfile.TemporaryDirectory() as home:
        os.environ["CODEX_HOME"] = os.environ["CTXLEFT_HOME"] = home
        reals = real(options.data)
    print_forecasts(reals | tallies | {"simulated, all": everyone})
    print(f"The target is {TARGET:.0%} held.")
    wrongly = print_points([each for _, points in results.values() for each in points])
    ran_out = reals["real, ran out"]
    passes = (
        ran_out["held"] >= TARGET * ran_out["moments"] > 0
        and everyone["held"] >= LEAST_SIMULATED * everyone["moments"]
        and wrongly <= MOST_POINTS_WRONGLY_ELSEWHERE
    )
    return 1 if options.check and not passes else 0


if __name__ == "__main__":
    sys.exit(main())
