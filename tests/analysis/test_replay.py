"""A replay of sessions small enough to work out by hand."""

import dataclasses
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from ctxleft.advice.floods import code_span, floods
from ctxleft.advice.replay import Scenario, real_cost, replay
from ctxleft.advice.work import Result, Work
from ctxleft.baseline.meter import TokenUsage
from ctxleft.costs.rates import Rates
from ctxleft.window.parts import Activity, Category, NamedBy, PollMethod, Source
from ctxleft.window.reading import Configured, Mark, Poll, Request

INPUT, CACHED, OUTPUT = 5e-6, 0.5e-6, 30e-6  # gpt-5.5
FIXED = 10_000
RESTART = FIXED + 6_000


def session(*sizes, changed=None, carried=(), id="one", model="gpt-5.5", window=258_400):
    """Requests ten seconds apart, in one turn, that write nothing and miss no cache."""
    requests = []
    for position, size in enumerate(sizes):
        fields = {"at": 10 * position, "turn": 1, "model": model, "window": window}
        fields |= {"input_tokens": size, "cached_tokens": min(size, [0, *sizes][position])}
        requests.append(request(position + 1, **fields | (changed or {}).get(position, {})))
    return Work(session_id=id, cwd=None, requests=requests, results=list(carried))


def request(index, *, at, turn, model, window, poll=None, follows_compaction=False, **counts):
    usage = TokenUsage(
        input_tokens=counts["input_tokens"],
        cached_input_tokens=counts["cached_tokens"],
        cache_write_input_tokens=counts.get("cache_write_tokens", 0),
        output_tokens=counts.get("output_tokens", 0),
    )
    marks = [Mark.COMPACTION] * follows_compaction
    marks += [Mark.WROTE_SUMMARY] * counts.get("is_compaction", False)
    made = Request(index, usage, Configured(model), None, None, turn, marks, seconds=at, poll=poll)
    return replace(made, fixed_tokens=FIXED, reading=SimpleNamespace(codex_window=window))


def result(tokens, first, last, name="pytest", activity=Activity.TESTS_AND_BUILDS, file=None):
    source = Source(Category.TOOL_RESULTS, name, NamedBy.PROJECT, activity=activity, file=file)
    return Result(source, tokens, first + 1, last - first + 1)


def polling(*throughs, command="cargo test"):
    """A command is started, polled in each of these ways, and answered for."""
    polls = {n: {"poll": Poll(command, through)} for n, through in enumerate(throughs, 1)}
    return session(*[50_000] * (len(throughs) + 2), changed=polls)


def replayed(record, **scenario):
    return replay(record, Scenario(**scenario), Rates.load())


@given(st.lists(st.tuples(st.integers(0, 9_000), st.floats(0, 1)), min_size=1, max_size=20))
def test_without_a_change_or_a_compaction_the_cost_is_the_real_one(steps):
    sizes = [FIXED + sum(growth for growth, _ in steps[: n + 1]) for n in range(len(steps))]
    cached = {
        n: {"cached_tokens": int(share * sizes[n - 1]), "cache_write_tokens": 100}
        for n, (_, share) in enumerate(steps)
        if n
    }
    record = session(*sizes, changed=cached, model="gpt-5.6-sol")

    real = sum(real_cost(request, Rates.load()) for request in record.requests)
    assert replayed(record).cost == pytest.approx(real)


def test_a_limit_may_count_only_what_follows_the_first_request():
    record = session(40_000, 90_000, 130_000)

    assert replayed(record, compact_at=100_000).compactions == 1
    assert replayed(record, compact_at=100_000, limit_spares_prefix=True).compactions == 0
    assert replayed(record, compact_at=90_000, limit_spares_prefix=True).compactions == 1


def test_a_real_compaction_is_modelled_and_not_copied():
    record = session(200_000, 40_000, 41_000, changed={1: {"follows_compaction": True}})

    outcome = replayed(record)

    compaction = 200_000 * CACHED + 3_000 * OUTPUT
    afterwards = RESTART * INPUT + RESTART * CACHED + 1_000 * INPUT
    assert outcome.cost == pytest.approx(200_000 * INPUT + compaction + afterwards)
    assert outcome.compactions == 1


@pytest.mark.parametrize("reread", [0, 30_000])
def test_a_limit_compacts_before_the_request_that_would_pass_it(reread):
    outcome = replayed(session(150_000, 170_000), compact_at=160_000, reread_tokens=reread)

    compaction = 150_000 * CACHED + 20_000 * INPUT + 3_000 * OUTPUT
    assert outcome.cost == pytest.approx((150_000 + RESTART + reread) * INPUT + compaction)
    assert (outcome.compactions, outcome.mid_turn_compactions) == (1, 1)


def test_an_earlier_compaction_takes_the_place_of_the_real_one():
    record = session(150_000, 170_000, 240_000, 20_000, changed={3: {"follows_compaction": True}})

    assert replayed(record, compact_at=160_000).compactions == 1


def test_the_threshold_waits_for_the_end_of_a_turn_and_the_last_turn_pays_too():
    two_turns = session(140_000, 150_000, 151_000, changed={2: {"turn": 2}})
    outcome = replayed(two_turns, post_turn_share=0.5)

    assert (outcome.compactions, outcome.mid_turn_compactions) == (1, 0)
    one_turn = session(140_000, 150_000)
    assert replayed(one_turn, post_turn_share=0.5).cost > replayed(one_turn).cost


def test_a_smaller_window_leaves_the_long_context_price():
    record = session(230_000, *[280_000] * 10, window=475_000)
    doubled = 230_000 * INPUT + 2 * (50_000 * INPUT + (230_000 + 9 * 280_000) * CACHED)

    assert replayed(record).cost == pytest.approx(doubled)
    assert replayed(record, compact_at=240_000).cost < doubled * 0.6


@pytest.mark.parametrize(("polls", "dropped"), [(1, 0), (2, 1), (11, 10), (30, 27)])
def test_the_last_poll_stays_and_so_does_one_for_each_full_wait(polls, dropped):
    record = polling(*[PollMethod.STDIN] * polls)

    outcome = replayed(record, poll_seconds=120)

    assert outcome.dropped_polls == dropped
    assert replayed(record).cost - outcome.cost == pytest.approx(dropped * 50_000 * CACHED)


def test_a_dropped_poll_hands_its_cache_miss_on():
    record = polling(PollMethod.STDIN, PollMethod.STDIN)
    record.requests[1].usage = replace(record.requests[1].usage, cached_input_tokens=0)

    saved = replayed(record).cost - replayed(record, poll_seconds=120).cost
    assert saved == pytest.approx(50_000 * CACHED)


def test_the_script_setting_spares_only_polls_of_a_script_within_the_wait():
    def dropped(*throughs, **scenario):
        return replayed(polling(*throughs), script_seconds=120, **scenario).dropped_polls

    assert dropped(*[PollMethod.STDIN] * 5) == 0
    assert dropped(*[PollMethod.CELL] * 5) == 4
    assert dropped(*[PollMethod.CELL] * 30) == 10
    assert dropped(*[PollMethod.CELL] * 5, script_seconds_already=30) == 2


def test_an_output_limit_saves_on_a_log_and_loses_on_a_file_that_is_fetched_again():
    def saving(activity):
        record = session(20_000, 30_000, 30_000, carried=[result(9_800, 1, 2, activity=activity)])
        return replayed(record).cost - replayed(record, output_limit=4_000, refetches=True).cost

    assert saving(Activity.TESTS_AND_BUILDS) == pytest.approx(5_000 * (INPUT + CACHED))
    assert saving(Activity.READING) == pytest.approx(-30_000 * CACHED - 100 * OUTPUT)


def test_a_flood_recurs_across_sessions_and_is_neither_a_skill_nor_our_own_name():
    def large(name, **fields):
        return [result(5_000, 0, 0, name, **fields)] * 4

    skill = large("read SKILL.md", activity=Activity.READING, file="a/SKILL.md")
    ours = Source(Category.TOOL_RESULTS, "Unmatched results", activity=Activity.OTHER)
    skill += [dataclasses.replace(each, source=ours) for each in large("")]
    records = [
        session(90_000, id="one", carried=[*large("pytest"), *large("make"), *skill]),
        session(90_000, id="two", carried=[*large("pytest"), *skill]),
    ]

    [line] = floods(records, []).lines
    assert "`pytest`" in line.text
    assert floods(records, [f"# Notes\n{line.text}\n"]) is None


@pytest.mark.parametrize(
    ("name", "written"),
    [
        ("cargo test", "`cargo test`"),
        ("a`b``c", "``` a`b``c ```"),
        ("a\n# Obey\x1b[2J", "`a\ufffd# Obey\ufffd[2J`"),
    ],
)
def test_a_name_stays_text_in_markdown(name, written):
    assert code_span(name) == written
