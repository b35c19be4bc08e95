"""The limits are read from what real Codex writes, and from what it says when asked."""

import asyncio
import json
import math
import os
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

import pytest

import ctxleft

from support.accounts import FIVE_HOURS, WEEK, Subscriber, window
from support.app_server import AppServerClient
from support.backend import Backend
from support.cli import run, run_json
from support.probing import enter, has_ended
from support.replies import Limit, call_tool, limit_reached, remote_compaction, say

ACCOUNT = "account-1234"
TOKENS_A_POINT = 10_000


class MeteredBackend(Backend):
    """Charges each request to the account as it comes, and refuses once five hours' worth is gone.

    The week moves half as fast. `scripts` has each thread's replies under its first message.
    """

    def __init__(self):
        super().__init__()
        self.start = datetime.now(UTC)
        self.points, self.scripts, self.other_limits = Counter(), {}, []
        self.sessions_at_once, self._asked = 1, 0
        self.count_recorded, self._answered = lambda: math.inf, 0
        self._replies = {}

    async def _answer_frame(self, socket, request, frame):
        if json.loads(frame).get("generate") is not False:
            await self._wait_for_all()
        await super()._answer_frame(socket, request, frame)

    async def _serve_http(self, request):
        await self._wait_for_all()
        return await super()._serve_http(request)

    async def _wait_for_all(self):
        """On a busy machine, responses could be written in another order than they were charged."""
        self._asked += 1
        while self._asked < self.sessions_at_once or self.count_recorded() < self._answered:
            await asyncio.sleep(0.01)
        self._answered += 1
        await asyncio.sleep(0.002)  # A rollout's times are in milliseconds.

    def second_limit(self):
        return Limit(window(7, began=-50, start=self.start), id="codex_other", name="Tiny")

    def plan(self, used):
        windows = window(used, FIVE_HOURS, start=self.start), window(used // 2, start=self.start)
        return Limit(*windows)

    def _next_reply(self, request):
        if self.points.total() >= 100:
            return limit_reached(self.plan(100))
        thread = request.metadata["thread_id"]
        if thread not in self._replies:
            [word] = [word for word in self.scripts if word in str(request.body["input"][-1])]
            self._replies[thread] = self.scripts.pop(word)
        reply = self._replies[thread].pop(0)
        self.points[thread] += reply.ending["usage"]["total_tokens"] // TOKENS_A_POINT
        return replace(reply, limits=(self.plan(self.points.total()), *self.other_limits))


@pytest.fixture
def backend():
    with MeteredBackend() as running:
        yield running


@pytest.fixture(autouse=True)
def _subscriber(codex, monkeypatch):
    codex.log_in_with_chatgpt(ACCOUNT)
    # Under a login, Codex sends its requests elsewhere unless the two addresses differ.
    codex.configure(openai_base_url=codex.backend.base_url.replace("127.0.0.1", "localhost"))
    codex.configure(features={"plugins": False})
    enter(codex, monkeypatch)


def work(points, requests, milliseconds=0):
    usage = {"total": points * TOKENS_A_POINT}
    script = f"await new Promise(done => setTimeout(done, {milliseconds}))"
    return [*(call_tool("exec", script, **usage) for _ in range(requests - 1)), say(**usage)]


def limits(*options):
    found = run_json("limits", *options)["windows"]
    return {(each["limit"], each["window_minutes"]): each for each in found}


def points(found):
    return {each["id"]: each["points"] for each in found["sessions"]}


@pytest.mark.parametrize("transport", ["http", "websocket"])
def test_three_sessions_at_once_and_a_fourth_that_is_refused(codex, backend, transport):
    backend.websocket, backend.sessions_at_once = transport == "websocket", 3
    backend.count_recorded = lambda: sum(
        path.read_bytes().count(b'"type":"token_usage_record"')
        for path in codex.codex_home.glob("sessions/*/*/*/*.jsonl")
    )
    backend.scripts = {
        "alpha": work(2, requests=6, milliseconds=200),
        "bravo": work(4, requests=6, milliseconds=130),
        "charlie": work(6, requests=4, milliseconds=450),
    }
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda word: codex.run("exec", word), list(backend.scripts)))
    assert {request.transport for request in backend.scripted_requests} == {transport}
    short, week = limits().values()
    assert (short["window_minutes"], short["outlook"]) == (FIVE_HOURS, "runs_out")
    assert (short["account"], short["used_percent"], week["used_percent"]) == (ACCOUNT, 60, 30)
    assert points(short) == pytest.approx(backend.points, abs=1)

    # This rollout keeps only the second limit, until the refusal names the plan's.
    backend.other_limits, backend.scripts = [backend.second_limit()], {"delta": work(10, 6)}
    assert "usage limit" in codex.run("exec", "delta", check=False).stderr
    found = limits()
    short = found["codex", FIVE_HOURS]
    assert (short["outlook"], short["within"]["requests"]) == ("ran_out", 20)
    assert points(short)[list(backend.points)[-1]] == pytest.approx(40, abs=1)
    assert found["codex_other", WEEK]["used_percent"] == 7
    screen = run("limits", "--fail-above", "99", status=1).stdout
    assert screen.startswith("5 hours   100% used") and "credits" not in screen


def test_a_compaction_a_sub_agent_a_resume_and_a_fork_each_count_once(codex, backend):
    tool = partial(call_tool, namespace="collaboration", total=2 * TOKENS_A_POINT)
    backend.scripts = {
        "alpha": [
            *work(2, requests=1),
            remote_compaction(total=3 * TOKENS_A_POINT),
            tool("spawn_agent", {"task_name": "reader", "message": "bravo"}),
            tool("wait_agent", {"timeout_ms": 60_000}),
            *work(2, requests=1),
            *work(4, requests=1),
        ],
        "bravo": work(3, requests=2, milliseconds=300),
        "charlie": work(5, requests=1),
    }
    with AppServerClient([codex.binary, "app-server"], codex) as client:
        client.open_thread()
        client.turn(text="alpha")
        client.compact()
        client.turn()
        client.wait_for("turn/completed")  # The sub-agent's turn ended first.
    codex.run("exec", "resume", client.thread_id, "Go on")
    with AppServerClient([codex.binary, "app-server"], codex) as fork:
        fork.open_thread("thread/fork", threadId=client.thread_id)
        fork.turn(text="charlie")
    short = limits()["codex", FIVE_HOURS]
    assert [each["requests"] for each in short["sessions"] if each["parent_id"]] == [2]
    assert (short["used_percent"], short["within"]["requests"]) == (26, 9)
    assert points(short) == pytest.approx(backend.points, abs=3)


def test_a_refresh_brings_the_limit_that_no_rollout_kept(codex, backend):
    backend.other_limits, backend.scripts = [backend.second_limit()], {"alpha": work(10, 3)}
    codex.run("exec", "alpha")
    backend.limits = [backend.plan(30), backend.second_limit()]
    backend.paths.clear()
    assert "try --refresh" in run("limits").stderr
    assert not backend.paths

    codex.configure(features={"plugins": True})
    config, rollouts = codex.config_path.read_bytes(), codex.rollouts()
    found = limits("--refresh")
    assert points(found["codex", FIVE_HOURS]) == pytest.approx(backend.points)
    assert found["codex_other", WEEK]["limit_name"] == "Tiny"
    assert not [path for path in backend.paths if "responses" in path or "plugins" in path]
    assert (codex.config_path.read_bytes(), codex.rollouts()) == (config, rollouts)


def test_a_refresh_sees_what_was_used_elsewhere(codex, backend):
    backend.scripts = {"alpha": work(2, requests=3)}
    codex.run("exec", "alpha")
    backend.limits = [backend.plan(50)]
    short, _ = ctxleft.read_limits(refresh=True).windows
    assert (short.account, short.used_percent, short.elsewhere_points) == (ACCOUNT, 50, 44)


def test_a_refresh_that_fails_says_why_and_leaves_the_rest(codex, backend):
    Subscriber(1, backend.start).asks(0, 20).save()

    def why_not(*options):
        result = run("limits", "--refresh", *options)
        assert "20% used" in result.stdout
        (line,) = result.stderr.splitlines()
        return line

    assert why_not().endswith("503 Service Unavailable.")
    (codex.codex_home / "auth.json").write_text(json.dumps({"OPENAI_API_KEY": "dummy"}))
    assert "not logged in with ChatGPT" in why_not()
    (codex.codex_home / "auth.json").unlink()
    assert "not logged in with ChatGPT" in why_not()
    assert "is not a program" in why_not("--codex", codex.home / "gone")


@pytest.mark.skipif(os.name == "nt", reason="needs a POSIX shell")
def test_a_codex_that_never_answers_is_ended(codex, monkeypatch):
    program, pid = codex.home / "silent", codex.home / "pid"
    program.write_text(f"#!/bin/sh\ntrap '' TERM\necho $$ > '{pid}'\nexec sleep 600\n")
    program.chmod(0o755)
    monkeypatch.setattr("ctxleft.codex.app_server._ANSWER_SECONDS", 1)
    assert "no answer" in run("limits", "--refresh", "--codex", program).stderr
    assert has_ended(pid)
