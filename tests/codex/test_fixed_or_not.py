"""What Codex, a hook or a client appends is conversation, unless it is known to be set-up."""

import pytest

from ctxleft import count_request, list_sessions, read_session

from support.rollouts import Rollout, about, message, namespace, tokens_in, tool, words

HOOK = "hooks.additional_context"
UNKNOWN = "weather.forecast"
OPAQUE_SUMMARY = {"type": "compaction", "encrypted_content": "x" * 2_000}
APPENDED = [
    ("user", "goal.internal_context", '<codex_internal_context source="goal">', "Goal prompts"),
    ("user", "unknown", '<hook_prompt hook_run_id="stop:1">', "Prompts from Stop hooks"),
    ("user", "additional_content.tab", "<external_tab>", "Context from your editor or app"),
    ("user", "user.heartbeat", "<heartbeat>", "Scheduled prompts"),
    ("developer", "exec.command_sessions", "<command_sessions>", "Lists of running commands"),
    ("developer", "plugins.instructions", "Capabilities from the `", "Mentioned plugins"),
    ("developer", "rollout_budget.remaining_tokens", "<rollout_budget>", "Reminders"),
]


def context(kind, tokens, role="developer"):
    return message(role, words(tokens), kinds=kind and [kind])


def injected(parts):
    return {part.label: part.tokens for part in parts if part.category == "injected"}


@pytest.mark.parametrize("by", ["kind", "marker"])
@pytest.mark.parametrize(("role", "kind", "marker", "label"), APPENDED)
def test_what_comes_again_and_again_is_never_fixed(role, kind, marker, label, by):
    item = message(role, f"{marker}\n{words(1_000)}", kinds=[kind] if by == "kind" else None)
    snapshot = Rollout().item(item).turn(21_000).item(item).turn(22_030).read()
    assert injected(snapshot.parts) == {label: about(2_000, 3)}
    assert snapshot.reading.baseline_tokens == about(20_000, 3)


@pytest.mark.parametrize(
    ("kind", "label"),
    [(UNKNOWN, "Other context"), (HOOK, "Context from hooks"), (None, "Developer messages")],
)
def test_what_may_be_either_is_fixed_only_in_the_opening(kind, label):
    rollout = Rollout().item(context(kind, 500)).turn(20_000)
    first = rollout.read().reading.baseline_tokens
    for total in (21_000, 22_000, 23_000):
        rollout.item(context(kind, 1_000)).turn(total)
    snapshot = rollout.read()
    assert snapshot.reading.baseline_tokens == first
    assert tokens_in(snapshot.parts, "environment") == about(500)
    assert injected(snapshot.parts) == {label: about(3_000, 3)}


def test_a_hook_that_answers_the_first_prompt_is_conversation():
    rollout = Rollout().item(context(HOOK, 500)).user().item(context(HOOK, 900))
    parts = rollout.say().report(20_000, 5).read().parts
    assert tokens_in(parts, "environment", "hooks") == about(500)
    assert tokens_in(parts, "injected", "hooks") == about(900)


def test_a_compaction_opens_a_window_but_does_not_make_what_it_keeps_fixed():
    kept = [message("user", "Hello"), *[context(UNKNOWN, 300, "user")] * 3]
    history = [*kept, context(None, 700), OPAQUE_SUMMARY]
    rollout = Rollout().turn(20_000).compact(*history).item(context(HOOK, 500)).turn(23_000)
    body = {"instructions": "Help.", "input": [*history, context(HOOK, 500), kept[0]]}
    for parts in (rollout.read().parts, count_request(body).parts):
        assert tokens_in(parts, "environment") == about(300 + 700 + 500, 3)
        assert injected(parts) == {"Other context": about(600, 2)}


def test_in_a_request_the_opening_ends_at_the_first_response():
    turn = [message("user", "Hello"), message("assistant", "Hi")]
    items = [context(None, 200), context(None, 400), *turn, context(None, 800)]
    parts = count_request({"model": "gpt-5.5", "input": items}).parts
    sizes = [tokens_in(parts, each) for each in ("instructions", "environment", "injected")]
    assert sizes == [about(200), about(400), about(800)]


@pytest.mark.parametrize("kind", ["model.instructions", "model_switch.instructions"])
def test_a_new_models_instructions_make_the_old_ones_stale(kind):
    parts = Rollout().turn(20_000).item(context(kind, 2_000)).turn(22_020).read().parts
    assert {part.label: part.tokens for part in parts if part.category == "instructions"} == {
        "Instructions after a model switch": about(2_000),
        "Base instructions (stale)": about(1_000),
    }


def test_text_passed_as_the_result_of_no_call_is_named():
    result = {"type": "function_call_output", "name": "goal_objective", "output": words(300)}
    parts = Rollout().turn(20_000).item(result).turn(20_330).read().parts
    assert injected(parts) == {"Goal prompts": about(300)}


def test_codexs_own_tools_are_told_from_a_projects():
    declared = [namespace("web", tool("run")), namespace("clock", tool("sleep"), tool("payroll"))]
    parts = Rollout().tools(*declared, tool("run")).turn(20_000).read().parts
    owners = {part.name: part.named_by for part in parts}
    assert owners["web__run"] == owners["clock__sleep"] == "codex"
    assert owners["clock__payroll"] == owners["run"] == "project"


@pytest.mark.parametrize("kind", [HOOK, UNKNOWN, None])
def test_a_row_agrees_with_show_about_what_is_fixed(kind):
    rollout = Rollout().item(context(kind, 500)).turn(20_000)
    for total in range(23_000, 41_000, 3_000):
        rollout.item(context(kind, 3_000)).turn(total)
    rollout.compact_remotely(message("user", "Hello"), context(kind, 2_000))
    rollout.item(context(kind, 2_500))
    for total in range(30_000, 210_000, 30_000):
        rollout.turn(total).item(context(kind, 3_000))
    path = rollout.save()
    stored = path.read_bytes().splitlines(keepends=True)
    lines = [line.replace(b'": ', b'":').replace(b', "', b',"') for line in stored]
    for end in range(7, len(lines) + 1, 3):
        path.write_bytes(b"".join(lines[:end]))
        (row,) = list_sessions().sessions
        assert row.percent_left == read_session(path).reading.percent_left, end
