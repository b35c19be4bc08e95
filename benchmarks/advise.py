"""Measures how near the replay with nothing changed comes to what real sessions cost."""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from ctxleft.advice.replay import Scenario, real_cost, replay
from ctxleft.advice.work import work_of
from ctxleft.costs.rates import Rates
from ctxleft.index.index import Index
from ctxleft.index.record import Depth
from ctxleft.window.reading import Mark

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
SETS = ("sessions", "more-sessions")
BOUND = 0.03


def cost_of(records, rates):
    return sum(real_cost(request, rates) for record in records for request in record.requests)


def error_of(records, rates):
    return replay([(r, Scenario()) for r in records], rates).cost / cost_of(records, rates) - 1


def measure(name, paths, rates):
    """Only a compaction makes the replay's sizes its own, so those sessions are also held apart."""
    records = [work_of(Index().record(str(path), Depth.ITEMS), 0) for path in paths]
    records = [record for record in records if record and cost_of([record], rates)]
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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--check", action="store_true", help=f"fail past {100 * BOUND:.0f} percent")
    options = parser.parse_args()
    found = {name: sorted((options.data / name).rglob("*.jsonl")) for name in SETS}
    if not all(found.values()):
        print(f"Cannot run the advise benchmark: no sessions in {options.data}.", file=sys.stderr)
        return 2

    with tempfile.TemporaryDirectory() as home:
        os.environ["CODEX_HOME"] = os.environ["CTXLEFT_HOME"] = home
        rates = Rates.load()
        errors = [error for name, paths in found.items() for error in measure(name, paths, rates)]
    return 1 if options.check and max(map(abs, errors)) > BOUND else 0


if __name__ == "__main__":
    sys.exit(main())
