"""What the hooks add to a turn, on a 100 MB rollout: python benchmarks/hooks.py [ROLLOUT]

Real Codex takes turns on a scripted backend, and times each hook itself. Its hooks name the large
rollout in place of its own, and that grows by a real turn before each prompt. Linux only.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

import corpora
from footer import CTXLEFT, Provider, milliseconds, real_turns

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from support.app_server import AppServerClient, trust_hooks
from support.backend import Backend
from support.codex import Codex
from support.replies import say
from support.rollouts import Rollout
from support.tools import require_codex


def install(codex, rollout):
    for command in (["install", "--hooks"], ["advise", "--apply", "hold-polls"]):
        subprocess.run([CTXLEFT, *command, "--yes"], env=codex.env, check=True, capture_output=True)
    config = codex.config_path.read_text().replace("${transcript_path}", str(rollout))
    codex.config_path.write_text(config.replace("${thread_id}", rollout.stem[-36:]))
    trust_hooks(codex)


def after_calls(codex, rollout):
    """Times requests that are not held: after a command, and after the poll that finds it over."""
    os.environ.update(codex.env)
    server, thread, times = Provider(), rollout.stem[-36:], {"a command": [], "a last poll": []}
    event = {"hook_event_name": "PreModelRequest", "kind": "sampling", "attempt_number": 1}
    event |= {"transcript_path": str(rollout), "session_id": thread, "thread_id": thread}

    def request_after(name, lines):
        with rollout.open("ab") as file:
            file.write(lines.bytes().partition(b"\n")[2])
        times[name].append(
            milliseconds(lambda: server.ask("tools/call", name="hook", arguments=event))
        )

    for process in range(30):
        start = Rollout().script("text(await tools.exec_command({cmd: 'make'}))")
        request_after("a command", start.printed(f'{{"session_id": {process}, "output": ""}}'))
        poll = Rollout().script(f"text(await tools.write_stdin({{session_id: {process}}}))")
        log = "Compiling cart\n" * 2_000
        request_after("a last poll", poll.ran("make", log, str(process)).printed(log))
    server.process.communicate()
    for name, each in times.items():
        show(f"after {name}", [round(time, 1) for time in each])


def show(name, times):
    first, *later = times
    print(f"{name:17} first {first} ms, then median {median(later)}, slowest {max(later)}")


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
    for event in ("userPromptSubmit", "stop", "preModelRequest"):
        show(event, [run["durationMs"] for run in runs if run["eventName"] == event])
    after_calls(codex, rollout)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory, Backend() as backend:
        main(Codex(require_codex(), backend, Path(directory)))
