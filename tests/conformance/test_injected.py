"""What Codex, a hook or a client adds again and again is conversation, not fixed cost."""

import json
import shlex

from support.conversation import default_model_only
from support.replies import remote_compaction, say


def hook(answer, *, unless="false"):
    command = f"{unless} || echo {shlex.quote(json.dumps(answer))}"
    return [{"hooks": [{"type": "command", "command": command}]}]


def context_hook(event, text):
    return hook({"hookSpecificOutput": {"hookEventName": event, "additionalContext": text}})


def conversation_named(word, snapshot):
    return [part for part in snapshot.parts if word in part.label.lower() and not part.fixed]


def test_a_goal_that_takes_several_turns(user):
    user.says("Hello", say())
    work = [reply for _ in range(3) for reply in (user.command("git status"), say("Not yet."))]
    done = user.tool("update_goal", {"status": "complete"})
    user.asks("thread/goal/set", *work, done, say(), objective="Make the tests pass")
    user.waits(turns=4)

    assert conversation_named("goal", user.conforms())


def test_hooks_at_the_start_the_prompt_each_tool_and_the_stop(user):
    once = """grep -q '"stop_hook_active":true'"""
    user.codex.configure(
        hooks={
            "SessionStart": context_hook("SessionStart", "The build is green."),
            "UserPromptSubmit": context_hook("UserPromptSubmit", "The branch is main."),
            "PostToolUse": context_hook("PostToolUse", "The linter found nothing."),
            "Stop": hook({"decision": "block", "reason": "Run the tests first."}, unless=once),
        }
    )
    user.trusts_hooks()
    user.says("Tidy up", user.command("git status"), say(), say("They pass."))
    user.says("Once more", user.command("git status"), say(), say("They still pass."))

    assert conversation_named("hook", user.conforms())


@default_model_only
def test_context_from_a_client_with_each_message(user):
    for name in ("parser.py", "lexer.py", "README.md"):
        context = {
            "editor": {"kind": "application", "value": f"The open file is {name}."},
            "page": {"kind": "untrusted", "value": f"A web page about {name}."},
        }
        user.says("Explain this", say(), additionalContext=context)

    user.conforms()


def test_a_command_left_running(user):
    serve = {"cmd": "sleep 5", "login": False, "yield_time_ms": 250}
    user.says("Start the server", user.tool("exec_command", serve), say())
    user.says("Is it up?", say())
    user.says("Thanks", say())

    user.conforms()


@default_model_only
def test_context_from_a_start_hook_returns_after_a_compaction(user):
    user.codex.configure(hooks={"SessionStart": context_hook("SessionStart", "It builds.")})
    user.trusts_hooks()
    user.says("Hello", say())
    user.compacts(remote_compaction())
    user.says("Go on", say())
    user.says("Thanks", say())

    user.conforms()


@default_model_only
def test_a_shell_command_of_the_users_own(user):
    user.says("Hello", say())
    user.asks("thread/shellCommand", command="git status")
    user.waits()
    user.says("What does that mean?", say())

    assert conversation_named("shell", user.conforms())
