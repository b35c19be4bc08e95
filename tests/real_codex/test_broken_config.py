"""Every command names a broken config in the same words."""

import subprocess

import pytest

from support.cli import CTXLEFT


def refusal(codex, *arguments):
    result = subprocess.run(
        [*CTXLEFT, *arguments], cwd=codex.project, env=codex.env, capture_output=True, text=True
    )
    assert result.returncode == 2
    (line,) = result.stderr.splitlines()
    return line


@pytest.mark.parametrize("command", ["probe", "trim"])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("home/.codex/config.toml", []),
        ("home/.codex/work.config.toml", ["-p", "work"]),
        ("project/.codex/config.toml", []),
    ],
)
def test_a_file_that_does_not_parse_is_named_with_one_cause(codex, command, name, options):
    path = codex.home.parent / name
    path.parent.mkdir(exist_ok=True)
    path.write_text("# Mine\nmodel = gpt\n")

    line = refusal(codex, command, *options)

    assert line == f"Error: {path}, line 2, is not valid TOML: Invalid value"


def test_a_value_that_codex_refuses_is_not_taken_for_a_missing_login(codex):
    codex.config_path.write_text("model = 3\n")

    assert "cannot load its config" in refusal(codex, "run", "--", "exec")
