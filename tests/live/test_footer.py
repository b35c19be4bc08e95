import threading

import pytest

from ctxleft.index import follow
from ctxleft.index.follow import Follower
from ctxleft.index.session import Session
from ctxleft.live import footer as painter_module
from ctxleft.live.footer import Painter

from support.footer import state, text_of
from support.rollouts import THREAD, Rollout, message

LATER = "01a00000-0000-7000-8000-000000000002"


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    monkeypatch.setattr(painter_module, "PATIENCE_SECONDS", 60)


def line(painter, *arguments, **fields):
    return text_of(painter.paint(state(*arguments, **fields)))


def test_it_follows_a_thread_through_compaction_and_overflow():
    painter, rollout = Painter(), Rollout().turn(31_200)
    rollout.save()
    assert line(painter) == "100% left · 227K of 227K free"
    rollout.turn(135_200).save()
    assert line(painter) == "54% left · 123K of 227K free"
    rollout.turn(230_000).save()
    assert line(painter) == "12% left · compacts in 14.8K"
    rollout.compact(message("user", "Hello")).estimate(2_000).save()
    assert line(painter).startswith("~100% left · estimated")
    rollout.overflow().save()
    assert line(painter).startswith("0% left · overflowed")


def test_it_follows_the_thread_on_screen_and_its_reverts_and_archiving():
    painter, first = Painter(), Rollout().turn(31_200)
    kept = len(first.bytes())
    first.turn(135_200).save()
    other = Rollout(LATER).turn(20_000).turn(139_200).save()
    assert line(painter).startswith("54%")
    assert line(painter, LATER).startswith("50%")

    base = {"thread_id": THREAD, "end_byte_offset": kept}
    Rollout(history_base=base).save("_01a00000-0000-7000-8000-000000000009", "sessions/2026/01/06")
    assert line(painter).startswith("100%")

    other.unlink()
    Rollout(LATER).turn(20_000).turn(198_800).save(folder="archived_sessions")
    assert line(painter, LATER).startswith("25%")


def test_it_reads_only_what_was_appended(monkeypatch):
    painter, rollout = Painter(), Rollout().turn(31_200)
    rollout.save()
    line(painter)
    monkeypatch.setattr(Session, "__init__", None)
    rollout.turn(135_200).save()
    assert line(painter).startswith("54%")
    monkeypatch.setattr(Follower, "refresh", None)
    assert line(painter).startswith("54%")


def test_without_a_rollout_it_shows_codexs_figure_and_says_so():
    painter = Painter()
    assert line(painter, used=None) == "no reading yet"
    assert line(painter) == "50% left (Codex's)"
    Rollout().turn(31_200).turn(135_200).save()
    assert line(painter).startswith("54%")


def test_a_slow_read_does_not_hold_up_the_reply(monkeypatch):
    Rollout().turn(31_200).turn(135_200).save()
    released, catch_up = threading.Event(), Session.catch_up
    monkeypatch.setattr(painter_module, "PATIENCE_SECONDS", 0)
    monkeypatch.setattr(Session, "catch_up", lambda self: released.wait() and catch_up(self))
    painter, before = Painter(), set(threading.enumerate())
    assert line(painter) == line(painter) == "50% left (Codex's)"
    (worker,) = set(threading.enumerate()) - before
    released.set()
    worker.join()
    assert line(painter).startswith("54%")


def test_the_users_items_follow_ours_with_no_second_percentage_left(tmp_path):
    Rollout().turn(31_200).save()
    (tmp_path / "shop/.git").mkdir(parents=True)
    (tmp_path / "shop/.git/HEAD").write_text("ref: refs/heads/fix/tax\n")
    snapshot = state(
        items=[
            *("model-with-reasoning", "context-remaining", "project-name", "git-branch"),
            *("five-hour-limit", "weekly-limit", "thread-name", "an-item-of-the-future"),
        ],
        model={"display_name": "GPT-5.5", "reasoning_level": "high"},
        workspace={"cwd": str(tmp_path / "shop")},
        name="\x1b[2Jtax",
    )
    limits = {"primary_limit": {"used_percent": 20, "window_minutes": 300}}
    limits["secondary_limit"] = {"used_percent": 120, "window_minutes": 10_080}
    snapshot["account"] = {"rate_limits": [limits]}
    assert text_of(Painter().paint(snapshot)).split(" · ") == [
        *("100% left", "227K of 227K free", "GPT-5.5 high", "shop", "fix/tax"),
        *("5h 80%", "weekly 0%", "\ufffd[2Jtax"),
    ]


def test_a_snapshot_of_a_new_shape_still_gives_the_reading():
    Rollout().turn(31_200).save()
    assert line(Painter(), model="now a string").startswith("100% left")


def color(painter):
    return painter.paint(state())["children"][0]["props"]["color"]


def test_it_turns_yellow_and_then_red_before_compaction():
    painter, rollout = Painter(), Rollout().turn(31_200)
    for total, expected in [(200_000, "status-usage"), (215_000, "yellow"), (236_000, "red")]:
        rollout.turn(total).save()
        assert color(painter) == expected
    assert line(painter) == "10% left · compacts in 8.8K"


def test_long_turns_make_it_red_sooner():
    painter, rollout = Painter(), Rollout()
    for total in (20_000, 65_000, 110_000, 155_000, 200_000):
        rollout.turn(total)
    rollout.save()
    assert line(painter) == "24% left · compacts in 44.8K"
    assert color(painter) == "red"


def test_it_notices_a_missing_parent_return_to_an_old_folder(monkeypatch):
    monkeypatch.setattr(follow, "PARENT_SEARCH_SECONDS", 0)
    parent = Rollout().turn(31_200)
    path = parent.save(folder="sessions/2025/01/01")
    base = {"thread_id": THREAD, "end_byte_offset": len(parent.bytes())}
    Rollout(LATER, history_base=base).turn(135_200).save()
    whole = line(Painter(), LATER)
    path.unlink()
    painter = Painter()
    assert line(painter, LATER) != whole

    parent.save(folder="sessions/2025/01/01")
    assert line(painter, LATER) == whole


def test_the_reading_stays_up_during_a_slow_search_for_a_parent(monkeypatch):
    monkeypatch.setattr(follow, "PARENT_SEARCH_SECONDS", 0)
    Rollout(LATER, history_base={"thread_id": THREAD, "end_byte_offset": 9}).turn(135_200).save()
    painter, released = Painter(), threading.Event()
    before = line(painter, LATER)
    monkeypatch.setattr(painter_module, "PATIENCE_SECONDS", 0)
    monkeypatch.setattr(Follower, "refresh", lambda _: released.wait(10))
    assert line(painter, LATER) == before != "50% left (Codex's)"
    released.set()
