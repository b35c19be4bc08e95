from datetime import UTC, datetime, timedelta

import pytest

import ctxleft

from support.accounts import FIVE_HOURS, START, WEEK, Subscriber, window
from support.cli import error_of, run, run_json
from support.rollouts import Rollout, thread_id

SPARK = "gpt-5.3-codex-spark"


def moment(minute):
    return (START + timedelta(minutes=minute)).isoformat()


def windows(minute, *options):
    return run_json("limits", "--at", moment(minute), *options)["windows"]


def screen(minute, *options):
    return " ".join(run("limits", "--at", moment(minute), *options).stdout.split())


def points(found):
    return {each["id"]: round(each["points"], 3) for each in found["sessions"]}


def steady(number=1, minutes=20, first=0, **meta):
    """A point a minute."""
    session = Subscriber(number, **meta)
    for minute in range(minutes):
        session.asks(minute, first + minute + 1)
    return session


def test_a_rise_is_shared_by_what_the_requests_weigh():
    small, large = Subscriber(1).asks(0, 0), Subscriber(2)
    for minute in range(10):
        small.asks(minute + 0.2, 4 * minute, tokens=10_000)
        large.asks(minute + 0.5, 4 * minute + 4, tokens=30_000)
    small.save(), large.save()
    (week,) = windows(10)
    assert list(points(week).values()) == pytest.approx([30, 10], abs=0.1)
    assert (week["used_percent"], week["elsewhere_points"]) == (40, 0)
    assert sum(each["points"] for each in week["causes"]) == pytest.approx(40)


def test_what_no_request_explains_was_used_elsewhere():
    steady(first=30).asks(100, 71).save()
    (week,) = windows(100)
    assert (points(week), week["elsewhere_points"]) == ({thread_id(1): 21}, 50)
    assert "elsewhere: another machine, or the cloud 50 points" in screen(100)


def test_a_model_with_no_price_still_takes_its_points():
    steady(model="a-new-model").save()
    (week,) = windows(20)
    assert (points(week), week["within"]["cost_usd"]) == ({thread_id(1): 20}, None)


def test_sessions_at_work_come_first():
    steady().save()
    Subscriber(2).asks(30, 21).save()
    found = [(each["id"], each["is_running"]) for each in windows(31)[0]["sessions"]]
    assert found == [(thread_id(2), True), (thread_id(1), False)]


def test_requests_past_one_limit_take_no_points_from_the_other():
    session = Subscriber(1)
    for minute, (short, long) in enumerate([(50, 5), (100, 10), (100, 10), (100, 10)]):
        session.asks(minute, window(short, FIVE_HOURS), long)
    session.save()
    Subscriber(2).asks(5, window(100, FIVE_HOURS), 10).save()
    Subscriber(3).asks(301, window(1, FIVE_HOURS, began=301), 11).save()
    short, week, _ = windows(302, "--since", moment(0))
    assert (short["reached_at"], short["past_limit"]["requests"]) == (moment(1), 3)
    assert points(week) == {thread_id(1): 10, thread_id(2): 0, thread_id(3): 1}
    past = screen(302, "--since", moment(0))
    assert "ran out after 1 min then 3 requests on credits" in past
    assert "3 requests took no points, as another limit was out" in past


def test_a_refusal_shows_that_the_limit_ran_out():
    steady().save()
    Subscriber(2).at(25).user().counts_again(25, 100).save()
    (week,) = windows(26)
    assert (week["outlook"], week["reached_at"]) == ("ran_out", moment(25))
    usage = run("usage", "--since", moment(0), "--until", moment(30)).stdout
    assert "ran out after 25 min" in usage


def test_a_request_that_ends_past_the_limit_spends_no_credits_where_there_are_none():
    none = {"credits": {"has_credits": False}}
    Subscriber(1).asks(0, 99, **none).asks(1, 100, **none).save()
    Subscriber(2).asks(1.1, 100, **none).save()
    assert "then 1 request past the limit" in screen(2) and "credits" not in screen(2)


def test_a_reading_is_as_old_as_its_response_however_long_the_tools_ran():
    session = steady(minutes=5)
    session.at(5).user().say().report(10_000, 5)
    count = session.lines[-1]["payload"]
    session.lines.pop()
    usage = count["info"]["last_token_usage"]
    session.line("token_usage_record", {"response_id": "resp_1", "usage": usage})
    session.at(9).line("event_msg", count)
    session.reads(6).save()
    assert windows(10)[0]["read_at"] == moment(5)


def test_a_refusal_in_a_later_turn_keeps_its_own_time():
    session = steady()
    session.at(21).user().say().report(10_000, 5)
    session.at(50).user().counts_again(50, 100).save()
    assert windows(51)[0]["reached_at"] == moment(50)


def test_a_late_reading_from_another_session_is_no_reset():
    steady().save()
    Subscriber(2).asks(19.5, 3).save()
    (week,) = windows(20, "--since", moment(0))
    assert week["used_percent"] == 20


def test_a_reading_that_codex_repeats_is_as_old_as_it_was():
    steady().counts_again(500, 20).save()
    assert windows(501)[0]["read_at"] == moment(19)


def test_an_early_reset_ends_the_week():
    steady().asks(600, window(1, began=600)).save()
    assert [each["used_percent"] for each in windows(601)] == [1]
    assert [each["is_current"] for each in windows(601, "--since", moment(0))] == [False, True]


@pytest.mark.parametrize("is_named", [True, False])
def test_two_accounts_are_two_windows(is_named):
    steady(creator_account_id="work-1111" if is_named else None).save()
    other = Subscriber(2, creator_account_id="home-2222" if is_named else None)
    other.asks(30, window(70, began=0 if is_named else -900)).save()
    assert [(each["used_percent"], list(points(each))) for each in windows(31)] == [
        (70, [thread_id(2)]),
        (20, [thread_id(1)]),
    ]
    assert ("Weekly (account …2222) 70% used" in screen(31)) == is_named


def test_a_session_resumed_under_another_login_joins_that_account():
    steady(creator_account_id="work").asks(31, window(71, began=-900)).save()
    Subscriber(2, creator_account_id="home").asks(30, window(70, began=-900)).save()
    found = {each["account"]: each["used_percent"] for each in windows(32)}
    assert found == {"work": 20, "home": 71}


@pytest.mark.parametrize("name", ["codex", "codex_bengalfox"])
def test_a_models_own_allowance_is_apart_under_either_name(name):
    session = steady().asks(21, window(13, began=-50), model=SPARK, limit_id=name)
    session.asks(22, 21, model="gpt-5.5").save()
    found = [(w["limit"], w["used_percent"], w["within"]["requests"]) for w in windows(23)]
    assert found == [("codex", 21, 21), ("codex_bengalfox", 13, 1)]
    usage = ctxleft.read_usage(since=START, until=moment(30))
    assert [(each.from_percent, each.to_percent) for each in usage.weekly_limit] == [(1, 21)]


def test_a_models_short_window_is_apart_though_it_opened_with_the_plans():
    plan, spark = Subscriber(1), Subscriber(2, model=SPARK)
    for minute in range(1, 11):
        plan.asks(minute, window(minute, FIVE_HOURS), window(50, began=-3_000))
        spark.asks(minute + 0.5, window(10 * minute, FIVE_HOURS, began=1), window(minute, began=1))
    plan.save(), spark.save()
    short = [each for each in windows(11) if each["window_minutes"] == FIVE_HOURS]
    assert {each["limit"] == "codex": each["used_percent"] for each in short} == {
        True: 10,
        False: 100,
    }


def test_a_login_that_changes_after_the_short_window_has_reset_makes_no_second_one():
    day = 24 * 60
    resumed, other = Subscriber(1, creator_account_id="a"), Subscriber(2, creator_account_id="b")
    resumed.asks(0, window(5, FIVE_HOURS), window(70, began=-3_000))
    other.asks(day, window(2, FIVE_HOURS, began=day), 10).save()
    resumed.asks(day + 1, window(4, FIVE_HOURS, began=day), 10).save()
    (short,) = (each for each in windows(day + 2) if each["window_minutes"] == FIVE_HOURS)
    assert (short["account"], points(short)) == ("b", {thread_id(1): 2, thread_id(2): 2})


@pytest.mark.parametrize("first", [0, 80])
def test_a_thread_that_goes_on_with_an_api_key_takes_no_points_and_no_credits(first):
    resumed, other = steady(first=first), Subscriber(2)
    for minute in range(20, 30):
        resumed.asks(minute, tokens=100_000 + minute)
        other.asks(minute + 0.5, min(100, first + minute + 1))
    resumed.save(), other.save()
    (week,) = windows(30)
    (own,) = (each for each in week["sessions"] if each["id"] == thread_id(1))
    assert (own["points"], own["requests"]) == (pytest.approx(20), 20)


def test_a_window_that_the_plan_no_longer_has_holds_nothing_back():
    session = Subscriber(1).asks(0, window(50, FIVE_HOURS), 0).asks(1, window(100, FIVE_HOURS), 1)
    for minute in range(2, 12):
        session.asks(minute, minute, tokens=10_000 + minute)
    session.save()
    week, short = windows(12)
    assert (points(week), week["outlook"]) == ({thread_id(1): 11}, "runs_out")
    assert (short["is_in_use"], short["past_limit"]["requests"]) == (False, 0)


def test_opening_a_window_does_not_make_all_its_use_ours():
    Subscriber(1).asks(1, 1).asks(3_000, 70, tokens=10_100).save()
    assert windows(3_001)[0]["elsewhere_points"] == 69


@pytest.mark.parametrize(("minute", "status"), [(21, 1), (30, 0)])
def test_a_login_that_was_left_stops_no_loop_and_does_not_lead(minute, status):
    steady(first=80).asks(minute, window(10, began=-1_000), tokens=10_100).save()
    result = run("limits", "--at", moment(minute), "--fail-above", "90", status=status)
    assert ("went to another login" in " ".join(result.stdout.split())) == (not status)
    assert status or [each["used_percent"] for each in windows(minute)] == [10, 100]


def test_a_past_moment_knows_whether_the_turn_had_ended():
    session = steady().at(21)
    session.event("task_complete")
    session.save()
    assert [windows(at)[0]["sessions"][0]["is_running"] for at in (20, 22)] == [True, False]


def test_a_request_that_reports_only_another_models_limit_uses_the_plan():
    first, second = Subscriber(1), Subscriber(2)
    for minute in range(5):
        second.asks(minute, window(9, began=-50), limit_id="other", limit_name="Tiny-Model")
        first.asks(minute + 0.5, 2 * minute + 2)
    first.save(), second.save()
    Subscriber(3, model="tiny-model").asks(
        6, window(10, began=-50), limit_id="other", limit_name="Tiny-Model"
    ).save()
    found = {each["limit"]: points(each) for each in windows(7)}
    assert found == {"codex": {thread_id(1): 5, thread_id(2): 5}, "other": {thread_id(3): 1}}


def test_a_past_moment_sees_nothing_later():
    session = steady(minutes=12)
    session.save()
    before = windows(11.5)
    session.asks(12, 60).asks(13, 100).save()
    assert windows(11.5) == before


def test_the_limit_that_runs_out_first_leads():
    session = Subscriber(1)
    for minute in range(20):
        session.asks(minute, 50 + minute, window(10 + 4 * minute, FIVE_HOURS))
    session.save()
    assert [each["window_minutes"] for each in windows(19)] == [FIVE_HOURS, WEEK]


def test_a_window_of_thirty_days_is_read_from_its_start():
    Subscriber(1).asks(0, window(1, 43_200)).save()
    Subscriber(2).asks(20_000, window(2, 43_200)).save()
    assert points(windows(20_001)[0]) == {thread_id(1): 1, thread_id(2): 1}
    assert screen(20_001).startswith("30 days 2% used")


@pytest.mark.parametrize(("percent", "status"), [("19", 1), ("20", 0)])
def test_a_loop_can_stop_in_time(percent, status):
    steady().save()
    assert run("limits", "--at", moment(20), "--fail-above", percent, status=status).stdout


@pytest.mark.parametrize(
    "options", [("--fail-above", "nan"), ("--refresh", "--at", "1h"), ("--refresh", "--example")]
)
def test_options_that_mean_nothing_are_refused(options):
    assert options[0] in error_of("limits", *options)


def test_since_reset_covers_the_current_week():
    start = datetime.now(UTC) - timedelta(days=9)
    session = Subscriber(1, start).asks(0, 50).asks(9_000, 60)
    session.asks(12_000, window(1, began=12_000, start=start)).save()
    assert run_json("usage", "--since", "reset")["totals"]["requests"] == 1
    assert ctxleft.read_usage(since="reset").totals.requests == 1
    assert [each.used_percent for each in ctxleft.read_limits().windows] == [1]


def test_no_readings_take_one_line():
    Rollout().turn(10_000).save()
    result = run("limits", "--at", moment(1), "--fail-above", "50")
    assert (result.stdout, len(result.stderr.splitlines())) == ("", 1)
    assert "API key" in result.stderr and "ctxleft usage" in result.stderr


@pytest.mark.parametrize("odd", [{"resets_at": 1e300}, {"used_percent": -5}, {"resets_at": None}])
def test_an_odd_reading_leaves_the_others(odd):
    steady().asks(20, window(21) | odd).save()
    assert [(each["from_percent"], each["began_at"]) for each in windows(21)] == [(1, moment(0))]


def test_a_large_request_that_shows_a_reading_late_is_not_elsewhere():
    steady().asks(20, 21, tokens=100_000).asks(21, 31).save()
    assert windows(21)[0]["elsewhere_points"] == 0


def test_requests_far_apart_are_not_elsewhere():
    session = Subscriber(1)
    for number in range(8):
        session.asks(30 * number, 3 * number + 3)
    session.save()
    assert points(windows(211)[0]) == {thread_id(1): 24}


def test_a_point_that_one_request_tips_over_sets_no_price():
    session = Subscriber(1).asks(0, 1)
    for minute in range(1, 21):
        session.asks(minute, 2 + (minute == 20))
    session.asks(700, 17).save()
    assert windows(700)[0]["elsewhere_points"] == pytest.approx(14, abs=0.5)


def test_a_project_does_not_narrow_how_its_limits_moved():
    Subscriber(1).asks(0, 10).asks(1, 20).asks(90, 100).save()
    Subscriber(2, cwd="/home/dev/blog").asks(2, 21).asks(30, 100).save()
    Subscriber(3, cwd="/home/dev/own").asks(5, window(7, began=-900)).save()
    whole, shop = (
        run_json("usage", "--since", "2026-01-01", *filters)["limits"]
        for filters in ([], ["--project", "shop"])
    )
    assert shop == whole[1:]
    assert shop[0]["reached_at"] == windows(91)[0]["reached_at"] == moment(30)


def test_a_period_that_is_under_way_is_asked_about_as_it_stands():
    start = datetime.now(UTC) - timedelta(minutes=1)
    Subscriber(1, start).asks(0, window(9, FIVE_HOURS, start=start)).save()
    for at in run_json("limits", "--at", "today")["at"], ctxleft.read_limits(at="today").at:
        assert start < datetime.fromisoformat(at) <= datetime.now(UTC)


def test_since_reset_with_no_reading_says_what_to_do():
    assert "give a date" in error_of("usage", "--since", "reset")
