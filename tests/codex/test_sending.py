"""A rollout is counted as Codex sends it, which is not always as it stores it."""

import json

import pytest

from ctxleft import CtxleftError, count_request, read_session
from ctxleft.codex.home import codex_home
from ctxleft.tokens.tokenizer import count_tokens

from support.rollouts import THREAD, Rollout, about, tokens_in, words

KEPT = "# Work\n\nBe brief.\n\n## Tidiness\n\n- Keep files small.\n"
PLANNING = f"- Use the plan tool.\n  {words(50)}\n## Planning\n\nCall `update_plan`. {words(300)}\n"


def configure(text):
    codex_home().mkdir(parents=True, exist_ok=True)
    (codex_home() / "config.toml").write_text(text)


def alone(*items):
    return count_request({"model": "gpt-5.5", "input": list(items)}).parts


@pytest.mark.parametrize(
    ("line_type", "payload"),
    [
        ("retained_context", {"type": "verified_answer", "call_id": "call_1"}),
        ("security_risk_score", {"scores": {}}),
        ("realtime_item", {"type": "realtime_session_started"}),
        ("dynamic_tools_updated", {"tools": []}),
        ("dynamic_tools_updated", [{"name": "lookup"}]),
        ("response_item", {"type": "other"}),
    ],
)
def test_a_line_that_is_not_sent_changes_nothing(line_type, payload):
    snapshot = Rollout().turn(20_000).line(line_type, payload).read()
    assert (snapshot.warnings, snapshot.reading.pending_tokens) == ([], 0)


def test_a_change_of_effort_is_counted_as_in_a_request():
    update = {"type": "configuration_update", "reasoning": {"effort": "high"}}
    snapshot = Rollout().turn(20_000).item(update).read()
    assert snapshot.warnings == []
    assert snapshot.reading.pending_tokens == tokens_in(alone(update), "injected", "effort") > 0


def test_another_agents_message_on_a_line_of_its_own_is_counted():
    mail = {"author": "/root", "recipient": "/root/tester", "content": words(2_000)}
    snapshot = Rollout().turn(20_000).line("inter_agent_communication", mail).read()
    assert (snapshot.warnings, snapshot.reading.pending_tokens) == ([], about(2_000))


def test_a_call_with_no_result_is_sent_as_aborted_once():
    rollout = Rollout().user().call("make").report(20_000, 20).turn(20_060).turn(20_080)
    call = {"type": "function_call", "name": "exec_command", "arguments": "{}", "call_id": "c"}
    result = {"type": "function_call_output", "call_id": "c", "output": "aborted"}
    (part,) = (part for part in rollout.read().parts if part.category == "tool_results")
    assert (part.label, part.count) == ("make", 1)
    assert part.tokens == tokens_in(alone(call, result), "tool_results")


def test_a_call_that_was_answered_or_compacted_away_is_not_aborted():
    answered = Rollout().user().call("make").report(20_000, 20).result("ok").turn(20_060)
    assert [p.count for p in answered.read().parts if p.category == "tool_results"] == [1]
    compacted = Rollout().user().call("make").report(20_000, 20).compact_remotely().turn(21_000)
    assert tokens_in(compacted.read().parts, "tool_results") == 0


def test_output_that_is_still_to_be_sent_is_cut_at_todays_limit():
    rollout = Rollout(cli_version="0.154.0").user().call("cat log").report(20_000, 20)
    path = rollout.result(words(20_000)).save()

    def pending():
        return read_session(path).reading.pending_tokens

    # Codex takes four bytes for a token, and each of these words has five.
    assert pending() == about(12_000 * 4 / 5, 2)
    configure("tool_output_token_limit = 4000")
    assert pending() == about(4_800 * 4 / 5, 2)


def session_cut_at(*limits):
    """Each request is sent one more long result, which Codex cut at that limit."""
    rollout = Rollout(cli_version="0.154.0").user().call("ls").report(20_000, 18)
    for limit in limits:
        configure(f"tool_output_token_limit = {limit}")
        reading = rollout.result(words(30_000)).read().reading
        sent = reading.used_tokens + reading.pending_tokens
        rollout.call("ls").report(sent + 1, 18)  # A call costs one more as input than as output.
    return rollout


@pytest.mark.parametrize("today", ["", "tool_output_token_limit = 2000"])
@pytest.mark.parametrize("limits", [(10_000,), (4_000, 4_000), (25_000,), (2_048, 10_000, 6_500)])
def test_the_counts_show_the_limit_that_was_in_force_whatever_today_says(limits, today):
    rollout = session_cut_at(*limits)
    configure(today)
    parts = rollout.read().parts
    assert tokens_in(parts, "tool_results") == about(sum(limits) * 1.2 * 4 / 5, 2 * len(limits))
    assert tokens_in(parts, "unexplained") == 0


def test_a_shortfall_that_no_round_limit_gives_is_unexplained():
    rollout = session_cut_at(4_050)
    configure("")
    assert tokens_in(rollout.read().parts, "unexplained") == about(-5_950 * 1.2 * 4 / 5)


def test_a_lines_own_limit_outranks_the_config():
    configure("tool_output_token_limit = 4000")
    rollout = Rollout().user().call("cat log").report(20_000, 20).result(words(20_000))
    rollout.lines[-1]["metadata"] = {"fallback_token_limit_override": 1_000}
    assert rollout.read().reading.pending_tokens == about(800, 2)


@pytest.mark.parametrize(
    ("version", "provenance", "config", "sent"),
    [
        ("0.152.0", "model", "", KEPT),
        ("0.151.0", "model", "", KEPT + PLANNING),
        ("0.177.3", "custom", "", KEPT + PLANNING),
        ("0.177.3", "model", "tools.update_plan.enabled = true", KEPT),
    ],
    ids=["stripped", "old", "the-users-own", "whatever-today-says"],
)
def test_instructions_for_a_plan_tool_that_is_off_are_not_sent(version, provenance, config, sent):
    configure(config)
    rollout = Rollout(cli_version=version, instructions=KEPT + PLANNING).turn(20_000)
    rollout.lines[0]["payload"]["base_instructions"]["provenance"] = {"type": provenance}
    assert tokens_in(rollout.read().parts, "instructions") == about(count_tokens(sent))


def test_a_file_from_before_the_envelope_is_called_too_old(tmp_path):
    header = {"id": THREAD, "timestamp": "2025-08-01T09:00:00.000Z", "instructions": None}
    path = tmp_path / "rollout.jsonl"
    path.write_text(f'{json.dumps(header)}\n{{"record_type": "state"}}\n')
    with pytest.raises(CtxleftError, match=r"too old.*0\.45"):
        read_session(path)
