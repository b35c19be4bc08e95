import asyncio
import io
import json
import os
import sys
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxleft.live import footer as painter_module
from ctxleft.live.footer import Painter
from ctxleft.live.mcp_server import URI, serve
from ctxleft.session.follow import Follower
from ctxleft.session.reader import Session

from support.rollouts import THREAD, WINDOW, Rollout, message

STATE = "com.openai/codex-statusline-state"
LATER = "01a00000-0000-7000-8000-000000000002"


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    monkeypatch.setattr(painter_module, "PATIENCE_SECONDS", 60)


def state(thread=THREAD, used=135_200, items=(), **fields):
    context = {"context_window_size": WINDOW, "used_tokens": used, "used_percentage": 50}
    return {
        "config": {"statusline_items": list(items)},
        "thread": {"id": thread, "usage": {"context": context if used else {}}} | fields,
    }


def text_of(tree):
    return tree if isinstance(tree, str) else "".join(map(text_of, tree["children"]))


def line(painter, *arguments, **fields):
    return text_of(painter.paint(state(*arguments, **fields)))


def test_it_follows_a_thread_through_compaction_and_overflow():
    painter, rollout = Painter(), Rollout().turn(31_200)
    rollout.save()
    assert line(painter) == "100% left · 227K of 227K free"
    rollout.turn(135_200).save()
    assert line(painter) == "54% left · 123K of 227K free"
    rollout.turn(230_000).save()
    assert line(painter) == "12% left · compacts in 14.8K · 28.4K of 227K free"
    rollout.compact(message("user", "Hello")).estimate(2_000).save()
    assert line(painter).startswith("~100% left · estimated")
    rollout.overflow().save()
    assert line(painter).startswith("0% left · overflowed")


def test_it_follows_the_thread_on_screen_and_its_reverts_and_archiving():
    painter, first = Painter(), Rollout().turn(31_200)
    kept = len(first.bytes())
    first.turn(135_200).save()
    other = Rollout(LATER).turn(20_000).turn(139_200).save()
    assert line(painter).startswith("54%")
    assert line(painter, LATER).startswith("50%")

    base = {"thread_id": THREAD, "end_byte_offset": kept}
    Rollout(history_base=base).save("_01a00000-0000-7000-8000-000000000009", "sessions/2026/01/06")
    assert line(painter).startswith("100%")

    other.unlink()
    Rollout(LATER).turn(20_000).turn(198_800).save(folder="archived_sessions")
    assert line(painter, LATER).startswith("25%")


def test_it_reads_only_what_was_appended(monkeypatch):
    painter, rollout = Painter(), Rollout().turn(31_200)
    rollout.save()
    line(painter)
    monkeypatch.setattr(Session, "__init__", None)
    rollout.turn(135_200).save()
    assert line(painter).startswith("54%")
    monkeypatch.setattr(Follower, "refresh", None)
    assert line(painter).startswith("54%")


def test_without_a_rollout_it_shows_codexs_figure_and_says_so():
    painter = Painter()
    assert line(painter, used=None) == "no reading yet"
    assert line(painter) == "50% left (Codex's)"
    Rollout().turn(31_200).turn(135_200).save()
    assert line(painter).startswith("54%")


def test_a_slow_read_does_not_hold_up_the_reply(monkeypatch):
    Rollout().turn(31_200).turn(135_200).save()
    released, catch_up = threading.Event(), Session.catch_up
    monkeypatch.setattr(painter_module, "PATIENCE_SECONDS", 0)
    monkeypatch.setattr(Session, "catch_up", lambda self: released.wait() and catch_up(self))
    painter, before = Painter(), set(threading.enumerate())
    assert line(painter) == line(painter) == "50% left (Codex's)"
    (worker,) = set(threading.enumerate()) - before
    released.set()
    worker.join()
    assert line(painter).startswith("54%")


def test_the_users_items_follow_ours_with_no_second_percentage_left(tmp_path):
    Rollout().turn(31_200).save()
    (tmp_path / "shop/.git").mkdir(parents=True)
    (tmp_path / "shop/.git/HEAD").write_text("ref: refs/heads/fix/tax\n")
    snapshot = state(
        items=[
            *("model-with-reasoning", "context-remaining", "project-name", "git-branch"),
            *("five-hour-limit", "weekly-limit", "thread-name", "an-item-of-the-future"),
        ],
        model={"display_name": "GPT-5.5", "reasoning_level": "high"},
        workspace={"cwd": str(tmp_path / "shop")},
        name="\x1b[2Jtax",
    )
    limits = {"primary_limit": {"used_percent": 20, "window_minutes": 300}}
    limits["secondary_limit"] = {"used_percent": 120, "window_minutes": 10_080}
    snapshot["account"] = {"rate_limits": [limits]}
    assert text_of(Painter().paint(snapshot)).split(" · ") == [
        *("100% left", "227K of 227K free", "GPT-5.5 high", "shop", "fix/tax"),
        *("5h 80%", "weekly 0%", "\ufffd[2Jtax"),
    ]


def test_a_snapshot_of_a_new_shape_still_gives_the_reading():
    Rollout().turn(31_200).save()
    assert line(Painter(), model="now a string").startswith("100% left")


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
    *_, reply = exchange(*noise, poll)
    assert reply["id"] == "last"
    assert isinstance(text_of(json.loads(reply["result"]["contents"][0]["text"])), str)


def test_discovery_is_declined_and_the_model_is_shown_nothing():
    declined, tools, resources = exchange(
        request("server/discover"), request("tools/list"), request("resources/list")
    )
    assert declined["error"]["code"] == -32601
    assert [t["_meta"]["ui"]["visibility"] for t in tools["result"]["tools"]] == [["app"]]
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
            (tool,) = (await mcp.list_tools()).tools
            uri = tool.meta["openai/ui"]["entrypoints"][0]["resourceUri"]
            for _ in range(100):
                (content,) = (await mcp.read_resource(uri, meta={STATE: state()})).contents
                if "Codex's" not in content.text:
                    return text_of(json.loads(content.text))
                await asyncio.sleep(0.2)
        return None

    assert asyncio.run(poll()) == "54% left · 123K of 227K free"
