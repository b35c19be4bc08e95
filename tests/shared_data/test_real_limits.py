import shutil

import pytest

import ctxleft

from support.shared_data import shared_files


@pytest.mark.parametrize("folder", shared_files("faults/usage/week-*"))
def test_the_plans_week_is_not_mixed_with_another_limit(folder, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", str(folder))
    (week,) = ctxleft.read_usage(since="2026-12-01", until="2026-12-30").weekly_limit
    right = {"week-false-reset": (50, 55), "week-second-limit": (10, 40)}
    assert (week.from_percent, week.to_percent) == right[folder.name]


@pytest.mark.parametrize("folder", shared_files("more-sessions"))
def test_a_real_week_ran_out_in_107_minutes(folder, tmp_path, monkeypatch):
    shutil.copytree(folder, tmp_path / "sessions", copy_function=shutil.copyfile)
    monkeypatch.setenv("CODEX_HOME", str(tmp_path))
    (week,) = ctxleft.read_limits(at="2026-07-13T21:30Z").windows
    assert (week.began_at[:16], week.reached_at[:16]) == ("2026-07-13T18:39", "2026-07-13T20:26")
    assert sum(each.points for each in week.sessions) + week.elsewhere_points == pytest.approx(100)
    assert week.past_limit.requests > 0
