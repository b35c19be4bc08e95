"""Reviewers and sub-agents, which work in threads of their own."""

import json

from support.cli import run_json
from support.counting_backend import ForAgent
from support.replies import say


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
    user.says("Hello", say(reasoning=900))
    user.asks_a_sub_agent()
    user.says("Thanks", say())

    user.conforms()
    user.conforms(thread_id=other_thread(user))

    [child] = run_json("show", user.thread_id)["subagents"]
    by_name = run_json("show", child["agent_name"])
    assert by_name["session"]["id"] == other_thread(user)
    assert by_name["session"]["parent_id"] == user.thread_id
    assert by_name["reading"]["used_tokens"] == child["used_tokens"]
