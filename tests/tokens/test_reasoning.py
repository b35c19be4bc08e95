import pytest

from ctxleft.tokens.counter import RequestCounter
from ctxleft.tokens.tokenizer import count_tokens

THINK = {"type": "reasoning", "encrypted_content": "A" * 1590}
ASK = {"role": "user", "content": "Go on"}
NOTE = {"role": "assistant", "phase": "commentary", "content": "Looking"}
ANSWER = {"role": "assistant", "phase": "final_answer", "content": "Done"}
CALL = {"type": "function_call", "name": "read", "arguments": "{}"}
RESULT = {"type": "function_call_output", "output": "ok"}


@pytest.fixture
def counter():
    return RequestCounter("gpt-5.4", count_tokens)


def dropped_by_last(counter, *items):
    return [counter.add(item) for item in items][-1].dropped


def test_reasoning_costs_its_reported_size_and_its_framing(counter):
    [piece] = counter.add(THINK, reasoning_tokens=40).added
    assert (piece.tokens, piece.estimated) == (42, False)


def test_one_response_pays_the_framing_once(counter):
    script = [(THINK, 40), (NOTE, None), (THINK, 0), (CALL, None), (RESULT, None), (THINK, 0)]
    sizes = [counter.add(item, reported).added[0].tokens for item, reported in script]
    assert (sizes[0], sizes[2], sizes[5]) == (42, 0, 2)


def test_reasoning_after_commentary_has_its_framing_in_the_report(counter):
    counter.add(NOTE)
    assert counter.add(THINK, 40).added[0].tokens == 40


@pytest.mark.parametrize(
    ("model", "then"),
    [
        ("gpt-5.4", (CALL, RESULT, ASK)),
        ("gpt-5.4", (NOTE, CALL, RESULT, ASK, ASK)),
        ("gpt-5.5", (NOTE, CALL, RESULT, ASK)),
    ],
    ids=["no commentary", "aborted", "steered"],
)
def test_an_unfinished_turn_loses_its_reasoning_but_not_for_certain(model, then):
    counter = RequestCounter(model, count_tokens)
    reasoning = counter.add(THINK).added
    last = [counter.add(item) for item in then][-1]
    assert last.dropped == last.doubtful == reasoning
    assert dropped_by_last(counter, ANSWER, ASK) == reasoning


def test_without_a_report_the_size_comes_from_the_ciphertext(counter):
    [piece] = counter.add(THINK).added
    assert (piece.tokens, piece.estimated) == (102, True)


@pytest.mark.parametrize(
    "then",
    [(ANSWER, ASK), (NOTE, ASK, ANSWER, ASK)],
    ids=["answered", "steered and then answered"],
)
def test_a_new_turn_drops_the_very_piece_once(counter, then):
    reasoning = counter.add(THINK).added
    assert dropped_by_last(counter, *then) == reasoning
    assert dropped_by_last(counter, ANSWER, ASK) == []


@pytest.mark.parametrize(
    "then",
    [
        (NOTE, CALL, RESULT, ASK),
        (NOTE, ASK, CALL, RESULT, ASK),
        (ANSWER, {"role": "developer", "content": "New rules"}),
    ],
    ids=["steered", "steered twice", "developer message"],
)
def test_reasoning_stays_until_a_new_turn(counter, then):
    assert dropped_by_last(counter, THINK, *then) == []


@pytest.mark.parametrize(
    ("model", "context", "dropped"),
    [
        ("gpt-5.5", "all_turns", 0),
        ("gpt-5.6-sol", None, 0),
        ("gpt-6.3-astra", None, 0),
        ("gpt-5.6-sol", "current_turn", 1),
    ],
)
def test_the_request_and_then_the_model_decide_what_is_kept(model, context, dropped):
    counter = RequestCounter(model, count_tokens)
    counter.settings({"reasoning": {"context": context}})
    assert len(dropped_by_last(counter, THINK, ANSWER, ASK)) == dropped


def test_a_switch_to_an_older_model_drops_what_was_kept():
    counter = RequestCounter("gpt-5.6-sol", count_tokens)
    assert dropped_by_last(counter, THINK, ANSWER, ASK, THINK, ANSWER) == []
    counter.switch_model("gpt-5.5")
    assert len(counter.add(ASK).dropped) == 2
