"""A request counts once, whatever has copied, migrated or repeated its lines."""

import shutil
import uuid
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from ctxleft import read_session, read_usage

from support.cli import run_json
from support.compression import zstd
from support.rollouts import THREAD, Rollout, thread_id, usage

START = datetime(2026, 1, 5, 10, tzinfo=UTC)
TURN_MARKS = {
    "ids in order": lambda number, began: {"turn_id": thread_id(number)},
    "random ids": lambda number, began: {"turn_id": str(uuid.UUID(int=number, version=4))},
    "start times": lambda number, began: {"turn_id": f"t{number}", "started_at": began},
    "no ids": lambda number, began: {},
}


def paid():
    totals = read_usage(since=START).totals
    return totals.requests, totals.input_tokens


def requests(rollout):
    session = rollout.read().session
    return session.requests, session.inherited_requests


def timed(lines, start, step):
    times = (START + timedelta(seconds=start + step * n) for n in range(len(lines)))
    return [line | {"timestamp": at.isoformat()} for line, at in zip(lines, times, strict=True)]


def thread(number, marks, parent=None, *, migrated=False, step=0.001, **meta):
    """Thread N starts in minute N with a copy of its parent, and takes two turns of N,000."""
    meta = meta or ({"forked_from_id": parent.id} if parent else {})
    meta |= {"history_mode": "paginated"} if migrated else {}
    rollout, start = Rollout(thread_id(number), **meta), number * 60 + 0.995
    copied = parent.lines if parent else []
    copied = [line for line in copied if not (migrated and line["type"] == "session_meta")]
    opening, rollout.lines = timed(rollout.lines + copied, start, step), []
    for turn in (1, 2):
        rollout.turn(number * 1_000 + 5).event("task_complete")
        rollout.lines[-6]["payload"] |= marks(number + turn, int(START.timestamp() + start))
    # A sub-agent's first turn follows the copy at once.
    rollout.lines = opening + timed(rollout.lines, start + step * len(opening), 1)
    rollout.save()
    return rollout


@pytest.mark.parametrize("migrated", [(False, False), (True, False), (False, True), (True, True)])
@pytest.mark.parametrize("marks", TURN_MARKS.values(), ids=TURN_MARKS)
def test_a_fork_of_a_fork_pays_for_its_own_turns_with_or_without_its_parents(marks, migrated):
    root = thread(10, marks)
    fork = thread(20, marks, root, migrated=migrated[0])
    last = thread(30, marks, fork, migrated=migrated[1])
    assert [requests(each) for each in (root, fork, last)] == [(2, 0), (4, 2), (6, 4)]
    assert paid() == (6, 120_000)
    root.save().unlink()
    fork.save().unlink()
    assert paid() == (2, 60_000)


@pytest.mark.parametrize("kind", ["ids in order", "start times"])
def test_a_slow_copy_is_known_by_the_age_of_its_turns(kind):
    marks = TURN_MARKS[kind]
    assert requests(thread(20, marks, thread(10, marks), migrated=True, step=2)) == (4, 2)


def test_a_migrated_sub_agent_need_not_name_its_parent():
    marks, meta = TURN_MARKS["ids in order"], {"subagent_history_start_ordinal": 17}
    assert requests(thread(20, marks, thread(10, marks), migrated=True, **meta)) == (4, 2)


@pytest.mark.parametrize("marks", TURN_MARKS.values(), ids=TURN_MARKS)
def test_a_fork_that_copied_nothing_pays_for_every_turn(marks):
    assert requests(thread(20, marks, migrated=True, forked_from_id=THREAD)) == (2, 0)


def test_a_paginated_fork_inherits_all_of_a_migrated_one():
    marks = TURN_MARKS["ids in order"]
    fork = thread(20, marks, thread(10, marks), migrated=True)
    assert requests(fork.continued(thread_id(30)).turn(30_000)) == (5, 4)


def test_a_migrated_file_that_was_joined_from_a_thread_and_its_fork():
    marks = TURN_MARKS["ids in order"]
    joined = thread(10, marks, migrated=True)
    fork = thread(20, marks, joined, migrated=True)
    fork.save().unlink()
    joined.lines += fork.lines[1:]
    assert (requests(joined), paid()) == ((6, 2), (4, 60_000))


@pytest.mark.parametrize("whole_is_compressed", [False, True])
@pytest.mark.parametrize("kept", [0, 0.01, 0.7, 1])
@pytest.mark.parametrize("twin", ["{} (1).jsonl", "{}.jsonl.zst", "archived", "{}.jsonl"])
def test_of_twins_the_one_that_goes_furthest_is_read(twin, kept, whole_is_compressed):
    def write(path, data):
        path.write_bytes(zstd.compress(data) if path.suffix == ".zst" else data)

    rollout = Rollout(instructions="Be brief.").turn(10_005).turn(11_005).turn(12_005)
    path, data = rollout.save(), rollout.bytes()
    path.unlink()
    write(
        path.with_stem(f"{path.stem} 2").with_suffix(".jsonl" + ".zst" * whole_is_compressed), data
    )
    other = rollout.save(folder="archived_sessions") if twin == "archived" else None
    write(other or path.with_name(twin.format(path.stem)), data[: int(len(data) * kept)])

    assert paid() == (3, 33_000)
    shown = run_json("show", THREAD)
    assert (shown["session"]["requests"], shown["warnings"]) == (3, [])
    assert len(run_json("sessions", "--all")["sessions"]) == 1


def test_of_equal_twins_the_one_that_codex_writes_to_is_read():
    path = Rollout().turn(10_005).save()
    shutil.copy(path, path.with_stem(f"{path.stem} (1)"))
    assert Path(run_json("show", THREAD)["session"]["path"]) == path


@pytest.mark.parametrize("processes", [2, 3])
def test_processes_that_share_a_thread_each_repeat_their_own_last_count(processes):
    rollout = Rollout().turn(10_005)
    latest = [rollout.lines[-1]] * processes
    sizes = range(11_000, 20_000, 1_000)
    for number, size in enumerate(sizes):
        count = latest[number % processes]
        rollout.user().lines.append(count | {"timestamp": f"2026-01-05T11:0{number}:00Z"})
        spent = count["payload"]["info"]["total_token_usage"]
        total = usage(spent["input_tokens"] + size, spent["output_tokens"] + 5)
        rollout.say().report(size, 5, total_token_usage=total)
        latest[number % processes] = rollout.lines[-1]
    rollout.save()
    assert paid() == (10, 10_000 + sum(sizes))


@pytest.mark.parametrize("turn_id", ["external-import-turn-1", "rollout-1"])
def test_an_imported_session_makes_its_first_request_when_it_is_continued(turn_id):
    rollout = Rollout().event("task_started", turn_id=turn_id).inject("Hello", role="user")
    path = rollout.say().estimate(1_100).event("task_complete").save()
    assert (paid(), read_session(path).reading.used_basis) == ((0, 0), "estimated")
    rollout.turn(10_005).save()
    assert paid() == (1, 10_000)


def test_a_turn_that_is_imported_later_is_no_request():
    rollout = Rollout().turn(10_005).event("task_started", turn_id="external-import-turn-2")
    rollout.inject("Hello", role="user").say().estimate(1_100).save()
    assert paid() == (1, 10_000)
