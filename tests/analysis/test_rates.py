from datetime import datetime

import pytest

from ctxleft.baseline.meter import TokenUsage
from ctxleft.costs.rates import Rates, user_rates_path
from ctxleft.errors import CtxleftError
from ctxleft.window.events import Configured
from ctxleft.window.reading import Request

from support.cli import run_json
from support.rollouts import Rollout


def request(model, size=1, tier=None, at="2026-12-20T10:00", **counts):
    made = Request(1, TokenUsage(input_tokens=size, **counts), Configured(model), None, at, 1, [])
    made.service_tier, made.seconds = tier, datetime.fromisoformat(f"{at}Z").timestamp()
    return made


def input_price(rates, model, **how):
    rate = rates.of(request(model, **how))
    return rate and round(rate.input * 1e6, 6)


def rates_with(text, encoding="utf-8"):
    user_rates_path().parent.mkdir(parents=True, exist_ok=True)
    user_rates_path().write_text(text, encoding=encoding)
    return Rates.load()


def test_a_request_pays_for_each_kind_of_token_once():
    rate = Rates.load().of(request("gpt-5.6-sol", 100_000))
    cost = rate.cost(100_000, cached_tokens=80_000, output_tokens=1_000, cache_write_tokens=8_000)
    assert cost == pytest.approx(0.06 + 0.04 + 0.03 + 0.05)


def test_more_cached_tokens_than_input_never_earn_money():
    assert Rates.load().of(request("gpt-5.5", 1_000)).cost(1_000, 9_000, 0, 9_000) == pytest.approx(
        0.0005
    )


@pytest.mark.parametrize(
    ("size", "tier", "input", "output"),
    [
        (272_000, None, 5, 30),
        (272_001, "default", 10, 45),
        (1_000, "priority", 12.5, 75),
        (300_000, "priority", 25, 112.5),
    ],
)
def test_long_context_and_fast_mode_raise_the_rate(size, tier, input, output):
    rate = Rates.load().of(request("gpt-5.5", size, tier))
    assert (rate.input * 1e6, rate.output * 1e6) == pytest.approx((input, output))


def test_only_some_models_have_a_long_context_price():
    models = map(request, ["gpt-5.5", "gpt-5.2", "qwen3"])
    assert list(map(Rates.load().long_context_threshold, models)) == [272_000, None, None]


@pytest.mark.parametrize("name", ["openai/GPT-5.5", "gpt-5.5-2026-04-23", "gpt-5.5-codex"])
def test_a_model_is_found_under_its_other_names(name):
    rates = Rates.load()
    assert rates.of(request(name, 1)) == rates.of(request("gpt-5.5", 1)) is not None


@pytest.mark.parametrize("name", ["", "codex-auto-review", "gpt-5.5-turbo", "gpt-9", "qwen3"])
def test_an_unknown_model_has_no_rate(name):
    assert Rates.load().of(request(name, 1)) is None


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_user_adds_and_replaces_rates(encoding):
    text = '[Qwen3]\ninput = 1\noutput = 2\n["gpt-5.5"]\ninput = 3\noutput = 4\nfast_multiplier = 3'
    rates = rates_with(text, encoding)
    assert rates.of(request("qwen3", 1)).cost(1_000_000, 500_000) == pytest.approx(1)
    assert rates.of(request("gpt-5.5-codex", 300_000, "priority")).input == pytest.approx(9e-6)
    assert rates.of(request("gpt-5.4", 1)).input == pytest.approx(2.5e-6)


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
        ("a = []", "'a'"),
        ("[a]\ninput = 1\noutput = 1\ntiers = { flex = -1 }", "tiers"),
        ('[[a]]\ninput = 1\noutput = 1\nsince = "soon"', "since"),
        ("[gpt-5.5]\ninput = 1\noutput = 1", "needs quotes"),
    ],
)
def test_a_bad_file_is_refused_with_its_line_or_key(text, named):
    with pytest.raises(CtxleftError, match=rf"(?=.*rates\.toml).*{named}"):
        rates_with(text)


@pytest.mark.parametrize(
    ("model", "tier", "at", "price"),
    [
        ("gpt-5.6-sol", None, "2026-08-20T23:59", 5),
        ("gpt-5.6-sol", None, "2026-08-21T00:00", 4),
        ("gpt-5.6", "priority", "2026-11-30T23:59", 8),
        ("gpt-5.6-sol", "flex", "2026-12-01T00:00", 2.5),
        ("gpt-5.6-terra", "auto", "2026-07-01T00:00", 2.5),
        ("gpt-6.1-sol", "ultrafast", "2026-12-20T00:00", 12),
        ("gpt-6.2-astra", "ultrafast", "2026-12-20T00:00", 24),
        ("gpt-5.5", "ultrafast", "2026-12-20T00:00", 5),
        ("gpt-5.6-sol", "ultrafast", "2026-09-05T00:00", None),
        ("gpt-5.4", "fast", "2026-07-01T00:00", 5),
        ("gpt-5.4", "priority", "2026-12-20T00:00", 2.5),
        ("gpt-daybreak-blue-latest", "priority", "2026-12-20T00:00", 5),
        ("gpt-5.5", "scale", "2026-12-20T00:00", None),
        ("openai.gpt-5.5", None, "2026-12-20T00:00", 5.5),
        ("us.openai.gpt-5.6-sol", None, "2026-09-01T00:00", 4.4),
        ("global.openai.gpt-6.3-astra", "priority", "2026-12-20T00:00", 8),
        ("us.openai.gpt-9", None, "2026-12-20T00:00", None),
    ],
)
def test_the_price_is_that_of_the_day_the_tier_and_the_region(model, tier, at, price):
    assert input_price(Rates.load(), model, tier=tier, at=at) == price


def test_a_user_gives_dates_and_tiers():
    rates = rates_with(
        '[["gpt-5.5"]]\nsince = 2026-12-01\ninput = 2\noutput = 9\n'
        "tiers = { scale = 3, priority = 4 }\n"
        '[["gpt-5.5"]]\nsince = 2026-11-01\ninput = 3\noutput = 9\n'
        '["us.openai.gpt-5.5"]\nsince = 2026-11-01\ninput = 7\noutput = 9\n'
    )
    days = "2026-10-31T12:00", "2026-11-01T12:00", "2026-12-01T12:00"
    assert [input_price(rates, "gpt-5.5", at=at) for at in days] == [5, 3, 2]
    assert [input_price(rates, "us.openai.gpt-5.5", at=at) for at in days] == [None, 7, 7]
    tiers = "scale", "fast", "flex", "ultrafast"
    assert [input_price(rates, "gpt-5.5", tier=tier) for tier in tiers] == [6, 8, 1, None]


@pytest.mark.parametrize(
    ("made", "cost", "weight"),
    [
        (request("gpt-5.6-sol", 100_000, cache_write_input_tokens=100_000), 0.625, 0.5),
        (request("gpt-6-astra", 300_000), 6, 3),
        (request("gpt-5.5", 300_000), 3, 3),
        (request("gpt-5.6-sol", 100_000, "priority"), 1, 1.25),
        (request("gpt-6.2-sol", 100_000, "priority"), 0.4, 0.4),
        (request("qwen3"), None, None),
    ],
)
def test_a_plan_weighs_some_requests_otherwise(made, cost, weight):
    rates = Rates.load()
    rate = rates.of(made, on_plan=True)
    assert (rates.cost_of(made), rate and rate.cost_of(made.usage)) == pytest.approx((cost, weight))


def test_an_unknown_tier_is_named_and_leaves_the_days_other_requests_priced():
    rollout = Rollout()
    for number, tier in enumerate(["scale", "flex", "scale"], 1):
        rollout.event("thread_settings_applied", thread_settings={"service_tier": tier})
        rollout.user().say().report(number * 10_000, 100)
    steps = run_json("timeline", rollout.save())["requests"]

    usage, advice = (run_json(name, "--since", "2026-01") for name in ("usage", "advise"))

    assert [step["cost_usd"] for step in steps] == [None, 0.0515, None]
    assert usage["totals"]["cost_usd"] == pytest.approx(0.0515) == advice["cost_usd"]
    assert usage["totals"]["unpriced_requests"] == 2
    for document in usage, advice:
        assert "gpt-5.5 on the scale tier" in " ".join(document["warnings"])
