"""`ctxleft explain`."""

import json
import re

import pytest

from ctxleft.index import repeats
from ctxleft.tokens.tokenizer import count_tokens

from support.cli import error_of, run, run_json
from support.rollouts import Rollout, about, message


def source(name, first=1, last=100):
    return "".join(f"    let {name}_{n} = price({n});\n" for n in range(first, last + 1))


def numbered(text):
    return "".join(f"{n:6}\t{line}\n" for n, line in enumerate(text.splitlines(), 1))


class Work:
    """A session whose reports grow with what its commands print."""

    def __init__(self):
        self.rollout, self.total = Rollout().user("Fix the cart"), 20_000

    def runs(self, command, output, name="exec_command"):
        self.rollout.call(command, name).report(self.total, 20).result(output)
        self.total += count_tokens(output) + 30
        return self

    def runs_script(self, script, *outputs):
        texts = ("Script completed\nOutput:\n", *outputs)
        parts = [{"type": "input_text", "text": text} for text in texts]
        call = {"type": "custom_tool_call", "name": "exec", "call_id": "script", "input": script}
        self.rollout.item(call).report(self.total, 40)
        self.rollout.item({"type": "custom_tool_call_output", "call_id": "script", "output": parts})
        self.total += sum(map(count_tokens, texts)) + 50
        return self

    def answers(self):
        self.rollout.say().report(self.total, 5).event("task_complete")
        return self

    def is_asked(self, text="Go on"):
        self.rollout.user(text)
        return self

    def compacts(self):
        self.rollout.compact_remotely(message("user", "Fix the cart"))
        self.total = 20_500
        return self

    def explained(self, *options):
        return run_json("explain", self.rollout.save(), *options)

    def screen(self, *options):
        return run("explain", self.rollout.save(), *options, env={"COLUMNS": "80"}).stdout


CART, TAX = source("cart"), source("tax", last=300)


def named(rows):
    return {row["name"]: row for row in rows}


def compacted_in_mid_turn():
    work = Work().runs("cat src/cart.rs", CART).runs("cat src/tax.rs", TAX).compacts()
    return work.runs("nl -ba src/cart.rs", numbered(CART)).answers()


def test_activities_and_the_fixed_cost_add_up_to_what_is_used():
    found = compacted_in_mid_turn().explained()

    in_window = sum(row["tokens"] for row in found["activities"])
    assert in_window + found["fixed_tokens"] == found["reading"]["used_tokens"]


def test_what_is_in_the_window_is_told_from_what_was_ever_added():
    found = compacted_in_mid_turn().explained()

    tax = named(found["files"])["src/tax.rs"]
    assert (tax["tokens"], tax["added_tokens"]) == (0, about(count_tokens(TAX), items=3))
    kept = named(found["activities"])["user"]
    assert kept["added_tokens"] == kept["tokens"]


def test_the_largest_jump_has_its_turn_and_cause():
    work = Work().runs("cat src/cart.rs", CART).answers().is_asked()

    jump = work.runs("cat src/tax.rs", TAX).answers().explained()["jumps"][0]

    assert (jump["turn"], jump["request"], jump["in_window"]) == (2, 4, True)
    assert "src/tax.rs" in jump["cause"]
    assert jump["tokens"] == about(count_tokens(TAX), items=2)


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("nl -ba src/cart.rs", numbered(CART)),
        ("sed -n '1,100p' src/cart.rs", f"Wall time: 0.2 seconds\nOutput:\n{CART}"),
        ("git show HEAD:src/cart.rs", json.dumps({"exit_code": 0, "output": CART})),
        ("rg -n let src", "".join(f"src/cart.rs:7:{line}\n" for line in CART.splitlines())),
    ],
    ids=["numbered", "with a header", "in JSON", "searched"],
)
def test_the_same_lines_are_read_again_whatever_fetched_them(command, output):
    work = Work().runs("cat src/cart.rs", CART).runs(command, output).answers()

    (again,) = work.explained()["read_again"]

    assert (again["times"], again["tokens_after_compaction"]) == (1, 0)
    assert again["tokens"] == pytest.approx(count_tokens(output), rel=0.1)


def test_paging_and_a_repeated_command_are_not_reading_again():
    work = Work()
    for first in range(1, 500, 100):
        work.runs(f"sed -n '{first},+110p' src/cart.rs", source("cart", first, first + 110))
    for number in range(20):
        work.runs("git commit -am fix", f"[main {number:07}] fix\n 1 file changed\n")

    assert work.answers().explained()["read_again"] == []


def test_only_the_latest_lines_are_remembered(monkeypatch):
    monkeypatch.setattr(repeats, "REMEMBERED_RUNS", 150)
    seen = repeats.SeenText({})
    for name in "abcde":
        seen.add(source(name), 0)
        seen.start_window()

    assert seen.add(source("e"), 0).repeated
    assert not seen.add(source("a"), 0).repeated


def test_a_part_lists_its_calls_and_how_many_requests_carried_them():
    work = Work().runs("cat src/cart.rs", CART).runs("cat src/tax.rs", TAX).answers().is_asked()
    work.runs("head -n 5 src/cart.rs", source("cart", last=5)).answers()

    calls = work.explained("--part", "CART.rs")["calls"]

    assert [(call["command"], call["turn"], call["carried_by"]) for call in calls] == [
        ("cat src/cart.rs", 1, 4),
        ("head -n 5 src/cart.rs", 2, 1),
    ]
    assert len(work.explained("--part", "Reading files")["calls"]) == 3


def test_polled_output_has_the_command_that_started_it():
    work = Work()
    for process, crate in ((71, "cart"), (72, "tax")):
        work.runs(f"cargo test -p {crate}", f"Process running with session ID {process}\nOutput:\n")
    work.runs({"session_id": 71, "chars": ""}, f"Output:\n{CART}", "write_stdin").answers()

    *_, poll = work.explained("--part", "cargo test")["calls"]

    assert (poll["command"], poll["polled"]) == ("cargo test -p cart", True)


def test_a_script_that_polls_two_commands_names_both():
    work = Work()
    for process, command in ((71, "cargo test"), (72, "npm run build")):
        work.runs(command, f"Process running with session ID {process}\nOutput:\n")
    script = "".join(f"text(await tools.write_stdin({{session_id: {n}}}));" for n in (71, 72))
    work.runs_script(script, CART, TAX).answers()

    polls = [work.explained("--part", text)["calls"][-1] for text in ("cargo", "npm")]

    assert "cargo test" in polls[0]["command"]
    assert "npm run build" in polls[1]["command"]


def test_of_a_script_only_the_matching_command_is_shown():
    script = """for (const cmd of ["cat src/cart.rs", "cat src/tax.rs"])
        text((await tools.exec_command({cmd})).output)"""
    work = Work().runs("cat src/tax.rs", TAX).runs_script(script, CART, TAX)

    found = work.answers().explained("--part", "cart.rs")

    assert [call["command"] for call in found["calls"]] == ["cat src/cart.rs"]
    assert list(named(found["read_again"])) == ["src/tax.rs"]


def test_a_command_is_masked_and_cannot_steer_the_terminal():
    secret = "ghp_" + "a1B2c3D4e5F6" * 3
    work = Work().runs(f"curl -H 'Authorization: Bearer {secret}' \x1b[2J", CART).answers()

    screen = work.screen("--part", "curl", "--all")

    assert "curl -H" in screen
    assert "\x1b" not in screen
    assert secret not in screen + json.dumps(work.explained("--part", "curl"))


def test_a_compaction_says_what_it_dropped_and_what_was_read_again():
    (effect,) = compacted_in_mid_turn().explained("--compaction")["compactions"]

    assert (effect["mid_turn"], effect["after_tokens"]) == (True, 20_500)
    assert sum(row["before"] for row in effect["categories"]) == effect["before_tokens"]
    assert sum(row["after"] for row in effect["categories"]) == about(20_500)
    assert [(row["name"], row["after"]) for row in effect["files"]] == [
        ("src/tax.rs", 0),
        ("src/cart.rs", 0),
    ]
    assert list(named(effect["read_again"])) == ["src/cart.rs"]


def test_each_compaction_has_its_number_and_the_last_is_the_default():
    work = compacted_in_mid_turn().compacts().is_asked().answers()

    assert "Compaction 1 came in the middle of turn 1" in work.screen("--compaction", "1")
    assert "Compaction 2 came after turn 1" in work.screen("--compaction")
    assert "Compaction 2" in run("explain", "--compaction", work.rollout.save()).stdout


def test_a_compaction_that_no_request_follows_is_an_estimate():
    work = Work().runs("cat src/cart.rs", CART).answers().compacts()

    (effect,) = work.explained("--compaction")["compactions"]

    assert (effect["mid_turn"], effect["after_is_estimated"]) == (None, True)


def test_what_does_not_exist_gets_a_line_that_names_what_does():
    path = compacted_in_mid_turn().rollout.save()

    assert "src/tax.rs" in error_of("explain", path, "--part", "nonsense")
    assert "only compaction 1" in error_of("explain", path, "--compaction", "2")
    assert "only compaction 1" in error_of("explain", path, "--compaction", "0")
    assert "no compaction" in error_of("explain", Work().answers().rollout.save(), "--compaction")


def test_the_first_lines_name_the_largest_command_and_how_much_of_it_repeats():
    work = Work()
    for _ in range(4):
        work.runs("cargo test", TAX)

    screen = work.answers().screen()

    said = r"cargo test makes up \d+% of what is in the window. The agent had seen about 7[45]%"
    assert re.search(said, " ".join(screen.split()))


def test_the_overview_fits_a_screen_until_it_is_unfolded():
    work = compacted_in_mid_turn().is_asked()
    for number in range(40):
        work.runs(f"cat src/part{number}.rs", source(f"part{number % 20}"))
    work.answers()

    lines = work.screen().splitlines()

    assert len(lines) <= 32
    assert max(map(len, lines)) <= 80
    assert all(f"src/part{number}.rs" in work.screen("--all") for number in (0, 39))


@pytest.mark.parametrize(
    ("command", "row"),
    [("show", "pytest ×2 "), ("explain", "pytest ×2 of 8"), ("timeline", "pytest ×8 ")],
)
def test_a_poll_is_not_counted_as_a_run(command, row):
    assert row in run(command, "--example").stdout


@pytest.mark.parametrize("options", [[], ["--part", "pytest"], ["--compaction"]])
def test_every_screen_fits_a_narrow_terminal(options):
    screen = run("explain", "--example", *options, env={"COLUMNS": "40"}).stdout
    assert max(map(len, screen.splitlines())) <= 40


def test_the_causes_of_the_cost_are_named_as_in_usage():
    screen = " ".join(run("explain", "--example", "--all").stdout.split())
    assert "cache misses 14%, fixed cost 13%" in screen
