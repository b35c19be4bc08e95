import re

from ctxleft.live import watch

from support.cli import error_of, run
from support.rollouts import Rollout

LATER = "01a00000-0000-7000-8000-000000000002"


def watched(monkeypatch, steps, *arguments):
    """The percentages drawn while each step is taken, a few seconds apart."""

    def ticks():
        for step in steps:
            step()
            yield from range(15)
        raise KeyboardInterrupt

    clock = ticks()
    monkeypatch.setattr(watch.time, "sleep", lambda _: next(clock))
    return re.findall(r"\d+% left|Waiting", run("watch", *arguments, status=130).stdout)


def test_it_waits_for_a_thread_follows_it_and_moves_on_to_a_newer_one(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    first = Rollout(cwd=str(tmp_path))
    steps = [
        lambda: first.turn(31_200).save(),
        lambda: first.turn(135_200).save(),
        Rollout(LATER, cwd=str(tmp_path)).turn(20_000).turn(198_800).save,
    ]
    assert watched(monkeypatch, steps) == ["Waiting", "100% left", "54% left", "25% left"]


def test_it_survives_a_file_that_is_replaced_and_archived(monkeypatch):
    path = Rollout().turn(31_200).turn(135_200).save()
    longer = Rollout().turn(20_000, "Another story").turn(30_000).turn(198_800)

    def archive():
        path.unlink()
        longer.turn(139_200).save(folder="archived_sessions")

    assert watched(monkeypatch, [longer.save, archive], path) == [
        "54% left",
        "25% left",
        "50% left",
    ]


def test_a_session_that_does_not_exist_is_an_error():
    assert "no such file" in error_of("watch", "nowhere.jsonl")
