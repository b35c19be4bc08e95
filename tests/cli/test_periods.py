"""A period is read as people type it, and headed with what it covers."""

from datetime import date, datetime, time, timedelta

import pytest

from ctxleft.errors import CtxleftError
from ctxleft.queries.times import closing_moment, moment, period_title


def at(text):
    return datetime.fromisoformat(text).astimezone()


@pytest.mark.parametrize(
    ("text", "start", "end"),
    [
        ("2026", "2026-01-01", "2027-01-01"),
        ("2026-12", "2026-12-01", "2027-01-01"),
        ("2024/2", "2024-02-01", "2024-03-01"),
        ("2026/12/01", "2026-12-01", "2026-12-02"),
        (" 2026.1.5 ", "2026-01-05", "2026-01-06"),
        ("20261201", "2026-12-01", "2026-12-02"),
        ("2026-12-01+02:00", "2026-12-01T00:00+02:00", "2026-12-02T00:00+02:00"),
        ("2026-12-01-05:00", "2026-12-01T00:00-05:00", "2026-12-02T00:00-05:00"),
        ("2026-12-01 UTC", "2026-12-01T00:00Z", "2026-12-02T00:00Z"),
        ("2026-12-01 9:00", "2026-12-01T09:00", None),
        ("2026/12/01 9:30 PM", "2026-12-01T21:30", None),
        ("2026-12-01 12am", "2026-12-01T00:00", None),
        ("2026-12-01T09:00:05+0530", "2026-12-01T09:00:05+05:30", None),
        ("2026-12-01T09:00:05.250Z", "2026-12-01T09:00:05.250Z", None),
    ],
)
def test_an_end_includes_all_that_it_names(text, start, end):
    assert (moment(text), closing_moment(text)) == (at(start), at(end or start))


def test_today_and_yesterday_are_whole_days():
    midnight = datetime.combine(date.today(), time())
    assert moment("Today") == closing_moment("yesterday") == midnight.astimezone()
    assert closing_moment("today") == (midnight + timedelta(days=1)).astimezone()
    assert moment("yesterday 23:00") == (midnight - timedelta(hours=1)).astimezone()


@pytest.mark.parametrize(
    ("texts", "least_hours", "most_hours"),
    [
        (["now", "0m"], 0, 0),
        (["30m", "30min", "30 minutes"], 0.5, 0.5),
        (["7d", "7D", "7 days", "7 days ago", "last 7 days", "1 week", "168hrs"], 168, 168),
        (["3mo", "3 Months"], 89 * 24 - 1, 92 * 24 + 1),
        (["1y", "1 year", "12mo"], 365 * 24 - 1, 366 * 24 + 1),
    ],
)
def test_a_span_counts_back_from_now(texts, least_hours, most_hours):
    for text in texts:
        for found in moment(text), closing_moment(text):
            hours = (datetime.now().astimezone() - found) / timedelta(hours=1)
            assert least_hours <= round(hours, 1) <= most_hours


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("3m", "say 3min or 3mo"),
        ("18M", "say 18min or 18mo"),
        ("2026-13", "not on the calendar"),
        ("2026-12-01 25:00", "or the clock"),
        ("01/12/2026", "a date such as"),
        ("7 dogs", "not a span"),
        ("9999y", "out of range"),
    ],
)
def test_what_is_unclear_is_refused(text, cause):
    with pytest.raises(CtxleftError, match=cause):
        moment(text)


@pytest.mark.parametrize(
    ("since", "until", "title"),
    [
        ("2026-01", "2026-02", "2026-01-01 to 2026-02-28"),
        ("1970-01-01", "9000", "1970-01-01 to 9000-12-31"),
        ("1950", "1969", "1950-01-01 to 1969-12-31"),
        ("2026-01-05 9:00", "2026-01-05 17:30", "2026-01-05 09:00 to 17:30"),
        ("2026-01-05", "2026-01-06 12:00", "2026-01-05 00:00 to 2026-01-06 12:00"),
    ],
)
def test_part_of_a_day_is_headed_with_its_times(since, until, title):
    assert period_title(moment(since), closing_moment(until)) == title
