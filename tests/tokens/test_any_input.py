import contextlib
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctxleft.errors import CtxleftError
from ctxleft.naming.request_count import count_request
from ctxleft.tokens.counter import RequestCounter
from ctxleft.tokens.tokenizer import count_tokens

from support.shared_data import shared_files

ITEM_TYPES = [
    *("message", "agent_message", "reasoning", "compaction", "web_search_call"),
    *("function_call", "function_call_output", "custom_tool_call", "custom_tool_call_output"),
    *("additional_tools", "tool_search_call", "tool_search_output"),
]
ITEM_FIELDS = ["role", "content", "output", "arguments", "name", "namespace", "call_id", "tools"]
FIELDS = [
    *ITEM_FIELDS,
    *("type", "text", "image_url", "detail", "description", "format", "schema", "parameters"),
    *("properties", "items", "required", "enum", "anyOf", "$ref", "minimum", "examples"),
]
WORDS = ["", "#", "user", "object", "array", "namespace", "custom", "grammar", "input_image"]
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(WORDS),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(FIELDS), inner),
    max_leaves=12,
)


@settings(max_examples=150)
@given(st.sampled_from(ITEM_TYPES), st.sampled_from(ITEM_FIELDS), ANY_JSON)
def test_a_malformed_item_is_counted_or_refused(item_type, field, value):
    counter = RequestCounter("gpt-5.5", count_tokens)
    counter.add({"type": item_type, field: value})
    with contextlib.suppress(CtxleftError):
        counter.add(value)


@settings(max_examples=150)
@given(ANY_JSON)
def test_malformed_settings_are_counted(value):
    counter = RequestCounter("gpt-4o", count_tokens)
    counter.settings(dict.fromkeys(["tools", "text", "tool_choice", "reasoning"], value))
    counter.settings({"tools": [{"name": "f", "parameters": {"properties": {"x": value}}}]})
    counter.settings({"text": {"format": {"type": "json_schema", "schema": value}}})


def test_endless_nesting_is_refused_in_one_line():
    schema = {}
    for _ in range(5000):
        schema = {"items": schema}
    body = {"text": {"format": {"type": "json_schema", "schema": schema}}}
    with pytest.raises(CtxleftError, match="nested too deeply"):
        count_request({"input": "Hi", **body})


@pytest.mark.parametrize("path", shared_files("captures/*/req01.json"))
def test_what_codex_sends_is_counted(pieces, path):
    body = json.loads(path.read_bytes())
    assert all(piece.tokens >= 0 for piece in pieces(*body.pop("input"), **body))
