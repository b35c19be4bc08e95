"""Measures how near a plain replay comes to what real sessions cost, and what holds would save."""

import argparse
import os
import sys
import tempfile
from itertools import product
from pathlib import Path
from unittest.mock import patch

from ctxleft.advice import holds
from ctxleft.advice.replay import Scenario, real_cost, replay
from ctxleft.advice.work import work_of
from ctxleft.costs.rates import Rates
from ctxleft.index.index import Index
from ctxleft.index.record import Depth
from ctxleft.window.reading import Mark

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
SETS = ("sessions", "more-sessions")
BOUND = 0.03
LEAST_SAVED, MOST_TIME_ADDED = 0.18, 0.03
RULES = [
    {"HOLD_PER_SECOND_POLLED": growth, "LONGEST_HOLD_SECONDS": longest}
    for growth, longest in product((0.5, 1, 1.5, 2, 3), (20, 30, 45, 60, 120))
]


def cost_of(records, rates):
    return sum(real_cost(request, rates) for record in records for request in record.requests)


def error_of(records, rates):
    replayed = sum(replay(record, Scenario(), rates).cost for record in records)
    return replayed / cost_of(records, rates) - 1


def load(paths, rates):
    records = [work_of(Index().record(str(path), Depth.ITEMS), 0) for path in paths]
    return [record for record in records if record and cost_of([record], rates)]


def measure(name, records, rates):
    """Only a compaction makes the replay's sizes its own, so those sessions are also held apart."""
    compacted = [r for r in records if any(Mark.COMPACTION in each.marks for each in r.requests)]
    errors = []
    for label, chosen in ((name, records), ("  of which compacted", compacted)):
        if chosen:
            errors.append(error_of(chosen, rates))
            worst = max((error_of([record], rates) for record in chosen), key=abs)
            print(
                f"{label:<22}{len(chosen):>3} sessions  ${cost_of(chosen, rates):>7.2f}  "
                f"replay {errors[-1]:+.1%}  worst session {worst:+.1%}"
            )
    return errors


def held(records, rates, **behaviour):
    """Gives each session's replay without holds and with them."""
    scenarios = Scenario(), Scenario(holds=True, **behaviour)
    return [[replay(record, each, rates) for each in scenarios] for record in records]


def shares_of(pairs):
    """Gives the share of cost that is saved, and the share of time that is added."""
    before, after = zip(*pairs, strict=True)
    saved = 1 - sum(each.cost for each in after) / sum(each.cost for each in before)
    return saved, sum(e.added_seconds for e in after) / sum(e.working_seconds for e in after)


def left_out(records, rates):
    """Each session is replayed under the rule that does best on all the others."""
    tried = []
    for rule in RULES:
        with patch.multiple(holds, **rule):
            tried.append(held(records, rates))

    def merit(pairs, without):
        saved, added = shares_of(pairs[:without] + pairs[without + 1 :])
        return added <= MOST_TIME_ADDED, saved

    return [max(tried, key=lambda pairs: merit(pairs, n))[n] for n in range(len(records))]


def measure_holds(sets, rates):
    """Says whether the sessions that the rule was chosen on meet its target."""
    chosen = [r for r in sets["more-sessions"] if r.requests[-1].model.startswith("gpt-5.6")]
    others = [r for records in sets.values() for r in records if r not in chosen]
    rows = {
        "holds, gpt-5.6": held(chosen, rates),
        "  each left out": left_out(chosen, rates),
        "  with a last poll": held(chosen, rates, polls_before_leaving=True),
        "holds, the others": held(others, rates),
    }
    for label, pairs in rows.items():
        saved, added = shares_of(pairs)
        count = sum(after.holds for _, after in pairs)
        print(
            f"{label:<22}{len(pairs):>3} sessions  {count:>4} holds  "
            f"cost {-saved:+.1%}  time {added:+.1%}"
        )
    saved, added = shares_of(rows["holds, gpt-5.6"])
    return saved >= LEAST_SAVED and added <= MOST_TIME_ADDED


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--check", action="store_true", help="fail if a figure misses its bound")
    options = parser.parse_args()
    found = {name: sorted((options.data / name).rglob("*.jsonl")) for name in SETS}
    if not all(found.values()):
        print(f"Cannot run the advise benchmark: no sessions in {options.data}.", file=sys.stderr)
        return 2

    with tempfile.TemporaryDirectory() as home:
        os.environ["CODEX_HOME"] = os.environ["CTXLEFT_HOME"] = home
        rates = Rates.load()
        sets = {name: load(paths, rates) for name, paths in found.items()}
        errors = [error for name, each in sets.items() for error in measure(name, each, rates)]
        holds_pay = measure_holds(sets, rates)
    return 1 if options.check and (max(map(abs, errors)) > BOUND or not holds_pay) else 0


if __name__ == "__main__":
    sys.exit(main())
