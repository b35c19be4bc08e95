"""Each setting that `advise` suggests does in real Codex what the replay assumes of it."""

import json
import re

import pytest

from support.cli import run as ctxleft
from support.conversation import CLASSIC_MODEL, default_model_only
from support.replies import call_tool, remote_compaction, say

SLOW_SCRIPT = "await new Promise(done => setTimeout(done, 1500)); text('The job is over.')"


def kinds(user):
    return [request.kind for request in user.backend.scripted_requests]


def last_result(user):
    results = [item["output"] for item in user.sent()[-1].body["input"] if "output" in item]
    return json.dumps(results[-1])


@default_model_only
@pytest.mark.parametrize(("wait_ms", "needs_a_poll"), [(100, True), (120_000, False)])
def test_a_script_that_ends_within_the_wait_needs_no_poll(user, wait_ms, needs_a_poll):
    user.codex.configure(features={"code_mode": {"default_exec_yield_time_ms": wait_ms}})
    user.says("Run the slow job", call_tool("exec", SLOW_SCRIPT), say())

    assert ("Script running" in last_result(user)) == needs_a_poll
    assert ("The job is over." in last_result(user)) != needs_a_poll


@pytest.mark.parametrize("model", [CLASSIC_MODEL])
@pytest.mark.parametrize("features", [{}, {"code_mode": True}], ids=["unset", "on"])
def test_the_wait_turns_code_mode_neither_on_nor_off(user, features):
    user.codex.configure(features=features)
    user.says("Hello", say())
    user.quits()
    ctxleft("advise", "--apply", "script-wait", "--yes")
    user.says("Hello again", say())

    before, after = ([tool.get("name") for tool in each.body["tools"]] for each in user.sent())
    assert before == after and ("exec" in after) == bool(features)
    assert "default_exec_yield_time_ms" in user.codex.config_path.read_text(encoding="utf-8")


def test_a_long_poll_returns_when_the_command_ends(user):
    """The lines for AGENTS.md ask for such a poll, which must not hold the turn for its length."""
    start = {"cmd": "sleep 1.5; echo The job is over.", "login": False, "yield_time_ms": 250}
    user.says("Start the slow job", user.tool("exec_command", start), say())
    [session] = re.findall(r"(?:session ID |session_id\W+)(\d+)", last_result(user))
    poll = {"session_id": int(session), "chars": "", "yield_time_ms": 120_000}
    user.says("Wait for it", user.tool("write_stdin", poll), say())

    assert "The job is over." in last_result(user)


def test_the_threshold_compacts_when_a_turn_ends_past_it_and_never_within_one(user):
    user.codex.configure(model_post_turn_compact_threshold_percent=8)
    user.says("Hello", say())
    work = user.command("seq 60000"), user.command("true"), say()
    user.says("Count a long way", *work, remote_compaction())
    user.says("Thanks", say())

    assert kinds(user) == ["turn"] * 4 + ["compaction", "turn"]
    threshold = user.conforms().reading.window * 8 // 100
    first, _, within, last, after = (each.input_tokens for each in user.sent())
    assert max(first, after) < threshold < min(within, last)


def test_the_limit_compacts_before_a_request_would_pass_it(user):
    """That is also how a limit keeps every ordinary request under the long-context price."""
    limit = 15_000
    user.codex.configure(model_auto_compact_token_limit=limit)
    user.says("Hello", say())
    user.says("Count a long way", user.command("seq 60000"), remote_compaction(), say())

    assert kinds(user) == ["turn", "turn", "compaction", "turn"]
    assert max(each.input_tokens for each in user.sent()) < limit
    # The compaction's own request reads all that there is, so a limit needs room above it.
    [compaction] = (each for each in user.backend.counted if each.is_remote_compaction)
    assert compaction.input_tokens > limit


def test_the_output_limit_cuts_a_result_to_about_that_many_tokens(user):
    user.codex.configure(tool_output_token_limit=2_000)
    user.says("Read a lot", user.command("yes 'one two six' | head -n 3000"), say())

    result = last_result(user)
    kept_bytes = result.count("one two six") * len("one two six\n")
    assert "truncated" in result
    assert 0.9 * 2_000 < kept_bytes / 4 <= 1.2 * 2_000
