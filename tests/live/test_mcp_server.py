import asyncio
import io
import json
import os
import subprocess
import sys
import threading
import time
from contextlib import closing
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxleft.live import footer_worker as worker
from ctxleft.live import mcp_server
from ctxleft.live.footer import Painter
from ctxleft.live.footer_worker import FooterWorker
from ctxleft.live.mcp_server import URI, serve

from support.footer import state, text_of
from support.rollouts import Rollout

STATE = "com.openai/codex-statusline-state"
CODEXS = "50% left (Codex's)"


def exchange(*lines):
    replies = io.BytesIO()
    serve(io.BytesIO(b"\n".join(lines)), replies)
    return [json.loads(reply) for reply in replies.getvalue().splitlines()]


def request(method, ident=1, **params):
    return json.dumps({"jsonrpc": "2.0", "id": ident, "method": method, "params": params}).encode()


json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from(["id", "method", "params", "thread", "usage", "context", "config"]),
            inner,
        )
    ),
    max_leaves=12,
)


@given(st.lists(st.binary() | json_values.map(lambda v: json.dumps(v).encode())), json_values)
def test_whatever_came_before_and_whatever_it_holds_a_poll_gets_a_tree(noise, snapshot):
    poll = request("resources/read", "last", uri=URI, _meta={STATE: snapshot})
    with patch.object(FooterWorker, "_keep_running"), patch.object(worker, "DEADLINE_SECONDS", 0):
        *_, reply = exchange(*noise, poll)
    assert reply["id"] == "last"
    assert isinstance(text_of(json.loads(reply["result"]["contents"][0]["text"])), str)


def test_discovery_is_declined_and_the_model_is_shown_nothing():
    declined, tools, resources = exchange(
        request("server/discover"), request("tools/list"), request("resources/list")
    )
    assert declined["error"]["code"] == -32601
    assert [t["_meta"]["ui"]["visibility"] for t in tools["result"]["tools"]] == [["app"]] * 2
    assert resources["result"] == {"resources": []}


def test_the_mcp_sdk_can_be_its_client():
    from mcp import ClientSession, StdioServerParameters, stdio_client

    Rollout().turn(31_200).turn(135_200).save()
    server = StdioServerParameters(
        command=sys.executable, args=["-m", "ctxleft", "statusline"], env=dict(os.environ)
    )

    async def poll():
        async with stdio_client(server, sys.__stderr__) as streams, ClientSession(*streams) as mcp:
            await mcp.initialize()
            tool, _hook = (await mcp.list_tools()).tools
            uri = tool.meta["openai/ui"]["entrypoints"][0]["resourceUri"]
            for _ in range(100):
                (content,) = (await mcp.read_resource(uri, meta={STATE: state()})).contents
                if "Codex's" not in content.text:
                    return text_of(json.loads(content.text))
                await asyncio.sleep(0.2)
        return None

    assert asyncio.run(poll()) == "54% left · 123K of 227K free"


def test_what_it_does_not_know_is_answered_as_the_specification_says():
    replies = exchange(
        request("tools/call", "tool", name="other"),
        request("tools/call", "ours", name="statusline"),
        request("resources/read", "resource", uri="ui://other"),
        request("resources/read", "no uri"),
        request("initialize", "unknown", protocolVersion="1999-01-01"),
        request("initialize", "known", protocolVersion="2025-06-18"),
    )
    by_id = {reply["id"]: reply.get("error") or reply["result"] for reply in replies}
    assert by_id["tool"]["code"] == by_id["no uri"]["code"] == -32602
    assert by_id["ours"] == {"content": []}
    assert (by_id["resource"]["code"], by_id["resource"]["data"]) == (-32002, {"uri": "ui://other"})
    assert by_id["unknown"]["protocolVersion"] == "2025-11-25"
    assert by_id["known"]["protocolVersion"] == "2025-06-18"


def test_a_poll_is_answered_while_a_tool_runs(monkeypatch):
    polled = threading.Event()
    monkeypatch.setattr(mcp_server, "_call_tool", lambda *_: {"result": polled.wait(10)})
    monkeypatch.setattr(FooterWorker, "paint", lambda *_: polled.set())
    replies = exchange(request("tools/call", "call"), request("resources/read", uri=URI))
    assert {"jsonrpc": "2.0", "id": "call", "result": True} in replies


def test_a_copy_that_never_draws_starts_no_worker(monkeypatch):
    monkeypatch.setattr(worker, "FooterWorker", lambda: pytest.fail("a worker was started"))
    assert len(exchange(request("initialize"), request("tools/list"))) == 2


def use_worker(monkeypatch, script):
    monkeypatch.setattr(worker, "COMMAND", [sys.executable, "-c", script])
    monkeypatch.setattr(worker, "FIRST_PAUSE_SECONDS", 0.01)
    return closing(FooterWorker())


def wait_for(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize("snapshot", [state(), state(used=None), {}])
def test_without_a_worker_it_draws_what_the_worker_would_without_a_reading(monkeypatch, snapshot):
    monkeypatch.setattr(worker, "COMMAND", ["no-such-python"])
    with closing(FooterWorker()) as footer:
        assert footer.paint(snapshot) == Painter().paint(snapshot)


def test_a_late_workers_last_tree_serves_only_the_same_thread_and_count(monkeypatch):
    script = """input(); print('"ours"', flush=True); input(); input()"""
    with use_worker(monkeypatch, script) as footer:
        wait_for(lambda: footer.paint(state()) == "ours")
        assert footer.paint(state()) == "ours"
        assert text_of(footer.paint(state(used=140_000))) == CODEXS
        assert text_of(footer.paint(state("another"))) == CODEXS


@pytest.mark.parametrize("fault", ["os._exit(1)", "print('{', flush=True)", "time.sleep(60)"])
def test_a_worker_that_dies_or_sticks_is_replaced(monkeypatch, tmp_path, fault):
    monkeypatch.setattr(worker, "STUCK_SECONDS", 1)
    script = f"""
import os, sys, time
if not os.path.exists(mark := {str(tmp_path / "started")!r}):
    os.mkdir(mark)
    {fault}
for line in sys.stdin:
    print('"ours"', flush=True)
"""
    with use_worker(monkeypatch, script) as footer:
        assert text_of(footer.paint(state())) == CODEXS
        wait_for(lambda: footer.paint(state()) == "ours")


def test_the_worker_ignores_the_projects_modules_and_ends_with_a_killed_server(tmp_path):
    Rollout().turn(31_200).turn(135_200).save()
    (tmp_path / "msgspec.py").write_text("raise SystemExit")
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    command = [sys.executable, "-P", "-m", "ctxleft", "statusline"]
    with subprocess.Popen(command, cwd=tmp_path, bufsize=0, **pipes) as server:

        def poll():
            server.stdin.write(request("resources/read", uri=URI, _meta={STATE: state()}) + b"\n")
            return server.stdout.readline()

        wait_for(lambda: b"54% left" in poll())
        server.kill()
        # The worker shares the server's standard error, which ends only once both have.
        assert server.communicate(timeout=30)[1] == b""
