"""Base instructions are stored whole, but Codex sends less of them."""

import pytest

from ctxleft import count_request, read_session

from support.replies import say
from support.rollouts import tokens_in


@pytest.mark.parametrize("model", ["gpt-5.5", "some-local-model"])
@pytest.mark.parametrize("has_plan_tool", [False, True])
def test_instructions_are_counted_as_sent(codex, monkeypatch, model, has_plan_tool):
    monkeypatch.setenv("CODEX_HOME", str(codex.codex_home))
    codex.use_custom_provider()
    codex.configure(model=model, tools={"update_plan": {"enabled": has_plan_tool}})
    codex.exec("Hello", say("Hi"))
    (path,) = codex.rollouts()
    sent = count_request(codex.backend.requests[-1].body).parts
    counted = read_session(path).parts
    # No rollout says whether the tool was on, and today's config is no evidence.
    unseen = tokens_in(sent, "instructions") - tokens_in(counted, "instructions")
    assert tokens_in(counted, "instructions") > 0
    assert unseen > 0 if has_plan_tool else unseen == 0
