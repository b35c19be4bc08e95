"""A probe of a Codex that is missing or misbehaves."""

import os

import pytest

from support.cli import error_of
from support.probing import has_ended


@pytest.fixture
def fake_codex(tmp_path):
    if os.name == "nt":
        pytest.skip("needs a POSIX shell")

    def write(on_exec, version="echo codex-cli 0.177.3", requirements="null"):
        path = tmp_path / "codex"
        path.write_text(
            f"""#!/bin/sh
            case "$1" in
              --version) {version};;
              mcp) echo '[]';;
              app-server) echo '{{"configRequirements": {{"requirements": {requirements}}}}}';;
              exec) {on_exec};;
            esac"""
        )
        path.chmod(0o755)
        return path

    return write


def test_codex_missing(tmp_path):
    assert "codex is not on PATH" in error_of("probe", env={"PATH": str(tmp_path)})
    assert "not a program" in error_of("probe", "--codex", tmp_path / "nothing")


def test_codex_failing(fake_codex):
    codex = fake_codex("echo banner >&2; echo 'Error: out of cheese' >&2; exit 1")
    assert error_of("probe", "--codex", codex).endswith("before its first request: out of cheese")


def test_codex_hanging_is_ended_with_its_children(fake_codex, tmp_path):
    codex = fake_codex(f"sleep 60 & echo $! > '{tmp_path}/pid'; wait")
    assert "no request in 1 s" in error_of("probe", "--codex", codex, "--timeout", 1)
    assert has_ended(tmp_path / "pid")


def test_codex_hanging_before_it_names_its_version(fake_codex):
    codex = fake_codex("true", version="sleep 60")
    assert "no answer in 0.2 s" in error_of("probe", "--codex", codex, "--timeout", 0.2)


@pytest.mark.parametrize(
    ("behaviour", "complaint"),
    [
        ({"version": "echo codex-cli 0.80.0"}, "0.80.0 might reach a model"),
        ({"version": "echo something else"}, "does not name a version"),
        ({"requirements": '{"modelProvider": "corporate"}'}, "may reach a model"),
    ],
)
def test_a_codex_that_might_reach_a_model_is_not_run(fake_codex, tmp_path, behaviour, complaint):
    codex = fake_codex(f"touch '{tmp_path}/ran'", **behaviour)
    assert complaint in error_of("probe", "--codex", codex)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("option", ["--timeout=0", "--timeout=nan", "--budget=-1"])
def test_bad_numbers(option):
    assert option.partition("=")[0] in error_of("probe", option)
