"""Changes of model, effort and mode."""

from support.conversation import CLASSIC_MODEL, DEFAULT_MODEL, default_model_only
from support.replies import call_tool, remote_compaction, say


def test_the_suite_knows_which_model_is_the_default(codex):
    codex.exec("Hello", say())

    assert codex.backend.scripted_requests[0].body["model"] == DEFAULT_MODEL


def test_a_change_of_effort(user):
    user.says("Hello", say(), effort="low")
    user.says("Think harder", say(reasoning=900), effort="high")
    user.says("Thanks", say(), effort="low")

    user.conforms()


@default_model_only
def test_a_change_to_another_model_in_code_mode(user):
    user.says("Hello", say(reasoning=900))
    user.says("Your turn", say(), model="gpt-6.2-sol")
    user.says("Thanks", say())

    user.conforms(setup_changes_at=[2])


def test_a_change_between_code_mode_and_classic_tools(user):
    other = CLASSIC_MODEL if user.in_code_mode else DEFAULT_MODEL
    user.says("Hello", say(reasoning=900))
    user.says("Your turn", remote_compaction(), say(), model=other)
    user.says("Thanks", say())

    # No rollout holds classic tools, so only the next count shows what came or went with them.
    user.conforms(setup_changes_at=[2], unpredictable=[2])


def test_plan_mode_with_a_question(user):
    def mode(name):
        return {"mode": name, "settings": {"model": user.model}}

    options = [{"label": name, "description": f"Use {name}."} for name in ("TOML", "JSON")]
    question = {"id": "format", "header": "Format", "question": "Which one?", "options": options}
    ask = call_tool("request_user_input", {"questions": [question]})
    plan = say("<proposed_plan>\nRead the TOML, then test it.\n</proposed_plan>")
    user.says("Hello", say())
    user.starts_turn("Plan a config file", ask, plan, collaborationMode=mode("plan"))
    asked = user.wait_for("item/tool/requestUserInput")
    user.answers(asked, {"answers": {"format": {"answers": ["TOML"]}}})
    user.waits()
    user.says("Build it", say(), collaborationMode=mode("default"))
    user.says("Thanks", say())

    user.conforms(setup_changes_at=[2, 4])


@default_model_only
def test_a_resume_after_agents_md_has_changed(user):
    (user.codex.project / "AGENTS.md").write_text("Keep modules small.\n")
    user.says("Hello", say())
    user.quits()
    (user.codex.project / "AGENTS.md").write_text("Keep modules small, and test each.\n")
    user.says("Go on", say())
    user.says("Thanks", say())

    user.conforms(setup_changes_at=[2])
