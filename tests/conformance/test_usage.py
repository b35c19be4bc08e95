"""`usage` counts each request that real Codex sent, once, whichever rollouts hold it."""

from ctxleft import read_usage

from support.replies import local_compaction, remote_compaction, say


def requests_by_cause(user):
    user.quits()
    usage, sent = read_usage(), user.backend.counted
    assert usage.totals.requests == len(sent)
    assert usage.totals.input_tokens == sum(each.input_tokens for each in sent)
    return {each.cause: each.requests for each in usage.causes}


def test_a_remote_compaction_and_a_fork(user):
    user.says("What is here?", user.command("git status"), say())
    user.compacts(remote_compaction())
    user.says("Go on", say())
    user.thread_id = user.asks("thread/fork")["thread"]["id"]
    user.says("Try another way", say())

    assert requests_by_cause(user)["compaction"] == 1


def test_a_local_compaction(user):
    user.codex.use_custom_provider()
    user.says("Hello", say())
    user.compacts(local_compaction())
    user.says("Go on", say())

    assert requests_by_cause(user)["compaction"] == 1


def test_a_revert(user):
    user.says("Hello", say())
    user.says("A wrong turn", user.command("git status"), say())
    user.asks("thread/revert", beforeTurnId=user.turn_id)
    user.says("A better one", say())

    assert requests_by_cause(user)["output"] == 4
    assert len(user.codex.rollouts()) == 2


def test_a_poll(user):
    user.says("Wait", user.tool("write_stdin", {"session_id": 7, "chars": ""}), say())

    assert requests_by_cause(user)["waiting"] == 1
