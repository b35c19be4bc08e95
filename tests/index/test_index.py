"""The index changes how soon an answer comes, and nothing else."""

import functools
import json
import os
import random
import shutil
import signal
import sqlite3
import subprocess
import tempfile
import time
from contextlib import closing
from pathlib import Path
from unittest import mock

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ctxleft
from ctxleft import ContextBaseline, version
from ctxleft.codex.rollout.translator import Translator
from ctxleft.index import database
from ctxleft.index.follow import Follower
from ctxleft.index.index import Index
from ctxleft.index.record import Depth
from ctxleft.index.session import Session
from ctxleft.queries.explain.overview import read_explanation
from ctxleft.store import stamps
from ctxleft.store.files import cache_directory, data_directory
from ctxleft.store.recordings import Recording, RecordingWriter
from ctxleft.window.events import Measurement

from support.cli import CTXLEFT, run, run_json
from support.compression import zstd
from support.eventful import played, steps
from support.rollouts import THREAD, Rollout, agents_md, message, thread_id, tool, words
from support.stored import everything_stored

EVER = ("--since", "2020-01-01", "--until", "2100-01-01")


def answers(path):
    """The shallow questions come first, so that no deeper record answers them."""
    period = {"since": "2020-01-01", "until": "2100-01-01"}
    return msgspec.to_builtins(
        [
            run_json("usage", "--totals", "--by", "model", *EVER),
            ctxleft.list_sessions(),
            ctxleft.read_session(path),
            ctxleft.read_timeline(path),
            read_explanation(Index(), path),
            ctxleft.read_usage(**period),
        ]
    )


def fresh_answers(path):
    with (
        tempfile.TemporaryDirectory() as empty,
        mock.patch.object(database, "index_path", lambda: f"{empty}/index.sqlite3"),
    ):
        return answers(path)


def configure(text):
    Path(os.environ["CODEX_HOME"], "config.toml").write_text(text)


@pytest.fixture
def folds(monkeypatch):
    """Lists each time that a rollout was read rather than remembered."""
    made, write = [], Session.write_record
    monkeypatch.setattr(Session, "write_record", lambda *a: made.append(a[0].path) or write(*a))
    return made


@pytest.fixture
def lines_read(monkeypatch):
    read, translate = [], Translator.translate
    monkeypatch.setattr(Translator, "translate", lambda *a: read.append(1) or translate(*a))
    return read


@pytest.fixture
def rollout(tmp_path):
    (tmp_path / ".git").mkdir()
    (tmp_path / "AGENTS.md").write_bytes(b"Be kind.\n")
    rules = agents_md("Be kind.\n\n\nBe quick.\n", tmp_path)
    rollout = Rollout(cwd=str(tmp_path)).inject(rules, role="user").turn(31_200, "launch codes")
    rollout.call("make").report(32_000, 20).result(words(9_000)).say().report(41_111, 5)
    return rollout.compact(message("user", "launch codes")).turn(40_000, "open sesame")


@settings(max_examples=40)
@given(steps, st.lists(st.floats(0, 1), max_size=3))
def test_an_indexed_answer_equals_a_fresh_one_wherever_the_file_was_cut(steps, shares):
    """The cuts are in any order, so the file shrinks as well as grows."""
    path = played(steps).save()
    data = path.read_bytes()
    start = data.index(b"\n")
    for cut in [*(start + round(share * (len(data) - start)) for share in shares), len(data)]:
        path.write_bytes(data[:cut])
        assert answers(path) == fresh_answers(path)


def edit_and_append(rollout, path):
    path.write_bytes(rollout.turn(50_000).bytes().replace(b"41111", b"42222"))


def compress(_, path):
    Path(f"{path}.zst").write_bytes(zstd.compress(path.read_bytes()))
    path.unlink()
    return Path(f"{path}.zst")


def set_rates(*_):
    (data_directory() / "rates.toml").write_text('["gpt-5.5"]\ninput = 1\noutput = 1\n')


def record(*_):
    with closing(RecordingWriter()) as store:
        baseline = ContextBaseline(tool_count=1)
        store.add(Recording(THREAD, "resp_1", 31_195, 5, Measurement(baseline)))


CHANGES = {
    "grows": lambda rollout, _: rollout.turn(90_000).save(),
    "shrinks": lambda *_: Rollout().turn(31_200).save(),
    "is replaced by a longer one": lambda *_: Rollout(instructions=words(20_000)).turn(50).save(),
    "is edited before its compaction, and grows": edit_and_append,
    "is compressed": compress,
    "gets another limit": lambda *_: configure("model_auto_compact_token_limit = 100000"),
    "gets other rates": set_rates,
    "gets a recording": record,
    "gets another AGENTS.md": lambda rollout, _: Path(
        rollout.lines[0]["payload"]["cwd"], "AGENTS.override.md"
    ).write_bytes(b"Be kind.\n"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_is_seen(rollout, change):
    path = rollout.save()
    before = answers(path), ctxleft.read_session(path, request=1)
    changed = CHANGES[change](rollout, path)
    path = changed if isinstance(changed, Path) else path
    assert answers(path) == fresh_answers(path)
    assert (answers(path), ctxleft.read_session(path, request=1)) != before


def test_among_many_rollouts_only_a_changed_one_is_looked_up(monkeypatch):
    rollouts = [Rollout(thread_id(n)).turn(20_000, f"Mend  part {n}") for n in range(1, 41)]
    for number, each in enumerate(rollouts):
        each.call(f"cat {number % 3}.py").report(21_000, 9).result(words(number + 1)).turn(22_000)
    first, *_, last = [each.save() for each in rollouts]
    answers(first)
    rollouts[1].call("cat 1.py").report(23_000, 9).result(words(500)).turn(24_000)
    grown, asked, load = rollouts[1].save(), set(), database.Database.load
    with monkeypatch.context() as patch:
        patch.setattr(database.Database, "load", lambda *a: asked.add(a[1]) or load(*a))
        kept = answers(first)
    assert asked == {"", str(first), str(grown)}
    assert kept == fresh_answers(first)
    last.unlink()
    assert answers(first) == fresh_answers(first)


def test_an_unchanged_rollout_is_folded_once_for_every_question(rollout, folds):
    path = rollout.save()
    ctxleft.read_timeline(path)
    answers(path)
    for command in ("status", "notices"):
        run(command, path)
    run("report", path, "-o", "-")
    run("advise", *EVER[:2])
    assert folds == [path]


def test_a_config_that_says_the_same_folds_nothing_and_a_limit_no_usage(rollout, folds):
    path = rollout.save()
    ctxleft.read_timeline(path)
    configure('model = "gpt-5.6"')
    ctxleft.read_timeline(path)
    configure("model_auto_compact_token_limit = 100000")
    run_json("usage", *EVER)
    assert folds == [path]


@pytest.mark.parametrize("depth", Depth)
def test_a_grown_file_costs_only_its_present_window(rollout, depth, lines_read):
    Index().record(str(rollout.save()), depth)
    lines_read.clear()
    Index().record(str(rollout.turn(50_000).save()), depth)
    compaction = [line["type"] for line in rollout.lines].index("compacted")
    assert len(lines_read) == len(rollout.lines) - compaction


def test_a_follower_keeps_status_from_reading_anything(rollout, lines_read):
    path = rollout.save()
    follower = Follower(lambda: path, with_parts=False)
    follower.refresh()
    rollout.turn(50_000).save()
    reading = follower.refresh().reading
    lines_read.clear()
    assert run_json("status", path)["reading"] == json.loads(msgspec.json.encode(reading))
    assert (reading.used_tokens, lines_read) == (50_000, [])


def test_totals_need_no_tokenizer(rollout, monkeypatch):
    rollout.save()
    with monkeypatch.context() as patch:
        patch.setattr("ctxleft.index.session.count_tokens", None)
        totals = run_json("usage", "--totals", "--by", "day", *EVER)
    whole = run_json("usage", "--by", "day", *EVER)
    assert totals["totals"] == pytest.approx(whole["totals"])
    assert (len(totals["groups"]), totals["causes"], totals["consumers"]) == (1, [], [])


def test_no_text_of_any_kind_is_stored():
    rollout = Rollout(instructions="Obey the zebra.").tools(tool("read", "Reads a zebra."))
    rollout.inject("Mind the zebra.").turn(20_000, "Find the zebra").user("And a second zebra")
    rollout.think("zebra" * 400).say("One zebra", "commentary").call("echo 'a zebra'")
    rollout.report(21_000, 50, 20).result("Here is the zebra").compact(message("user", "zebra"))
    assert "zebra" in str(answers(rollout.user("Zebra zebra").save()))
    assert b"echo" in everything_stored() and b"zebra" not in everything_stored()
    assert os.name == "nt" or Index().database.path.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("command", [["sessions"], ["usage"], ["show", thread_id(2)]])
def test_a_deleted_rollouts_names_leave_the_file(command):
    rollout = Rollout(cwd="/home/dev/okapi").user().call("cat okapi.txt").report(20_000, 9)
    path = rollout.result("x").turn(21_000).save()
    Rollout(thread_id(2)).turn(20_000).save()
    answers(path)
    with closing(sqlite3.connect(Index().database.path)) as db:
        query = "SELECT value FROM known WHERE rollout = ? AND length(value) > 50"
        packed = [value[:50] for (value,) in db.execute(query, [os.fsencode(path)])]
    assert packed and b"okapi" in everything_stored()
    path.unlink()
    run(*command)
    assert b"okapi" not in everything_stored() and THREAD.encode() not in everything_stored()
    assert not any(value in everything_stored() for value in packed)


@pytest.mark.parametrize("forks", [1, 3])
def test_a_deleted_parents_names_leave_the_records_of_its_forks(forks):
    rollout = Rollout().user().call("cat okapi.txt").report(20_000, 9).result("x").turn(21_000)
    parent = rollout.save()
    for number in range(2, 2 + forks):
        rollout = rollout.continued(thread_id(number)).turn(20_000 + number * 1_000)
        fork = rollout.save()
    run("explain", fork)
    assert b"okapi" in everything_stored()
    parent.unlink()
    run("sessions")
    assert b"okapi" not in everything_stored()


def test_a_parent_that_goes_returns_or_is_edited_is_seen():
    parent = Rollout().turn(31_200)
    fork = parent.continued(thread_id(2)).turn(40_000).save()
    assert ctxleft.read_session(fork).warnings
    path = parent.save()
    assert not ctxleft.read_session(fork).warnings
    path.write_bytes(parent.turn(35_000).bytes().replace(b"31195", b"21195"))
    assert answers(fork) == fresh_answers(fork)
    path.unlink()
    assert ctxleft.read_session(fork).warnings


def test_other_rules_fold_again_though_the_version_is_the_same(
    rollout, folds, monkeypatch, tmp_path
):
    monkeypatch.setattr(stamps, "_OWN_CODE", tmp_path)
    path, look = rollout.save(), stamps.rules.__wrapped__
    for source, release in (("old", "1"), ("newer", "1"), (None, "2")):
        if source:
            (tmp_path / "counter.py").write_text(source)
        monkeypatch.setattr(version, "__version__", release)
        monkeypatch.setattr(database, "rules", functools.cache(look))
        assert ctxleft.read_session(path) == ctxleft.read_session(path)
    assert len(folds) == 3


def test_each_baseline_has_its_own_answer(rollout):
    path = rollout.save()
    for baseline in ("complete", "constant", "complete"):
        assert ctxleft.read_session(path, baseline=baseline).reading.baseline_basis == baseline


def test_an_index_that_cannot_be_made_is_done_without(rollout):
    path = rollout.save()
    cache_directory().parent.touch()  # Unlike a file's mode, this stops root too.
    assert answers(path) == fresh_answers(path)


@pytest.mark.parametrize(
    "pragma", ["max_page_count = 6", "query_only = ON"], ids=["full", "read-only"]
)
def test_an_index_that_takes_no_more_gives_no_stale_answer(rollout, pragma, monkeypatch):
    answers(rollout.save())
    path = rollout.turn(50_000, words(500)).save()
    expected = fresh_answers(path)
    monkeypatch.setattr(database, "_SET_UP", f"PRAGMA {pragma};")
    assert answers(path) == expected


def test_a_lock_that_is_never_given_up_is_not_waited_for_at_every_step(rollout, monkeypatch):
    expected = answers(path := rollout.save())
    monkeypatch.setattr(database, "_BUSY_SECONDS", 0.01)
    with closing(sqlite3.connect(Index().database.path)) as other:
        other.execute("BEGIN EXCLUSIVE")
        assert answers(path) == expected


@pytest.mark.parametrize("seed", range(12))
def test_a_corrupt_index_costs_no_answer(rollout, seed):
    expected, dice = answers(path := rollout.save()), random.Random(seed)
    file = Index().database.path
    data = bytearray(file.read_bytes())
    for _ in range(10 ** (seed % 4)):
        data[dice.randrange(len(data))] = dice.randrange(256)
    file.write_bytes(data[: dice.randrange(len(data))] if seed > 8 else data)
    assert answers(path) == answers(path) == expected


def test_a_value_under_another_key_is_a_miss():
    database = Index().database
    database.save([("a", "count", 1), ("b", "count", 2)])
    with closing(sqlite3.connect(database.path)) as db, db:
        db.execute("UPDATE known SET value = (SELECT value FROM known WHERE rollout = ?)", [b"a"])
    assert [database.load(path, "count", int) for path in "ab"] == [1, None]


def test_a_file_that_is_no_index_makes_way_for_one(rollout, folds):
    path = rollout.save()
    cache_directory().mkdir(parents=True)
    Index().database.path.write_bytes(b"no database" * 1_000)
    assert ctxleft.read_timeline(path) == ctxleft.read_timeline(path)
    assert len(folds) == 1


def many_sessions(count):
    for number in range(count):
        rollout = Rollout(thread_id(number))
        for total in range(20_000, 60_000, 2_000):
            rollout.user().call(f"cat {total}.py").report(total, 9).result(words(500))
        rollout.save()


def test_processes_that_share_the_index_agree(rollout):
    many_sessions(20)
    commands = [["usage", *EVER], ["sessions", "--all"], ["timeline", str(rollout.save())]] * 2
    running = [subprocess.Popen([*CTXLEFT, *c, "--json"], stdout=subprocess.PIPE) for c in commands]
    printed = [json.loads(process.communicate()[0]) for process in running]
    shutil.rmtree(cache_directory())
    assert printed == [run_json(*command) for command in commands]


@pytest.mark.skipif(os.name == "nt", reason="Windows has no SIGKILL")
def test_a_killed_run_keeps_its_work_and_spoils_nothing(folds):
    many_sessions(80)
    file = Index().database.path
    with subprocess.Popen([*CTXLEFT, "usage", *EVER], stdout=subprocess.DEVNULL) as process:
        while process.poll() is None and not (file.exists() and file.stat().st_size > 80_000):
            time.sleep(0.005)
        process.send_signal(signal.SIGKILL)
    period = {"since": "2020-01-01", "until": "2100-01-01"}
    after_kill = ctxleft.read_usage(**period)
    assert len(folds) < 80
    shutil.rmtree(cache_directory())
    assert after_kill == ctxleft.read_usage(**period)


def test_the_caches_of_earlier_releases_are_removed(rollout):
    old = cache_directory() / "results" / "0a1b2c3d"
    old.parent.mkdir(parents=True)
    old.write_bytes(b"git config hunter2")
    run_json("show", rollout.save())
    assert [path.name for path in cache_directory().iterdir()] == ["index.sqlite3"]
