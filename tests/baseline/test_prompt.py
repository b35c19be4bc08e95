import json

import pytest

from ctxleft import ContextBaseline, Prompt, ToolsWireFormat, approx_token_count

from support.rollouts import namespace, tool


def on_the_wire(value):
    return approx_token_count(json.dumps(value, separators=(",", ":"), ensure_ascii=False))


@pytest.mark.parametrize(("text", "tokens"), [("", 0), ("abcd", 1), ("abcde", 2), ("日本語", 3)])
def test_the_rule_of_thumb_is_four_bytes_a_token_rounded_up(text, tokens):
    assert approx_token_count(text) == tokens


def test_instructions_tools_and_the_wrapped_schema_are_all_counted():
    tools, schema = [tool("read", "Lit un café."), tool("write")], {"type": "object"}
    form = {"type": "json_schema", "strict": True, "schema": schema, "name": "codex_output_schema"}
    sizes = 100, on_the_wire(tools), on_the_wire({"format": form})
    baseline = Prompt("x" * 400, tools, schema).context_baseline()
    assert baseline == ContextBaseline(*sizes, tool_count=2)
    assert baseline.fixed_tokens() == sum(sizes)


def test_tools_are_counted_in_the_form_they_are_sent_and_counted_before_folding():
    loose = [tool("read"), {"type": "custom", "name": "patch"}]
    others = [namespace("mcp__db", tool("read"), tool("drop")), {"type": "web_search"}]
    prompt = Prompt(tools=loose + others)
    assert prompt.context_baseline(ToolsWireFormat.PER_TOOL) == ContextBaseline(
        tool_schema_tokens=on_the_wire(loose + others), tool_count=5
    )
    assert prompt.context_baseline(ToolsWireFormat.NAMESPACED) == ContextBaseline(
        tool_schema_tokens=on_the_wire([namespace("functions", *loose), *others]), tool_count=5
    )


@pytest.mark.parametrize("lite", [False, True])
@pytest.mark.parametrize("namespaces", [False, True])
def test_folding_takes_a_lite_model_and_a_provider_with_namespaces(lite, namespaces):
    folds = ToolsWireFormat.for_request(lite, namespaces) is ToolsWireFormat.NAMESPACED
    assert folds == (lite and namespaces)


@pytest.mark.parametrize("form", ToolsWireFormat)
def test_an_empty_prompt_is_measured_as_nothing(form):
    assert Prompt().context_baseline(form) == ContextBaseline(0, 0, 0, 0)
