import pytest

from ctxleft.tokens.counter import RequestCounter
from ctxleft.tokens.tokenizer import count_tokens
from ctxleft.tokens.tools import declare

TIDE = {
    "type": "function",
    "name": "tide",
    "description": "Look up the tide.",
    "parameters": {"type": "object", "properties": {"port": {"type": "string"}}},
}
NOW = {"type": "function", "name": "now"}
SEARCH = {"type": "tool_search"}


def deferred(tool):
    return tool | {"defer_loading": True}


def namespace(*tools, name="sea", description=""):
    return {"type": "namespace", "name": name, "description": description, "tools": list(tools)}


@pytest.mark.parametrize(("model", "tokens"), [("gpt-4o", 28), ("o4-mini", 31), ("gpt-5.5", 34)])
def test_one_function(cost, model, tokens):
    assert cost(tools=[TIDE], model=model) == tokens


@pytest.mark.parametrize("tools", [[TIDE, NOW, TIDE], [NOW, TIDE]])
def test_the_pieces_add_up_to_the_text_of_the_namespace(cost, tools):
    text = "## Namespace: sea\n\n### Target channel: commentary\n\n"
    text += "### Description\nAbout the sea.\n\n### Tool definitions\n"
    text += "".join(f"{declare(tool).text};\n\n" for tool in tools)
    assert cost(tools=[namespace(*tools, description="About the sea.")]) == count_tokens(text)


def test_each_leaf_is_named_and_wrappers_are_not(pieces):
    names = [(p.namespace, p.name) for p in pieces(tools=[NOW, namespace(TIDE)])[2:]]
    assert names == [("", ""), ("", "now"), ("sea", ""), ("sea", "tide")]


def test_turning_parallel_calls_off_adds_the_preamble(cost):
    assert cost(tools=[TIDE], parallel_tool_calls=False) == 34 + 78
    assert cost(tools=[], parallel_tool_calls=False) == 0


def test_tools_in_the_input_pay_for_a_message_and_one_preamble(cost):
    item = {"type": "additional_tools", "role": "developer", "tools": [TIDE]}
    assert cost(item) == cost(item, parallel_tool_calls=False) == 34 + 4 + 78


def test_a_forced_call_is_counted_on_gpt_4_only(cost):
    assert cost(tools=[TIDE], tool_choice="required", model="gpt-4o") == 28 + 9
    assert cost(tools=[TIDE], tool_choice={"name": "tide"}, model="gpt-4o") == 28 + 9
    assert cost(tools=[TIDE], tool_choice="required") == 34


def test_a_custom_tool_quotes_its_grammar():
    grammar = {"type": "grammar", "syntax": "lark", "definition": "start: A\n    A: /a+/"}
    text = declare({"type": "custom", "name": "hum", "format": grammar}).text
    assert "lark grammar start: A\n// A: /a+/. " in text
    assert text.endswith("\ntype hum = (FREEFORM) => any")


def test_stretches_of_a_description_add_up_to_what_it_costs(cost):
    stretches = ["First part:\n\n  - indented\n", "### Second part\nMore text.\n"]
    counter = RequestCounter("gpt-5.5", count_tokens)
    described = cost(tools=[NOW | {"description": "".join(stretches)}]) - cost(tools=[NOW])
    assert sum(map(counter.description_tokens, stretches)) == pytest.approx(described, abs=1)


def test_a_hosted_tool_is_an_estimate(pieces):
    [piece] = pieces(tools=[{"type": "web_search"}], model="gpt-4.1")[2:]
    assert (piece.name, piece.tokens, piece.estimated) == ("web_search", 294, True)


def test_the_servers_search_goes_when_the_last_deferred_tool_is_loaded(pieces):
    def names(*loaded):
        item = {"type": "tool_search_output", "tools": list(loaded)}
        counted = pieces(item, tools=[SEARCH, deferred(TIDE), deferred(NOW)])
        return [(piece.name, piece.estimated) for piece in counted if piece.name]

    assert names() == [("tool_search", True), ("tide", True), ("now", True)]
    assert names(TIDE) == [("tool_search", True), ("now", True), ("tide", False)]
    assert names(TIDE, NOW) == [("tide", False), ("now", False)]


def test_a_deferred_namespace_is_listed_once(pieces):
    counted = pieces(tools=[SEARCH, namespace(deferred(TIDE), deferred(NOW))])[2:]
    assert [(p.namespace, p.name, p.tokens) for p in counted] == [
        ("", "tool_search", 358),
        ("sea", "", 12),
    ]


def test_a_clients_search_is_declared_like_a_function(pieces):
    search = SEARCH | {"execution": "client", "parameters": TIDE["parameters"]}
    piece = pieces(tools=[search])[-1]
    assert (piece.name, piece.tokens, piece.estimated) == ("tool_search", 15, False)
