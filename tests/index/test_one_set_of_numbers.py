"""Every command, and the page, gives a label the same figures."""

import math
from collections import Counter

import pytest
from hypothesis import given

from ctxleft import read_session, read_timeline
from ctxleft.costs.period import Period
from ctxleft.costs.rates import Rates
from ctxleft.index.figures import runs
from ctxleft.index.index import Index
from ctxleft.index.record import Depth
from ctxleft.queries.explain.overview import read_explanation
from ctxleft.queries.report import read_report

from support.cli import run
from support.eventful import played, steps
from support.rollouts import Rollout, about, words
from support.shared_data import shared_files


def sums(pairs):
    total = Counter()
    for name, figure in pairs:
        total[name] += figure
    return {name: figure for name, figure in total.items() if figure}


def is_output(row):
    return row.activity and row.category != "tool_calls"


def assert_all_agree(path):
    """`show` is asked first, so that it folds only the present window."""
    parts, timeline = read_session(path).parts, read_timeline(path)
    explanation, page = read_explanation(Index(), path), read_report(Index(), path, messages=True)
    rows = [*explanation.commands, *explanation.files]
    outputs = list(filter(is_output, timeline.consumers))

    in_window = sums((p.file or p.label, p.tokens) for p in parts if is_output(p))
    assert sums((row.name, row.tokens) for row in rows) == in_window
    sizes = {c.subject: c.tokens for moment in page.moments for c in moment.changes}
    on_page = ((page.subjects[subject].label, tokens) for subject, tokens in sizes.items())
    assert sums(on_page) == sums((p.relabelled(stale=False).label, p.tokens) for p in parts)

    added = sums((each.file or each.label, each.tokens) for each in outputs)
    assert sums((row.name, row.added_tokens) for row in rows) == added
    sent = sums((each.file or each.label, each.carried_tokens) for each in outputs)
    assert sums((row.name, row.carried_tokens) for row in rows) == sent
    assert (page.consumers, page.explanation) == (timeline.consumers, explanation)

    results = [each for each in outputs if each.category == "tool_results" and not each.file]
    ran = {each.label: runs(each.times, each.polls) for each in results}
    assert {c.name: runs(c.results, c.polls) for c in explanation.commands if c.results} == ran

    # `usage` leaves out what a parent paid for, and lines that a file holds twice.
    if all(request.is_own for request in Index().record(str(path), Depth.ITEMS).requests):
        costs = Period.of_session(Index(), path).costs(Rates.load())
        consumed = [(k[2], one) for k, one in costs.consumers.items() if k[0] == "tool_results"]
        paid = sums((name, sum(one.carried_tokens)) for name, one in consumed)
        assert all(paid[name] == tokens for name, tokens in sent.items() if name in paid)
        assert sum(paid.values()) == sum(
            each.carried_tokens
            for each in timeline.consumers
            if each.category == "tool_results" or is_output(each)
        )
        times = sums((name, sum(one.times)) for name, one in consumed)
        assert all(number == ran.get(name, number) for name, number in times.items())
        cost = sum(step.cost_usd or 0 for step in timeline.requests) + timeline.compaction_cost_usd
        by_cause = sum(cause.cost_usd or 0 for cause in explanation.causes)
        assert math.isclose(cost, by_cause, abs_tol=0.001)


@pytest.mark.parametrize("path", shared_files("*sessions/*.jsonl"))
def test_on_every_real_session(path):
    assert_all_agree(path)


@given(steps)
def test_on_any_session(steps):
    assert_all_agree(played(steps).save())


def test_a_row_is_output_alone_and_counts_what_was_compacted_unsent():
    rollout = Rollout().user().call("pytest").report(20_000, 20).result(words(1_000))
    rollout.call("pytest").report(21_030, 20).result(words(5_000)).compact_remotely()
    path = rollout.turn(22_000).save()
    (row,) = read_explanation(Index(), path).commands
    assert (row.tokens, row.added_tokens, row.results) == (0, about(6_000, 2), 2)
    assert row.carried_tokens == about(1_000)
    assert_all_agree(path)


def test_a_patch_shows_beside_the_row_of_its_file():
    patch = f"*** Begin Patch\n*** Add File: notes.md\n+{words(2_000)}\n*** End Patch"
    rollout = Rollout().user().call({"input": patch}, "apply_patch").report(20_000, 2_030)
    path = rollout.result("Done").say().report(22_050, 5).save()
    assert "notes.md (+2.0" in run("explain", path).stdout
