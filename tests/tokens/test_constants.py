"""Each constant in the table of rules shows in a count here, so none changes unnoticed."""

import pytest

from ctxleft.tokens.counter import RequestCounter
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
