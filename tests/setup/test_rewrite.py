"""A config keeps its owner, its links and its mount, whoever edits it and whatever goes wrong."""

import errno
import os
import shlex
import stat
import subprocess
import sys

import pytest

from ctxleft.cli.changes import apply_named, undo_named
from ctxleft.codex.config import config_path
from ctxleft.errors import CtxleftError
from ctxleft.index.database import Database
from ctxleft.setup import rewrite
from ctxleft.store import recordings
from ctxleft.store.files import data_directory, recordings_path

from support.cli import CTXLEFT, run
from support.owners import USER, give_to_user, owner_of, require

pytestmark = pytest.mark.skipif(os.name == "nt", reason="needs owners, modes and a #! line")

CONFIG = b'# Mine\nmodel = "gpt-5.5"\n'
HOOKS = b'{"hooks": {"Stop": [{"hooks": []}]}}'


@pytest.fixture
def install(tmp_path):
    codex = tmp_path / "codex"
    codex.write_text("#!/bin/sh\necho codex-cli 0.177.3")
    codex.chmod(0o700)
    return ["install", "--hooks", "--yes", "--codex", str(codex)]


@pytest.fixture
def files():
    config_path().parent.mkdir()
    contents = {config_path(): CONFIG, config_path().with_name("hooks.json"): HOOKS}
    for path, content in contents.items():
        path.write_bytes(content)
    return contents


@pytest.fixture
def with_mounts(tmp_path):
    """Runs a script in a mount namespace of its own, and returns what it prints."""
    command = ["unshare", "--mount", *(["--map-root-user"] if os.geteuid() else []), "sh", "-ec"]

    def run_script(script):
        return subprocess.run([*command, script], cwd=tmp_path, capture_output=True, text=True)

    require(sys.platform == "linux", "mount namespaces are Linux's")
    trial = run_script("mount --bind . .")
    require(not trial.returncode, f"no mount namespace can be made here: {trial.stderr}")
    return run_script


def ctxleft(*arguments):
    return shlex.join([*CTXLEFT, *arguments])


def each_writer(install):
    yield run(*install)
    yield apply_named("trim", {"x": {("x",): 1}}, yes=True, dry_run=False)
    yield undo_named("x", yes=True, dry_run=False)
    yield run("uninstall", "--yes")


@pytest.mark.parametrize("has_files", [True, False])
def test_root_leaves_all_of_a_home_to_its_user(
    scratch_home, install, has_files, request, monkeypatch
):
    monkeypatch.setenv("CTXLEFT_HOME", str(scratch_home / ".local" / "share" / "ctxleft"))
    if has_files:
        request.getfixturevalue("files")
    give_to_user(scratch_home)
    for _ in each_writer(install):
        assert {owner_of(path) for path in scratch_home.rglob("*")} == {USER}


def test_a_file_keeps_an_owner_that_is_not_its_folders(files, install):
    for path in files:
        give_to_user(path)
        path.chmod(0o640)
        os.utime(path, (0, 0))
    for _ in each_writer(install):
        for path in files:
            assert (owner_of(path), stat.S_IMODE(path.stat().st_mode)) == (USER, 0o640)
            assert path.stat().st_mtime > 0


def test_a_file_whose_owner_we_cannot_give_is_written_in_place(files, monkeypatch):
    def refuse(*_):
        raise PermissionError(errno.EPERM, "not root")

    give_to_user(config_path())
    monkeypatch.setattr(os, "fchown", refuse)
    rewrite.rewrite_file(config_path(), b"x = 1\n")
    assert (owner_of(config_path()), config_path().read_bytes()) == (USER, b"x = 1\n")
    assert set(config_path().parent.iterdir()) == set(files)


def test_hard_links_stay_one_file(files, install, tmp_path):
    for path in files:
        (tmp_path / path.name).hardlink_to(path)
    for _ in each_writer(install):
        assert all(path.samefile(tmp_path / path.name) for path in files)
    assert {path: path.read_bytes() for path in files} == files


def test_a_config_that_we_made_leaves_nothing_under_a_later_link(install, tmp_path):
    run(*install)
    (tmp_path / "link").hardlink_to(config_path())
    run("uninstall", "--yes")
    assert not config_path().exists() and (tmp_path / "link").read_bytes() == b""


@pytest.mark.parametrize("folder_mode", ["rw", "ro"])
def test_files_that_are_bind_mounts(with_mounts, files, install, tmp_path, folder_mode):
    folder = shlex.quote(str(config_path().parent))
    for path, content in files.items():
        (tmp_path / path.name).write_bytes(content)
        path.write_bytes(b"")
    result = with_mounts(f"""
        mount --bind -o {folder_mode} {folder} {folder}
        for name in config.toml hooks.json; do mount --bind $name {folder}/$name; done
        {ctxleft(*install)}
        grep -q ctxleft config.toml
        grep -q ctxleft hooks.json
        {ctxleft("uninstall", "--yes")}
    """)
    assert result.returncode == 0, result.stderr
    assert {path: (tmp_path / path.name).read_bytes() for path in files} == files
    assert {path: path.read_bytes() for path in config_path().parent.iterdir()} == dict.fromkeys(
        files, b""
    )


@pytest.mark.parametrize("link", ["true", "ln small/config.toml small/link"])
def test_a_full_disk_leaves_the_config_as_it_was(with_mounts, install, tmp_path, link):
    # The file fills its last page, so that it cannot grow.
    original = CONFIG.ljust(os.sysconf("SC_PAGESIZE") - 1, b"#") + b"\n"
    (tmp_path / "config.toml").write_bytes(original)
    result = with_mounts(f"""
        mkdir small
        mount -t tmpfs -o size=256k none small
        cp config.toml small
        {link}
        cat /dev/zero >small/filler || true
        CODEX_HOME=$PWD/small {ctxleft(*install)} >/dev/null || true
        cp small/config.toml after.toml
        ls -A small
    """)
    assert "config.toml: No space left on device. It is unchanged." in result.stderr
    assert (tmp_path / "after.toml").read_bytes() == original
    assert set(result.stdout.split()) - {"link"} == {"config.toml", "filler"}


@pytest.mark.parametrize("failures", [1, 2])
def test_a_write_that_fails_halfway_is_taken_back_or_names_the_backup(
    files, tmp_path, monkeypatch, failures
):
    write, left = rewrite._write, [failures]

    def fail_halfway(file, offset, data):
        if offset or not left[0]:
            return write(file, offset, data)
        left[0] -= 1
        write(file, offset, b"?")
        raise OSError(errno.ENOSPC, "No space")

    (tmp_path / "link").hardlink_to(config_path())
    monkeypatch.setattr(rewrite, "_write", fail_halfway)
    with pytest.raises(CtxleftError, match=["unchanged", "Restore it from"][failures - 1]):
        apply_named("trim", {"x": {("x",): 1}}, yes=True, dry_run=False)
    assert (config_path().read_bytes() == CONFIG) == (failures == 1)


@pytest.mark.parametrize(
    "use",
    [
        lambda: Database().claim("rollout", "cause"),
        lambda: recordings._open_for_writing(recordings_path()).close(),
    ],
)
def test_root_leaves_the_data_directory_to_its_user(scratch_home, use):
    give_to_user(scratch_home)
    use()
    needed = [data_directory(), *data_directory().glob("*"), *data_directory().glob("cache/*")]
    assert len(needed) > 1 and {owner_of(path) for path in needed} == {USER}
