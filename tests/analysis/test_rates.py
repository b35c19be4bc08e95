import pytest

from ctxleft.costs.rates import Rates, user_rates_path
from ctxleft.errors import CtxleftError


def rates_with(text, encoding="utf-8"):
    user_rates_path().parent.mkdir(parents=True, exist_ok=True)
    user_rates_path().write_text(text, encoding=encoding)
    return Rates.load()


def test_a_request_pays_for_each_kind_of_token_once():
    rate = Rates.load().of("gpt-5.6-sol", 100_000)
    cost = rate.cost(100_000, cached_tokens=80_000, output_tokens=1_000, cache_write_tokens=8_000)
    assert cost == pytest.approx(0.06 + 0.04 + 0.03 + 0.05)


def test_more_cached_tokens_than_input_never_earn_money():
    assert Rates.load().of("gpt-5.5", 1_000).cost(1_000, 9_000, 0, 9_000) == pytest.approx(0.0005)


@pytest.mark.parametrize(
    ("size", "tier", "input", "output"),
    [
        (272_000, None, 5, 30),
        (272_001, "default", 10, 45),
        (1_000, "priority", 10, 60),
        (300_000, "priority", 20, 90),
    ],
)
def test_long_context_and_fast_mode_raise_the_rate(size, tier, input, output):
    rate = Rates.load().of("gpt-5.5", size, tier)
    assert (rate.input * 1e6, rate.output * 1e6) == pytest.approx((input, output))


def test_only_some_models_have_a_long_context_price():
    models = "gpt-5.5", "gpt-5.2", "qwen3"
    assert list(map(Rates.load().long_context_threshold, models)) == [272_000, None, None]


@pytest.mark.parametrize("name", ["openai/GPT-5.5", "gpt-5.5-2026-04-23", "gpt-5.5-codex"])
def test_a_model_is_found_under_its_other_names(name):
    rates = Rates.load()
    assert rates.of(name, 1) == rates.of("gpt-5.5", 1) is not None


@pytest.mark.parametrize("name", ["", "codex-auto-review", "gpt-5.5-turbo", "gpt-9", "qwen3"])
def test_an_unknown_model_has_no_rate(name):
    assert Rates.load().of(name, 1) is None


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_user_adds_and_replaces_rates(encoding):
    text = '[Qwen3]\ninput = 1\noutput = 2\n["gpt-5.5"]\ninput = 3\noutput = 4\nfast_multiplier = 3'
    rates = rates_with(text, encoding)
    assert rates.of("qwen3", 1).cost(1_000_000, 500_000) == pytest.approx(1)
    assert rates.of("gpt-5.5-codex", 300_000, "priority").input == pytest.approx(9e-6)
    assert rates.of("gpt-5.4", 1).input == pytest.approx(2.5e-6)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("[a]\ninput = \n", "line 2"),
        ("[a]\ninput = 1\n", "'a' .*`output`"),
        ("[a]\ninput = 1\noutput = 1\ncahced = 1", "`cahced`"),
        ("[a]\ninput = -1\noutput = 1", "input"),
        ("[a]\ninput = nan\noutput = 1", "input"),
        ('[a]\ninput = "$5"\noutput = 1', "input"),
        ("input = 1", "'input'"),
        ("[gpt-5.5]\ninput = 1\noutput = 1", "needs quotes"),
    ],
)
def test_a_bad_file_is_refused_with_its_line_or_key(text, named):
    with pytest.raises(CtxleftError, match=rf"(?=.*rates\.toml).*{named}"):
        rates_with(text)
