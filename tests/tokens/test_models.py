"""One parser reads a model's name for the counter, the forecast and `--anonymous`."""

import pickle

import pytest

from ctxleft.codex.compaction import CodexPolicy
from ctxleft.codex.config import Settings
from ctxleft.tokens.counter import RequestCounter
from ctxleft.tokens.models import identify
from ctxleft.tokens.tokenizer import count_tokens
from ctxleft.window.events import Configured


@pytest.mark.parametrize("prefix", ["", "openai/", "openrouter/OpenAI/"])
@pytest.mark.parametrize(
    ("name", "counts_reasoning"),
    [("gpt-6.3-astra", True), ("gpt-5.6-sol", False), ("o3", False), ("qwen3-coder", False)],
)
def test_a_gateways_prefix_changes_neither_the_rules_nor_the_forecast(
    prefix, name, counts_reasoning
):
    assert identify(prefix + name).rules == identify(name).rules
    assert CodexPolicy(Settings()).counts_reasoning(Configured(prefix + name)) is counts_reasoning


@pytest.mark.parametrize(
    "name", ["gpt-6.3-astra", "openai/gpt-5.5", "gpt-5.4-mini-2026-03-17", "codex-mini-latest"]
)
def test_openais_own_names_are_public(name):
    assert identify(name).is_public


@pytest.mark.parametrize(
    "name", ["acme/gpt-5.5", "gpt-5.5-acme", "ft:gpt-4.1:acme::1", "acme-coder", "gpt-5.5\n"]
)
def test_a_name_that_may_say_who_owns_it_is_not_public(name):
    assert not identify(name).is_public


def test_a_pickled_counter_holds_no_text_and_carries_on():
    text = "marmalade"
    counter = RequestCounter("openai/gpt-5.5", count_tokens)
    deferred = {"name": "look", "description": text, "defer_loading": True}
    counter.instructions(text)
    counter.settings({"reasoning": {"context": text}, "tools": [{"type": "tool_search"}, deferred]})
    counter.add({"role": "user", "content": text})
    [reasoning] = counter.add({"type": "reasoning", "encrypted_content": text}, 40).added
    call = {"type": "function_call", "name": "look", "call_id": "1", "arguments": f'"{text}"'}
    counter.add(call)

    saved = pickle.dumps((counter, reasoning))
    resumed, resumed_reasoning = pickle.loads(saved)

    assert text.encode() not in saved
    assert b"Rules" not in saved
    for item in (call, {"type": "function_call_output", "call_id": "1", "output": text}):
        assert repr(resumed.add(item)) == repr(counter.add(item))
    assert resumed.add({"role": "user", "content": text}).dropped == [resumed_reasoning]
