"""One parser reads a model's name for the counter, the forecast and `--anonymous`."""

import pytest

from ctxleft.codex.compaction import CodexPolicy
from ctxleft.codex.config import Settings
from ctxleft.tokens.models import identify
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
