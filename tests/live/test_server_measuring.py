"""The recorder with servers that only name a window, or fail. tests/local_models has real ones."""

import json
import shutil
import sqlite3
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest

from ctxleft.local import server as local_server
from ctxleft.local.server import LocalServer
from ctxleft.proxy.recorder import Recorder
from ctxleft.store.files import recordings_path
from ctxleft.store.recordings import read_recordings

from support.canned_server import canned_server, sending, silent
from support.cli import run
from support.rollouts import THREAD, Rollout, message, namespace, tool, usage
from support.tools import require_program

PROPS = {"default_generation_settings": {"n_ctx": 8_192}}
VLLM = {"/v1/models": {"data": [{"id": "coder", "max_model_len": 32_768}]}}
TESTS = Path(__file__).parents[1]


def record(server, totals=(2_000,), model="coder"):
    """Returns the warnings, and each request's measurement."""
    tools = [tool("shell"), namespace("agents", tool("spawn"))]
    body = {"model": model, "input": [message("user", "Hello")], "tools": tools}
    warnings = []
    with Recorder(warnings.append) as recorder:
        recorder.ask(partial(LocalServer.to_ask, server.base_url))
        for total in totals:
            recorder.sent(total, json.dumps(body | {"prompt_cache_key": THREAD}).encode(), None)
            recorder.completed(total, {"id": f"resp_{total}", "usage": usage(total - 5, 5)})
    return warnings, [each.measurement for each in read_recordings([THREAD]).values()]


def place(sample):
    recordings_path().parent.mkdir(parents=True)
    shutil.copyfile(sample, recordings_path())


def test_a_recorded_window_gives_the_percentage_that_the_rollout_cannot():
    rollout = Rollout(model="coder", window=258_400, model_provider="local")
    rollout.turn(2_000, response_id="resp_2000")
    assert rollout.read().reading.percent_left is None

    with canned_server(VLLM) as server:
        warnings, _ = record(server)

    assert not warnings
    assert (rollout.read().reading.window, rollout.read().reading.percent_left) == (32_768, 100)


def test_nothing_is_asked_about_a_model_of_openais():
    with canned_server(VLLM) as server:
        warnings, (measurement,) = record(server, model="gpt-5.5")

    assert (server.asked, warnings, measurement.server_window) == ([], [], None)


@pytest.mark.parametrize("answer", [silent, sending(b"<html>"), sending(b"", 500)])
def test_a_failing_server_costs_one_warning_and_no_recording(answer, monkeypatch):
    monkeypatch.setattr(local_server, "PATIENCE_SECONDS", 0.5)
    with canned_server({"*": answer}) as server:
        (warning,), measurements = record(server, totals=(2_000, 2_100, 2_200))

    assert "estimates" in warning
    assert [each.server_window for each in measurements] == [None] * 3
    assert server.asked.count("GET /props") == 1


def test_a_server_that_cannot_count_still_gives_its_window():
    with canned_server({"/props": PROPS}) as server:
        (warning,), (measurement,) = record(server)

    assert "/apply-template" in warning
    assert (measurement.server_window, measurement.server_counts) == (8_192, None)
    names = [part.name for part in measurement.parts.in_fields]
    assert "shell" in names
    assert not any("spawn" in name for name in names)


def test_an_answer_migrates_a_store_of_the_first_release_and_keeps_all_of_it():
    def contents():
        with closing(sqlite3.connect(recordings_path())) as db:
            return db.execute("PRAGMA user_version").fetchone(), set(db.iterdump())

    place(TESTS / "released" / "de60754" / "recordings.sqlite3")
    version, statements = contents()

    with canned_server(VLLM) as server:
        _, measurements = record(server)

    assert measurements[-1].server_window == 32_768
    assert (version, contents()[0]) == ((1,), (2,))
    assert contents()[1] > statements


def test_a_stored_count_of_llama_cpps_still_opens():
    """The sample was recorded on a real server, and is never to be made again or edited."""
    place(TESTS / "live" / "server-answers-1.sqlite3")
    rollout = Rollout(model="tiny", window=258_400, model_provider="local")
    rollout.event("task_started", model_context_window=258_400)
    rollout.line("turn_context", {"model": "tiny"})
    rollout.item(message("user", "Add 1234567 and 7654321.") | {"id": "msg_1"})
    snapshot = rollout.report(88, 0, response_id="resp_1").read()

    assert snapshot.reading.window == 4_096
    assert {part.name: part.tokens for part in snapshot.parts} == {
        "Base instructions": 4,
        "shell": 39,
        "Tools and provider overhead": 26,
        "Add … and …": 19,
    }
    assert snapshot.warnings[0].endswith(": agents.")


@pytest.mark.starts_program
@pytest.mark.parametrize(("options", "is_asked"), [([], False), (["--ask-remote"], True)])
def test_another_machine_is_asked_only_with_the_option(options, is_asked, monkeypatch):
    """No request is made, so nothing connects to it."""
    servers = []
    monkeypatch.setattr(Recorder, "ask", lambda _, server_for: servers.append(server_for("coder")))

    idle, upstream = require_program("true"), "http://models.invalid/v1"
    run("run", "--codex", idle, "--upstream", upstream, *options, "--", "exec")

    assert [server is not None for server in servers] == [is_asked]
