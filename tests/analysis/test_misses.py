import pytest

from ctxleft.costs.misses import Miss, MissReason, miss_between
from ctxleft.costs.rates import Rates
from ctxleft.index.index import Index
from ctxleft.index.record import Depth

from support import replies
from support.app_server import AppServerClient
from support.rollouts import Rollout


def requests_in(path):
    return Index().record(str(path), Depth.ITEMS).requests


def second_miss(cached=0, at="2026-01-05T10:04:59Z", size=31_000, **context):
    rollout = Rollout().user().say().report(30_000).user()
    rollout.line("turn_context", context).say().report(size, cached=cached)
    rollout.lines[-1]["timestamp"] = at
    return miss_between(*requests_in(rollout.save()))


@pytest.mark.parametrize(
    ("before", "reason"),
    [
        ({}, MissReason.UNKNOWN),
        ({"at": "2026-01-05T10:05:00Z"}, MissReason.IDLE),
        ({"at": "2026-01-05T11:00:00Z", "model": "gpt-5.4"}, MissReason.MODEL_CHANGE),
        ({"effort": "high"}, MissReason.EFFORT_CHANGE),
        ({"at": "soon"}, MissReason.UNKNOWN),
    ],
)
def test_a_miss_is_put_down_to_what_came_before_it(before, reason):
    assert second_miss(cached=4_000, **before) == Miss(26_000, reason)


def test_only_what_was_sent_before_can_be_missed():
    assert second_miss(cached=30_000) is None
    assert second_miss(cached=1_000, size=20_000).tokens == 19_000


def test_rounding_is_no_large_miss():
    assert not second_miss(cached=30_000 - 2_047).is_large
    assert second_miss(cached=30_000 - 2_048).is_large


def test_a_new_history_misses_nothing():
    first, second = requests_in(Rollout().turn(30_000).compact_remotely().turn(9_000).save())
    assert miss_between(None, first) is None
    assert miss_between(first, second) is None


def test_real_codex_records_effort_fast_mode_and_cache_writes(codex):
    codex.configure(model="gpt-5.6-sol")
    details = {"cached_tokens": 4_000, "cache_write_tokens": 6_000}
    counts = {"input_tokens": 20_000, "output_tokens": 100, "total_tokens": 20_100}
    usage = counts | {"input_tokens_details": details}
    with AppServerClient([codex.binary, "app-server"], codex) as client:
        client.open_thread(serviceTier="priority")
        client.turn(replies.say(usage=usage), effort="high")
        client.turn(replies.say(total=20_200), serviceTier=None, effort="low")
    fast, usual = requests_in(codex.rollouts()[0])
    assert (fast.effort, fast.service_tier, fast.usage.cache_write_input_tokens) == (
        "high",
        "priority",
        6_000,
    )
    assert (usual.effort, usual.service_tier) == ("low", "default")
    assert Rates.load().cost_of(fast) == pytest.approx(2 * (0.05 + 0.002 + 0.0375 + 0.003))
    assert usual.predictable, "neither setting measures the fixed cost anew"
    assert miss_between(fast, usual).likely_reason is MissReason.EFFORT_CHANGE
