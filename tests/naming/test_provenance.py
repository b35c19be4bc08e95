import pytest

from ctxleft.naming.agents_md import label_agents_md

from support.rollouts import Rollout, about, agents_md, tokens_in, words

FIXED = {"agents_md", "environment", "skills", "plugins"}
INJECTED = [
    ("user", "agents_md.instructions", "# AGENTS.md instructions for /x", "agents_md"),
    ("user", "agents_md.instructions", "<user_instructions>", "agents_md"),
    ("user", "environments.environment_context", "<environment_context>", "environment"),
    ("developer", "permissions.instructions", "<permissions instructions>", "environment"),
    ("developer", "collaboration_mode.instructions", "<collaboration_mode>", "environment"),
    ("developer", "host_skills.instructions", "<skills_instructions>", "skills"),
    ("developer", "plugins.usage_instructions", "<plugins_instructions>", "plugins"),
    ("developer", "apps.instructions", "<apps_instructions>", "plugins"),
    ("developer", "never.seen_before", "No marker.", "environment"),
    ("user", "multi_agent.subagent_notification", "<subagent_notification>", "tool_results"),
    ("user", "shell.user_command", "<user_shell_command>", "tool_results"),
    ("user", "generic.turn_aborted", "<turn_aborted>", "injected"),
    ("user", "skills.selected_skill_instructions", "<skill>", "injected"),
]


def sizes_of_agents_md(text):
    parts = Rollout().inject(text, role="user").turn(40_000).read().parts
    return {part.label: part.tokens for part in parts if part.category == "agents_md"}


@pytest.mark.parametrize("by", ["kind", "marker"])
@pytest.mark.parametrize(("role", "kind", "marker", "category"), INJECTED)
def test_the_set_up_is_fixed_and_reports_of_events_are_not(role, kind, marker, category, by):
    text, kinds = (words(900), [kind]) if by == "kind" else (f"{marker}\n{words(900)}", None)
    parts = Rollout().inject(text, role=role, kinds=kinds).turn(20_000).read().parts
    (part,) = (part for part in parts if part.tokens == about(900, 2))
    assert (part.category, part.fixed) == (category, category in FIXED)


def test_one_message_can_mix_kinds():
    kinds = ["host_skills.instructions", "permissions.instructions", "token_budget.reminder"]
    rollout = Rollout().inject(words(300), words(600), words(900), kinds=kinds)
    parts = rollout.turn(20_000).read().parts
    sizes = [tokens_in(parts, category) for category in ("skills", "environment", "injected")]
    assert sizes == [about(300), about(600), about(900)]


def test_a_user_who_types_a_marker_is_still_the_user():
    rollout = Rollout().inject(
        f"<environment_context> {words(500)}", role="user", kinds=["user.text"]
    )
    assert tokens_in(rollout.turn(20_000).read().parts, "user") == about(510)


@pytest.fixture
def package(tmp_path):
    (tmp_path / ".git").mkdir()
    (tmp_path / "pkg").mkdir()
    return tmp_path / "pkg"


def test_each_agents_md_is_counted_as_sent_and_the_one_cut_is_named(package):
    root, nested = words(6_000), words(2_000)
    (package.parent / "AGENTS.md").write_text(root)
    (package / "AGENTS.md").write_text(nested)
    body = f"{words(300)}\n\n--- project-doc ---\n\n{root}\n\n{nested[: 32_768 - len(root)]}"
    assert sizes_of_agents_md(agents_md(body, package)) == {
        "AGENTS.md (global)": about(300, 8),
        "AGENTS.md": about(6_000),
        "pkg/AGENTS.md (cut short)": about(554),
    }


def test_an_agents_md_edited_since_is_counted_as_it_was_sent(package):
    (package / "AGENTS.md").write_text("All new. " * 3_000)
    assert sizes_of_agents_md(agents_md(words(500), package)) == {"AGENTS.md": about(500, 8)}


def test_a_vast_blank_heading_does_not_stall_the_labels():
    label = label_agents_md("# AGENTS.md instructions for " + " " * 2_000_000)
    assert label.source.name == "AGENTS.md"


@pytest.mark.parametrize(
    ("call", "label"),
    [
        ({"name": "shell", "arguments": '{"command": ["bash", "-lc", "make test"]}'}, "make test"),
        ({"name": "exec", "input": 'await tools.exec_command({cmd: "cat a.py"})'}, "read a.py"),
        ({"name": "exec", "input": "await tools.mcp__db__query({})"}, "mcp__db__query"),
        ({"name": "query", "namespace": "mcp__db", "arguments": "{}"}, "mcp__db__query"),
        ({"name": "apply_patch", "input": "*** Add File: a.py\n+x"}, "apply_patch a.py"),
        (
            {"name": "view_image", "arguments": '{"path": "/home/dev/shop/a.png"}'},
            "view_image a.png",
        ),
    ],
)
def test_a_result_is_named_for_its_command_file_or_tool(call, label):
    kind = "custom_tool_call" if "input" in call else "function_call"
    rollout = Rollout().user().item({"type": kind, "call_id": "c"} | call).report(20_000, 20)
    rollout.item({"type": f"{kind}_output", "call_id": "c", "output": words(400)})
    parts = rollout.say().report(20_430, 5).read().parts
    results = {part.label: part.tokens for part in parts if part.category == "tool_results"}
    assert results == {label: about(400, 2)}
