"""What the file leaves open is settled by the next report, and never ends as unexplained."""

import pytest

from ctxleft import count_request
from ctxleft.index.session import Session
from ctxleft.tokens.tokenizer import count_tokens

from support.rollouts import Rollout, about, message, tokens_in, tool, words

CALL = 19  # what the call below costs as input: one more than as output
RESULT = 11


def worked(model, *, output, reasoning, items=1):
    """A first request of 20,000 tokens, answered with reasoning and a call."""
    rollout = Rollout(model=model).user()
    for _ in range(items):
        rollout.think()
    return rollout.call("ls").report(20_000, output, reasoning).result("ok")


def predictions(rollout):
    return [request.predicted_input_tokens for request in Session(rollout.save()).requests()][1:]


def booked(rollout):
    parts = rollout.read().parts
    return tokens_in(parts, "reasoning"), tokens_in(parts, "unexplained")


def answered(rollout, input_tokens):
    return rollout.say().report(input_tokens, 5)


def test_the_framing_of_a_reply_is_in_the_next_request_and_not_in_this_total():
    rollout = Rollout().turn(20_000)
    assert booked(rollout) == (0, 0)
    assert predictions(answered(rollout.user(), 20_007)) == [20_007]


@pytest.mark.parametrize("model", ["gpt-5-codex", "gpt-5.1-codex"])
def test_what_rounding_left_out_is_reasoning_and_no_cause_for_a_warning(model):
    rollout, total = Rollout(model=model).user(), 20_000
    for _ in range(10):
        rollout.think().call("ls").report(total, 64 + 18, 64).result("ok")
        total += 64 + 2 + 63 + 17 + RESULT
    snapshot = answered(rollout, total).read()
    assert booked(rollout) == (10 * (64 + 2 + 63), 0)
    assert not snapshot.warnings


@pytest.mark.parametrize(("model", "gap"), [("gpt-5.1-codex", 100), ("gpt-5.2-codex", 40)])
def test_a_gap_that_rounding_cannot_cause_is_unexplained(model, gap):
    rollout = worked(model, output=64 + 18, reasoning=64)
    assert booked(answered(rollout, 20_000 + 66 + 17 + RESULT + gap)) == (66, gap)


@pytest.mark.parametrize(
    ("items", "thought", "reported", "surplus"),
    [
        (2, 516 + 100, 200, 511),
        (2, 515 + 100, 200, 509),
        (2, 200 + 100, 200, 194),
        (3, 2 * 516 + 100, 516 + 200, 1_024),
        (3, 516 + 100 + 60, 260, 513),
        (4, 3 * 516 + 100, 2 * 516 + 200, 1_537),
        (2, 200, 200, 0),
        (1, 200, 200, 0),
    ],
)
def test_reasoning_in_stretches_costs_more_than_it_reports(items, thought, reported, surplus):
    rollout = worked("gpt-5.6-sol", output=thought + 2 + CALL - 1, reasoning=reported, items=items)
    assert booked(rollout) == (about(thought), 0)
    expected = 20_000 + reported + 2 + surplus + CALL + RESULT
    assert predictions(answered(rollout, expected)) == [expected]
    assert booked(rollout) == (reported + 2 + surplus, 0)


@pytest.mark.parametrize(("model", "split"), [("gpt-5.6-sol", (714, 0)), ("gpt-5.5", (202, 512))])
def test_a_stretch_that_no_count_shows_is_reasoning_on_models_that_split_it(model, split):
    rollout = worked(model, output=202 + CALL - 1, reasoning=200, items=2)
    assert booked(answered(rollout, 20_000 + 202 + 512 + CALL + RESULT)) == split


def test_without_a_count_of_reasoning_the_output_gives_it():
    rollout = worked("gpt-5.5", output=3_002 + CALL - 1, reasoning=0)
    assert booked(rollout) == (3_001, 0)
    expected = 20_000 + 3_002 + CALL + RESULT
    assert predictions(answered(rollout, expected)) == [expected]


@pytest.mark.parametrize("model", ["gpt-5.4", "gpt-5.5"])
@pytest.mark.parametrize("kept", [0, 902])
def test_a_message_in_mid_turn_may_drop_the_reasoning_or_not(model, kept):
    rollout = Rollout(model=model).user().think().say("Done", "commentary").call("ls")
    rollout.report(20_000, 902 + 8 + CALL - 1, 900).result("ok").item(message("user", "Stop"))
    without = 20_000 + 8 + CALL + RESULT + 5
    assert booked(answered(rollout, without + kept)) == (kept, 0)
    assert predictions(answered(rollout.user(), without + 12))[-1] == without + 12
    assert booked(rollout) == (0, 0)


def test_the_reasoning_of_a_dropped_stream_is_sent_with_the_retry():
    rollout = Rollout(model="gpt-6.3-astra").turn(20_000).user()
    for attempt in (9, 10):
        rollout.think().lines[-1]["metadata"] = {"sampled_through_sequence": attempt}
    rollout.say().lines[-1]["metadata"] = {"sampled_through_sequence": 10}
    rollout.report(20_007 + 3_002, 107, 100)
    assert booked(answered(rollout.user(), 23_009 + 102 + 7 + 5)) == (3_104, 0)


@pytest.mark.parametrize("output", ["REDACTED", "ok"])
def test_no_word_in_a_result_makes_it_take_a_gap(output):
    rollout = Rollout().user().call("ls").report(20_000, CALL - 1).result(output)
    extra = count_tokens(output) - 1
    assert booked(answered(rollout, 20_000 + CALL + RESULT + extra + 9_000)) == (0, 9_000)


@pytest.mark.parametrize(("gap", "unexplained"), [(300, 0), (900, 900)])
def test_found_tools_may_cost_somewhat_more_than_we_count(gap, unexplained):
    found = {"type": "tool_search_output", "tools": [tool("find", words(1_000))]}
    cost = count_request({"model": "gpt-5.5", "input": [found]}).input_tokens - 2
    rollout = Rollout().turn(20_000).user().item(found)
    assert booked(answered(rollout, 20_007 + cost + gap)) == (0, unexplained)


def test_a_rollback_takes_its_tools_out_of_the_subtotal():
    rollout = Rollout().tools(tool("read")).turn(20_000)
    before = rollout.read().context_baseline
    assert rollout.tools(tool("write")).turn(20_200).read().context_baseline != before
    assert rollout.roll_back().turn(20_012).read().context_baseline == before
