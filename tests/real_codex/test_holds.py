"""`hold-polls` on real Codex. A poll takes five seconds, so the cases share their waits."""

import json
import os
import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from ctxleft.store.holds import Ending, read_holds

from support.app_server import trust_hooks
from support.codex import PATIENT, Codex
from support.counting_backend import CountingBackend, ForAgent
from support.polling import LAST_WORDS, WAYS, PollingBackend
from support.replies import call_tool, say
from support.tools import require_codex
from support.tui import Tui

pytestmark = pytest.mark.starts_program
QUIET = "ctxleft: waiting for the command to end"
# The job gives up sooner than Codex gives up on the hook.
UNTIL_GO = "timeout 60 sh -c 'until test -e go; do sleep 0.2; done' || touch gave-up"
UNTIL_HELD = "timeout 60 sh -c 'until test -e holding; do sleep 0.2; done'; sleep 1"


def ctxleft(codex, *arguments):
    program = Path(sys.executable).with_name("ctxleft")
    subprocess.run([program, *arguments, "--yes"], env=codex.env, check=True, capture_output=True)


def holding_codex(backend, root):
    codex = Codex(require_codex(), backend, root)
    codex.env["CTXLEFT_HOME"] = os.environ["CTXLEFT_HOME"]
    ctxleft(codex, "advise", "--apply", "hold-polls")
    codex.configure(mcp_servers={"ctxleft": {"env": PATIENT}})
    trust_hooks(codex)
    return codex


def endings(codex):
    threads = [path.stem[-36:] for path in codex.rollouts()]
    return [hold.ending for hold in read_holds() if hold.thread_id in threads]


def test_parallel_sessions_are_each_held_until_their_job_ends(tmp_path):
    def wait_for_job(way):
        with PollingBackend(way, f"echo first; {UNTIL_HELD}; echo last") as backend:
            codex = holding_codex(backend, tmp_path / way)
            backend.prepare(codex)
            codex.exec("Run the job")
        assert endings(codex) == [Ending.JOB_ENDED], way
        assert len(backend.times) == 4 and re.search("first.*last", "".join(backend.outputs))
        assert "ctxleft" not in json.dumps(backend.requests[-1].body["input"])
        ctxleft(codex, "advise", "--undo", "hold-polls")
        assert not re.search("hooks|mcp_servers", codex.config_path.read_text(encoding="utf-8"))

    def wait_for_agent():
        job = {"cmd": UNTIL_HELD, "login": False, "yield_time_ms": 30_000}
        work = call_tool("exec", f"text(await tools.exec_command({json.dumps(job)}))")
        task = {"task_name": "builder", "message": "Build it."}
        spawn = call_tool("spawn_agent", task, namespace="collaboration")
        waits = [
            call_tool("wait_agent", {"timeout_ms": 10_000}, namespace="collaboration")
            for _ in range(2)
        ]
        with CountingBackend() as backend:
            codex = holding_codex(backend, tmp_path / "agent")
            codex.configure(features={"multi_agent_v2": True}, sandbox_mode="danger-full-access")
            codex.exec("Ask", spawn, ForAgent(work), ForAgent(say("Built.")), *waits, say())
        assert endings(codex) == [Ending.JOB_ENDED]
        assert "Built." in json.dumps(backend.counted[-1].body)

    with ThreadPoolExecutor(4) as pool:
        for run in [pool.submit(wait_for_agent), *(pool.submit(wait_for_job, w) for w in WAYS)]:
            run.result()


def press_escape(tui):
    tui.press("Escape")
    tui.wait_until(lambda: endings(tui.codex) == [Ending.INTERRUPT], "the interrupt")
    assert len(tui.codex.backend.times) == 2
    tui.send_for("Stop waiting", "I have stopped.")


def type_a_message(tui):
    tui.send_for("Stop waiting", "I have stopped.")
    assert endings(tui.codex) == [Ending.MESSAGE]


def outwait_the_hold(tui):
    """The footer is drawn afresh for a new width, so the server answers during the hold."""
    wide = tui.wait_for_footer(".*% left.*")[0]
    tui.resize(50)
    tui.wait_until(lambda: "% left" in tui.footer() and tui.footer() not in wide, "a new footer")
    assert not endings(tui.codex)
    tui.wait_until(lambda: len(tui.codex.backend.times) == 3, "the next poll")
    assert endings(tui.codex) == [Ending.TIME_UP]


def kill_the_server(tui):
    for pid in (tui.codex.home / "servers").read_text().split():
        with suppress(ProcessLookupError):
            os.kill(int(pid), signal.SIGKILL)
    tui.wait_until(lambda: len(tui.codex.backend.times) == 3, "the next poll")
    assert not (tui.codex.project / "gave-up").exists()
    (tui.codex.project / "go").touch()
    tui.wait_for_text(LAST_WORDS)


def test_a_hold_in_the_tui_says_why_and_lets_go(tmp_path):
    def during_a_hold(act):
        with PollingBackend("script", UNTIL_GO) as backend:
            codex = holding_codex(backend, tmp_path / act.__name__)
            backend.prepare(codex)
            if act is outwait_the_hold:
                ctxleft(codex, "install")
            script = f'echo $$ >> {codex.home}/servers; exec "$0" -m ctxleft "$1"'
            server = {"command": "sh", "args": ["-c", script, sys.executable, "statusline"]}
            server["env"] = PATIENT
            codex.configure(mcp_servers={"ctxleft": server})
            with Tui(codex) as tui:
                tui.send_for("Run the job", "Working")
                tui.wait_until((codex.project / "holding").exists, "a hold")
                tui.wait_for_text(QUIET)
                assert len(backend.times) == 2
                act(tui)
                (codex.project / "go").touch()

    acts = press_escape, type_a_message, outwait_the_hold, kill_the_server
    with ThreadPoolExecutor(len(acts)) as pool:
        list(pool.map(during_a_hold, acts))
