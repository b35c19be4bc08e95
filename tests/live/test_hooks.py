"""What the hooks answer, with real commands behind them."""

import json
import time

import pytest

from ctxleft.live import hooks
from ctxleft.live.hooks import Hooks, command_in

from support.rollouts import THREAD, Rollout, thread_id


@pytest.fixture(autouse=True)
def patience(monkeypatch):
    monkeypatch.setattr(hooks, "SCREEN_WAIT_SECONDS", 60)
    monkeypatch.setattr(hooks, "NOTICE_WAIT_SECONDS", 60)


def ask(server, rollout, prompt=None, *, event="UserPromptSubmit", thread=THREAD):
    arguments = {"hook_event_name": event, "session_id": THREAD, "cwd": ".", "prompt": prompt}
    arguments["transcript_path"] = rollout and str(rollout)
    content = server.call({"arguments": arguments, "_meta": {"threadId": thread}})["content"]
    return json.loads(content[0]["text"]) if content else None


def session(*totals):
    rollout = Rollout()
    for total in totals:
        rollout.turn(total)
    return rollout


@pytest.mark.parametrize(
    ("prompt", "command"),
    [
        ("ctxleft", ["show"]),
        ("  ctxleft --all\n", ["show", "--all"]),
        ("ctxleft explain --part 'cargo test'", ["explain", "--part", "cargo test"]),
        ("ctxleft explain --compaction", ["explain", "--compaction"]),
        ("ctxleft usage --since=30d --by day", ["usage", "--since=30d", "--by", "day"]),
    ],
)
def test_commands_that_are_offered(prompt, command):
    assert command_in(prompt) == command


@pytest.mark.parametrize(
    "prompt",
    [
        *("", "ctxleft?", "'ctxleft'", "run ctxleft", "ctxleft isn't working", "ctxleft\nexplain"),
        *("ctxleft explain this file", "ctxleft usage --since 7d looks wrong", "ctxleft install"),
        *("ctxleft advise --apply x", "ctxleft advise --since --yes", "ctxleft report -o x"),
    ],
)
def test_any_other_prompt_goes_through(prompt):
    assert ask(Hooks(), None, prompt) is None


@pytest.mark.parametrize("command", list(hooks._OFFERED))
def test_each_command_gives_a_screen_that_fits_80_columns(command):
    answer = ask(Hooks(), session(31_200, 135_200).save(), f"ctxleft {command}")
    assert answer.keys() == {"decision", "reason"}
    assert "Error" not in answer["reason"] and "failed" not in answer["reason"]
    if command == "show":
        assert "54% left" in answer["reason"]
        assert max(map(len, answer["reason"].splitlines())) <= 76


def test_a_wrong_value_is_named():
    assert "is not a span" in ask(Hooks(), None, "ctxleft usage --since soon")["reason"]


def test_a_rollout_that_is_not_there_yet(tmp_path):
    assert "saved nothing" in ask(Hooks(), tmp_path / "absent.jsonl", "ctxleft")["reason"]


def test_a_slow_screen_says_so_and_is_given_when_asked_again(monkeypatch):
    server, path = Hooks(), session(31_200, 135_200).save()
    monkeypatch.setattr(hooks, "SCREEN_WAIT_SECONDS", 0)
    assert "still reading" in ask(server, path, "ctxleft")["reason"]
    monkeypatch.setattr(hooks, "SCREEN_WAIT_SECONDS", 60)
    late = ask(server, path, "ctxleft")["reason"]
    assert "when you first asked" in late and "54% left" in late
    assert "when you first asked" not in ask(server, path, "ctxleft")["reason"]


def test_the_keyword_is_not_blocked_while_the_model_has_a_result_to_read():
    rollout = session(31_200)
    rollout.call("ls")
    rollout.result("README.md")
    assert ask(Hooks(), rollout.save(), "ctxleft").keys() == {"systemMessage"}
    rollout.event("turn_aborted")
    assert ask(Hooks(), rollout.save(), "ctxleft")["decision"] == "block"


def test_a_sub_agent_is_left_alone():
    path = session(31_200, 200_000, 243_000).save()
    assert ask(Hooks(), path, "ctxleft", thread=thread_id(2)) is None
    assert ask(Hooks(), path, event="Stop", thread=thread_id(2)) is None


def test_a_notice_is_given_once_and_to_the_user_alone():
    server, path = Hooks(), session(31_200, 200_000, 243_000).save()
    answer = ask(server, path, event="Stop")
    assert answer.keys() == {"systemMessage"} and "ompaction" in answer["systemMessage"]
    assert ask(server, path, event="Stop") is None


def test_a_tool_call_does_not_wait_and_a_later_one_brings_the_notice():
    server, path = Hooks(), session(31_200, 200_000, 243_000).save()
    assert ask(server, path, event="PostToolUse") is None
    deadline = time.monotonic() + 60
    while not (answer := ask(server, path, event="PostToolUse")):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    assert answer.keys() == {"systemMessage"}


@pytest.mark.parametrize(
    "params", [{}, {"arguments": 1}, {"arguments": {"hook_event_name": "UserPromptSubmit"}}]
)
def test_a_call_that_makes_no_sense_lets_codex_carry_on(params):
    assert Hooks().call(params) == {"content": []}
