import pytest

from ctxleft import CtxleftError, read_session

from support.compression import zstd
from support.rollouts import THREAD, Rollout, about, thread_id, tokens_in, usage, words


def counts(snapshot):
    session = snapshot.session
    return session.requests, session.inherited_requests, snapshot.reading.used_tokens


def compress(path):
    packed = path.with_name(path.name + ".zst")
    packed.write_bytes(zstd.compress(path.read_bytes()))
    path.unlink()
    return packed


@pytest.fixture
def parent():
    return Rollout().turn(21_000, words(1_000)).turn(23_010, words(2_000))


@pytest.mark.parametrize("response_ids", [False, True])
def test_a_repeated_usage_line_is_not_another_request(response_ids):
    rollout = Rollout()
    for total in (1_100, 2_200):
        rollout.turn(total, response_id=f"r{total}" if response_ids else None)
        repeat = rollout.lines[-1] | {"timestamp": "2026-01-05T10:01:00.000Z"}
        rollout.event("token_count", info=None).lines.append(repeat)
    assert counts(rollout.read()) == (2, 0, 2_200)


def test_requests_that_differ_are_kept_though_their_cumulative_totals_match():
    rollout = Rollout().user().say().report(20_000, 5)
    rollout.user().say().report(20_003, 2, total_token_usage=usage(20_003, 2))
    assert counts(rollout.read()) == (2, 0, 20_005)


def test_a_resume_that_restarts_the_cumulative_total_continues_the_window(parent):
    parent.lines += Rollout().turn(23_520, words(500)).lines[1:]
    snapshot = parent.read()
    assert counts(snapshot) == (3, 0, 23_520)
    assert tokens_in(snapshot.parts, "user") == about(3_500, 3)


def test_a_report_written_before_its_response_still_covers_it():
    snapshot = Rollout().user().report(20_000, 700, 400).think().say(words(295)).read()
    sizes = [tokens_in(snapshot.parts, c) for c in ("reasoning", "assistant", "unexplained")]
    assert sizes == [about(400), about(300), about(0)]
    assert snapshot.reading.pending_tokens == 0


def test_a_remote_compaction_s_request_is_not_the_window(parent):
    parent.line("token_usage_record", {"response_id": "r9", "usage": usage(230_000, 900)})
    assert counts(parent.read()) == (2, 0, 23_010)
    snapshot = parent.compact(compaction_response_id="r9").estimate(1_500).read()
    assert counts(snapshot) == (2, 0, about(20_000, 2))
    assert snapshot.reading.used_basis == "estimated"


@pytest.mark.parametrize("form", ["user_message", "item_completed"])
def test_a_message_announced_in_either_form_counts_once(form):
    text = words(500)
    item = {"type": "UserMessage", "content": [{"type": "text", "text": text}]}
    rollout = Rollout().inject(text, role="user")
    rollout.event(form, **({"message": text} if form == "user_message" else {"item": item}))
    snapshot = rollout.say().report(20_000, 5).read()
    assert (tokens_in(snapshot.parts, "user"), snapshot.warnings) == (about(500), [])


@pytest.mark.parametrize(("turns", "left"), [(1, 1_000), (2, 0), (9, 0)])
def test_a_rollback_takes_back_whole_turns_and_keeps_the_set_up(parent, turns, left):
    snapshot = parent.estimate(2_000).roll_back(turns).read()
    assert tokens_in(snapshot.parts, "user") == about(left)
    assert snapshot.reading.used_tokens == about(20_000 + left, 2)
    assert snapshot.reading.used_basis == "estimated"


def test_a_legacy_fork_inherits_the_requests_that_it_copied(parent):
    fork = Rollout(thread_id(2))
    fork.lines += parent.lines
    fork.event("task_started", turn_id=thread_id(3)).turn(23_520, words(500))
    snapshot = fork.read()
    assert (snapshot.session.id, *counts(snapshot)) == (thread_id(2), 3, 2, 23_520)
    assert tokens_in(snapshot.parts, "user") == about(3_500, 3)


@pytest.mark.parametrize("place", ["sessions", "archived_sessions", "compressed"])
def test_a_fork_reads_its_parent_up_to_where_it_branched(parent, place):
    fork = parent.continued(thread_id(2)).turn(23_520, words(500))
    parent.turn(32_000, words(9_000))
    compress(parent.save()) if place == "compressed" else parent.save(folder=place)
    snapshot = fork.read()
    assert (*counts(snapshot), snapshot.warnings) == (3, 2, 23_520, [])
    assert tokens_in(snapshot.parts, "user") == about(3_500, 3)
    assert tokens_in(snapshot.parts, "hidden") == tokens_in(parent.read().parts, "hidden")


def test_a_fork_whose_parent_is_gone_says_so_and_falls_back(parent):
    snapshot = parent.continued(thread_id(2)).turn(23_520, words(500)).read()
    (warning,) = snapshot.warnings
    assert THREAD in warning
    assert (snapshot.reading.used_tokens, snapshot.reading.baseline_basis) == (23_520, "constant")
    assert tokens_in(snapshot.parts, "unexplained") == about(22_000, 2)


def test_a_fork_whose_parent_is_cut_short_says_so(parent):
    fork = parent.continued(thread_id(2)).turn(23_520, words(500))
    del parent.lines[1:]
    parent.save()
    snapshot = fork.read()
    (warning,) = snapshot.warnings
    assert THREAD in warning
    assert (snapshot.reading.used_tokens, snapshot.reading.baseline_basis) == (23_520, "constant")


def test_a_thread_reverted_twice_is_one_timeline(parent):
    first = parent.continued(THREAD).turn(23_520, words(500))
    second = first.continued(THREAD, known_as=thread_id(2))
    parent.turn(90_000).save()
    first.turn(80_000).save(f"_{thread_id(2)}")
    snapshot = read_session(second.save(f"_{thread_id(3)}"))
    assert counts(snapshot) == (3, 0, 23_520)
    assert tokens_in(snapshot.parts, "user") == about(3_500, 3)


def test_forks_that_name_each_other_are_refused(parent):
    fork = parent.continued(thread_id(2))
    fork.continued(THREAD).save()
    with pytest.raises(CtxleftError, match="loop"):
        fork.read()


def test_a_sub_agent_is_itself_and_holds_the_history_it_was_given(parent):
    agent = Rollout(thread_id(2), session_id=THREAD, source={"subagent": "review"})
    agent.lines += [line for line in parent.lines if line["type"] != "event_msg"]
    snapshot = agent.event("task_started", turn_id=thread_id(3)).turn(25_000).read()
    assert (snapshot.session.id, *counts(snapshot)) == (thread_id(2), 1, 0, 25_000)
    assert tokens_in(snapshot.parts, "user") == about(3_000, 3)


def test_a_compressed_rollout_reads_as_its_plain_twin(parent):
    plain, packed = parent.read(), read_session(compress(parent.save()))
    assert (packed.reading, packed.parts, packed.warnings) == (plain.reading, plain.parts, [])


@pytest.mark.parametrize(
    ("line", "warning"),
    [
        (b'{"type": "event_msg", "payl\n', "damaged"),
        (b"\xff\xfe\x00\n", "damaged"),
        (b"[1, 2]\n", "damaged"),
        (b'{"type": "event_msg", "payload": {"type": "token_count", "info": 7}}\n', "damaged"),
        (b'{"type": "compacted", "payload": {"message": 7}}\n', "damaged"),
        (b'{"type": "novelty", "payload": {}}\n', "unknown"),
        (b'{"type": "response_item", "payload": {"type": "novelty"}}\n', "unknown"),
    ],
)
def test_a_bad_line_is_skipped_with_a_warning(parent, line, warning):
    path, whole = parent.save(), parent.read()
    first, rest = path.read_bytes().split(b"\n", 1)
    path.write_bytes(first + b"\n" + line + rest)
    snapshot = read_session(path)
    assert (snapshot.reading, snapshot.warnings) == (whole.reading, [f"Skipped 1 {warning} line."])


def test_a_damaged_first_line_costs_only_what_it_held(parent):
    path = parent.save()
    path.write_bytes(path.read_bytes()[9:])
    snapshot = read_session(path)
    assert (snapshot.session.id, *counts(snapshot)) == (THREAD, 2, 0, 23_010)
    assert snapshot.warnings == ["Skipped 1 damaged line."]


def test_a_half_written_last_line_is_normal(parent):
    path = parent.turn(24_000).save()
    path.write_bytes(path.read_bytes()[:-20])
    snapshot = read_session(path)
    assert (*counts(snapshot), snapshot.warnings) == (2, 0, 23_010, [])


@pytest.mark.parametrize("odd", [None, 7, "text", [7], [{"text": 7}], {"text": "x"}])
@pytest.mark.parametrize(
    "item",
    [
        {"type": "message", "role": "user", "content": ...},
        {"type": "function_call", "name": ..., "arguments": ..., "call_id": ...},
        {"type": "function_call_output", "output": ...},
        {"type": "additional_tools", "tools": ...},
        {"type": "additional_tools", "tools": [{"type": "namespace", "tools": 7}]},
    ],
    ids=["message", "call", "result", "tools", "namespace"],
)
@pytest.mark.parametrize("place", ["item", "compact"])
def test_an_item_of_the_wrong_shape_does_not_stop_the_reading(place, item, odd):
    rollout = Rollout(instructions="Be brief.").turn(20_000)
    getattr(rollout, place)({key: odd if value is ... else value for key, value in item.items()})
    assert counts(rollout.turn(21_000).read()) == (2, 0, 21_000)


@pytest.mark.parametrize(("stored", "cwd"), [(r"\\?\C:\a", r"C:\a"), (r"\\?\UNC\pc\a", r"\\pc\a")])
def test_a_resolved_windows_directory_reads_as_its_user_knows_it(stored, cwd):
    assert Rollout(cwd=stored).read().session.cwd == cwd
