"""What the hooks add to a turn, on a 100 MB rollout: python benchmarks/hooks.py [ROLLOUT]

Real Codex takes turns on a scripted backend, and times each hook itself. Its hooks name the large
rollout in place of its own, and that grows by a real turn before each prompt. Linux only.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

import corpora
from footer import CTXLEFT, real_turns

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from support.app_server import AppServerClient
from support.backend import Backend
from support.codex import Codex
from support.replies import say
from support.tools import require_codex


def install(codex, rollout):
    subprocess.run(
        [CTXLEFT, "install", "--hooks", "--yes"], env=codex.env, check=True, capture_output=True
    )
    config = codex.config_path.read_text().replace("${transcript_path}", str(rollout))
    codex.config_path.write_text(config)
    with AppServerClient([codex.binary, "app-server"], codex) as client:
        client.call("initialize", clientInfo={"name": "benchmark", "version": "1"})
        hooks = client.call("hooks/list")["data"][0]["hooks"]
    codex.configure(hooks={"state": {h["key"]: {"trusted_hash": h["currentHash"]} for h in hooks}})


def main(codex):
    if sys.argv[1:]:
        rollout = Path(shutil.copy(sys.argv[1], codex.home))
    else:
        rollout = corpora.one_large_rollout(codex.home)
    install(codex, rollout)
    with AppServerClient([codex.binary, "app-server"], codex) as client:
        client.open_thread()
        for turn in real_turns():
            with rollout.open("ab") as file:
                file.write(turn)
            client.turn(say())
    runs = [m["params"]["run"] for m in client.messages if m.get("method") == "hook/completed"]
    assert {run["status"] for run in runs} == {"completed"}
    for event in ("userPromptSubmit", "stop"):
        first, *later = (run["durationMs"] for run in runs if run["eventName"] == event)
        print(f"{event:17} first {first} ms, then median {median(later)}, slowest {max(later)}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory, Backend() as backend:
        main(Codex(require_codex(), backend, Path(directory)))
