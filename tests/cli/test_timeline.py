"""`ctxleft timeline`."""

import re
from datetime import datetime

import pytest

from support.cli import run, run_json
from support.rollouts import Rollout, about, message, words


def chat(*totals, rollout=None):
    """Each exchange adds 21 tokens: a message of 10 and its 4, a reply of 1 and its 6."""
    rollout = rollout or Rollout()
    for input_tokens in totals:
        rollout.user(words(10)).say(words(1)).report(input_tokens, 7)
    return rollout


def reading_files(*sizes):
    """A request for each `(command, tokens)`, then one for the answer."""
    rollout, total = Rollout().user(), 20_000
    for command, tokens in sizes:
        rollout.call(command).report(total, 20).result(words(tokens))
        total += tokens + 30
    return rollout.say().report(total, 5)


def requests_of(rollout):
    return run_json("timeline", rollout.save())["requests"]


def screen(rollout, *options):
    return run("timeline", rollout.save(), *options, env={"COLUMNS": "80"}).stdout


def test_each_request_has_its_usage_prediction_and_reading():
    rollout = chat(20_000, 20_021, 20_050)

    requests = requests_of(rollout)

    assert [r["index"] for r in requests] == [1, 2, 3]
    assert [r["input_tokens"] for r in requests] == [20_000, 20_021, 20_050]
    assert [r["predicted_input_tokens"] for r in requests] == [None, 20_021, 20_042]
    assert requests[1]["reading"] == run_json("show", rollout.save(), "--request", 2)["reading"]
    assert screen(rollout, "--all").endswith("count exactly for 1 of 2 requests.\n")


@pytest.mark.parametrize("usage", [(9_000, 7, 0), (20_021, 900, 800), (150_000, 7, 0)])
def test_a_prediction_does_not_look_at_its_own_usage(usage):
    rollout = chat(20_000).user(words(10)).think().say().report(*usage)

    assert requests_of(rollout)[1]["predicted_input_tokens"] == 20_021


def test_a_row_says_what_its_request_added():
    rollout = reading_files(("cat cart.py", 3_000))

    largest, *_ = added = requests_of(rollout)[1]["added"]
    with_its_call = sum(each["tokens"] for each in added if each["label"] == largest["label"])

    assert largest == {"category": "tool_results", "label": "read cart.py", "tokens": about(3_000)}
    assert f"{with_its_call:,} read cart.py" in screen(rollout).splitlines()[6]


def test_a_row_that_shrank_says_what_left():
    rollout = Rollout().user().think().say().report(20_000, 5_007, 5_000)

    assert "-5,002 Reasoning" in screen(chat(20_021, rollout=rollout)).splitlines()[5]


def test_compactions_switches_and_tool_changes_are_marked():
    rollout = chat(20_000, 200_000).compact_remotely(message("user", "Hello")).turn(21_000)
    rollout.user(model="gpt-5.4").say().report(23_000, 5)
    rollout.tools({"type": "function", "name": "look"}).turn(23_200)

    marks = [request["marks"] for request in requests_of(rollout)]

    assert marks == [[], [], ["compaction"], ["model_switch"], ["tool_change"]]
    assert "◆ compaction" in screen(rollout)
    assert "◆ switch to gpt-5.4" in screen(rollout)


def test_a_local_compaction_is_a_request_that_moves_nothing():
    rollout = chat(20_000, 20_021).compact_locally(2_000).turn(20_100)

    document = run_json("timeline", rollout.save())

    _, before, own, after = document["requests"]
    assert own["predicted_input_tokens"] is None
    assert own["reading"]["baseline_basis"] == "constant"
    assert after["reading"]["baseline_tokens"] == before["reading"]["baseline_tokens"]
    [tools] = [consumer for consumer in document["consumers"] if consumer["category"] == "hidden"]
    assert tools["carried_tokens"] == 3 * tools["tokens"]


def test_an_early_result_costs_more_than_a_larger_late_one():
    rollout = reading_files(("cat early.py", 2_000), ("ls", 5), ("ls", 5), ("cat late.py", 5_000))

    consumers = run_json("timeline", rollout.save())["consumers"]

    results = {c["label"]: c for c in consumers if c["category"] == "tool_results"}
    early, late = results["read early.py"], results["read late.py"]
    assert (early["tokens"], late["tokens"]) == (about(2_000), about(5_000))
    assert early["carried_tokens"] == 4 * early["tokens"]
    assert late["carried_tokens"] == late["tokens"]


def test_a_row_is_a_turn_with_its_local_time_and_opening_words():
    rollout = Rollout().turn(20_000, "Mend the cart").event("task_started")
    rollout.inject("<goal_context>Go on</goal_context>", role="user").say().report(21_000, 5)
    time = datetime.fromisoformat(rollout.lines[0]["timestamp"]).astimezone().strftime("%H:%M")

    first, second = screen(rollout).splitlines()[3:5]

    assert first.split()[:6] == ["1", time, "Mend", "the", "cart", "20,000"]
    assert second.split()[:4] == ["2", time, "(goal", "continues)"]


def test_one_long_turn_is_split_at_its_compaction():
    rollout = reading_files(*[("cat cart.py", 100)] * 60).compact_remotely()
    for number in range(40):
        rollout.call("ls").report(21_000 + 50 * number, 20).result("a")

    table = screen(rollout).split("\n\n")[1]

    assert len(re.findall(r"\d–\d", table)) == 9
    assert re.search(r"↳ [\d,]+ read cart.py", table)
    assert re.search(r" 62–.*\n +◆ compaction", table)


def test_a_long_session_folds_to_a_screen_and_keeps_its_marks():
    rollout = reading_files(*[(f"cat part{n % 7}.py", 100) for n in range(100)])
    chat(*range(21_000, 21_200, 10), rollout=rollout.compact_remotely())

    folded = screen(rollout).splitlines()

    assert len(folded) <= 30
    assert max(map(len, folded)) <= 80
    assert any("◆ compaction" in line for line in folded)
    unfolded = screen(rollout, "--all")
    assert re.findall(r"request (\d+) ", unfolded) == [str(n) for n in range(1, 102)]
    assert re.findall(r"(?m)^ {2,3}(\d+) \d\d:", unfolded) == [str(n) for n in range(1, 22)]


def test_a_session_without_usage_has_no_rows():
    rollout = Rollout().user()

    assert requests_of(rollout) == []
    assert "No request" in screen(rollout)


def test_show_warns_once_most_predictions_miss():
    exact = range(20_000, 20_000 + 21 * 10, 21)
    one_miss = chat(*exact, 25_000)
    assert run("show", one_miss.save()).stderr == ""

    drifting = chat(*exact, *range(20_250, 20_250 + 61 * 8, 61))
    assert "typically by 40 tokens" in run("show", drifting.save()).stderr
