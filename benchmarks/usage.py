"""`usage` beside its peers: python benchmarks/usage.py [--corpora DIR] [ROW]...

`totals` fails unless our tokens equal ccusage's for every real rollout, but for the differences
that are explained here. The other rows give times on 1 GB, as `speed.py` does.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import corpora
import speed

USAGE = [speed.CTXLEFT, "usage", "--since", "2020-01-01", "--json"]
CCUSAGE_DAYS = [speed.CCUSAGE, "codex", "daily", "--json", "--offline"]
CODEBURN_REPORT = [
    *(speed.NODE, speed.CODEBURN, "report"),
    *("--provider", "codex", "--from", "2020-01-01", "--format", "json"),
]
# ccusage has this many more tokens in, cached and out.
EXPLAINED = {
    "742a44": (
        (58_454, 33_536, 10),
        "it is a session joined to its fork, and ccusage counts the two copied requests again",
    )
}


def printed(home, command):
    result = subprocess.run(
        [*speed.offline(), *command], env=speed.environment(home), capture_output=True, check=True
    )
    return json.loads(result.stdout)


def surplus_of_ccusage(home):
    """Returns our tokens in, cached and out, and how many more of each ccusage has."""
    ours, its = printed(home, USAGE)["totals"], printed(home, CCUSAGE_DAYS)["totals"]
    counted = ours["input_tokens"], ours["cached_input_tokens"], ours["output_tokens"]
    sent = its["inputTokens"] + its["cacheReadTokens"] + its["cacheCreationTokens"]
    theirs = sent, its["cacheReadTokens"], its["outputTokens"]
    return counted, tuple(b - a for a, b in zip(counted, theirs, strict=True))


def totals(bench):
    """A folder's rollouts are read together, since a fork is counted against its parent."""
    for folder in (corpora.SESSIONS, corpora.SESSIONS.with_name("more-sessions")):
        home = Path(tempfile.mkdtemp(dir=bench.scratch))
        shutil.copytree(folder, home / ".codex" / "sessions")
        known = {name: each for name, each in EXPLAINED.items() if any(folder.glob(f"*{name}*"))}
        expected = tuple(sum(surplus[kind] for surplus, _ in known.values()) for kind in range(3))
        counted, surplus = surplus_of_ccusage(home)
        print(f"{folder.name}: in, cached and out {counted}; ccusage has {surplus} more")
        for name, (_, reason) in known.items():
            print(f"  {name}: {reason}")
        if surplus != expected:
            sys.exit(f"Only {expected} of that is explained.")


def first_run(bench):
    run = partial(speed.once, bench.home("many"), cached=False)
    title = "usage, 1 GB, no cache; codeburn report"
    bench.race(title, partial(run, USAGE), partial(run, CODEBURN_REPORT))


def later_runs(bench):
    home = bench.home("many", writable=True)
    ours = partial(speed.once, home, USAGE, cached=True)
    peer = partial(speed.once, home, CCUSAGE_DAYS, cached=True)

    def after_a_turn():
        corpora.append_turn(corpora.rollout_path(home / ".codex", 0))
        return ours()

    bench.race("usage, 1 GB, cached; ccusage", ours, peer)
    counted, surplus = surplus_of_ccusage(home)
    if any(surplus):
        sys.exit(f"Of 1 GB we count {counted}, and ccusage has {surplus} more.")
    bench.race("usage, 1 GB, after one session grew; ccusage", after_a_turn, peer)


ROWS = {"totals": totals, "first": first_run, "later": later_runs}


def main():
    parser = argparse.ArgumentParser(epilog=f"Rows: {', '.join(ROWS)}.")
    parser.add_argument("rows", nargs="*", metavar="ROW", help="Default: all.")
    parser.add_argument("--corpora", type=Path, metavar="DIR", help="Keep and reuse inputs here.")
    parser.add_argument("--runs", type=int, default=3, help="Take the median of this many.")
    options = parser.parse_args()
    if unknown := set(options.rows) - set(ROWS):
        parser.error(f"no such row: {', '.join(unknown)}")
    speed.install_peers()
    with tempfile.TemporaryDirectory() as directory:
        scratch = Path(directory)
        bench = speed.Bench((options.corpora or scratch).absolute(), scratch, options.runs)
        for name in options.rows or ROWS:
            ROWS[name](bench)


if __name__ == "__main__":
    main()
