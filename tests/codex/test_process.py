"""Finding Codex, and its version."""

import os

import pytest

from ctxleft.codex.process import codex_version, command_for, find_codex
from ctxleft.errors import CtxleftError

pytestmark = pytest.mark.skipif(os.name == "nt", reason="the stand-ins are shell scripts")


def program(directory, text):
    path = directory / "codex"
    path.write_text(text)
    path.chmod(0o755)
    return path


def test_codex_is_found_on_path_or_where_the_user_says(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(CtxleftError, match="--codex PATH"):
        find_codex()
    with pytest.raises(CtxleftError, match="not a program"):
        find_codex(str(tmp_path))
    path = program(tmp_path, "")
    assert find_codex() == find_codex(str(path)) == path


def test_npms_batch_file_is_bypassed_or_given_only_safe_arguments(tmp_path):
    batch_file = program(tmp_path, "").rename(tmp_path / "codex.CMD")
    assert command_for(find_codex(str(batch_file)), ["exec"]) == [str(batch_file), "exec"]
    with pytest.raises(CtxleftError, match="garble"):
        command_for(batch_file, ["exec", "R&D"])
    package = tmp_path / "node_modules/@openai/codex/node_modules/@openai/codex-win32-x64"
    native = package / "vendor/x86_64-pc-windows-msvc/bin/codex.exe"
    native.parent.mkdir(parents=True)
    native.touch()
    assert command_for(find_codex(str(batch_file)), ["R&D"]) == [str(native), "R&D"]


def test_the_version_is_read_past_a_notice(tmp_path):
    path = program(tmp_path, "#!/bin/sh\necho node 22.1.0; echo codex-cli 0.178.0-alpha.2")
    assert codex_version(path) == "0.178.0-alpha.2"


@pytest.mark.parametrize(
    ("text", "message"),
    [("#!/bin/sh\necho Python 3.11.7", "does not name a version"), ("#!/missing", "cannot run")],
)
def test_another_program_is_refused(tmp_path, text, message):
    with pytest.raises(CtxleftError, match=message):
        codex_version(program(tmp_path, text))


def test_a_program_that_hangs_is_given_up_on(tmp_path, monkeypatch):
    monkeypatch.setattr("ctxleft.codex.process.VERSION_TIMEOUT_SECONDS", 0.1)
    with pytest.raises(CtxleftError, match="no answer"):
        codex_version(program(tmp_path, "#!/bin/sh\nexec sleep 60"))
