"""The real Codex compacts when we said it was due, and not a token sooner."""

import pytest

from ctxleft import read_session

from support.replies import remote_compaction, say

DEFAULT_LIMIT = 244_800


@pytest.fixture(autouse=True)
def same_config(codex, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", str(codex.codex_home))


def reading(codex):
    return read_session(codex.rollouts()[-1]).reading


def kinds(codex):
    return [request.kind for request in codex.backend.scripted_requests]


def walk_up_to(total, codex):
    """Stop one token short of `total`, then reach it."""
    codex.resume("Nearly", say(total=total - 1))
    assert reading(codex).tokens_until_compaction == 1
    codex.resume("There", say(total=total))
    assert reading(codex).tokens_until_compaction == 0
    assert "compaction" not in kinds(codex)
    codex.resume("Beyond", remote_compaction(total=total), say(total=21_000))
    assert kinds(codex)[-2:] == ["compaction", "turn"]


def test_a_configured_limit(codex):
    codex.configure(model_auto_compact_token_limit=60_000)
    codex.exec("Hello", say(total=20_000))

    walk_up_to(60_000, codex)


def test_a_threshold_for_the_end_of_a_turn(codex):
    codex.configure(model_post_turn_compact_threshold_percent=50)
    codex.exec("Nearly", say(total=129_199))
    assert reading(codex).tokens_until_compaction == 1

    codex.resume("There", say(total=129_200), remote_compaction(total=129_200))

    assert kinds(codex) == ["turn", "turn", "compaction"]


def test_reasoning_that_the_server_counted_is_not_added(codex):
    codex.exec("Think hard", say(total=60_000, reasoning=30_000))

    walk_up_to(DEFAULT_LIMIT, codex)


def test_earlier_reasoning_brings_it_forward(codex):
    codex.configure(model="gpt-5.5")
    codex.exec("Think hard", say(total=60_000, reasoning=30_000))
    codex.resume("Thanks", say(total=61_000))
    due_at = 61_000 + reading(codex).tokens_until_compaction

    assert due_at < DEFAULT_LIMIT - 20_000
    walk_up_to(due_at, codex)
