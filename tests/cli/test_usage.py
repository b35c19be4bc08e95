"""`usage` counts each request once, and divides its cost among causes that add up."""

import os
import re
import time
from pathlib import Path

import pytest

from ctxleft.costs.period import Period
from ctxleft.costs.selection import Selection
from ctxleft.index import parallel
from ctxleft.index.index import Index
from ctxleft.index.session import Session
from ctxleft.store.files import data_directory
from ctxleft.window.parts import PollMethod

from support.cli import error_of, run, run_json
from support.compression import zstd
from support.rollouts import THREAD, Rollout, about, message, thread_id, usage, words

SINCE = ("--since", "2026-01-01")
# These are the rates of gpt-5.5, for one token.
INPUT, CACHED, OUTPUT = 5e-6, 0.5e-6, 30e-6


def report(*arguments):
    return run_json("usage", *SINCE, *arguments)


def costs(document):
    return {each["cause"]: each["cost_usd"] for each in document["causes"]}


def consumers(document, cause, kind):
    found = document["consumers"]
    return {each["name"]: each for each in found if (each["cause"], each["kind"]) == (cause, kind)}


def records():
    return Period.of(Index(), Selection()).records()


def inputs():
    return sorted(r.usage.input_tokens for record in records() for r in record.own_requests())


def at(timestamp, rollout):
    """Dates the rollout's last line, which is a request's count."""
    rollout.lines[-1]["timestamp"] = timestamp
    return rollout


def with_week(rollout, percent, resets_at, minutes=10_080, place="secondary", **more):
    window = {"used_percent": percent, "window_minutes": minutes, "resets_at": resets_at}
    rollout.lines[-1]["payload"]["rate_limits"] = {place: window} | more
    return rollout


def working_session(id=THREAD, **meta):
    """It reads a file, starts the tests, polls them twice, and answers after a pause."""
    running = "Process running with session ID 7\nOutput:\n"
    poll = {"session_id": 7, "chars": ""}
    rollout = Rollout(id, **meta).user().call("cat src/cart.py").report(10_000, 20)
    rollout.result(words(5_000)).call("cargo test").report(15_030, 20, cached=10_000)
    rollout.result(running).call(poll, "write_stdin").report(15_070, 20, cached=15_030)
    rollout.result(running).call(poll, "write_stdin").report(15_110, 20, cached=15_070)
    return at("2026-01-05T11:00:00Z", rollout.result("ok").say().report(15_140, 100))


@pytest.fixture
def zone(monkeypatch):
    if not hasattr(time, "tzset"):
        pytest.skip("A process cannot change its time zone here.")

    def change(name):
        monkeypatch.setenv("TZ", name)
        time.tzset()

    yield change
    monkeypatch.undo()
    time.tzset()


@pytest.fixture
def rollouts_read(monkeypatch):
    read, write = [], Session.write_record
    monkeypatch.setattr(Session, "write_record", lambda *a: read.append(a[0].path) or write(*a))
    return read


def test_causes_are_taken_in_order_and_add_up():
    working_session().save()
    document = report()
    cost, uncached = costs(document), 70_350 - 40_100
    assert document["totals"] == {
        "sessions": 1,
        "requests": 5,
        "input_tokens": 70_350,
        "cached_input_tokens": 40_100,
        "output_tokens": 180,
        "cost_usd": pytest.approx(uncached * INPUT + 40_100 * CACHED + 180 * OUTPUT),
        "unpriced_requests": 0,
    }
    assert sum(cost.values()) == pytest.approx(document["totals"]["cost_usd"])
    assert sum(each["tokens"] for each in document["causes"]) == 70_350 + 180
    assert cost["waiting"] == pytest.approx(80 * INPUT + 30_100 * CACHED + 40 * OUTPUT)
    assert cost["output"] == pytest.approx(140 * OUTPUT)
    assert cost["cache_miss"] == pytest.approx(15_110 * (INPUT - CACHED))


def test_consumers_are_named_and_add_up_to_their_cause():
    working_session().save()
    working_session(thread_id(2)).save()
    document = report()
    (polled,) = consumers(document, "waiting", "command").values()
    assert (polled["name"], polled["times"], polled["sessions"]) == ("cargo test", 4, 2)
    # Of the four requests that carried the file, the two polls are charged to waiting.
    assert consumers(document, "tool_results", "file")["src/cart.py"]["tokens"] == about(20_000, 4)
    assert list(consumers(document, "cache_miss", "likely_reason")) == ["idle"]
    for cause in ("waiting", "cache_miss", "fixed", "tool_results"):
        under = [c for c in document["consumers"] if c["cause"] == cause and c["kind"] != "project"]
        assert sum(each["cost_usd"] for each in under) == pytest.approx(costs(document)[cause])
    screen = run("usage", *SINCE).stdout
    assert "at API rates" in screen and "likely after a pause" in screen and "cargo test" in screen


def test_a_server_is_one_consumer_for_all_its_tools():
    rollout = Rollout().user().call({}, "mcp__docs__search").report(10_000, 20).result(words(500))
    rollout.call({}, "mcp__docs__fetch").report(10_530, 20).result(words(500))
    rollout.say().report(11_060, 5).save()
    assert consumers(report(), "tool_results", "server")["docs"]["times"] == 2


@pytest.mark.parametrize(
    ("calls", "through"),
    [
        ([({"cell_id": "1"}, "wait")], PollMethod.CELL),
        ([({"session_id": 7}, "write_stdin")], PollMethod.STDIN),
        ([({"targets": ["a"]}, "wait_agent")], PollMethod.AGENT),
        ([("sleep 30",)], PollMethod.SLEEP),
        ([({"session_id": 7, "chars": "y\n"}, "write_stdin")], None),
        ([("ls",), ({"session_id": 7}, "write_stdin")], None),
    ],
)
def test_a_request_waits_only_if_all_its_calls_do(calls, through):
    rollout = Rollout().user()
    for call in calls:
        rollout.call(*call)
    rollout.report(10_000, 20).save()
    (record,) = records()
    assert [paid.poll and paid.poll.method for paid in record.requests] == [through]


def test_a_script_that_polls_waits():
    script = 'text(await tools.write_stdin({session_id: 7, chars: ""}))'
    call = {"type": "custom_tool_call", "name": "exec", "input": script, "call_id": "c"}
    Rollout(model="gpt-5.6-sol").user().item(call).report(10_000, 20).save()
    (record,) = records()
    assert record.requests[0].poll.method is PollMethod.STDIN


def test_a_local_compactions_request_counts():
    Rollout().turn(30_000).compact_locally(28_000).turn(12_000).save()
    assert costs(report())["compaction"] == pytest.approx(27_950 * INPUT + 50 * OUTPUT)


def test_a_remote_compactions_request_counts_here_and_not_in_show():
    rollout = Rollout().turn(30_000, response_id="r1")
    rollout.line("token_usage_record", {"response_id": "r2", "usage": usage(30_100, 900)})
    rollout.compact_remotely().turn(12_000, response_id="r3").compact_remotely()
    path = rollout.save()
    rollout.continued(thread_id(2)).turn(13_000).save()
    assert inputs() == [11_995, 12_995, 29_995, 30_100]
    assert costs(report())["compaction"] == pytest.approx(30_100 * INPUT + 900 * OUTPUT)
    assert run_json("show", path)["session"]["requests"] == 2


def test_a_paginated_fork_counts_only_its_own_requests():
    parent = Rollout().turn(10_005)
    parent.save()
    parent.continued(thread_id(2), forked_from_id=THREAD).turn(11_005).save()
    assert inputs() == [10_000, 11_000]


@pytest.mark.parametrize("meta", [{"forked_from_id": THREAD}, {"source": {"subagent": "review"}}])
def test_copied_history_is_not_counted_again(meta):
    parent, child = Rollout().turn(10_005), Rollout(thread_id(2), **meta)
    parent.save()
    child.lines += parent.lines
    child.event("task_started", turn_id=thread_id(3)).item(message("user", "Go on"))
    child.say().report(11_000, 5).save()
    assert inputs() == [10_000, 11_000]


def test_what_a_revert_abandoned_was_paid_for():
    first = Rollout().turn(10_005)
    reverted = first.continued(THREAD).turn(12_005)
    first.turn(11_005).save()
    path = reverted.save(f"_{thread_id(9)}")
    assert inputs() == [10_000, 11_000, 12_000]
    assert report()["totals"]["sessions"] == 1
    assert run_json("explain", path)["causes"] == [pytest.approx(c) for c in report()["causes"]]


def test_twins_and_repeated_lines_count_once():
    rollout = Rollout().turn(10_005).turn(11_005)
    rollout.lines += [rollout.lines[-1], *rollout.lines[1:]]
    path = rollout.save()
    rollout.save(folder="archived_sessions")
    Path(f"{path}.zst").write_bytes(zstd.compress(rollout.bytes()))
    assert inputs() == [10_000, 11_000]


def test_a_request_belongs_to_its_own_day_in_the_users_zone(zone):
    rollout = at("2026-01-05T14:59:00Z", Rollout().user().call("cat a.py").report(10_000, 20))
    at("2026-01-05T15:01:00Z", rollout.result(words(1_000)).say().report(11_030, 5)).save()
    zone("JST-9")
    days = report("--by", "day")["groups"]
    assert [(day["key"], day["requests"]) for day in days] == [("2026-01-05", 1), ("2026-01-06", 1)]
    assert report("--until", "2026-01-05")["totals"]["input_tokens"] == 10_000
    later = run_json("usage", "--since", "2026-01-06")
    assert later["totals"]["input_tokens"] == 11_030
    assert consumers(later, "tool_results", "file")["a.py"]["tokens"] == about(1_000)
    assert "Tue 2026-01-06" in run("usage", *SINCE, "--by", "day").stdout


@pytest.mark.parametrize("by", ["day", "project", "session", "model"])
def test_groups_add_up(by):
    working_session().save()
    working_session(thread_id(2), cwd="/home/dev/blog", model="gpt-5.4").save()
    document = report("--by", by)
    assert len(document["groups"]) == (1 if by == "day" else 2)
    for field in ("requests", "input_tokens", "cost_usd"):
        added = sum(group[field] for group in document["groups"])
        assert added == pytest.approx(document["totals"][field])
    assert Path(document["groups"][0]["key"]).name in run("usage", *SINCE, "--by", by).stdout


def test_here_keeps_this_directory_and_those_under_it(tmp_path, monkeypatch):
    Rollout(cwd=str(tmp_path / "api")).turn(10_005).save()
    Rollout(thread_id(2)).turn(20_005).save()
    monkeypatch.chdir(tmp_path)
    totals = [report(*here)["totals"]["input_tokens"] for here in (["--here"], [], ["--here"])]
    assert totals == [10_000, 30_000, 10_000]


def test_an_unpriced_model_is_named_and_never_free(rollouts_read):
    Rollout(model="homebrew").turn(10_005).save()
    document, result = report(), run("usage", *SINCE)
    assert document["totals"]["cost_usd"] is None and document["unpriced_models"] == ["homebrew"]
    assert sum(each["share"] for each in document["causes"]) == pytest.approx(1)
    assert "$" not in result.stdout and "homebrew" in result.stderr
    data_directory().mkdir(parents=True, exist_ok=True)
    (data_directory() / "rates.toml").write_text("[homebrew]\ninput = 1\noutput = 0\n")
    assert report()["totals"]["cost_usd"] == pytest.approx(0.01)
    assert len(rollouts_read) == 1


def test_the_week_is_found_by_its_length_and_followed_over_a_reset():
    rollout = with_week(Rollout().turn(10_000), 90, 1_767_700_000)
    with_week(rollout.turn(11_000), 97, 1_767_700_002, place="primary")
    with_week(rollout.turn(12_000), 99, 1_767_700_000, minutes=300)
    with_week(rollout.turn(13_000), 99, 1_767_700_000, limit_id="one_model")
    with_week(at("2026-01-07T10:00:00Z", rollout.turn(14_000)), 1, 1_768_304_800)
    with_week(at("2026-01-07T11:00:00Z", rollout.turn(15_000)), 4, 1_768_304_800).save()
    moves = [(move["from_percent"], move["to_percent"]) for move in report()["weekly_limit"]]
    assert moves == [(90, 97), (1, 4)]
    screen = " ".join(run("usage", *SINCE).stdout.split())
    assert re.search(r"Weekly, from \d+ Dec [\d:]+: went from 90% to 97%\. Weekly, from", screen)


def test_limits_of_an_unknown_shape_cost_no_request():
    with_week(Rollout().turn(10_000), "half", []).save()
    document = report()
    assert (document["totals"]["requests"], document["weekly_limit"]) == (1, [])


def test_csv_loads_into_duckdb_and_adds_up(tmp_path):
    duckdb = pytest.importorskip("duckdb")
    working_session(cwd='=cmd|"calc",é\n1').save()
    Rollout(thread_id(2), model="@homebrew").turn(10_005).save()
    path = tmp_path / "usage.csv"
    path.write_text(run("usage", *SINCE, "--csv").stdout, encoding="utf-8")
    table, totals = duckdb.read_csv(str(path)), report()["totals"]
    columns = ["requests", "input_tokens", "cached_input_tokens", "output_tokens", "cost_usd"]
    (sums,) = table.aggregate(", ".join(f"sum({name})" for name in columns)).fetchall()
    assert sums == pytest.approx([totals[name] for name in columns], abs=1e-6)
    assert str(table.types[0]) == "DATE"
    assert set(table.select("project, model, cost_usd is null").fetchall()) == {
        ('\'=cmd|"calc",é\ufffd1', "gpt-5.5", False),
        ("/home/dev/shop", "'@homebrew", True),
    }


def test_only_files_in_the_period_that_changed_are_read(rollouts_read):
    old = Rollout(thread_id(2)).turn(10_000).save()
    os.utime(old, (86_400, 86_400))
    at("2025-06-01T10:00:00Z", Rollout(thread_id(3)).turn(10_000)).save()
    Rollout(thread_id(4)).turn(10_000).save()
    growing = Rollout().turn(10_000)
    path = growing.save()
    run("usage", "--since", "2025-12-01", "--until", "2025-12-02")
    assert not rollouts_read
    assert report()["totals"]["requests"] == 2
    growing.turn(11_000).save()
    assert report()["totals"]["requests"] == 3
    assert len(rollouts_read) == 3 and rollouts_read[-1] == path


def test_an_interrupted_run_keeps_what_it_has_done(rollouts_read, monkeypatch):
    monkeypatch.setattr(parallel, "_BATCH_BYTES", 1)

    def interrupt(_message):
        raise KeyboardInterrupt

    for number in (1, 2, 3):
        Rollout(thread_id(number)).turn(10_000).save()
    with pytest.raises(KeyboardInterrupt):
        list(Period.of(Index(progress=interrupt), Selection()).records())
    assert [path.name[-7] for path in rollouts_read] == ["3"], "the newest is read first"
    monkeypatch.setattr(os, "cpu_count", lambda: 1)
    assert report()["totals"]["requests"] == len(rollouts_read) == 3


def test_damaged_and_unreadable_files_are_named_and_the_rest_counted():
    damaged = Rollout().turn(10_000).save()
    damaged.write_bytes(damaged.read_bytes() + b"{broken\n")
    unreadable = Rollout(thread_id(2)).save()
    unreadable.write_text("not a rollout\n")
    for document in (report(), report()):
        assert document["totals"]["requests"] == 1
        assert document["warning_codes"] == ["damaged_lines", "rollout_unreadable"]
        assert damaged.name in document["warnings"][0]
        assert unreadable.name in document["warnings"][1]


def test_a_file_that_lost_its_only_count_is_named():
    path = Rollout().turn(10_000).save()
    path.write_bytes(path.read_bytes()[:-20] + b"\n")
    (warning,) = report()["warnings"]
    assert path.name in warning


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--since", "tuesday"], "tuesday"),
        (["--until", "2026-02-30"], "2026-02-30"),
        (["--until", "0001-01-02"], "out of range"),
        (["--since", "2026-02-01", "--until", "2026-01-01"], "before --until"),
        (["--by", "colour"], "colour"),
        (["--csv", "--json"], "not both"),
        (["--example", "--here"], "--example"),
    ],
)
def test_bad_arguments_get_one_line(arguments, cause):
    assert cause in error_of("usage", *arguments)


def test_without_sessions_the_example_is_offered():
    assert "--example" in run("usage").stderr
    assert run_json("usage")["totals"]["requests"] == 0
    assert run_json("usage", "--example")["totals"]["cost_usd"] > 0
