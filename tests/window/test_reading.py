import pytest

from support.rollouts import Rollout, about, agents_md, message, tokens_in, tool, words

BASES = ["complete", "subtotal", "constant"]


def with_subtotal(tokens):
    """A rollout that holds its tools, and measures exactly this at four bytes a token."""
    rollout = Rollout(window=272_000, instructions="abc " * (tokens - 9))
    return rollout.tools({"type": "function", "name": "shell"})


def figures(rollout, **options):
    reading = rollout.read(**options).reading
    return reading.used_tokens, reading.baseline_basis, reading.percent_left


def test_a_fresh_session_is_full_when_measured_and_not_by_the_constant():
    rollout = with_subtotal(31_200).turn(31_200)
    assert rollout.read().context_baseline.fixed_tokens() == 31_200
    assert figures(rollout) == (31_200, "complete", 100)
    assert figures(rollout, baseline="subtotal") == (31_200, "subtotal", 100)
    assert figures(rollout, baseline="constant") == (31_200, "constant", 93)
    assert rollout.read().reading.codex_percent_left == 93


def test_a_subtotal_has_a_floor_and_the_complete_cost_has_none():
    rollout = with_subtotal(2_000).turn(5_000)
    assert rollout.read(baseline="subtotal").reading.baseline_tokens == 12_000
    assert rollout.read().reading.baseline_tokens == about(5_000, 2)


def test_a_rollout_without_its_tools_has_no_subtotal():
    snapshot = Rollout().turn(30_000).read(baseline="subtotal")
    assert (snapshot.context_baseline, snapshot.reading.baseline_basis) == (None, "constant")


def test_a_redefined_tool_pays_twice_but_counts_once():
    rollout = Rollout().tools(tool("read", words(400)), tool("write")).turn(20_000)
    before = rollout.read().context_baseline
    after = rollout.tools(tool("read", "x" * 4_000)).turn(21_000).read().context_baseline
    assert before.tool_count == after.tool_count == 2
    assert after.tool_schema_tokens - before.tool_schema_tokens == about(1_025)


@pytest.mark.parametrize("basis", ["subtotal", "constant"])
def test_codex_s_estimate_after_a_compaction_is_read_against_the_constant(basis):
    rollout = with_subtotal(30_000).turn(200_000).compact_remotely().estimate(105_000)
    assert figures(rollout, baseline=basis) == (105_000, "constant", 64)
    assert rollout.read().context_baseline is None


@pytest.mark.parametrize("basis", BASES)
def test_a_local_compaction_s_own_request_is_read_against_the_constant(basis):
    rollout = with_subtotal(30_000).turn(31_000).compact_locally(240_000).estimate(9_000)
    assert figures(rollout, baseline=basis, request=2) == (240_000, "constant", 12)
    assert rollout.read(request=2).context_baseline is None


def test_a_request_that_fails_leaves_the_previous_usage_and_baseline():
    rollout = with_subtotal(30_000).turn(31_000)
    before = rollout.read(baseline="subtotal")
    after = rollout.tools(tool("more", words(900))).user().event("error").read(baseline="subtotal")
    assert after.context_baseline == before.context_baseline
    assert after.reading.used_tokens == 31_000


@pytest.mark.parametrize(("number", "total"), [(1, 31_000), (2, 90_000), (3, 240_000), (4, 33_000)])
@pytest.mark.parametrize("basis", BASES)
def test_the_basis_moves_neither_reported_usage_nor_the_compaction(basis, number, total):
    rollout = with_subtotal(30_000).turn(31_000).turn(90_000).compact_locally(240_000).turn(33_000)
    reading = rollout.read(baseline=basis, request=number).reading
    assert (reading.used_tokens, reading.compacts_at) == (total, pytest.approx(257_684, abs=1))


@pytest.mark.parametrize(("version", "window"), [("0.177.3", 258_400), ("0.45.0", 272_000)])
def test_codex_compacts_at_nine_tenths_of_the_raw_window(version, window):
    rollout = Rollout(cli_version=version, window=window).turn(20_000)
    assert rollout.read().reading.compacts_at == 244_800


def test_the_last_request_fills_the_window_not_the_sum_of_all():
    rollout = Rollout()
    for _ in range(10):
        rollout.turn(27_000)
    assert figures(rollout) == (27_000, "complete", 100)


def test_before_any_usage_there_is_no_reading():
    snapshot = Rollout().user().event("token_count", info=None).read()
    assert (snapshot.reading, snapshot.parts, snapshot.warnings) == (None, [], [])


def test_without_a_window_the_counts_stand_and_the_percentages_are_null():
    snapshot = Rollout(window=None).turn(20_000, words(500)).read()
    reading = snapshot.reading
    assert (reading.used_tokens, tokens_in(snapshot.parts, "user")) == (20_000, about(500))
    assert reading.percent_left is reading.codex_percent_left is reading.compacts_at is None


@pytest.mark.parametrize("basis", BASES)
@pytest.mark.parametrize("turns", [1, 20], ids=["short", "spent more than a window"])
def test_an_overflow_leaves_nothing(basis, turns):
    rollout = Rollout()
    for _ in range(turns):
        rollout.turn(20_000)
    snapshot = rollout.user().overflow().read(baseline=basis)
    reading = snapshot.reading
    assert (reading.used_tokens, reading.used_basis) == (258_400, "overflow")
    assert reading.percent_left == 0
    assert tokens_in(snapshot.parts, "unexplained") == about(238_400, turns)


def test_a_compaction_ends_an_overflow():
    rollout = Rollout().turn(20_000).user().overflow().compact_remotely().estimate(3_000)
    reading = rollout.read().reading
    assert (reading.used_basis, reading.percent_left) == ("estimated", 100)


@pytest.mark.parametrize("report_first", [True, False])
def test_what_arrived_since_the_last_report_is_pending(report_first):
    rollout = Rollout().user().call("cat notes.txt")
    if report_first:
        rollout.report(20_000, 20).result(words(3_000))
    else:
        rollout.result(words(3_000)).report(20_000, 20)
    snapshot = rollout.read()
    assert (snapshot.reading.used_tokens, snapshot.reading.pending_tokens) == (20_020, about(3_000))
    assert tokens_in(snapshot.parts, "tool_results") == 0


@pytest.mark.parametrize("resent", ["not yet", "in the new history", "with the next turn"])
def test_after_a_compaction_the_fixed_cost_is_carried_over_once(resent):
    rules = message("user", agents_md(words(4_000)))
    rollout = Rollout().item(rules).turn(60_000, words(40_000))
    fixed = rollout.read().reading.baseline_tokens
    kept = [message("user", words(700)), *([rules] if resent == "in the new history" else [])]
    rollout.compact(*kept).estimate(1_234)
    if resent == "with the next turn":
        rollout.item(rules)
    reading = rollout.read().reading
    assert (reading.used_basis, reading.baseline_basis) == ("estimated", "complete")
    assert (reading.baseline_tokens, reading.used_tokens) == (fixed, about(fixed + 700))
    assert rollout.read(baseline="constant").reading.used_tokens == 1_234
