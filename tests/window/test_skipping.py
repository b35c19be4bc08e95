"""Following, resuming, and skipping what a compaction removed change nothing in the result."""

import tracemalloc
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from ctxleft import list_sessions, read_session
from ctxleft.index.index import Index
from ctxleft.index.record import Depth
from ctxleft.index.session import Session
from ctxleft.tokens.tokenizer import count_tokens

from support.eventful import RULES, STEPS, played, steps, steps_of
from support.rollouts import Rollout, about, message, tokens_in, words


def snapshot_of_every_event(path):
    session = Session(path)
    for _ in session.requests():
        pass
    return session.snapshot()


@settings(max_examples=200)
@example(steps_of("turn", "tools", "local compaction", "old compaction", "turn"))
@example(steps_of("unanswered", "local compaction", "turn", "remote compaction", "turn"))
@given(steps)
def test_skipping_leaves_what_applying_every_event_does(steps):
    path = played(steps).save()
    snapshot = read_session(path)
    assert snapshot == snapshot_of_every_event(path)
    if reading := snapshot.reading:
        assert sum(part.tokens for part in snapshot.parts) == reading.used_tokens
    if reading and reading.baseline_basis == "complete":
        assert sum(part.tokens for part in snapshot.parts if part.fixed) == reading.baseline_tokens


@settings(max_examples=100)
@given(steps, st.lists(st.floats(0, 1), max_size=8))
def test_a_growing_file_reads_the_same_wherever_its_bytes_are_cut(steps, shares):
    path = played(steps).save()
    whole, data = read_session(path), path.read_bytes()
    start = data.index(b"\n")
    cuts = [start + round(share * (len(data) - start)) for share in sorted(shares)]
    path.write_bytes(data[:start])
    session = Session(path)
    for cut in [*cuts, len(data)]:
        path.write_bytes(data[:cut])
        session.catch_up()
        session.snapshot()
    assert session.snapshot() == whole


@settings(max_examples=200)
@given(steps)
def test_leaving_out_the_conversation_leaves_the_percentage_as_it_is(steps):
    path = played(steps).save()
    (row,), reading = list_sessions().sessions, snapshot_of_every_event(path).reading
    assert row.used_tokens == (reading.used_tokens if reading else None)
    assert row.percent_left == (reading.percent_left if reading else None)
    fixed = Index().heading(str(path), Depth.FIXED_COST).reading
    assert reading is None or fixed.baseline_tokens == reading.baseline_tokens


@settings(max_examples=60)
@given(st.lists(st.tuples(steps, st.sampled_from([0, 0, 0, 1])), min_size=4, max_size=4))
def test_a_chain_of_forks_folded_in_one_pass_gives_what_each_does_alone(chain):
    base, paths = None, []
    for number, (own_steps, later_turns) in enumerate(chain):
        rollout = Rollout(f"01a00000-{number:04}-7000-8000-000000000000", history_base=base)
        for name, tokens in own_steps[:4]:
            STEPS[name](rollout, tokens)
        base = {"thread_id": rollout.id, "end_byte_offset": rollout.save().stat().st_size}
        paths.append((rollout.turn(30_000) if later_turns else rollout).save())
    for record in Session(paths[0], Depth.FIXED_COST).lineage(paths[1:]):
        heading = record.heading
        alone = Session(Path(heading.session.path))
        alone.write_record(str)
        expected = replace(alone.record.heading, version=heading.version, warnings=heading.warnings)
        assert heading == expected
        assert len(record.compactions) == len(alone.record.compactions)
        paid = [[each.usage for each in one.own_requests()] for one in (record, alone.record)]
        assert paid[0] == paid[1]


@given(steps)
def test_the_record_has_the_window_as_each_request_left_it(steps):
    session = Session(path := played(steps).save())
    for request in session.requests():
        recorded, live = read_session(path, request=request.index), session.snapshot()
        assert (recorded.parts, recorded.reading) == (live.parts, live.reading)


def test_context_that_arrives_with_a_compaction_in_one_read_is_carried_over():
    rollout = Rollout().turn(20_000)
    session = Session(rollout.save())
    session.catch_up()
    rollout.item(RULES).compact_remotely().save()
    session.catch_up()
    assert tokens_in(session.snapshot().parts, "agents_md") == about(60, 3)


def test_a_file_that_grows_a_byte_at_a_time_is_never_damaged():
    path = Rollout(instructions="Be brief.").turn(20_000, "CAFE").save()
    data = path.read_bytes().replace(b"CAFE", "café".encode()).replace(b"\n", b"\r\n")
    start = data.index(b"\r")
    path.write_bytes(data[:start])
    session = Session(path)
    with path.open("ab", buffering=0) as file:
        for byte in data[start:]:
            file.write(bytes([byte]))
            session.catch_up()
    assert session.snapshot() == read_session(path)
    assert not session.snapshot().warnings


def test_the_request_after_a_new_model_s_local_compaction_is_the_anchor():
    rollout = Rollout().turn(20_000).user(model="gpt-5.4")
    rollout.compact_locally(1_100).turn(25_000, words(3_000)).compact_remotely().turn(23_000)
    assert tokens_in(rollout.read().parts, "hidden") == about(21_000, 3)


@pytest.mark.parametrize("reports", [True, False], ids=["with turns", "back to back"])
def test_memory_does_not_grow_with_the_number_of_large_compactions(reports):
    line_bytes = 300_000
    rollout = Rollout().turn(20_000)
    for _ in range(40):
        rollout.compact(message("user", "x" * line_bytes))
        if reports:
            rollout.turn(30_000)
    path = rollout.compact_remotely().turn(21_000).save()
    tracemalloc.start()
    try:
        used = read_session(path).reading.used_tokens
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert used == 21_000
    assert peak < 10 * line_bytes


def test_text_that_a_compaction_removed_is_tokenised_only_for_the_anchor(monkeypatch):
    counted = []
    monkeypatch.setattr(
        "ctxleft.index.session.count_tokens",
        lambda t: counted.append(t) or count_tokens(t),
    )
    rollout = Rollout().turn(20_000, "anchor").turn(21_000, "removed").call("ls").result("removed")
    rollout.compact(message("user", "removed")).turn(22_000, "removed")
    rollout.compact(message("user", "kept")).turn(23_000, "live").read()
    assert {"anchor", "removed", "kept", "live"} & set(counted) == {"anchor", "kept", "live"}
