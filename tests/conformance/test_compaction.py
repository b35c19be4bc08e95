"""Each way in which Codex makes room.

A real server's encrypted summary can only be estimated. This backend makes the same estimate,
so an exact prediction after a remote compaction shows that all around the summary is right.
"""

import pytest

from support.conversation import default_model_only, tokens_in
from support.replies import call_tool, local_compaction, remote_compaction, say

LIMIT = 15_000


@pytest.fixture(params=["remote", "local"])
def summary(request, user):
    if request.param == "remote":
        return remote_compaction()
    user.codex.use_custom_provider()
    return local_compaction()


def check(user, summary, *, written_by):
    kinds = [request.kind for request in user.backend.scripted_requests]
    assert kinds.index("compaction") + 1 == written_by
    if summary.items[0]["type"] == "compaction":
        snapshot = user.conforms()
    else:
        # The request for a local summary has no tools, and its prompt is in no rollout.
        # So it alone is not predicted, and what it leaves unexplained must go with it.
        snapshot = user.conforms(unpredictable=[written_by], local_summary_at=written_by)
    assert tokens_in("summary", snapshot) > 0
    assert tokens_in("tool_results", snapshot) == 0


def test_a_manual_compaction(user, summary):
    user.says("What is here?", user.command("git status", reasoning=900), say())
    user.compacts(summary)
    user.says("Go on", say())
    user.says("Thanks", say())

    check(user, summary, written_by=3)


def test_a_compaction_in_mid_turn(user, summary):
    user.codex.configure(model_auto_compact_token_limit=LIMIT)
    user.says("Hello", say())
    user.says("Count a long way", user.command("seq 60000"), summary, say())
    user.says("Thanks", say())

    check(user, summary, written_by=3)


def test_a_compaction_before_a_turn(user, summary):
    user.codex.configure(model_auto_compact_token_limit=LIMIT)
    user.says("Write at length", user.command("git status"), say("More words. " * 5_000))
    user.says("Go on", summary, say())
    user.says("Thanks", say())

    check(user, summary, written_by=3)


def test_a_compaction_after_a_turn(user, summary):
    user.codex.configure(model_post_turn_compact_threshold_percent=8)
    user.says("Write at length", user.command("git status"), say("More words. " * 5_000), summary)
    user.says("Go on", say())
    user.says("Thanks", say())

    check(user, summary, written_by=3)


def test_the_token_budget_starts_a_new_window_with_no_summary(user):
    user.codex.configure(features={"token_budget": True})
    user.says("What is here?", user.command("git status"), say())
    user.says("Start afresh", call_tool("new_context", {}), say())
    user.says("Thanks", say())

    # The new window's opening note gains a line that names the window before it.
    snapshot = user.conforms(setup_changes_at=[4])

    assert tokens_in("tool_results", snapshot) == 0
    assert [part for part in snapshot.parts if part.category == "summary"] == []


@default_model_only
def test_a_token_budget_that_runs_out(user):
    user.codex.configure(features={"token_budget": True}, model_auto_compact_token_limit=LIMIT)
    user.says("Hello", say())
    user.says("Write at length", say("More words. " * 15_000))
    user.says("Go on", say())
    user.says("Thanks", say())

    assert tokens_in("assistant", user.conforms(setup_changes_at=[3])) < 100
