"""Many files with one fault share a warning."""

import os
from datetime import UTC, datetime, timedelta

import pytest

from ctxleft.probe.trim import RecentUse

from support.cli import run, run_json
from support.rollouts import Rollout, thread_id

EVER = ("--since", "2020-01-01")
LEFT_OUT = "Warning: Left out 6 rollouts that are empty or cannot be read. --all names them."
SKIPPED = "Warning: Skipped damaged lines in 3 rollouts. --all names them."


@pytest.fixture
def files():
    paths = [Rollout(thread_id(number)).turn(31_200).save() for number in range(9)]
    for path, content in zip(paths, [b"", b"not JSON\n"] * 3, strict=False):
        path.write_bytes(content)
    for path in paths[6:]:
        path.write_bytes(path.read_bytes() + b"{broken\n")
    return paths


@pytest.mark.parametrize(
    "command", [["usage"], ["usage", "--csv"], ["usage", "-o", "-"], ["advise"]], ids=" ".join
)
def test_each_kind_has_one_line_and_all_names_the_files(files, command):
    assert sorted(run(*command, *EVER).stderr.splitlines()) == [LEFT_OUT, SKIPPED]
    named = run(*command, *EVER, "--all").stderr
    assert all(path.name in named for path in files)


def test_sessions_counts_what_it_left_out(files):
    warnings = [line for line in run("sessions").stderr.splitlines() if "Warning" in line]
    assert warnings == [LEFT_OUT]
    named = run("sessions", "--all").stderr
    assert all(path.name in named for path in files[:6])


@pytest.mark.parametrize("command", ["usage", "advise", "sessions"])
def test_the_json_names_the_files(files, command):
    named = " ".join(run_json(command, *EVER)["warnings"])
    assert all(path.name in named for path in files[:6])


def test_a_lone_file_is_named():
    path = Rollout().save()
    path.write_bytes(b"")
    assert run("sessions").stderr.endswith(f"Warning: Left out: {path} is empty.\n")


def test_empty_rollouts_do_not_crowd_out_the_sessions_that_trim_counts():
    rollout = Rollout(thread_id(0)).turn(31_200)
    rollout.lines[-1]["timestamp"] = (datetime.now(UTC) - timedelta(minutes=1)).isoformat()
    real = rollout.save()
    os.utime(real, (real.stat().st_mtime - 60,) * 2)
    for number in range(1, 301):
        Rollout(thread_id(number)).save().write_bytes(b"")
    recent = RecentUse()
    assert recent.of(".*").recent_sessions == 1
    assert [warning.code for warning in recent.warnings] == ["rollout_unreadable"] * 300
