import msgspec
import pytest

from ctxleft import ContextBaseline, Meter, TokenUsage, TokenUsageInfo

MEASURED = ContextBaseline(5_000, 25_000, 0, tool_count=40)
LARGER = ContextBaseline(5_000, 60_000, 0, tool_count=90)


def used(total):
    return TokenUsage(input_tokens=total, total_tokens=total)


@pytest.fixture
def meter():
    meter = Meter()
    meter.stage(MEASURED)
    meter.publish(used(200_000), 272_000)
    return meter


def test_nothing_is_published_before_any_usage():
    meter = Meter()
    meter.stage(MEASURED)
    assert meter.info is None


def test_a_staged_baseline_waits_for_its_own_usage(meter):
    meter.stage(LARGER)
    assert meter.info.context_baseline == MEASURED
    assert meter.publish(used(240_000)).context_baseline == LARGER


def test_a_failed_request_publishes_nothing(meter):
    before = meter.info
    meter.stage(LARGER)
    meter.discard()
    assert meter.info == before
    assert meter.publish(used(210_000)).context_baseline is None


def test_an_estimate_is_read_against_the_constant(meter):
    info = meter.withhold(105_000)
    assert info.context_baseline is None
    assert info.percent_of_context_window_remaining() == 64
    assert info.total_token_usage == used(200_000)


@pytest.mark.parametrize("staged", [None, ContextBaseline(system_prompt_tokens=30_000)])
def test_a_request_without_tools_inherits_no_baseline(meter, staged):
    meter.stage(staged)
    info = meter.publish(used(240_000))
    assert info.context_baseline is None
    assert info.percent_of_context_window_remaining() == 12


def test_appending_usage_keeps_the_baseline_and_the_window(meter):
    info = TokenUsageInfo.new_or_append(meter.info, used(1_000))
    assert info == TokenUsageInfo(used(201_000), used(1_000), 272_000, MEASURED)


def test_a_record_keeps_its_baseline_through_json(meter):
    assert msgspec.json.decode(msgspec.json.encode(meter.info), type=TokenUsageInfo) == meter.info


def test_a_record_from_before_the_field_loads_and_is_written_back_without_it():
    usage = {"total_tokens": 31_200}
    old = {"total_token_usage": usage, "last_token_usage": usage, "model_context_window": 272_000}
    info = msgspec.convert(old, TokenUsageInfo)
    assert info.percent_of_context_window_remaining() == 93
    assert msgspec.to_builtins(info).keys() == old.keys()
