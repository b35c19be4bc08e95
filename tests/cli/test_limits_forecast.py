from datetime import datetime, timedelta

import pytest

from ctxleft.quota.forecast import Outlook, forecast
from ctxleft.quota.series import Series
from ctxleft.quota.windows import windows_of

from support.accounts import FIVE_HOURS, START, WEEK, Subscriber, window
from support.cli import run, run_json

DAY = 1_440


def steady(first, last, start=0, minutes_a_point=1):
    return [(start + (used - first) * minutes_a_point, used) for used in range(first, last + 1)]


def series(levels, minutes=WEEK, reset=WEEK, **more):
    """Times are in minutes."""
    return Series("codex", minutes, reset * 60, [(at * 60, used) for at, used in levels], **more)


def told(levels, *others, after=0, reset=WEEK):
    """Returns the outlook, and the range in minutes from then."""
    windows = windows_of([series(levels, reset=reset, since=0), *others])
    now = (levels[-1][0] + after) * 60
    outlook, ends = forecast(next(each for each in windows if each.minutes == WEEK), now)
    return outlook, ends and [(end - now) / 60 for end in ends]


def around(minutes):
    return Outlook.RUNS_OUT, pytest.approx([minutes / 2, minutes * 2], rel=0.1)


def limits(minute, *options):
    return "limits", "--at", (START + timedelta(minutes=minute)).isoformat(), *options


def test_a_steady_pace_is_in_the_middle_of_the_range():
    assert told(steady(0, 60)) == around(40)


@pytest.mark.parametrize(("before", "since"), [(10, 1), (1, 4)])
def test_the_forecast_follows_a_lasting_change_of_pace(before, since):
    assert told(steady(0, 60, 0, before) + steady(60, 80, 60 * before, since)) == around(20 * since)


def test_one_burst_is_no_pace():
    assert told(steady(0, 75) + steady(75, 80, 75, 0.05))[1] == pytest.approx([7, 28], abs=2)


def test_a_long_break_counts_for_little_when_little_is_left():
    _, (earliest, latest) = told(steady(60, 87) + steady(88, 90, start=600))
    assert earliest < 10 < latest < 30


def test_a_jump_during_a_pause_is_no_pace():
    assert told(steady(0, 20, 0, 2) + steady(70, 71, 70, 2)) == around(58)


def test_nights_belong_in_a_weeks_pace():
    days = [level for day in range(4) for level in steady(15 * day, 15 * day + 15, day * DAY, 20)]
    _, (earliest, latest) = told(days)
    assert earliest < 3 * DAY - 100 < latest


def test_a_rush_after_light_days_is_told_in_minutes():
    assert told(steady(0, 40, 0, 120) + steady(40, 60, 4_800)) == around(40)


def test_work_that_no_longer_moves_the_limit_puts_the_end_off():
    _, (earliest, _) = told(steady(50, 90) + [(40 + minute, 90) for minute in range(90)])
    assert earliest > 30


@pytest.mark.parametrize(
    ("levels", "after", "outlook"),
    [
        (steady(80, 100), 0, Outlook.RAN_OUT),
        (steady(0, 60), 16, Outlook.PAUSED),
        (steady(0, 60), WEEK, Outlook.LASTS),
        (steady(90, 92), 0, Outlook.TOO_LITTLE_MOVEMENT),
        ([(0, 5), (200, 80)], 0, Outlook.TOO_LITTLE_MOVEMENT),
    ],
)
def test_some_windows_have_no_forecast(levels, after, outlook):
    assert told(levels, after=after) == (outlook, None)


@pytest.mark.parametrize(
    ("minutes_to_reset", "expected"),
    [
        (15, (Outlook.LASTS, None)),
        (30, (Outlook.TOO_CLOSE, None)),
        (50, (Outlook.RUNS_OUT, pytest.approx([20, 50], abs=0.1))),
    ],
)
def test_the_reset_may_come_first(minutes_to_reset, expected):
    assert told(steady(0, 60), reset=60 + minutes_to_reset) == expected


@pytest.mark.parametrize(
    ("used", "outlook"), [(60, Outlook.PAUSED), (61, Outlook.PAUSED), (70, Outlook.RUNS_OUT)]
)
def test_asking_codex_shows_work_only_by_a_rise(used, outlook):
    assert told(steady(0, 60), series([(90, used)]), after=30)[0] is outlook


def test_another_accounts_limit_does_not_hold_the_week():
    other = series([(10.5, 100)], FIVE_HOURS, FIVE_HOURS, since=0)
    assert told(steady(0, 60), other) == around(40)


def test_a_week_stands_still_while_five_hours_are_out():
    session = Subscriber(1)
    for minute in range(30):
        session.asks(minute, window(min(100, 5 * minute), FIVE_HOURS), 60 + min(20, minute))
    session.asks(301, window(5, FIVE_HOURS, began=301), 81).save()
    assert [w["outlook"] for w in run_json(*limits(30))["windows"]] == ["ran_out", "held"]
    assert "stands still while another limit is out" in run(*limits(30)).stdout
    assert run_json(*limits(301))["windows"][0]["outlook"] == "runs_out"


def test_the_screen_says_when_the_range_meets_the_reset():
    session = Subscriber(1)
    for minute in range(20):
        session.asks(minute, window(41 + minute, FIVE_HOURS, began=-230))
    session.save()
    assert "in 20 to 51 minutes, unless the reset comes first." in run(*limits(19)).stdout


@pytest.mark.parametrize("minute", [19, 19.005, 19.013, 19.5])
def test_whole_seconds_leave_the_end_at_most_four_times_as_far_off(minute):
    session = Subscriber(1)
    for at, used in steady(80, 99):
        session.asks(at, used)
    session.save()
    found = run_json(*limits(minute))
    ends = [datetime.fromisoformat(end) for end in found["windows"][0]["runs_out_at"]]
    for now in START + timedelta(minutes=minute), datetime.fromisoformat(found["at"]):
        assert timedelta() < ends[1] - now <= 4 * (ends[0] - now)
