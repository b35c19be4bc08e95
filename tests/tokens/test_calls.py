import json

import pytest

from ctxleft.tokens.counter import RequestCounter
from ctxleft.tokens.pieces import Kind
from ctxleft.tokens.tokenizer import count_tokens


def call(arguments='{"path":"a"}', **fields):
    return {
        "type": "function_call",
        "name": "read",
        "call_id": "1",
        "arguments": arguments,
    } | fields


RESULT = {"type": "function_call_output", "call_id": "1", "output": "no such file"}


@pytest.mark.parametrize(
    ("model", "tokens"), [("gpt-4o", [12, 9]), ("gpt-5", [15, 12]), ("gpt-5.5", [18, 12])]
)
def test_a_call_and_its_result(pieces, model, tokens):
    counted = pieces(call(), RESULT, model=model)[2:]
    assert [piece.tokens for piece in counted] == tokens
    assert [(p.kind, p.name) for p in counted] == [(Kind.CALL, "read"), (Kind.RESULT, "read")]


def test_a_custom_call_is_its_raw_input(cost):
    assert cost({"type": "custom_tool_call", "name": "read", "input": "one two"}) == 13


def test_a_result_takes_the_namespace_of_its_call(pieces):
    result = pieces(call(namespace="mcp__files"), RESULT)[-1]
    assert (result.namespace, result.tokens) == ("mcp__files", 15)


@pytest.mark.parametrize(("model", "extra"), [("gpt-5", 1), ("gpt-5.5", 0)])
def test_spacing_in_arguments_is_free_on_recent_models(cost, model, extra):
    assert cost(call('{"path": "a"}'), model=model) == cost(call(), model=model) + extra


@pytest.mark.parametrize(
    ("model", "store", "extra"), [("gpt-5.2", True, 3), ("gpt-5.2", False, 0), ("gpt-5.5", True, 0)]
)
def test_a_stored_call_costs_more_on_older_models(cost, model, store, extra):
    assert cost(call(id="fc_1"), model=model, store=store) == cost(call(), model=model) + extra


@pytest.mark.parametrize("size", [2, 3, 1000])
def test_adjacent_calls_cost_one_parallel_call(cost, size):
    shapes = [{}, {"n": 1}, {"path": "é/"}, {"list": [[]]}]
    arguments = [shapes[n % len(shapes)] for n in range(size)]
    uses = [{"recipient_name": "functions.read", "parameters": each} for each in arguments]
    wrapper = call(json.dumps({"tool_uses": uses}), namespace="multi_tool_use", name="parallel")

    assert cost(*(call(json.dumps(each)) for each in arguments)) == cost(wrapper) - (size - 1)


def test_a_long_run_of_calls_is_not_counted_again_and_again():
    counted = []
    counter = RequestCounter(
        "gpt-5.5", lambda text: counted.append(len(text)) or count_tokens(text)
    )
    for _ in range(1000):
        counter.add(call())
    assert sum(counted) < 200 * 1000


def test_any_other_item_ends_a_run(cost):
    assert cost(call(), RESULT, call(), RESULT) == 2 * cost(call(), RESULT)


def test_gpt_4_keeps_adjacent_calls_apart(cost):
    assert cost(call(id="fc_1"), call(id="fc_2"), model="gpt-4o") == 24
