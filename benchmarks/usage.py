"""`usage` beside ccusage: python benchmarks/usage.py

The run fails unless our tokens equal ccusage's for every real rollout, but for the differences that
are explained here.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import corpora
import speed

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
    ours, its = printed(home, speed.USAGE)["totals"], printed(home, speed.CCUSAGE_DAYS)["totals"]
    counted = ours["input_tokens"], ours["cached_input_tokens"], ours["output_tokens"]
    sent = its["inputTokens"] + its["cacheReadTokens"] + its["cacheCreationTokens"]
    theirs = sent, its["cacheReadTokens"], its["outputTokens"]
    return counted, tuple(b - a for a, b in zip(counted, theirs, strict=True))


def totals(scratch):
    """A folder's rollouts are read together, since a fork is counted against its parent."""
    for folder in (corpora.SESSIONS, corpora.SESSIONS.with_name("more-sessions")):
        home = Path(tempfile.mkdtemp(dir=scratch))
        shutil.copytree(folder, home / ".codex" / "sessions")
        known = {name: each for name, each in EXPLAINED.items() if any(folder.glob(f"*{name}*"))}
        expected = tuple(sum(surplus[kind] for surplus, _ in known.values()) for kind in range(3))
        counted, surplus = surplus_of_ccusage(home)
        print(f"{folder.name}: in, cached and out {counted}; ccusage has {surplus} more")
        for name, (_, reason) in known.items():
            print(f"  {name}: {reason}")
        if surplus != expected:
            sys.exit(f"Only {expected} of that is explained.")


if __name__ == "__main__":
    speed.install_peers()
    with tempfile.TemporaryDirectory() as directory:
        totals(directory)
