"""`count` on every request that real Codex binaries were seen to send."""

import json

import pytest

from ctxleft import count_request

from support.rollouts import tokens_in
from support.shared_data import shared_files


@pytest.mark.parametrize("path", shared_files("captures/*/req[0-9][0-9].json"))
def test_a_captured_request(path):
    body = json.loads(path.read_bytes())

    count = count_request(body)

    assert sum(part.tokens for part in count.parts) == count.input_tokens
    assert tokens_in(count.parts, "unexplained") == 0
    assert count.partial == bool(body.get("previous_response_id"))
    if body.get("tools") or any(item.get("tools") for item in body["input"][:1]):
        assert count.context_baseline.tool_count > 0
        assert tokens_in(count.parts, "tools") > 100
    if body["input"] and not count.partial:
        assert tokens_in(count.parts, "instructions") > 1_000
        assert count.context_baseline.system_prompt_tokens > 1_000
