"""The footer of the real Codex TUI, after a real `ctxleft install`."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

from support.cli import CTXLEFT
from support.replies import local_compaction, overflow, remote_compaction, say
from support.tui import Tui

SCRIPT = [Path(sys.executable).with_name("ctxleft")]
RESOURCE_TOOLS = {"list_mcp_resources", "list_mcp_resource_templates", "read_mcp_resource"}


def ctxleft(codex, command, program=SCRIPT):
    result = subprocess.run(
        [*program, command, "--yes"], env=codex.env, capture_output=True, encoding="utf-8"
    )
    assert result.returncode == 0, result.stderr


def wait_for_reading(tui, percent):
    """Our own figure: neither an estimate, nor Codex's while we catch up."""
    tui.wait_for_footer(rf"^{percent}% left(?! \(Codex)")


def test_the_footer_counts_down_to_an_overflow_and_the_model_never_hears_of_it(codex):
    ctxleft(codex, "install")
    with Tui(codex) as tui:
        tui.take_turn("Hello", say(total=31_200))
        wait_for_reading(tui, 100)
        tui.take_turn("Go on", say(total=135_200))
        wait_for_reading(tui, 54)
        tui.resize(30)
        wait_for_reading(tui, 54)
        tui.take_turn("Too much", overflow())
        wait_for_reading(tui, 0)

    assert len(codex.backend.scripted_requests) == 3
    for request in codex.backend.requests:
        assert "ctxleft" not in json.dumps([request.body, request.headers]).lower()


@pytest.mark.parametrize("compaction", [remote_compaction, local_compaction])
def test_a_compaction_shows_a_marked_estimate_until_the_next_report(codex, compaction):
    if compaction is local_compaction:
        codex.use_custom_provider()
    ctxleft(codex, "install")
    with Tui(codex) as tui:
        tui.take_turn("Hello", say(total=31_200))
        tui.take_turn("Go on", say(total=135_200))
        wait_for_reading(tui, 54)
        tui.take_turn("/compact", compaction(total=135_700, output=400))
        assert int(tui.wait_for_footer(r"^~(\d+)% left(?! \(Codex)")[1]) >= 99
        tui.take_turn("And on", say(total=54_000))
        wait_for_reading(tui, 90)


def test_the_footer_follows_a_resume_and_a_new_thread(codex):
    codex.exec("Hello", say(total=31_200))
    codex.resume("Go on", say(total=135_200))
    thread_id = codex.rollouts()[0].stem[-36:]
    ctxleft(codex, "install", CTXLEFT)
    with Tui(codex, "resume", thread_id) as tui:
        wait_for_reading(tui, 54)
        tui.submit("/new")
        tui.wait_until(lambda: "Use current Git worktree" in tui.screen(), "the question")
        tui.press("Enter")
        tui.wait_until(lambda: "Go on" not in tui.screen(), "the new thread")
        tui.wait_until(lambda: "54%" not in tui.footer(), "the old reading to go")
        tui.take_turn("Afresh", say(total=60_000))
        wait_for_reading(tui, 100)
        tui.submit(f"/resume {thread_id}")
        wait_for_reading(tui, 54)


@pytest.mark.skipif(sys.platform != "linux", reason="finds the worker in /proc")
@pytest.mark.parametrize("model", [None, "gpt-5.5"])
def test_the_footer_outlives_its_worker_and_counts_down_to_compaction(codex, model):
    if model:  # Codex would otherwise open with an offer of a newer model.
        codex.configure(model=model, notice={"model_migrations": {model: "gpt-6-sol"}})
    ctxleft(codex, "install")
    with Tui(codex) as tui:
        tui.take_turn("Hello", say(total=31_200))
        wait_for_reading(tui, 100)
        (worker,) = workers_of(codex)
        os.kill(worker, signal.SIGKILL)
        tui.take_turn("Go on", say(total=240_000))
        tui.wait_for_footer(r"^8% left · compacts in 4.8K")
        assert "free" not in tui.footer()
        assert workers_of(codex) not in ([], [worker])
    deadline = time.monotonic() + 30
    while workers_of(codex):
        assert time.monotonic() < deadline
        time.sleep(0.1)


def workers_of(codex):
    """The workers are known by this test's scratch home."""
    home, found = f"HOME={codex.env['HOME']}".encode(), []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            is_worker = b"ctxleft.live.footer" in (process / "cmdline").read_bytes().split(b"\0")
            if is_worker and home in (process / "environ").read_bytes().split(b"\0"):
                found.append(int(process.name))
    return found


def test_the_footer_is_drawn_where_the_user_had_turned_every_item_off(codex):
    codex.configure(tui={"status_line": []})
    ctxleft(codex, "install")
    with Tui(codex) as tui:
        tui.take_turn("Hello", say(total=31_200))
        assert tui.wait_for_footer(r"^(\d+)% left(?! \(Codex)")[1] == "100"


def test_uninstall_gives_codex_its_own_footer_back(codex):
    codex.configure(tui={"status_line": ["context-remaining"]})
    original = codex.config_path.read_bytes()
    ctxleft(codex, "install")
    ctxleft(codex, "uninstall")

    assert codex.config_path.read_bytes() == original
    with Tui(codex) as tui:
        tui.take_turn("Hello", say(total=31_200))
        tui.wait_for_footer("92% left")


@pytest.mark.parametrize(("model", "added"), [(None, set()), ("gpt-5.5", RESOURCE_TOOLS)])
def test_a_request_gains_no_more_than_install_says(codex, model, added):
    # Without the grace of 0, a server that is slow to start misses the first request.
    codex.configure(mcp_optional_startup_grace_ms=0, **({"model": model} if model else {}))
    codex.backend.websocket = False  # so that each request is whole
    codex.exec("Hello", say())
    ctxleft(codex, "install")
    codex.exec("Hello", say(), options=["--strict-config"])

    before, after = (request.body for request in codex.backend.scripted_requests)
    tools = after.get("tools", [])
    assert {tool.get("name") for tool in tools if tool not in before.get("tools", [])} == added
    assert after.get("instructions") == before.get("instructions")
    assert texts_of(after) == texts_of(before)


def texts_of(body):
    return [(item.get("content"), item.get("tools")) for item in body["input"]]


def test_the_footer_counts_down_to_the_users_own_limit(codex):
    codex.configure(model_auto_compact_token_limit=130_000)
    ctxleft(codex, "install")
    with Tui(codex) as tui:
        tui.take_turn("Hello", say(total=90_000))
        tui.wait_for_footer(r"^compacts in 40K · limit 130K")
