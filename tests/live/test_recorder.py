import json
import multiprocessing
import os
import sqlite3
from contextlib import closing

import pytest

from ctxleft import TokenUsage, count_request, read_session, read_timeline
from ctxleft.index.follow import Follower
from ctxleft.proxy.recorder import Recorder
from ctxleft.store.files import recordings_path
from ctxleft.store.recordings import read_recordings

from support.cli import run_json
from support.rollouts import THREAD, Rollout, message, tokens_in, usage, words

OTHER = "01a00000-0000-7000-8000-000000000002"
SCHEMA = {"format": {"type": "json_schema", "name": "out", "schema": {"title": words(200)}}}


def tool(name, tokens):
    return {"type": "function", "name": name, "description": words(tokens)}


def body(*tools, thread=THREAD, kind="turn", source="user", **fields):
    metadata = {"thread_id": thread, "request_kind": kind, "thread_source": source}
    return {
        "model": "gpt-5.5",
        "input": [message("developer", "Private instructions"), message("user", "Private words")],
        "tools": list(tools),
        "client_metadata": {"x-codex-turn-metadata": json.dumps(metadata)},
    } | fields


def send(recorder, exchange, request):
    recorder.sent(exchange, json.dumps(request).encode(), None)


def complete(recorder, exchange, total):
    recorder.completed(exchange, {"id": f"resp_{total}", "usage": usage(total - 5, 5)})


def record(request, total):
    warnings = []
    with Recorder(warnings.append) as recorder:
        send(recorder, 1, request)
        complete(recorder, 1, total)
    return warnings


def recorded(thread=THREAD):
    return {r.response_id: r.measurement.baseline for r in read_recordings([thread]).values()}


def baseline_of(request):
    return count_request(request).context_baseline


def turns(*totals, rollout=None):
    rollout = rollout or Rollout()
    for total in totals:
        rollout.turn(total, response_id=f"resp_{total}")
    return rollout


SMALL, LARGE = body(tool("shell", 100)), body(tool("shell", 100), tool("mcp__fs__read", 4_000))


def test_requests_side_by_side_each_keep_their_own_baseline():
    child = LARGE | {"client_metadata": body(thread=OTHER)["client_metadata"]}
    with Recorder() as recorder:
        for exchange, request in enumerate([SMALL, child, LARGE, body(kind="compaction")]):
            send(recorder, exchange, request)
        send(recorder, 4, body(tool("title", 9), source="thread_title"))
        recorder.failed(2)
        for exchange in (4, 3, 2, 1, 0):
            complete(recorder, exchange, 100 + exchange)
        assert not recorder.is_measuring(THREAD)
        compaction = TokenUsage(input_tokens=98, output_tokens=5)
        assert recorder.baseline_for(THREAD, compaction) == (True, None)
    assert recorded() == {"resp_100": baseline_of(SMALL)}
    assert recorded(OTHER) == {"resp_101": baseline_of(LARGE)}


def test_a_delta_is_measured_with_the_frames_before_it():
    tools = {"type": "additional_tools", "role": "developer", "tools": [tool("exec", 300)]}
    whole = body(input=[tools, message("developer", "Private instructions")])
    with Recorder() as recorder:
        send(recorder, 1, whole | {"generate": False})
        complete(recorder, 1, 10)
        for exchange, previous in ((2, "resp_10"), (3, "resp_20"), (4, "never seen")):
            send(recorder, exchange, body(input=[], previous_response_id=previous))
            complete(recorder, exchange, 10 * exchange)
    assert recorded() == dict.fromkeys(("resp_20", "resp_30"), baseline_of(whole))


@pytest.mark.parametrize("named", [True, False], ids=["by response", "by counts, before 0.153"])
def test_a_recording_splits_hidden_and_leaves_the_baseline(named):
    path = (turns(20_000) if named else Rollout().turn(20_000)).save()
    before = run_json("show", path)
    record(LARGE, 20_000)
    after = read_session(path)
    assert run_json("show", path)["context_baseline"]["tool_count"] == 2
    assert after.reading.baseline_tokens == before["reading"]["baseline_tokens"]
    (server,) = [part for part in after.parts if part.group == "MCP server fs"]
    assert server.tokens == pytest.approx(4_000, abs=20)
    assert tokens_in(after.parts, "hidden") == 20_000 - 10 - 1_000 - tokens_in(after.parts, "tools")


def test_an_unrecorded_request_keeps_the_tools_but_no_baseline_and_no_schema():
    record(LARGE | {"text": SCHEMA}, 20_000)
    path = turns(20_000, 19_800).save()
    first, second = read_session(path, request=1), read_session(path)
    assert first.context_baseline.output_schema_tokens and second.context_baseline is None
    assert tokens_in(first.parts, "output_schema") > 200
    assert tokens_in(second.parts, "output_schema") == 0
    assert tokens_in(second.parts, "tools") == tokens_in(first.parts, "tools")


def test_other_tools_move_the_fixed_cost_and_outlive_a_compaction():
    record(SMALL, 20_000)
    record(LARGE, 24_500)
    rollout = turns(20_000, 24_500).compact(message("user", "Hello"))
    path = turns(25_000, rollout=rollout).save()
    first, second, third = read_timeline(path).requests
    assert second.marks == ["tool_change"]
    assert second.reading.baseline_tokens - first.reading.baseline_tokens == 4_500 - 7 - 5
    assert third.reading == read_session(path).reading
    assert third.reading.baseline_tokens == second.reading.baseline_tokens


def test_a_follower_takes_up_a_recording_that_lands_after_its_report():
    path = turns(20_000).save()
    follower = Follower(lambda: path)
    assert follower.refresh().context_baseline is None
    record(SMALL, 20_000)
    assert not follower.is_current()
    assert follower.refresh().context_baseline == baseline_of(SMALL)


def test_the_store_is_private_and_holds_no_text():
    record(LARGE, 20_000)
    stored = recordings_path().read_bytes()
    assert b"mcp__fs__read" in stored
    assert b"Private" not in stored and b"word word" not in stored
    assert os.name == "nt" or recordings_path().stat().st_mode & 0o077 == 0


def test_a_store_from_a_newer_release_is_left_untouched():
    recordings_path().parent.mkdir()
    with closing(sqlite3.connect(recordings_path())) as db:
        db.execute("PRAGMA user_version = 99")
    before = recordings_path().read_bytes()
    (warning,) = record(SMALL, 20_000)
    assert "newer ctxleft" in warning
    assert "newer ctxleft" in read_session(turns(20_000).save()).warnings[0]
    assert recordings_path().read_bytes() == before


def test_the_first_format_stays_readable():
    """Users have files in this shape. Never change this test: migrate them."""
    recordings_path().parent.mkdir()
    part = '{"in_items":false,"category":"tools","label":"shell","group":null,"tokens":700,"basis":"counted"}'  # noqa: E501
    with closing(sqlite3.connect(recordings_path())) as db:
        db.executescript(f"""
            PRAGMA user_version = 1;
            CREATE TABLE setups (id INTEGER PRIMARY KEY, parts);
            CREATE TABLE requests (id INTEGER PRIMARY KEY, recorded_at, thread_id, response_id,
                input_tokens, output_tokens, system_prompt_tokens, tool_schema_tokens,
                output_schema_tokens, tool_count, setup_id);
            INSERT INTO setups VALUES (1, '[{part}]');
            INSERT INTO requests VALUES (1, 0, '{THREAD}', 'resp_20000', 19995, 5, 9, 800, 0, 1, 1);
        """)
    snapshot = read_session(turns(20_000).save())
    assert snapshot.context_baseline.fixed_tokens() == 809
    assert tokens_in(snapshot.parts, "tools", "shell") == 700


def record_many(first):
    with Recorder(pytest.fail) as recorder:
        for total in range(first, first + 30):
            send(recorder, total, SMALL)
            complete(recorder, total, total)


def test_several_processes_write_at_once(monkeypatch, request):
    monkeypatch.syspath_prepend(request.config.rootpath)  # for the children to import this module
    with multiprocessing.get_context("spawn").Pool(3) as pool:
        pool.map_async(record_many, [100, 200, 300]).get(120)
    assert len(recorded()) == 90


@pytest.mark.parametrize("first", [None, SMALL], ids=["a first recording", "a new schema"])
def test_only_other_tools_let_a_jump_move_the_fixed_cost(first):
    if first:
        record(first, 31_200)
    record(SMALL | {"text": SCHEMA}, 135_200)
    assert read_session(turns(31_200, 135_200).save()).reading.percent_left == 54
