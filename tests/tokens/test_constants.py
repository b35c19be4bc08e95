"""Each constant in the table of rules shows in a count here, so none changes unnoticed."""

import pytest

from ctxleft.tokens.counter import RequestCounter
from ctxleft.tokens.models import identify
from ctxleft.tokens.replay import Response, Surplus, reasoning_surplus
from ctxleft.tokens.schemas import response_format_texts
from ctxleft.tokens.tokenizer import count_tokens

from support.rollouts import namespace, tool

MODELS = ["gpt-4.1", "o3", "gpt-5", "gpt-5.2", "gpt-5.3", "gpt-5.6", "gpt-6"]
CALL = {"type": "function_call", "name": "read", "arguments": "{}"}
LOOK = tool("look", "Looks.")


def said(role, **more):
    return {"role": role, "content": ""} | more


@pytest.mark.parametrize(
    ("items", "settings", "tokens"),
    [
        ([said("user")], {}, [4] * 7),
        ([said("assistant")], {}, [4] + [6] * 6),
        ([said("assistant", phase="commentary")], {}, [4] + [7] * 6),
        ([CALL], {}, [8, 11, 11, 11, 14, 14, 14]),
        ([CALL | {"id": "fc_1"}], {}, [11] + [14] * 6),
        ([{"type": "custom_tool_call", "name": "read"}], {}, [7] + [11] * 6),
        ([{"type": "function_call_output", "name": "read"}], {}, [6] + [9] * 6),
        ([{"type": "compaction", "encrypted_content": "x" * 7_530}], {}, [1_000] * 7),
        ([{"role": "user", "content": [{"type": "input_file"}]}], {}, [1_004] * 7),
        ([], {"tools": [{"type": "web_search"}]}, [294, 294] + [2_650] * 5),
        ([], {"tools": [{"type": "image_generation"}]}, [345] * 7),
    ],
)
def test_what_each_generation_charges(cost, items, settings, tokens):
    assert [cost(*items, model=model, **settings) for model in MODELS] == tokens


def test_every_request_has_its_framing():
    framing = [RequestCounter(model, count_tokens).framing().tokens for model in MODELS]
    assert framing == [3] + [2] * 6


def test_the_servers_own_tools_are_estimates_with_a_warning(pieces):
    for hosted in ("web_search", "image_generation"):
        piece = pieces(tools=[{"type": hosted}])[-1]
        assert piece.estimated and hosted in piece.caveat


def test_a_call_to_an_mcp_server_costs_one_less(cost):
    call = CALL | {"namespace": "mcp__notes"}
    assert cost(call) == 11 + count_tokens("mcp__notes.read") - 1 + count_tokens("{}")


@pytest.mark.parametrize(("tools", "extra"), [([LOOK], 21), ([namespace("notes", LOOK)], 24)])
def test_found_tools_cost_more_than_added_ones(cost, tools, extra):
    found, added = ({"type": t, "tools": tools} for t in ("tool_search_output", "additional_tools"))
    assert cost(found) - cost(added) == extra


def test_the_servers_search_lists_what_it_can_load(cost):
    tools = [{"type": "tool_search"}, LOOK | {"defer_loading": True}]
    assert cost(tools=tools) == 358 + 11 + count_tokens("look") + count_tokens("Looks.")


def test_a_response_format_has_its_framing(cost):
    text = {"format": {"type": "json_schema", "name": "bill", "schema": {"type": "object"}}}
    shown = sum(map(count_tokens, response_format_texts(text["format"])))
    assert [cost(model=model, text=text) - shown for model in MODELS] == [7] + [6] * 6


def test_tools_have_a_preamble_from_gpt_5_when_parallel_calls_are_off(cost):
    serial = [cost(model=model, tools=[LOOK], parallel_tool_calls=False) for model in MODELS]
    preambles = [
        n - cost(model=model, tools=[LOOK]) for n, model in zip(serial, MODELS, strict=True)
    ]
    assert preambles == [0, 0] + [78] * 5


def test_the_total_covers_earlier_reasoning_from_gpt_6():
    assert [identify(model).counts_reasoning for model in MODELS] == [False] * 6 + [True]


@pytest.mark.parametrize(
    ("model", "output", "reported", "items", "surplus"),
    [
        ("o3", 64, 64, 1, Surplus(0, 0)),
        ("gpt-5.1", 64, 64, 1, Surplus(0, 72)),
        ("gpt-5.5", 6, 0, 1, Surplus(0, 0)),
        ("gpt-5.5", 7, 0, 1, Surplus(9, 17)),
        ("gpt-5.6", 51, 100, 2, Surplus(0, 523)),
        ("gpt-5.6", 110, 100, 3, Surplus(0, 1_038)),
    ],
)
def test_how_much_more_than_its_report_reasoning_may_cost(model, output, reported, items, surplus):
    response = Response(
        output_tokens=output,
        reasoning_tokens=reported,
        counted_tokens=0,
        reasoning_items=items,
        calls=0,
    )
    assert reasoning_surplus(response, identify(model).rules) == surplus
