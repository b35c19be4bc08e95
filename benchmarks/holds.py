"""What `hold-polls` saves on real Codex: python benchmarks/holds.py

A scripted model polls a 52-second job every five seconds, in each of three ways, with the hook and
without. All six run at once.
"""

import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from footer import CTXLEFT

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from support.app_server import trust_hooks
from support.codex import Codex
from support.polling import WAYS, PollingBackend
from support.tools import require_codex

STEPS = 13
JOB = f"for n in $(seq {STEPS}); do sleep 4; echo step-$n-done; done"


def run(way, holds):
    with tempfile.TemporaryDirectory() as directory, PollingBackend(way, JOB) as backend:
        codex = Codex(require_codex(), backend, Path(directory))
        backend.prepare(codex)
        if holds:
            apply = [CTXLEFT, "advise", "--apply", "hold-polls", "--yes"]
            subprocess.run(apply, env=codex.env, check=True, capture_output=True)
            trust_hooks(codex)
        codex.exec("Run the job")
    seen = sum(f"step-{n + 1}-done" in "".join(backend.outputs) for n in range(STEPS))
    seconds = backend.times[-1] - backend.times[0]
    name = f"{way}, {'held' if holds else 'not held'}"
    return (
        f"{name:18} {len(backend.times):2} requests  {seconds:.1f} s  {seen} of {STEPS} lines seen"
    )


if __name__ == "__main__":
    with ThreadPoolExecutor(2 * len(WAYS)) as pool:
        runs = [pool.submit(run, way, holds) for way in WAYS for holds in (False, True)]
    print(*(each.result() for each in runs), sep="\n")
