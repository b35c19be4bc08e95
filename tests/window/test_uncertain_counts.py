"""Counts that do not mean what they seem to: searches, gateways and other tokenizers."""

import pytest

from support.rollouts import Rollout, about, message, tokens_in, usage, words

FIXED = 16_000


def searched_first():
    """The first request finds 9,000 tokens, of which its own count holds 3,000."""
    rollout = Rollout().user().search().call("ls").report(FIXED + 3_000, 40)
    return rollout.result("ok").say().report(FIXED + 9_060, 5)


def test_a_search_in_the_first_request_is_not_taken_for_fixed_cost():
    snapshot = searched_first().read()
    assert (snapshot.reading.baseline_basis, snapshot.reading.baseline_tokens) == (
        "constant",
        12_000,
    )
    assert snapshot.warning_codes == ["search_in_first_request"]
    assert [part.basis for part in snapshot.parts if part.category == "hidden"] == ["estimated"]
    assert tokens_in(snapshot.parts, "unexplained") == about(0)


def test_the_turn_that_drops_the_results_shows_the_fixed_cost():
    snapshot = searched_first().turn(FIXED + 80).read()
    assert snapshot.reading.baseline_basis == "complete"
    assert snapshot.reading.baseline_tokens == about(FIXED, 3)
    assert not snapshot.warnings


def test_a_turn_that_keeps_the_results_does_not():
    assert searched_first().turn(FIXED + 9_080).read().reading.baseline_basis == "constant"


def test_a_compaction_ends_the_doubt_too():
    reading = searched_first().compact_remotely().turn(FIXED + 180).read().reading
    assert (reading.baseline_basis, reading.baseline_tokens) == ("complete", about(FIXED, 3))


@pytest.mark.parametrize("recorded", [False, True])
def test_a_gateway_that_reports_no_input_gets_our_own_count(recorded):
    rollout = Rollout().user()
    for number in range(5):
        rollout.call("cat log").report(0, 20, response_id=f"r{number}" if recorded else None)
        rollout.result(words(9_000))
    snapshot = rollout.say().report(0, 5).read()
    assert (snapshot.reading.used_basis, snapshot.session.requests) == ("estimated", 6)
    assert snapshot.reading.used_tokens == about(46_000, 12)
    assert snapshot.warning_codes == ["no_input_count"]
    assert tokens_in(snapshot.parts, "unexplained") == about(0)


def test_a_total_alone_counts_the_items_once():
    snapshot = Rollout().user(words(20_000)).say().estimate(21_300).read()
    assert (snapshot.reading.used_tokens, snapshot.reading.pending_tokens) == (21_300, 0)
    assert tokens_in(snapshot.parts, "user") == about(20_000)
    assert snapshot.warning_codes == ["only_a_total"]


def test_an_estimate_after_an_interrupted_answer_is_no_request():
    rollout = Rollout().turn(20_000).user().say().event("turn_aborted").estimate(900).roll_back()
    snapshot = rollout.read()
    assert (snapshot.session.requests, snapshot.warnings) == (1, [])


@pytest.mark.parametrize("recorded", [False, True])
def test_an_incomplete_response_is_one_request_with_its_own_usage(recorded):
    rollout = Rollout().turn(20_000).user().think()
    rollout.report(20_010, 3_000, 3_000, response_id="cut" if recorded else None)
    rollout.lines[-1]["payload"]["info"]["last_token_usage"] = usage(19_995, 5)
    snapshot = rollout.read()
    assert (snapshot.session.requests, snapshot.reading.used_tokens) == (2, 23_010)


def test_a_reset_leaves_no_summary():
    setting = message("user", "<environment_context>here</environment_context>")
    parts = Rollout().turn(20_000).compact(setting).turn(20_050).read().parts
    assert "summary" not in {part.category for part in parts}


def test_no_part_is_called_counted_without_the_models_tokenizer():
    rollout = Rollout(model="qwen3-coder").inject("<permissions instructions>Ask first.")
    snapshot = rollout.turn(6_000).turn(6_300, words(200)).read()
    assert "counted" not in {part.basis for part in snapshot.parts}
    assert snapshot.warning_codes == ["unknown_tokenizer"]
