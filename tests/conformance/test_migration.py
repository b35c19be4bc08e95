"""`codex migrate-rollouts` rewrites legacy rollouts, and must change none of their figures."""

from ctxleft import read_session, read_usage

from support.conversation import default_model_only
from support.replies import remote_compaction, say


def figures(user):
    totals, sent = read_usage().totals, user.backend.counted
    assert totals.requests == len(sent)
    assert totals.input_tokens == sum(each.input_tokens for each in sent)
    return [
        (each.session.requests, each.session.inherited_requests, each.reading, each.warnings)
        for each in map(read_session, user.codex.rollouts())
    ]


@default_model_only
def test_a_thread_its_sub_agent_its_fork_and_a_fork_of_that(user):
    user.asks("thread/read")
    user.thread_id = user.call("thread/start", historyMode="legacy")["thread"]["id"]
    user.says("Hello", say())
    user.asks_a_sub_agent()
    user.thread_id = fork = user.asks("thread/fork")["thread"]["id"]
    user.says("Try another way", say())
    user.compacts(remote_compaction())
    user.says("Go on", say())
    user.thread_id = user.asks("thread/fork")["thread"]["id"]
    user.says("And a third", say())
    user.quits()
    before = figures(user)

    for options, count in ((["--thread", fork], 1), ([], 3)):
        result = user.codex.run("migrate-rollouts", "--apply", *options)
        assert f"{count} migrated" in result.stdout
        assert figures(user) == before

    user.says("Go on from there", say())
    user.quits()
    assert figures(user)[:-1] == before[:-1]
