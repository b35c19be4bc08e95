"""When a request is held, and what lets it go."""

import json
import sys
import threading
import time
from contextlib import closing
from datetime import datetime

import pytest

from ctxleft.advice.holds import LONGEST_HOLD_SECONDS, Wait
from ctxleft.codex.home import codex_home
from ctxleft.live import holding
from ctxleft.live.waiting import Follower, seems_to_prompt
from ctxleft.store.holds import Ending, read_holds

from support.rollouts import THREAD, Rollout, thread_id

RUNNING = "Process running with session ID 7\nOutput:\n"
CELL = "Script running with cell ID 3\nWall time 5.0 seconds\nOutput:\n"
POLL = "const r = await tools.write_stdin({session_id: 7, chars: ''}); text(r.output)"


def started(output="", id=THREAD):
    return Rollout(id).user().call("make").result(RUNNING + output)


def poll(rollout, result=RUNNING, **more):
    return rollout.call({"session_id": 7, **more}, "write_stdin").result(result)


def started_by_script(output=""):
    rollout = Rollout().user().script("text((await tools.exec_command({cmd: 'make'})).output)")
    return listing(rollout.printed(output), "running 7")


def listing(rollout, text):
    return rollout.inject(f"<command_sessions>{text}</command_sessions>")


def cell(script="await tools.exec_command({cmd: 'make'})"):
    return Rollout().user().script(script).printed(header=CELL)


def wait_on(rollout, header=CELL, **more):
    return rollout.call({"cell_id": "3", **more}, "wait").printed(header=header)


def agent(rollout, kind):
    activity = {"type": "SubAgentActivity", "kind": kind, "agent_thread_id": thread_id(2)}
    return rollout.event("item_completed", item=activity)


def wait_for_agent(rollout, timed_out=True):
    return rollout.call({}, "wait_agent").result(json.dumps({"timed_out": timed_out}))


def saved(rollout, now):
    """The lines are five seconds apart, and the last is written `now`."""
    for age, line in enumerate(reversed(rollout.lines)):
        line["timestamp"] = datetime.fromtimestamp(now - 5 * age).astimezone().isoformat()
    return rollout.save()


def wait_in(rollout):
    return Follower(saved(rollout, 1e9)).wait(1e9)


WAITING = {
    "a classic poll": lambda: poll(started()),
    "a poll that brought output": lambda: poll(started(), RUNNING + "Compiling cart\n"),
    "a poll after a progress note": lambda: poll(started().say("Waiting.", "commentary")),
    "a script that prints no status": lambda: started_by_script().script(POLL).printed(""),
    "a poll that became a cell": lambda: started_by_script().script(POLL).printed(header=CELL),
    "a job that sleeps": lambda: poll(Rollout().user().call("sleep 50").result(RUNNING)),
    "a cell's wait": lambda: wait_on(cell()),
    "another job's end": lambda: poll(started().ran("ls", "", process="8")),
    "an answered prompt": lambda: poll(poll(started("Go on? "), RUNNING + "y\n", chars="y\n")),
    "a sub-agent": lambda: wait_for_agent(agent(Rollout().user(), "started")),
}
NOT_WAITING = {
    "the start of a job": started,
    "the start of a cell": cell,
    "a script that starts to sleep and polls that": lambda: cell(
        "const r = await tools.exec_command({cmd: 'sleep 50'});"
        "await tools.write_stdin({session_id: r.session_id})"
    ),
    "typing": lambda: poll(started(), chars="q"),
    "an exit in the result": lambda: poll(started(), "Process exited with code 0\nOutput:\n"),
    "an exit on record": lambda: poll(started()).ran("make", "", process="7"),
    "an exit that Codex lists": lambda: listing(poll(started()), "none"),
    "an unknown process": lambda: poll(started(), "write_stdin failed: Unknown process id 7"),
    "a failed script": lambda: started_by_script().script(POLL).printed(header="Script failed"),
    "a process never seen to run": lambda: Rollout().user().script(POLL).printed(""),
    "work after a poll": lambda: poll(started()).call("ls").result("a"),
    "work in the poll's script": lambda: (
        started_by_script().script(f"await tools.exec_command({{cmd: 'ls'}}); {POLL}").printed("")
    ),
    "work in the poll's response": lambda: poll(started().call("ls")),
    "a poll with no result": lambda: started().call({"session_id": 7}, "write_stdin"),
    "a message": lambda: poll(started()).inject("Stop that", role="user"),
    "a compaction": lambda: poll(started()).compact_remotely(),
    "a prompt": lambda: poll(started(), RUNNING + "Overwrite? [y/N] "),
    "an earlier prompt": lambda: poll(poll(started("Password: ").call("ls").result("a\n"))),
    "a prompt that a script printed": lambda: started_by_script(">>> ").script(POLL).printed(""),
    "a finished cell": lambda: wait_on(cell(), "Script completed\nOutput:\n"),
    "ending a cell": lambda: wait_on(cell(), terminate=True),
    "a cell whose command has exited": lambda: wait_on(cell()).ran("make", ""),
    "a cell whose end would not show": lambda: wait_on(cell("await tools.mcp__docs__find({})")),
    "an unknown line": lambda: poll(started()).line("novelty", {}),
    "no sub-agent": lambda: wait_for_agent(Rollout().user()),
    "a sub-agent's news": lambda: wait_for_agent(agent(Rollout().user(), "started"), False),
    "a finished sub-agent": lambda: agent(WAITING["a sub-agent"](), "completed"),
}


@pytest.mark.parametrize("case", WAITING)
def test_a_model_that_only_polls_a_running_job_waits(case):
    assert wait_in(WAITING[case]()) == Wait(since_first_poll=5, since_last_poll=5)


@pytest.mark.parametrize("case", NOT_WAITING)
def test_any_other_model_does_not(case):
    assert wait_in(NOT_WAITING[case]()) is None


def test_the_wait_begins_anew_after_other_work():
    assert wait_in(poll(poll(started()))) == Wait(since_first_poll=15, since_last_poll=5)
    assert wait_in(poll(poll(started()).call("ls").result("a"))).since_first_poll == 5


@pytest.mark.parametrize(
    "output",
    [
        *(
            "Name: ",
            "Proceed (y/n)?\n",
            "(Pdb) ",
            "\x1b[1m>\x1b[0m ",
            "Press Enter to go on\n",
            "$ ",
        ),
        *("Select an option:\n  1) keep\n  2) overwrite\n", "? Which\n> a\n  b\n", "Choose [1-3]"),
        *("Enter your name:\n", "Type 'yes' to continue\n", "(END)", "--More--(10%)"),
        "hint: Waiting for your editor to close the file... ",
    ],
)
def test_a_prompt_is_known(output):
    assert seems_to_prompt(f"Working\n{output}")


@pytest.mark.parametrize(
    "output",
    [
        *("", "Errors:\n", "....", "3/9 [00:01<00:02, 2it/s]", "Sure? y\nBuilding\n"),
        "?   \texample.com/shop/cart\t[no test files]\n",
        *(
            "Type checking...\n",
            "Entering directory\n",
            "SELECT id FROM carts\n",
            "Waiting for CI\n",
        ),
    ],
)
def test_progress_is_no_prompt(output):
    assert not seems_to_prompt(output)


def test_codex_waits_for_the_longest_hold():
    from ctxleft.setup.hooks import _OPTIONS

    assert _OPTIONS[holding.EVENT]["timeout"] > LONGEST_HOLD_SECONDS + holding.WORKER_SECONDS


@pytest.mark.starts_program
class TestTheServersSide:
    @pytest.fixture(autouse=True)
    def holder(self, monkeypatch):
        monkeypatch.setattr(holding, "WORKER_SECONDS", 60)
        self.rollout = poll(started())
        self.path = saved(self.rollout, time.time())
        self.cancelled = threading.Event()
        with closing(holding.Holder()) as self.server:
            self.request(transcript_path=None)
            yield

    def request(self, meanwhile=None, **changes):
        """Returns how each hold has ended. `meanwhile` happens once this one has begun."""
        event = {"kind": "sampling", "attempt_number": 1, "transcript_path": str(self.path)}
        event |= {"session_id": THREAD, "thread_id": THREAD}
        if meanwhile:
            self.cancelled.wait = lambda seconds: meanwhile() or self.cancelled.is_set()
        self.server.hold(event | changes, self.cancelled)
        return [hold.ending for hold in read_holds()]

    def type(self, session=THREAD):
        with (codex_home() / "history.jsonl").open("a") as file:
            print(json.dumps({"session_id": session, "ts": 1, "text": "Hello"}), file=file)

    def end_job(self):
        with self.path.open("a") as file:
            print(json.dumps(self.rollout.ran("make", "", process="7").lines[-1]), file=file)

    def test_each_reason_lets_go(self):
        self.request(self.type)
        self.request(transcript_path=None)
        self.request(self.cancelled.set)
        self.cancelled.clear()
        self.request(self.end_job)
        assert {hold.ending for hold in read_holds()} == {
            Ending.MESSAGE,
            Ending.INTERRUPT,
            Ending.JOB_ENDED,
        }

    def test_a_rollout_that_vanishes_lets_go(self):
        assert self.request(self.path.unlink) == [Ending.FAILURE]

    def test_only_this_sessions_message_from_just_before_forbids_a_hold(self):
        self.type()
        assert self.request() == []
        self.type(thread_id(9))
        assert self.request(self.end_job) == [Ending.JOB_ENDED]

    def test_a_sub_agent_is_held_on_its_own_rollout_only(self):
        assert self.request(thread_id=thread_id(2)) == []
        self.path = saved(poll(started(id=thread_id(2))), time.time())
        assert self.request(self.type, thread_id=thread_id(2)) == [Ending.MESSAGE]

    def test_no_other_request_is_held(self):
        for changes in ({"kind": "compaction"}, {"attempt_number": 2}, {"session_id": None}):
            assert self.request(**changes) == []
        assert self.request(transcript_path=f"{self.path}.gone") == []

    def test_nothing_is_held_without_the_history(self):
        (codex_home() / "config.toml").write_text('history.persistence = "none"')
        assert self.request() == []

    def test_a_dead_worker_lets_go_and_is_replaced(self, monkeypatch):
        with monkeypatch.context() as patch:
            patch.setattr(holding, "COMMAND", [sys.executable, "-c", ""])
            assert self.request() == []
        assert self.request(self.end_job) == [Ending.JOB_ENDED]

    def test_a_stuck_worker_lets_go(self, monkeypatch):
        monkeypatch.setattr(holding, "WORKER_SECONDS", 0.2)
        monkeypatch.setattr(holding, "COMMAND", [sys.executable, "-c", "input(); input()"])
        assert self.request() == self.request() == []
