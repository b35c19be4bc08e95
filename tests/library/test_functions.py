"""The library's functions give what their commands print, and behave as a guest should."""

import json
import multiprocessing
import time
from datetime import UTC, date, datetime, timedelta, timezone

import msgspec
import pandas as pd
import pytest

import ctxleft
from ctxleft import CtxleftError, list_sessions, read_session, read_timeline, read_usage

from support.cli import run_json
from support.links import link
from support.programs import python_examples, run_python
from support.rollouts import Rollout, thread_id, words

# Every line of a `Rollout` is written at 10:00 UTC on this day.
DAY = "2026-01-05"


def as_json(record):
    return {"schema_version": 1, **json.loads(msgspec.json.encode(record))}


def working_session(number=1, *, ago=None, **meta):
    rollout = Rollout(thread_id(number), **meta).user("Fix the cart").call("cat cart.py")
    rollout.report(10_000, 20).result(words(5_000)).say().report(15_040, 5, cached=9_984)
    rollout.turn(40_000)
    if ago is not None:
        for line in rollout.lines:
            line["timestamp"] = (datetime.now(UTC) - ago).isoformat()
    return rollout.save()


@pytest.fixture
def shop(scratch_home, monkeypatch):
    """The working directory has a session and its sub-agent. One is under it, and one elsewhere."""
    shop = scratch_home / "shop"
    shop.mkdir()
    monkeypatch.chdir(shop)
    working_session(1, cwd=str(shop))
    working_session(2, cwd=str(shop / "web"), model="gpt-5.4")
    working_session(3, cwd="/home/dev/blog", ago=timedelta(days=2))
    spawned = {"subagent": {"thread_spawn": {"parent_thread_id": thread_id(1), "depth": 1}}}
    working_session(4, cwd=str(shop), source=spawned)
    return shop


@pytest.mark.parametrize(
    ("options", "flags", "found"),
    [
        ({}, ["--all"], 3),
        ({"subagents": True}, ["--all", "--subagents"], 4),
        ({"since": "3d"}, ["--all", "--since", "3d"], 1),
        ({"directory": "~/shop"}, [], 1),
        ({"directory": "."}, [], 1),
    ],
)
def test_list_sessions_equals_its_command(shop, options, flags, found):
    listing = list_sessions(**options)
    assert len(listing.sessions) == found
    assert as_json(listing) == run_json("sessions", *flags)


@pytest.mark.parametrize(
    ("function", "command"), [(read_timeline, "timeline"), (read_session, "show")]
)
@pytest.mark.parametrize("baseline", ["complete", "constant"])
def test_reading_a_rollout_equals_its_command(function, command, baseline, scratch_home):
    path = working_session()
    printed = run_json(command, path, "--baseline", baseline)
    from_home = "~" / path.relative_to(scratch_home)
    for spelling in (path, str(path), from_home, str(from_home)):
        assert as_json(function(spelling, baseline=baseline)) == printed


def test_a_session_names_its_subagents_as_its_command_does(shop):
    (parent,) = list_sessions(directory=shop).sessions
    assert [each.id for each in read_session(parent.path).subagents] == [thread_id(4)]
    assert as_json(read_session(parent.path)) == run_json("show", parent.path)
    earlier = read_session(parent.path, request=2)
    assert as_json(earlier) == run_json("show", parent.path, "--request", 2)


@pytest.mark.parametrize(
    ("options", "flags", "sessions"),
    [
        ({}, [], 3),
        ({"by": "model"}, ["--by", "model"], 3),
        ({"by": ctxleft.GroupBy.DAY, "since": DAY}, ["--by", "day", "--since", DAY], 3),
        ({"directory": "~/shop/web"}, ["--here"], 1),
    ],
)
def test_read_usage_equals_its_command(shop, monkeypatch, options, flags, sessions):
    (shop / "web").mkdir()
    monkeypatch.chdir(shop / "web")
    usage = read_usage(until="2026-01-07", **options)
    assert usage.totals.sessions == sessions
    assert as_json(usage) == run_json("usage", "--until", "2026-01-07", *flags)


def test_usage_covers_the_last_seven_days_as_the_command_does():
    working_session(1, ago=timedelta(days=6, hours=22))
    working_session(2, ago=timedelta(days=7, hours=2))
    usage, ticking = read_usage(), {"since": None, "until": None}
    assert usage.totals.sessions == 1
    assert as_json(usage) | ticking == run_json("usage") | ticking


@pytest.fixture
def in_tokyo(monkeypatch):
    if not hasattr(time, "tzset"):
        pytest.skip("a process cannot change its zone on Windows")
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "JST-9")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(
    ("when", "since", "until"),
    [
        (DAY, "05T00", "06T00"),
        (date(2026, 1, 5), "05T00", "06T00"),
        (datetime(2026, 1, 5), "05T00", "05T00"),
        ("2026-01-05 12:00", "05T12", "05T12"),
        (datetime(2026, 1, 5, 12), "05T12", "05T12"),
        (pd.Timestamp("2026-01-05 12:00"), "05T12", "05T12"),
        ("2026-01-05T12:00Z", "05T21", "05T21"),
        (datetime(2026, 1, 5, 12, tzinfo=timezone(timedelta(hours=1))), "05T20", "05T20"),
        (pd.Timestamp("2026-01-05 12:00", tz=UTC), "05T21", "05T21"),
    ],
    ids=repr,
)
def test_a_date_or_time_is_local_unless_it_has_a_zone(in_tokyo, when, since, until):
    assert read_usage(since=when).since == f"2026-01-{since}:00:00+09:00"
    assert read_usage(until=when).until == f"2026-01-{until}:00:00+09:00"


@pytest.mark.parametrize("span", ["2d", "48h", timedelta(days=2), pd.Timedelta(days=2)], ids=repr)
def test_a_span_counts_back_from_now(span):
    working_session(1, ago=timedelta(hours=47))
    working_session(2, ago=timedelta(hours=49))
    assert [each.id for each in list_sessions(since=span).sessions] == [thread_id(1)]
    assert [each.key for each in read_usage(since=span, by="session").groups] == [thread_id(1)]
    assert [each.key for each in read_usage(until=span, by="session").groups] == [thread_id(2)]


BAD_MOMENTS = [
    ("soon", "'soon' is not a span"),
    ("", "'' is not a span"),
    ("7d\n", "is not a span"),
    (7, "not int"),
    (timedelta(days=-7), "negative"),
    (timedelta.max, "out of range"),
    ("9" * 30 + "d", "out of range"),
    (pd.NaT, "NaT is out of range"),
]
BAD_PATHS = [(3, "not int"), (b"a", "not bytes"), ("", "no file name"), ("a\0", "no file name")]
BAD_ARGUMENTS = [
    *[(f, "since", *bad) for f in (list_sessions, read_usage) for bad in BAD_MOMENTS],
    *[(read_usage, "until", *bad) for bad in BAD_MOMENTS],
    *[(f, "directory", *bad) for f in (list_sessions, read_usage) for bad in BAD_PATHS],
    *[(f, "path", *bad) for f in (read_session, read_timeline) for bad in BAD_PATHS],
    *[(f, "path", "~nobody-at-all/a", "nobody-at-all") for f in (read_session, read_timeline)],
    *[(f, "path", "~", "is a folder") for f in (read_session, read_timeline)],
    *[(f, "path", "x" * 5_000, "xxx") for f in (read_session, read_timeline)],
    *[(f, "baseline", "best", "one of complete") for f in (read_session, read_timeline)],
    (read_timeline, "path", None, "not NoneType"),
    (read_session, "request", "2", "not str"),
    (read_session, "request", 9, "requests 1 to 3"),
    (list_sessions, "subagents", "no", "True or False"),
    (list_sessions, "directory", __file__, "not a directory"),
    (read_usage, "by", "colour", "one of day, week, month, project, session, model, not 'colour'"),
    (read_usage, "by", ["day"], "not list"),
    (read_usage, "since", "2999-01-01", "^since must be before now"),
    (read_usage, "until", date.min, "out of range"),
]


@pytest.mark.parametrize(
    ("function", "name", "value", "cause"),
    BAD_ARGUMENTS,
    ids=lambda each: getattr(each, "__name__", ascii(each)[:20]),
)
def test_bad_input_gets_one_line(function, name, value, cause):
    needed = {"path": working_session()} if function in (read_session, read_timeline) else {}
    with pytest.raises(CtxleftError, match=cause) as raised:
        function(**needed | {name: value})
    assert "\n" not in str(raised.value)


def test_a_moved_link_is_followed_afresh(scratch_home):
    current = scratch_home / "current"
    working_session(cwd=str(current))
    for target in (scratch_home / "one", scratch_home / "two"):
        current.unlink(missing_ok=True)
        link(current, target)
        assert list_sessions(directory=target).matches == 1


UNGUARDED_SCRIPT = """
import gc, multiprocessing, os, signal, sys
from concurrent.futures import ThreadPoolExecutor

def settings():
    handlers = [signal.getsignal(number) for number in signal.valid_signals()]
    collector = gc.isenabled(), gc.get_threshold(), gc.get_freeze_count()
    return handlers, collector, sys.getrecursionlimit(), os.getcwd(), dict(os.environ)

def read():
    sessions = ctxleft.list_sessions().sessions
    usage = ctxleft.read_usage(since="2026-01-01")
    return len(sessions), usage.totals.requests, len(ctxleft.read_timeline(sessions[0].path).turns)

multiprocessing.set_start_method(sys.argv[1], force=True)
multiprocessing.Process.start = lambda _: print("started a process")
os.cpu_count = lambda: 4
before = settings()
import ctxleft

with ThreadPoolExecutor(2) as threads:
    calls = [threads.submit(read), threads.submit(read)]
    print(read(), *(call.result() for call in calls))
assert settings() == before
"""


@pytest.mark.starts_program
@pytest.mark.parametrize("start_method", multiprocessing.get_all_start_methods())
def test_a_script_with_threads_and_no_guard_is_left_alone(start_method):
    # A command would share this many files, and this many bytes, among processes.
    for number in range(200):
        rollout = Rollout(thread_id(number), instructions="Be brief.").turn(10_000)
        rollout.event("agent_reasoning", text="x" * 45_000).save()
    assert run_python(UNGUARDED_SCRIPT, start_method) == "(200, 200, 1) " * 2 + "(200, 200, 1)\n"


def test_the_manuals_first_example():
    working_session(ago=timedelta(hours=1))
    lines = run_python(python_examples("reference.md")[0]).splitlines()
    assert [line.split(":")[0] for line in lines[:-1]] == list(ctxleft.Cause)
    assert lines[-1].startswith("Fix the cart [") and "cart.py" in lines[-1]


def test_the_manuals_pandas_example():
    working_session(ago=timedelta(days=20))
    printed = run_python(python_examples("reference.md")[1])
    _, _, day, _, _, first, second = map(str.split, printed.splitlines())
    assert day[1:3] == ["3", "65035"]
    assert (first, second) == (["1", "15045", "98"], ["2", "40000", "88"])


def test_the_pandas_example_copes_with_an_idle_month_and_an_unanswered_session():
    working_session(1, ago=timedelta(days=40))
    unanswered = Rollout(thread_id(2)).user("Are you there?")
    for line in unanswered.lines:
        line["timestamp"] = datetime.now(UTC).isoformat()
    unanswered.save()
    assert list_sessions().sessions[0].id == thread_id(2)
    printed = run_python(python_examples("reference.md")[1])
    assert printed.startswith("Empty DataFrame")
    assert printed.split()[-3:] == ["2", "40000", "88"]
