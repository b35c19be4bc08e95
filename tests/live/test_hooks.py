"""What the hooks answer, with real commands behind them."""

import json
import time
from datetime import UTC, datetime, timedelta

import pytest

from ctxleft.cli.group import COMMANDS
from ctxleft.live import hooks
from ctxleft.live.hooks import Hooks
from ctxleft.live.keyword import FOR_A_TERMINAL, OFFERED, command_in

from support.accounts import Subscriber
from support.rollouts import THREAD, Rollout, thread_id

pytestmark = pytest.mark.starts_program


@pytest.fixture(autouse=True)
def patience(monkeypatch):
    monkeypatch.setattr(hooks, "SCREEN_WAIT_SECONDS", 60)
    monkeypatch.setattr(hooks, "NOTICE_WAIT_SECONDS", 60)


def ask(server, rollout, prompt=None, *, event="UserPromptSubmit", thread=THREAD, **more):
    arguments = {"hook_event_name": event, "session_id": THREAD, "cwd": ".", "prompt": prompt}
    arguments |= {"transcript_path": rollout and str(rollout), **more}
    content = server.call({"arguments": arguments, "_meta": {"threadId": thread}})["content"]
    return json.loads(content[0]["text"]) if content else None


def turn_id(seconds_ago=0):
    stamp = f"{int((time.time() - seconds_ago) * 1000):012x}"
    return f"{stamp[:8]}-{stamp[8:]}-7000-8000-000000000000"


def begin_turn(rollout):
    """Writes what Codex has when it asks the hooks about a turn's own prompt."""
    rollout.event("task_started")
    rollout.inject("<environment_context>a new day</environment_context>", role="user")
    rollout.line("turn_context", {"model": "gpt-5.5"})
    rollout.inject("A note from another hook.")
    return rollout


def session(*totals):
    rollout = Rollout()
    for total in totals:
        rollout.turn(total)
        rollout.event("task_complete")
    return rollout


@pytest.mark.parametrize(
    ("prompt", "command"),
    [
        ("ctxleft", ["show"]),
        ("  ctxleft --all\n", ["show", "--all"]),
        ("ctxleft explain --part 'cargo test'", ["explain", "--part", "cargo test"]),
        ("ctxleft explain --compaction", ["explain", "--compaction"]),
        ("ctxleft usage --since=30d --by day", ["usage", "--since=30d", "--by", "day"]),
        ("Ctxleft", ["show"]),
        ("CTXLEFT Explain --PART=Cargo", ["explain", "--part=Cargo"]),
        ("ctxleft 01a2cad2", ["show", "01a2cad2"]),
        ("ctxleft --help", ["--help"]),
        ("ctxleft help", ["--help"]),
        ("ctxleft install --yes -h", ["install", "--help"]),
        ("ctxleft --version", ["--version"]),
    ],
)
def test_commands_that_are_offered(prompt, command):
    assert command_in(prompt)[:2] == (tuple(command), True)


@pytest.mark.parametrize(
    "prompt",
    [
        *("", "ctxleft?", "'ctxleft'", "run ctxleft", "ctxleft isn't working", "ctxleft\nexplain"),
        *("ctxleft explain this file", "ctxleft usage --since 7d looks wrong", "ctxleft crashed"),
        *("ctxleft install fails", "ctxleft run the tests", "ctxleft help me read this"),
    ],
)
def test_any_other_prompt_goes_through(prompt):
    assert ask(Hooks(), session(31_200).save(), prompt) is None


def test_every_command_is_offered_or_refused():
    assert sorted([*OFFERED, *FOR_A_TERMINAL]) == sorted(COMMANDS)


@pytest.mark.parametrize(
    "words",
    [
        *(*FOR_A_TERMINAL, "advise --apply x", "advise --since --yes", "usage -o x", "--json"),
        *("Install --hooks", "diff a.json b.json", "trim --apply x -y"),
    ],
)
def test_a_command_for_a_terminal_is_refused_and_not_run(words, monkeypatch):
    monkeypatch.delattr(hooks, "_Run")
    answer = ask(Hooks(), session(31_200).save(), f"ctxleft {words}")
    assert answer["decision"] == "block" and "only in a terminal" in answer["reason"]


@pytest.mark.parametrize("command", [*OFFERED, "--help"])
def test_each_command_gives_a_screen_that_fits_80_columns(command):
    answer = ask(Hooks(), session(31_200, 135_200).save(), f"ctxleft {command}")
    assert answer.keys() == {"decision", "reason"}
    assert "Error" not in answer["reason"] and "failed" not in answer["reason"]
    if command == "show":
        assert "54% left" in answer["reason"]
        assert max(map(len, answer["reason"].splitlines())) <= 76


def test_a_wrong_value_is_named():
    assert (
        "is not a span"
        in ask(Hooks(), session(31_200).save(), "ctxleft usage --since soon")["reason"]
    )


def test_a_rollout_that_is_not_there_yet(tmp_path):
    answer = ask(Hooks(), tmp_path / "absent.jsonl", "ctxleft", turn_id=turn_id())
    assert "saved nothing" in answer["reason"]


def ask_in_vain(server, rollout):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(hooks, "SCREEN_WAIT_SECONDS", 0)
        assert "still reading" in ask(server, rollout.save(), "ctxleft")["reason"]


def test_a_slow_screen_says_so_and_is_given_when_asked_again():
    server, rollout = Hooks(), session(31_200, 135_200)
    ask_in_vain(server, rollout)
    rollout.event("task_started")
    rollout.line("turn_context", {"model": "gpt-5.5"})
    late = ask(server, rollout.save(), "ctxleft")["reason"]
    assert "when you first asked" in late and "54% left" in late
    assert "when you first asked" not in ask(server, rollout.save(), "ctxleft")["reason"]


@pytest.mark.parametrize("change", ["turn", "compact_locally", "roll_back", "a hook alone"])
def test_a_held_screen_is_dropped_once_the_session_has_moved_on(change):
    server, rollout = Hooks(), session(31_200, 60_000)
    ask_in_vain(server, rollout)
    if change == "a hook alone":
        ask(server, None, event="Stop")
    else:
        getattr(rollout, change)(1 if change == "roll_back" else 135_200)
    rollout.event("task_complete")
    screen = ask(server, rollout.save(), "ctxleft")["reason"]
    assert screen == ask(Hooks(), rollout.save(), "ctxleft")["reason"]


@pytest.mark.parametrize("is_stale", [False, True])
def test_a_slow_screen_in_mid_turn_follows_without_a_second_prompt(is_stale, monkeypatch):
    server, rollout = Hooks(), begin_turn(session(31_200, 135_200))
    rollout.inject("Fix the cart", role="user")
    with monkeypatch.context() as patch:
        patch.setattr(hooks, "SCREEN_WAIT_SECONDS", 0)
        assert "do not ask again" in ask(server, rollout.save(), "ctxleft")["systemMessage"]
    if is_stale:
        monkeypatch.setattr(hooks, "LATE_SCREEN_SECONDS", 0)
    else:
        late = ask(server, rollout.save(), event="Stop")
        assert late.keys() == {"systemMessage"}
        assert "when you first asked" in late["systemMessage"]
        assert "54% left" in late["systemMessage"]
    assert ask(server, rollout.save(), event="Stop") is None


def test_the_keyword_is_let_through_at_every_moment_of_a_turn():
    rollout = begin_turn(session(31_200))

    def is_blocked():
        return "decision" in ask(Hooks(), rollout.save(), "ctxleft --version")

    assert is_blocked()
    for step in (
        lambda: rollout.inject("Fix the cart", role="user"),
        rollout.think,
        lambda: rollout.say("I will look.", phase=None),
        lambda: rollout.call("ls"),
        lambda: rollout.result("README.md"),
        rollout.compact_remotely,
        lambda: rollout.line("turn_context", {"model": "gpt-5.5"}),
        rollout.say,
    ):
        step()
        assert not is_blocked()
    rollout.event("turn_aborted")
    assert is_blocked()


def test_a_damaged_line_may_be_a_prompt():
    path = begin_turn(session(31_200)).save()
    path.write_bytes(path.read_bytes() + b'{"type": "response_it')
    assert ask(Hooks(), path, "ctxleft install") is None


def test_a_turn_that_the_rollout_lacks_is_known_by_its_id():
    server, path, turn = Hooks(), session(31_200).save(), turn_id()
    ask(server, path, "Fix the cart", turn_id=turn)
    assert ask(server, path, "ctxleft install", turn_id=turn) is None


def test_with_no_rollout_only_a_new_turn_is_blocked():
    assert ask(Hooks(), None, "ctxleft", turn_id=turn_id())["decision"] == "block"
    assert ask(Hooks(), None, "ctxleft", turn_id=turn_id(60)).keys() == {"systemMessage"}
    assert ask(Hooks(), None, "ctxleft").keys() == {"systemMessage"}


def test_a_sub_agent_is_left_alone():
    path = session(31_200, 200_000, 243_000).save()
    assert ask(Hooks(), path, "ctxleft", thread=thread_id(2)) is None
    assert ask(Hooks(), path, event="Stop", thread=thread_id(2)) is None


def test_a_notice_is_given_once_and_to_the_user_alone():
    server, path = Hooks(), session(31_200, 200_000, 243_000).save()
    answer = ask(server, path, event="Stop")
    assert answer.keys() == {"systemMessage"} and "ompaction" in answer["systemMessage"]
    assert ask(server, path, event="Stop") is None


def test_a_late_notice_is_dropped_once_codex_has_compacted():
    server, rollout = Hooks(), session(31_200, 200_000, 243_000)
    assert ask(server, rollout.save(), event="PostToolUse") is None
    assert server._check.ends_within(60) and "ompaction" in server._check.screen
    rollout.compact_locally(20_000)
    assert ask(server, rollout.save(), "Go on") is None


def test_a_late_notice_of_a_limit_outlasts_a_compaction():
    server, rollout = Hooks(), Subscriber(1, datetime.now(UTC) - timedelta(minutes=10))
    for minute in range(10):
        rollout.asks(minute, 80 + minute, tokens=216_000 + 3_000 * minute)
    assert ask(server, rollout.save(), event="PostToolUse") is None
    assert server._check.ends_within(60) and "ompaction" in server._check.screen
    rollout.compact_locally(20_000)
    (line,) = ask(server, rollout.save(), "Go on")["systemMessage"].splitlines()
    assert "Using most: this session" in line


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
