"""A working directory that has gone, and folders and files that the user may not read."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from ctxleft.codex.catalog import Catalog

from support.cli import CTXLEFT, error_of, run, run_json
from support.rollouts import THREAD, Rollout, thread_id

pytestmark = [
    pytest.mark.starts_program,
    pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such modes"),
]

LINE = "54% left · 123K of 227K free\n"
# The first two are answered without click.
STATUSES = ["status", "status --here", "status --here --fail-below 1", "status --fail-below 1"]


@pytest.fixture
def project(tmp_path, monkeypatch):
    (project := tmp_path / "above" / "shop").mkdir(parents=True)
    monkeypatch.chdir(project)
    monkeypatch.setenv("PWD", str(project))
    Rollout(cwd=str(project)).turn(31_200).turn(135_200).save()
    return project


@pytest.fixture(scope="module")
def as_user():
    """No mode stops root, so root's process is given another user's id."""
    prefix = [] if os.geteuid() else ["unshare", "--map-user=1000", "--map-group=1000"]
    if prefix and (not shutil.which("unshare") or subprocess.run([*prefix, "true"]).returncode):
        pytest.skip("as root this needs util-linux's unshare, and user namespaces")

    def succeeding(words):
        command = [*prefix, *CTXLEFT, *words.split()]
        result = subprocess.run(command, capture_output=True, encoding="utf-8")
        assert result.returncode == 0, result.stderr
        return result

    return succeeding


@pytest.fixture
def lock():
    locked = []
    yield lambda path: (locked.append(path), path.chmod(0))
    for path in locked:
        path.chmod(0o700)


@pytest.mark.parametrize("words", STATUSES)
def test_a_deleted_directory_keeps_its_sessions(project, words):
    project.rmdir()
    result = subprocess.run([*CTXLEFT, *words.split()], capture_output=True, encoding="utf-8")
    assert (result.returncode, result.stdout, result.stderr) == (0, LINE, "")


def test_a_deleted_directory_that_the_shell_does_not_name_has_none(project, monkeypatch):
    for number in (2, 3):
        spawn = {"parent_thread_id": THREAD, "agent_nickname": "Harvey"}
        Rollout(thread_id(number), source={"subagent": {"thread_spawn": spawn}}).turn(9_000).save()
    project.rmdir()
    monkeypatch.delenv("PWD")
    assert not run("status", "--here").output
    for command in ("status", "show", "explain", "timeline"):
        assert "anywhere" in run(command).stderr
    assert run_json("status", "Harvey")["session"]["id"] == thread_id(3)


@pytest.mark.parametrize("words", [*STATUSES[1:3], "status 01a0", "show", "explain"])
def test_a_project_that_may_not_be_searched(project, as_user, lock, words):
    lock(project)
    assert "54% left" in as_user(words).stdout


def test_an_unreadable_data_directory_costs_only_what_it_holds(project, as_user, lock):
    (data := Path(os.environ["CTXLEFT_HOME"])).mkdir()
    lock(data)
    for words in STATUSES:
        result = as_user(words)
        assert (result.stdout, result.stderr) == (LINE, "")
    assert "54%" in as_user("sessions").stdout
    assert "recordings_unreadable" in as_user("show --json").stdout
    for words in ("explain", "timeline"):
        assert "No cost is given" in as_user(words).stderr


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets a variable move the cache")
def test_that_warning_ends_when_the_directory_is_readable_again(
    project, as_user, lock, monkeypatch, tmp_path
):
    monkeypatch.delenv("CTXLEFT_HOME")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    (data := tmp_path / "ctxleft").mkdir()
    lock(data)
    assert "recordings_unreadable" in as_user("show --json").stdout
    data.chmod(0o700)
    assert "recordings_unreadable" not in as_user("show --json").stdout


@pytest.mark.parametrize("words", ["sessions", "usage", "usage --here"])
def test_every_listing_names_a_rollout_that_it_may_not_read(project, as_user, lock, words):
    lock(path := Rollout(thread_id(2), cwd=str(project)).turn(9_000).save())
    assert path.name in as_user(words).stderr


@pytest.mark.parametrize("words", ["sessions", "usage", "usage --here"])
def test_every_listing_names_a_rollout_that_went_after_it_was_listed(project, monkeypatch, words):
    path = Rollout(thread_id(2), cwd=str(project)).turn(9_000).save()
    catalog = Catalog.at_home()
    catalog.rollouts()
    monkeypatch.setattr(Catalog, "at_home", lambda: catalog)
    path.unlink()
    assert path.name in run(*words.split()).stderr


@pytest.mark.parametrize("words", ["sessions", "usage", "usage --here", "usage --csv"])
@pytest.mark.parametrize("is_loop", [False, True])
def test_every_listing_names_a_broken_link_until_it_is_mended(project, tmp_path, words, is_loop):
    path = Rollout(thread_id(2), cwd=str(project)).turn(9_000).save()
    whole = run(*words.split())
    away, disk = path.rename(tmp_path / "away"), tmp_path / "disk"
    path.symlink_to(disk)
    if is_loop:
        disk.symlink_to(path)
    assert path.name in run(*words.split()).stderr
    assert run("status").output == LINE
    away.replace(disk)
    assert run(*words.split()).output == whole.output


def test_a_broken_link_does_not_hide_the_archived_rollout_of_its_name(project):
    rollout = Rollout(thread_id(2), cwd=str(project)).turn(9_000)
    (path := rollout.save()).unlink()
    path.symlink_to("gone")
    archived = rollout.save(folder="archived_sessions")
    assert run_json("status", thread_id(2))["session"]["path"] == str(archived)
    assert path.name not in run("usage").stderr


@pytest.mark.parametrize("words", ["sessions", "usage --here"])
def test_a_deleted_directory_keeps_its_listings(project, monkeypatch, words):
    before = run(*words.split()).stdout
    project.rmdir()
    assert run(*words.split()).stdout == before
    monkeypatch.delenv("PWD")
    assert "the current directory no longer exists" in error_of(*words.split())
