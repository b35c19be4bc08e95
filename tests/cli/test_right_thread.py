"""Which thread is the newest, where it belongs, and which folders are searched."""

import errno
import os
import subprocess
from pathlib import Path

import pytest

from ctxleft.codex.rollout import tail
from ctxleft.index.follow import Follower
from ctxleft.index.locate import locate

from support.cli import CTXLEFT, error_of, run, run_json
from support.compression import zstd
from support.links import link
from support.rollouts import Rollout, thread_id


@pytest.fixture
def here(tmp_path, monkeypatch):
    (tmp_path / "here/.git").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "here")
    return Path.cwd()


@pytest.fixture
def sessions():
    folder = Path(os.environ["CODEX_HOME"], "sessions")
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def thread(number, cwd, last_line_at="2026-01-05T11:00:00.000Z"):
    rollout = Rollout(thread_id(number), cwd=str(cwd)).turn(20_000)
    rollout.lines[-1]["timestamp"] = last_line_at
    return rollout


def resumed_in(cwd, rollout):
    rollout.line("turn_context", {"cwd": str(cwd), "model": rollout.model}).turn(30_000)
    rollout.lines[-1]["timestamp"] = "2026-01-05T12:00:00.000Z"
    return rollout


def saved(rollout, compressed):
    path = rollout.save()
    if compressed:
        path.write_bytes(zstd.compress(path.read_bytes()))
        return path.rename(f"{path}.zst")
    return path


def listed(*options):
    return [(row["id"], row["cwd"]) for row in run_json("sessions", *options)["sessions"]]


@pytest.mark.parametrize("compressed", [False, True])
def test_the_newest_is_the_one_with_the_latest_line(here, compressed):
    newest = saved(thread(1, here, "2026-03-01T10:00:00.000Z"), compressed)
    os.utime(newest, (1, 1))
    thread(2, here, "2026-03-01T11:00:00+02:00").save()
    thread(3, here, "no time").save()
    assert locate(None).path == newest
    assert [name for name, _ in listed()] == [*map(thread_id, (1, 2, 3))]


@pytest.mark.parametrize("compressed", [False, True])
def test_a_thread_belongs_where_it_was_resumed(here, tmp_path, monkeypatch, compressed):
    (there := tmp_path / "there").mkdir()
    rollout = thread(1, there)
    path = saved(rollout, compressed)
    assert (run("status", "--here").stdout, listed()) == ("", [])
    assert run_json("show", path)["session"]["cwd"] == str(there)

    saved(resumed_in(here, rollout), compressed=False)
    assert run_json("status", "--here")["session"]["cwd"] == str(here)
    assert listed() == [(thread_id(1), str(here))]
    monkeypatch.chdir(there)
    assert (run("status", "--here").stdout, listed()) == ("", [])


def test_a_followed_thread_takes_the_config_of_its_new_directory(here, sessions):
    (here / ".codex").mkdir()
    (here / ".codex/config.toml").write_text("model_auto_compact_token_limit = 50000")
    (sessions.parent / "config.toml").write_text(f"[projects.'{here}']\ntrust_level = 'trusted'")
    rollout = thread(1, "/elsewhere")
    follower = Follower(rollout.save)
    assert follower.refresh().reading.compacts_at > 50_000
    resumed_in(here, rollout).save()
    assert follower.refresh().reading.compacts_at == 50_000


@pytest.mark.parametrize("block_bytes", [2, 50, 333, 10**6])
def test_the_ending_is_found_past_long_damaged_and_unfinished_lines(monkeypatch, block_bytes):
    monkeypatch.setattr(tail, "_BLOCK_BYTES", block_bytes)
    rollout = resumed_in("/second", resumed_in("/first", Rollout())).say("long " * 500)
    rollout.line("event_msg", {"type": "turn_context", "cwd": "/mentioned"}, timestamp="last")
    path = rollout.save()
    path.write_bytes(
        rollout.bytes() + b'junk}\n\n{"type": "turn_context", "payload": {"cwd": "/x"}'
    )
    assert tail.read_tail(path) == tail.Tail("last", "/second")


def test_linked_folders_are_followed_and_loops_are_not(here, sessions, tmp_path):
    year = thread(1, here).save().parents[2]
    disk = year.rename(tmp_path / "disk")
    link(year, disk)
    link(disk / "again", disk)
    link(disk / "back", sessions)
    link(sessions / "up", sessions.parent)
    thread(2, here).save(folder="backup")
    assert listed() == [(thread_id(1), str(here))]
    assert locate(None).warnings == []


@pytest.fixture(params=["forbidden", "unmounted", "linked to itself"])
def unreadable(request, sessions, monkeypatch):
    folder, scandir = sessions / "2025", os.scandir

    def refuse(path):
        if path == str(folder):
            raise PermissionError(errno.EACCES, "Permission denied")
        return scandir(path)

    if request.param == "forbidden":
        folder.mkdir()
        monkeypatch.setattr(os, "scandir", refuse)  # No file mode stops root.
    else:
        link(folder, "gone" if request.param == "unmounted" else folder)
    return f"Left out the folder {folder}: "


def test_an_unreadable_folder_is_named_every_time(here, unreadable):
    assert unreadable in error_of("show")
    assert unreadable in error_of("show", "01a0")
    assert unreadable in run("status", "--here").stderr
    thread(1, here).save()
    for command in (["show"], ["show", "01a0"], ["status", "--here"], ["sessions"]) * 2:
        assert unreadable in run(*command).stderr
    assert run_json("sessions")["warning_codes"] == ["folder_unreadable"]
    assert Follower(lambda: locate(None)).refresh().warning_codes == ["folder_unreadable"]


@pytest.mark.parametrize("is_here", [True, False])
def test_the_quick_status_names_it_too(here, sessions, is_here):
    link(sessions / "2025", "gone")
    thread(1, here if is_here else "/elsewhere").save()
    result = subprocess.run([*CTXLEFT, "status", "--here"], capture_output=True, check=True)
    assert result.stderr.count(b"Left out the folder") == 1
