"""Reviewers and sub-agents, which work in threads of their own."""

import json

from support.cli import run_json
from support.counting_backend import ForAgent
from support.replies import call_tool, say


def other_thread(user):
    [thread_id] = {each.thread_id for each in user.backend.counted} - {user.thread_id}
    return thread_id


def test_a_review(user):
    verdict = {
        "findings": [],
        "overall_correctness": "patch is correct",
        "overall_explanation": "Nothing has changed.",
        "overall_confidence_score": 0.9,
    }
    review = ForAgent(user.command("git diff")), ForAgent(say(json.dumps(verdict)))
    user.says("Hello", say())
    user.asks("review/start", *review, target={"type": "uncommittedChanges"})
    user.waits()
    user.says("Good", say())

    user.conforms()
    user.conforms(thread_id=other_thread(user))


def test_a_sub_agent_that_inherits_the_conversation(user):
    user.codex.configure(features={"multi_agent_v2": True})  # Code mode has it already.
    task = {"task_name": "reader", "message": "See what has changed."}
    user.says("Hello", say(reasoning=900))
    user.starts_turn(
        "Ask a sub-agent what has changed",
        call_tool("spawn_agent", task, namespace="collaboration"),
        ForAgent(user.command("until test -e go; do sleep 0.05; done")),
        ForAgent(say("Nothing has.")),
        call_tool("wait_agent", {"timeout_ms": 60_000}, namespace="collaboration"),
        say(),
    )
    # The sub-agent is held until its parent waits, or its answer could come before that.
    user.sees("collabAgentToolCall")
    (user.codex.project / "go").touch()
    user.waits()
    user.says("Thanks", say())

    user.conforms()
    user.conforms(thread_id=other_thread(user))

    [child] = run_json("show", user.thread_id)["subagents"]
    by_name = run_json("show", child["agent_name"])
    assert by_name["session"]["id"] == other_thread(user)
    assert by_name["session"]["parent_id"] == user.thread_id
    assert by_name["reading"]["used_tokens"] == child["used_tokens"]
