import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxleft import (
    LEGACY_CONTEXT_BASELINE_TOKENS,
    ContextBaseline,
    TokenUsage,
    TokenUsageInfo,
    context_baseline_tokens,
    percent_of_context_window_remaining,
)


def percent(total, subtotal=None):
    usage = TokenUsage(total_tokens=total)
    baseline = None if subtotal is None else ContextBaseline(tool_schema_tokens=subtotal)
    return TokenUsageInfo(usage, usage, 272_000, baseline).percent_of_context_window_remaining()


def test_a_fresh_session_is_full_only_once_its_baseline_is_measured():
    assert TokenUsage(total_tokens=31_200).percent_of_context_window_remaining(272_000) == 93
    assert percent(31_200, subtotal=31_200) == 100


def test_a_subtotal_under_the_constant_reads_as_codex_does():
    assert percent(142_000, subtotal=5_000) == 50


def test_no_baseline_reads_as_codex_does():
    assert context_baseline_tokens(None) == LEGACY_CONTEXT_BASELINE_TOKENS == 12_000
    assert percent(142_000) == 50


@pytest.mark.parametrize("subtotal", [0, 1, 11_999, 12_000, 12_001, 250_000])
def test_the_constant_is_a_floor(subtotal):
    assert context_baseline_tokens(ContextBaseline(subtotal)) == max(subtotal, 12_000)


@pytest.mark.parametrize("subtotal", [272_000, 300_000])
@pytest.mark.parametrize("total", [0, 272_000, 400_000])
def test_a_baseline_that_fills_the_window_leaves_nothing(total, subtotal):
    assert percent(total, subtotal) == 0


@pytest.mark.parametrize(
    ("total", "shown"), [(13_231, 100), (13_233, 99), (31_200, 92), (135_200, 50), (244_000, 6)]
)
def test_the_constant_gives_what_codex_s_footer_shows(total, shown):
    assert TokenUsage(total_tokens=total).percent_of_context_window_remaining(258_400) == shown


@pytest.mark.parametrize(("total", "shown"), [(995, 1), (975, 3), (715, 29), (996, 0)])
def test_halves_round_up(total, shown):
    assert percent_of_context_window_remaining(total, 1_000, 0) == shown


@given(*[st.integers(0, 400_000)] * 4)
def test_using_more_never_leaves_more(total, more, window, baseline):
    before = percent_of_context_window_remaining(total, window, baseline)
    assert 0 <= percent_of_context_window_remaining(total + more, window, baseline) <= before <= 100
