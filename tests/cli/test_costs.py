"""Each request's cached tokens, cost and cache miss in `timeline`."""

import pytest

from ctxleft.costs.rates import user_rates_path

from support.cli import error_of, run, run_json
from support.rollouts import Rollout, message, usage


def with_a_miss(model="gpt-5.5"):
    rollout = Rollout(model=model).user().say().report(20_000, 100)
    rollout.user().say().report(21_000, 100, cached=19_968)
    rollout.user().say().report(22_000, 100, cached=1_000)
    rollout.lines[-1]["timestamp"] = "2026-01-05T10:30:00Z"
    return rollout.save()


def column(path, field):
    return [request[field] for request in run_json("timeline", path)["requests"]]


def test_each_request_has_its_cached_tokens_cost_and_large_miss():
    path = with_a_miss()
    assert column(path, "cached_input_tokens") == [0, 19_968, 1_000]
    assert column(path, "cost_usd") == [0.103, 0.018144, 0.1085]
    assert column(path, "cache_miss") == [None, None, {"tokens": 20_000, "likely_reason": "idle"}]


def test_an_unpriced_model_shows_its_misses_and_no_dollars():
    path = with_a_miss("qwen3")
    assert column(path, "cost_usd") == [None] * 3
    assert column(path, "cache_miss")[-1]
    assert "$" not in run("timeline", path).stdout


def test_a_provider_that_never_reports_cached_tokens_has_no_misses():
    assert column(Rollout().turn(20_000).turn(21_000).save(), "cache_miss") == [None, None]


def test_a_bad_file_of_rates_is_named_and_stops_only_what_is_about_cost():
    user_rates_path().parent.mkdir(parents=True, exist_ok=True)
    user_rates_path().write_text("[qwen3]\ninput = 1\n")
    path = with_a_miss()
    assert "rates.toml" in error_of("usage", "--since", "2026-01-01")
    assert column(path, "cost_usd")[0] is None
    for command in ("timeline", "explain"):
        result = run(command, path)
        assert "rates.toml" in result.stderr and "$" not in result.stdout


def test_the_screen_marks_the_miss_and_gives_the_sum():
    screen = run("timeline", with_a_miss(), "--all", env={"COLUMNS": "80"}).stdout
    assert "  19,968  $0.02\n" in screen and "   1,000  $0.11!" in screen
    assert "63,000 tokens in, 33% cached · about $0.23 at API rates" in screen
    assert "Request 3 missed the cache by 20,000 tokens, likely after a pause." in screen


def test_the_total_says_that_it_lacks_a_remote_compaction():
    rollout = Rollout().turn(20_000)
    assert "not counting" not in run("timeline", rollout.save()).stdout

    rollout.compact_remotely(message("user", "Go on"))
    at_once = " ".join(run("timeline", rollout.save()).stdout.split())
    assert "Since the last request: compaction." in at_once
    assert "not counting 1 compaction" in at_once

    screen = run("timeline", rollout.turn(21_000).save()).stdout

    assert "not counting 1 compaction" in " ".join(screen.split())
    assert "Since the last request" not in screen


def test_show_says_why_compaction_seems_further_off_than_the_room_allows():
    rollout = Rollout().turn(30_000).compact(message("user", "Go on")).estimate(9_000)
    reading = run_json("show", rollout.save())["reading"]
    screen = run("show", rollout.save()).stdout

    assert "Codex goes by its own lower estimate: 9,000 tokens." in screen
    assert f"expect about {reading['compacts_at'] - reading['used_tokens']:,} until" in screen


@pytest.mark.parametrize("last", [usage(total=40_000), usage(output=30)])
def test_input_that_the_provider_did_not_count_is_not_called_zero(last):
    counts = {"total_token_usage": last, "last_token_usage": last}
    path = Rollout().user().say().event("token_count", info=counts).save()
    period = ["usage", "--session", path]
    for command in ["report", path, "-o-"], ["timeline", path], period, [*period, "-o-"]:
        answer = run(*command).stdout
        assert "input not counted by the provider" in answer
        assert "0 tokens in" not in answer and "<b>0 tokens" not in answer
