"""The footer, `status`, the notices and `limits --watch`, while an account's limit runs down."""

import json
import time
from datetime import UTC, datetime, timedelta

import pytest

from ctxleft.index.index import Index
from ctxleft.live import footer, watch
from ctxleft.live.keyword import command_in
from ctxleft.live.notices import new_notices
from ctxleft.queries.gauge import Gauge
from ctxleft.queries.limits import Quota
from ctxleft.store.files import cache_directory, data_directory
from ctxleft.store.status_line import StatusLine

from support.accounts import FIVE_HOURS, Subscriber, window
from support.cli import error_of, run, run_json
from support.footer import state, text_of

NOW = 60  # Minutes after the start.


@pytest.fixture
def start():
    return datetime.now(UTC).replace(microsecond=0) - timedelta(minutes=NOW)


def works(session, first, last, minutes=range(NOW - 20, NOW + 1), **more):
    """The week goes evenly from `first` to `last` percent."""
    for step, minute in enumerate(minutes):
        used = round(first + (last - first) * step / max(1, len(minutes) - 1))
        session.asks(minute, used, tokens=10_000 + 10 * len(session.lines), **more)
    return session.save()


def later(monkeypatch, seconds):
    now = time.time() + seconds
    monkeypatch.setattr(time, "time", lambda: now)


def kept_line(path):
    line = StatusLine([str(path)])
    assert (run("status", path, obj=line).stdout, "") == line.kept()
    return line


def limit_notices(path):
    return [line for line in new_notices(path) if "`ctxleft limits`" in line]


def test_status_gives_the_forecast_of_limits(start, monkeypatch):
    path = works(Subscriber(1, start), 50, 70)
    later(monkeypatch, 0)
    limit, (week,) = run_json("status", path)["limit"], run_json("limits")["windows"]
    assert (limit["used_percent"], limit["runs_out_at"]) == (70, week["runs_out_at"])
    least, most = limit["runs_out_in_minutes"]
    assert least < 30 < most
    assert run("status", path).stdout.endswith(f"weekly limit likely out in {least}–{most} min\n")
    fields = run("status", path, "--format", "{limit} {limit_used_percent} {limit_minutes}")
    assert fields.stdout == f"weekly limit 70 {least}–{most}\n"


@pytest.mark.parametrize("used", [(10, 12), (70, 71)])
def test_far_from_a_limit_no_other_session_is_read(start, used):
    works(Subscriber(2, start), *used)
    path = works(Subscriber(1, start), *used)
    assert run("status", path, "--format", "[{limit_alert}]").stdout == "[]\n"
    assert limit_notices(path) == []
    assert not list(cache_directory().glob("limits-*"))


@pytest.mark.parametrize(("minute", "used"), [(NOW, 80), (5, 20)])
def test_a_new_or_idle_session_learns_from_the_others(start, minute, used):
    works(Subscriber(2, start), 50, 80)
    assert "likely out" in run("status", works(Subscriber(1, start), used, used, [minute])).stdout


def test_another_account_or_models_limit_is_not_this_sessions(start):
    works(Subscriber(2, start, creator_account_id="a"), 50, 80)
    other = Subscriber(1, start, creator_account_id="b").asks(
        5, window(60, began=-900, start=start)
    )
    spark = Subscriber(3, start, creator_account_id="a")
    spark.asks(5, window(60, began=-99, start=start), model="gpt-5.3-codex-spark")
    assert [run_json("status", each.save())["limit"] for each in (other, spark)] == [None, None]


def test_the_limit_that_runs_out_first_is_named(start):
    session = Subscriber(1, start)
    for step in range(21):
        hours = window(50 + 2 * step, FIVE_HOURS, start=start)
        session.asks(NOW - 20 + step, hours, 50 + step, tokens=10_000 + step)
    assert "5-hour limit likely out" in run("status", session.save()).stdout


def test_a_window_that_the_plan_no_longer_has_hides_no_alert(start):
    session = Subscriber(1, start).asks(0, window(100, FIVE_HOURS, start=start), 50)
    path = works(session, 50, 70)
    assert "weekly limit likely out" in run("status", path).stdout


def test_a_kept_line_never_outlives_its_forecast(start, monkeypatch):
    path = works(Subscriber(1, start), 60, 90)
    later(monkeypatch, 0)
    line, lines, hits = StatusLine([str(path)]), [], 0
    for _ in range(150):
        kept, _ = line.kept() or (None, "")
        lines.append(run("status", path, obj=None if kept else line).stdout)
        assert kept in (None, lines[-1])
        hits += bool(kept)
        later(monkeypatch, 7)
    assert "likely out" in lines[0] and "likely out" not in lines[-1]
    assert hits > 75


def test_a_kept_line_without_readings_lasts(monkeypatch):
    line = kept_line(Subscriber(1).turn(20_000).save())
    later(monkeypatch, 10**6)
    assert line.kept()


def test_what_one_session_finds_ends_the_kept_line_of_another(start):
    idle = works(Subscriber(1, start), 20, 20, [NOW - 5])
    line = kept_line(idle)
    run("status", works(Subscriber(2, start), 20, 70, range(NOW - 5, NOW + 1)))
    assert line.kept() is None
    assert "likely out" in run("status", idle).stdout


def test_many_sessions_share_one_look_a_minute(start, monkeypatch):
    paths = [works(Subscriber(number, start), 60, 80) for number in (1, 2, 3)]

    def looks():
        return [Gauge(Index().latest(str(path))).claim_look() for path in paths]

    assert looks() == [True, False, False]
    next(cache_directory().glob("limits-*")).write_bytes(b"damaged")
    assert looks() == [True, False, False]
    later(monkeypatch, 61)
    assert looks() == [True, False, False]


def test_the_footer_follows_its_own_readings_and_leaves_the_look_to_a_process(start, monkeypatch):
    monkeypatch.setattr(footer, "PATIENCE_SECONDS", 60)
    monkeypatch.delattr(Quota, "read")
    painter, session = footer.Painter(), Subscriber(1, start)
    works(session, 10, 11, range(NOW - 22, NOW - 20))
    assert "limit" not in text_of(painter.paint(state(session.id)))
    works(session, 12, 70)
    assert "% left · weekly limit likely out in" in text_of(painter.paint(state(session.id)))
    painter._limits._look.join()
    idle = works(Subscriber(2, start), 5, 5, [1])
    assert Gauge(Index().latest(str(idle))).alert().used_percent == 70


def test_one_notice_for_a_window_names_the_session_that_uses_most(start):
    small, large = Subscriber(1, start), Subscriber(2, start)
    works(large, 50, 60, range(NOW - 20, NOW - 10))
    assert limit_notices(works(small, 60, 60, [NOW - 10])) == []
    works(large, 61, 84, range(NOW - 9, NOW))
    small.asks(NOW, window(85, began=2, start=start), tokens=12_000)  # The reset wavers.
    (line,) = limit_notices(small.save())
    assert "The weekly limit is 85% used, and likely to run out between" in line
    assert f"Using most: session {large.id} (" in line
    assert limit_notices(large.save()) == limit_notices(small.save()) == []


def test_credits_are_told_once_and_a_refusal_spends_none(start):
    session = Subscriber(1, start)
    works(session, 90, 100, range(NOW - 9, NOW - 3))
    assert limit_notices(session.counts_again(NOW - 2, 100).save()) == []
    (line,) = limit_notices(works(session, 100, 100, [NOW - 1]))
    assert "The weekly limit has run out, so requests spend credits until" in line
    assert limit_notices(works(Subscriber(2, start), 100, 100, [NOW])) == []


def test_an_account_without_credits_is_not_told_that_it_spends_them(start):
    none = {"credits": {"has_credits": False, "unlimited": False}}
    assert limit_notices(works(Subscriber(1, start), 100, 100, [NOW - 1, NOW], **none)) == []


def test_the_notices_can_be_turned_off(start):
    data_directory().mkdir(parents=True, exist_ok=True)
    (data_directory() / "notices.toml").write_text("limit = false\ncredits = false\n")
    session = Subscriber(1, start)
    assert new_notices(works(session, 60, 90, range(NOW - 20, NOW - 2))) == []
    assert new_notices(works(session, 100, 100, [NOW - 1, NOW])) == []


def test_the_keyword_takes_only_harmless_options():
    assert command_in("ctxleft limits --since 30d --all").is_offered
    assert not any(command_in(f"ctxleft limits --{o}").is_offered for o in ("watch", "refresh"))
    assert command_in("ctxleft limits are confusing") is None


@pytest.mark.parametrize("as_json", [False, True])
def test_watch_reads_and_prints_only_for_a_change(start, monkeypatch, as_json):
    reads, read = [], Quota.read
    monkeypatch.setattr(Quota, "read", lambda *a, **k: reads.append(1) or read(*a, **k))
    later(monkeypatch, 0)

    def ticks():
        for number, used in (1, 40), (2, 45):
            works(Subscriber(number, start), used, used, [NOW - 3 + number])
            yield from range(50)
        raise KeyboardInterrupt

    clock = ticks()
    monkeypatch.setattr(watch.time, "sleep", lambda _: next(clock))
    output = run("limits", "--watch", *["--json"] * as_json, status=130).stdout
    assert len(reads) == 3
    if as_json:
        used = [[w["used_percent"] for w in json.loads(x)["windows"]] for x in output.splitlines()]
        assert used == [[], [40], [45]]
    else:
        assert [output.count(each) for each in ("Waiting", "40% used", "45% used")] == [1, 1, 1]


def test_watch_has_no_other_moment():
    assert "--watch takes no --at" in error_of("limits", "--watch", "--at", "2026-01-01")
