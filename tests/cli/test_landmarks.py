"""Titles, sub-agents, and screens that fit the terminal."""

import json
import os
from pathlib import Path

import pytest
from rich.cells import cell_len
from rich.text import Text

from ctxleft.naming.quoting import opening_words

from support.cli import error_of, run, run_json
from support.rollouts import Rollout, agents_md, message, thread_id, words
from support.stored import everything_stored


def agent(number, name, parent, **meta):
    spawn = {"parent_thread_id": thread_id(parent), "agent_nickname": name}
    return Rollout(thread_id(number), source={"subagent": {"thread_spawn": spawn}}, **meta)


def at_hour(hour, rollout):
    rollout.lines[-1]["timestamp"] = f"2026-01-05T{hour}:00:00.000Z"
    return rollout.save()


def name_sessions(*namings):
    lines = [json.dumps({"id": thread_id(n), "thread_name": name}) for n, name in namings]
    index = Path(os.environ["CODEX_HOME"], "session_index.jsonl")
    index.write_text("\n".join(["{damaged", *lines]), encoding="utf-8")


def titles():
    return {row["id"]: row["title"] for row in run_json("sessions", "--all")["sessions"]}


def on_terminal(columns, *arguments):
    output = run(*arguments, env={"COLUMNS": str(columns), "FORCE_COLOR": "1", "TERM": "xterm"})
    return Text.from_ansi(output.stdout).plain.splitlines()


def test_a_title_is_the_latest_name_or_else_what_the_user_first_typed():
    from_editor = "# Open tabs\n- cart.py\n\n## My request for Codex:\nMend the cart"
    first = Rollout(thread_id(1)).inject(agents_md("Be kind."), role="user")
    first.turn(20_000, from_editor).turn(21_000, "And the tax").save()
    first.continued(thread_id(2)).turn(22_000, "Try another way").save()
    assert titles() == {thread_id(1): "Mend the cart", thread_id(2): "Mend the cart"}

    name_sessions((2, "Old name"), (2, "Café totals"))

    assert titles() == {thread_id(1): "Mend the cart", thread_id(2): "Café totals"}
    assert "Café totals" in run("sessions", "--all").stdout


def test_a_title_is_quoted_as_any_message_is_and_never_cached():
    secret = "ghp_" + "a1B2c3D4e" * 4
    Rollout(thread_id(1)).turn(20_000, "Mend the wheelbarrow").save()
    Rollout(thread_id(2)).turn(20_000).save()
    name_sessions((2, f"{secret} unicycle"))

    assert titles()[thread_id(2)] == opening_words(message("user", f"{secret} unicycle"), 0)
    stored = everything_stored()
    assert thread_id(1).encode() in stored
    assert b"wheelbarrow" not in stored
    assert b"unicycle" not in stored


@pytest.mark.parametrize("rules", ["Be kind.", words(3_000)], ids=["shorter", "longer"])
def test_a_title_is_found_again_when_a_rewrite_moves_the_first_message(rules):
    def save(rules, prompt):
        rollout = Rollout(thread_id(1)).inject(agents_md(rules), role="user")
        rollout.turn(20_000, prompt).turn(21_000, "And the tax").save()

    save(words(1_000), "Mend the cart")
    assert titles() == titles() == {thread_id(1): "Mend the cart"}

    save(rules, "Mend the till")

    assert titles() == titles() == {thread_id(1): "Mend the till"}


def test_show_lists_its_own_children_and_sees_them_move_on():
    parent = Rollout(thread_id(1)).turn(20_000).save()
    harvey = agent(2, "Harvey", parent=1).turn(20_000)
    harvey.save()
    agent(3, "Noether", parent=2).turn(30_000).save()

    def children():
        found = run_json("show", parent)["subagents"]
        return [(each["agent_name"], each["used_tokens"]) for each in found]

    assert children() == [("Harvey", 20_000)]
    harvey.turn(139_200).save()
    agent(4, "Ada", parent=1).turn(25_000).save()
    assert children() == [("Harvey", 139_200), ("Ada", 25_000)]
    assert run("show", parent).stdout.splitlines()[-2].split() == ["Harvey", "139,200", "50%"]


@pytest.mark.parametrize("command", ["show", "timeline"])
@pytest.mark.parametrize("name", ["Harvey", "Ada", "Euler the 2nd"])
def test_a_sub_agent_is_found_by_name(command, name):
    agent(2, name, parent=1).turn(20_000).save()

    session = run_json(command, name.lower())["session"]

    assert (session["id"], session["parent_id"]) == (thread_id(2), thread_id(1))
    assert session["agent_name"] == name
    assert "no session, sub-agent or file is named Gauss; " in error_of(command, "Gauss")


def test_of_several_with_one_name_this_project_s_newest_is_chosen(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    at_hour(11, agent(2, "Harvey", parent=1, cwd=str(tmp_path)).turn(20_000))
    at_hour(12, agent(3, "Harvey", parent=1, cwd=str(tmp_path)).turn(20_000))
    at_hour(13, agent(4, "Harvey", parent=1).turn(20_000))

    result = run("show", "Harvey", "--json")

    assert json.loads(result.stdout)["session"]["id"] == thread_id(3)
    assert "3 sub-agents are named Harvey; this is the newest in this project" in result.stderr


def test_each_sub_agent_stands_under_its_own_parent():
    at_hour(11, Rollout(thread_id(1)).turn(20_000, "Older"))
    at_hour(14, Rollout(thread_id(2)).turn(20_000, "Newer"))
    at_hour(13, agent(3, "Harvey", parent=1).turn(20_000))
    at_hour(15, agent(4, "Noether", parent=3).turn(20_000))
    at_hour(12, agent(5, "Orphan", parent=9).turn(20_000))
    at_hour(10, agent(6, "Loop", parent=6).turn(20_000))

    rows = on_terminal(160, "sessions", "--all", "--subagents")[2:]

    expected = ["Newer", "Orphan, of 01a", "Older", "↳ Harvey", "  ↳ Noether", "Loop, of 01a"]
    column = rows[0].index("Newer")
    assert [row[column:][: len(e)] for row, e in zip(rows, expected, strict=True)] == expected


LONG_PATH = "src/checkout/payments/providers/regional/europe/refunds/partial.py"


def crowded_session():
    rollout = Rollout(thread_id(1), cwd="/home/dev/" + "long-" * 20, model="gpt-5.5-" + "x" * 30)
    for turn in range(20):
        rollout.user("会計の丸めを直して " * 9).call(f"cat {LONG_PATH}")
        rollout.report(20_000 + 900 * turn, 20).result(words(800)).say().report(21_000, 5)
    for number in range(3, 9):
        agent(number, "Harvey the " * 5, parent=1).turn(20_000).save()
    Rollout(thread_id(2), cwd="/home/dev/" + "long-" * 20).turn(40_000).save()
    return at_hour(23, rollout.compact_remotely().turn(21_000).call("ls").report(22_000, 5))


@pytest.mark.parametrize("columns", [40, 59, 60, 69, 70, 80, 110, 200])
def test_nothing_overflows(columns):
    path = crowded_session()
    screens = [(name, path, *more) for name in ("show", "timeline") for more in ((), ("--all",))]

    for arguments in [*screens, ("sessions", "--all", "--subagents")]:
        lines = [line for line in on_terminal(columns, *arguments) if "ctxleft diff" not in line]
        assert [line for line in lines if cell_len(line) > columns] == []


@pytest.mark.parametrize("command", ["show", "timeline"])
def test_a_wide_terminal_shows_long_names_and_a_pipe_stays_at_80(command):
    path = Rollout().user().call(f"cat {LONG_PATH}").report(20_000, 20).result(words(9_000))
    path = path.say().report(29_030, 5).save()

    assert any(LONG_PATH in line for line in on_terminal(200, command, path))
    piped = run(command, path, env={"COLUMNS": "200"}).stdout
    assert max(map(cell_len, piped.splitlines())) <= 80
