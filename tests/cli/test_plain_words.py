"""Help, errors and screens say what a Codex user needs, in that user's words."""

import re
import sys

import pytest

from ctxleft.cli import common, progress
from ctxleft.cli.group import COMMANDS

from support.cli import error_of, run, run_json
from support.rollouts import Rollout, thread_id, words

OUR_WORDS = re.compile(
    r"\b(the reading|basis|fold|anchor|ledger|stand-in|switch(es)?|thread|carried|unpriced|ours?"
    r"|we|server additions|framing|replay)\b",
    re.IGNORECASE,
)
SCREENS = ["show", "explain", "timeline", "usage", "advise"]


def sub_agent(number, name):
    spawn = {"parent_thread_id": thread_id(1), "agent_nickname": name}
    return Rollout(thread_id(number), source={"subagent": {"thread_spawn": spawn}})


def test_help_lists_everyday_commands_first_and_each_in_one_whole_line():
    text = run("--help", env={"COLUMNS": "80"}).stdout
    rows = [line for line in text[text.index("Everyday:") :].splitlines() if line.startswith(" ")]
    names = [row.split()[0] for row in rows]
    assert names[:3] == ["show", "explain", "limits"]
    assert names[-3:] == ["schema", "proxy", "app-server"]
    assert sorted([*names, "notices", "statusline"]) == sorted(COMMANDS)
    assert not [row for row in rows if row.endswith("...")]


@pytest.mark.parametrize(
    "arguments", [*([name, "--help"] for name in COMMANDS), *([s, "--example"] for s in SCREENS)]
)
def test_no_word_needs_our_vocabulary(arguments):
    assert not OUR_WORDS.findall(" ".join(run(*arguments).output.split()))


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("sesions", "no such command: sesions; did you mean sessions?"),
        ("Usage", "did you mean usage?"),
        ("app_server", "did you mean app-server?"),
        ("tirm --apply web-search", "did you mean trim?"),
        ("--json timline", "did you mean timeline?"),
        ("help", "did you mean --help?"),
        ("history", "no such command or session: history; `ctxleft --help`"),
        ("add", "no such command or session: add"),
        ("--example timeline", "ctxleft timeline --example"),
        ("gone.jsonl", "no such file: gone.jsonl"),
    ],
)
def test_a_mistyped_command_is_called_that(arguments, said):
    assert said in error_of(*arguments.split())


def test_a_name_a_file_or_a_value_is_not_taken_for_a_command(tmp_path, monkeypatch):
    path = sub_agent(2, "Shaw").turn(20_000).save()
    assert "sub-agent Shaw" in run("Shaw").stdout
    assert "sub-agent Shaw" in run("--baseline", "constant", "Shaw").stdout
    monkeypatch.chdir(tmp_path)
    path.rename("sesions")
    assert "sub-agent Shaw" in run("sesions").stdout


def test_the_bar_has_a_legend_of_the_stretches_that_it_has():
    lines = run(Rollout().turn(20_000).turn(90_000).save()).stdout.splitlines()
    assert lines[4] == "█ fixed  ▓ conversation  ░ free  ▒ past the compaction limit"
    assert set(lines[3]) == set("█▓░▒")
    assert "░" not in run(Rollout().turn(20_000).turn(250_000).save()).stdout


@pytest.mark.parametrize(("gap", "is_shown"), [(2, False), (3_000, True)])
def test_a_small_remainder_is_kept_for_all_and_json(gap, is_shown):
    def session(input_tokens):
        return Rollout().turn(20_000).user(words(5_000)).say().report(input_tokens, 5).save()

    path = session(25_000)
    predicted = run_json("timeline", path)["requests"][1]["predicted_input_tokens"]
    path = session(predicted + gap)
    assert ("Unexplained" in run(path).stdout) == is_shown
    assert "Unexplained" in run(path, "--all").stdout
    assert run_json(path)["parts"][-1]["tokens"] == gap


def test_codexs_assumption_is_mentioned_only_where_it_is_far_off():
    close = Rollout().turn(11_862).turn(129_000).save()
    reading = run_json(close)["reading"]
    assert reading["percent_left"] != reading["codex_percent_left"]
    assert "12,000" not in run(close).stdout
    assert "12,000 tokens; this session's is 11,852" in run(close, "--all").stdout
    assert "12,000" in run(Rollout().turn(40_000).turn(90_000).save()).stdout


@pytest.mark.parametrize("terminals", [[], ["stderr"], ["stdout", "stderr"]])
def test_progress_is_shown_only_on_a_terminal_and_then_erased(terminals, monkeypatch, capsys):
    monkeypatch.setattr(progress, "_SLOW_SECONDS", 0)
    for name in terminals:
        monkeypatch.setattr(getattr(sys, name), "isatty", lambda: True)
    progress.progress_when_slow()("Reading")
    common.note("Done")
    assert (
        capsys.readouterr().err == ("Reading\r       \r" if len(terminals) == 2 else "") + "Done\n"
    )


def test_usage_names_a_session_as_sessions_does():
    own, agents = "01900000-0000-7000-8000-000000000000", thread_id(2)
    Rollout(own).turn(90_000, "Fix the \x1b[31mcart").save()
    sub_agent(2, "Shaw").turn(20_000, "A copy of the parent's words").save()
    (title,) = (row["title"] for row in run_json("sessions", "--all")["sessions"])
    options = "usage", "--since", "2026-01-01", "--by", "session"
    screen = run(*options).stdout
    assert f"{own[:13]} {title}" in screen
    assert f"{agents[:13]} sub-agent Shaw" in screen
    assert "\x1b" not in screen
    assert [group["key"] for group in run_json(*options)["groups"]] == [own, agents]


def test_lines_for_pasting_are_whole_on_a_narrow_screen():
    screen = run("advise", "--example", env={"COLUMNS": "40"}).stdout
    advice = run_json("advise", "--example")["advice"]
    pasted = [line for one in advice for line in (one["command"] or one["agents_md"]).split("\n")]
    assert max(map(len, pasted)) > 40
    assert not [line for line in pasted if line not in screen]
