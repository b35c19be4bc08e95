import subprocess
import sys
from itertools import pairwise

import pytest

from ctxleft.live.notices import new_notices
from ctxleft.store.files import cache_directory, data_directory

from support.rollouts import Rollout, message, namespace, thread_id, tokens_in, tool, words
from support.stored import everything_stored


def ask(rollout):
    return new_notices(rollout.save())


def write_settings(text, name="notices.toml"):
    data_directory().mkdir(parents=True, exist_ok=True)
    (data_directory() / name).write_text(text)


def flood(rollout, command="cat build.log", before=20_000):
    """The window is small, since Codex cuts a result to about 10,000 tokens."""
    rollout.window = 100_000
    rollout.user().call(command).report(before, 20, cached=before).result(words(9_000))
    return rollout.say().report(before + 9_030, 5, cached=before)


def start_tests(model="gpt-5.5"):
    rollout = Rollout(model=model).user().call("cargo test").report(20_000, 20)
    return rollout.result("Process running with session ID 7\nOutput:\n")


def poll(rollout, times, chars=""):
    for _ in range(times):
        rollout.call({"session_id": 7, "chars": chars}, "write_stdin")
        rollout.report(20_000, 20, cached=20_000)
        rollout.result("Process running with session ID 7\nOutput:\n")
    return rollout


def grow(rollout, *totals):
    """Each turn's growth is its answer, so nothing is unexplained or missed."""
    for before, total in pairwise(totals):
        rollout.user().think().say().report(before, total - before, cached=before)
    return rollout


def test_an_ordinary_session_has_no_notice():
    assert ask(Rollout().turn(20_000).turn(20_100)) == []


def test_a_large_result_is_named_once_in_a_window():
    rollout = flood(Rollout())
    (line,) = ask(rollout)
    assert "build.log, took 9% of the window (9" in line
    assert ask(rollout) == ask(flood(rollout, before=29_050)) == []
    assert ask(flood(rollout.compact_remotely(message("user", "Hello")))) == [line]


def test_an_earlier_turn_or_window_is_old_news():
    assert ask(flood(Rollout()).turn(29_060)) == []
    assert ask(flood(Rollout(thread_id(2))).compact_remotely().say().report(20_000, 5)) == []


def test_a_fork_does_not_repeat_its_parents_news():
    parent = flood(Rollout())
    parent.save()
    assert ask(parent.continued(thread_id(2), forked_from_id=parent.id)) == []


def test_polls_add_up_over_calls_with_their_cost():
    rollout = poll(start_tests(), 24)
    assert ask(rollout) == []
    (line,) = ask(poll(rollout, 6))
    # Each costs 20,000 cached tokens at $0.50 a million, and 20 of output at $30.
    assert "polled cargo test 30 times, for about $0.32 at API rates" in line
    assert ask(poll(rollout, 30)) == []


def test_polls_are_not_counted_twice_when_the_rollout_is_read_again():
    rollout = poll(start_tests(), 20)
    ask(rollout)
    rollout.lines[0]["payload"]["originator"] = "rewritten"
    assert ask(rollout) == []
    assert "25 times" in ask(poll(rollout, 5))[0]


def test_typing_into_a_command_is_not_polling():
    assert ask(poll(start_tests(), 30, chars="y\n")) == []


def test_polls_are_in_tokens_for_an_unpriced_model():
    assert "30 times, for 601K tokens" in ask(poll(start_tests("our-model"), 30))[0]


def test_polls_are_in_tokens_when_the_rates_are_broken():
    write_settings("[", "rates.toml")
    assert "30 times, for 601K tokens" in ask(poll(start_tests(), 30))[0]


def test_a_large_cache_miss_has_its_likely_reason_and_extra_cost():
    rollout = Rollout().turn(120_005, cached=100_000).user().say().report(120_020, 5)
    rollout.lines[-1]["timestamp"] = "2026-01-05T11:00:00.000Z"
    (line,) = ask(rollout)
    assert "missed 120K tokens (likely after a pause), which added about $0.54" in line


def test_a_provider_without_a_cache_never_misses():
    assert ask(Rollout().turn(120_000).turn(120_020)) == []


def test_compaction_is_likely_only_when_turns_are_as_large_as_what_is_left():
    (line,) = ask(grow(Rollout(), 160_000, 185_000, 210_000, 235_000))
    assert line.startswith("Compaction is likely in the next turn")
    assert ask(grow(Rollout(thread_id(2)), 232_000, 233_000, 234_000, 235_000)) == []
    assert ask(grow(Rollout(thread_id(3)), 20_000, 150_000)) == []


def test_compaction_that_is_due_needs_no_pace():
    assert ask(Rollout().turn(250_000))[0].startswith("Compaction is due now")


def test_a_server_that_joins_late_is_named():
    rollout = Rollout(model="gpt-5.6-sol").tools(tool("shell")).turn(20_000)
    assert ask(rollout) == []
    rollout.tools(namespace("mcp__tracker", tool("search", words(5_000)))).turn(25_050)
    (line,) = ask(rollout)
    assert "fixed cost of every request grew by about 5.1" in line
    assert "MCP server tracker" in line


def test_a_jump_that_no_file_explains_is_only_likely_to_be_tools():
    (line,) = ask(Rollout().turn(20_000).turn(25_010))
    assert "grew by about 5K tokens" in line
    assert "likely new tools" in line


def test_an_apps_update_of_its_tools_moves_the_fixed_cost():
    rollout = Rollout().turn(20_000)
    before = rollout.read().reading.baseline_tokens
    snapshot = rollout.line("dynamic_tools_updated", {"tools": []}).turn(25_010).read()
    assert snapshot.reading.baseline_tokens - before == pytest.approx(5_000, abs=15)
    assert tokens_in(snapshot.parts, "unexplained") == 0
    assert "fixed cost of every request grew by about 5K" in ask(rollout)[0]


def test_a_change_of_model_is_expected_to_move_the_fixed_cost():
    assert ask(Rollout().turn(20_000).user(model="gpt-5.4").say().report(25_000, 5)) == []


def test_a_kind_can_be_turned_off():
    write_settings("large_result = false")
    assert ask(flood(Rollout())) == []
    assert len(ask(poll(flood(start_tests()), 30))) == 1


@pytest.mark.parametrize("text", ["[", "poling = false", "polling = 'no'"])
def test_a_mistake_in_the_settings_is_named_once(text):
    write_settings(text)
    rollout = flood(Rollout())
    mistake, notice = ask(rollout)
    assert ("notices.toml" in mistake, "build.log" in notice) == (True, True)
    assert ask(rollout) == []


def test_a_name_cannot_steer_the_terminal():
    rollout = Rollout(window=100_000).user().call({}, "fetch\x1b[2J\nall").report(20_000, 20)
    (line,) = ask(rollout.result(words(9_000)).say().report(29_030, 5))
    assert "fetch" in line
    assert line.isprintable()


@pytest.mark.parametrize("content", [b"", b"\x00\xff" * 500, b"[1]\n", b'{"type": "session_meta"'])
def test_a_file_that_is_no_rollout_has_no_notice(tmp_path, content):
    (tmp_path / "rollout.jsonl").write_bytes(content)
    assert new_notices(tmp_path / "rollout.jsonl") == []


@pytest.mark.parametrize("path", ["", ".", "missing.jsonl", "nul\0.jsonl"])
def test_a_path_that_is_no_file_has_no_notice(path):
    assert new_notices(path) == []


def test_nothing_is_given_that_cannot_be_remembered():
    data_directory().mkdir(parents=True)
    cache_directory().touch()
    assert ask(flood(Rollout())) == []


def test_no_text_of_the_session_is_stored():
    assert ask(flood(Rollout().turn(19_990, "my zebra crossing plan")))
    stored = everything_stored()
    assert b"build.log" in stored
    assert b"zebra" not in stored
    assert b"word word" not in stored


def test_of_several_processes_one_gives_the_notice():
    code = "import sys, ctxleft.live.notices as n; print(len(n.new_notices(sys.argv[1])))"
    command = [sys.executable, "-c", code, flood(Rollout()).save()]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(3)]
    assert sorted(int(process.communicate()[0]) for process in processes) == [0, 0, 1]
