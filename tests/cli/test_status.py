import os
import subprocess
import sys
import time
from pathlib import Path

import pytest
from click.testing import CliRunner

from ctxleft.cli.group import ctxleft
from ctxleft.codex import catalog
from ctxleft.index.database import Database
from ctxleft.store.status_line import StatusLine

from support.cli import error_of, run, run_json
from support.rollouts import THREAD, Rollout


@pytest.fixture
def path():
    return Rollout().turn(31_200).turn(135_200).save()


def test_one_line(path):
    assert run("status", path).stdout == "54% left · 123K of 227K free\n"


def test_json_is_the_reading_of_show(path):
    assert run_json("status", path)["reading"] == run_json("show", path)["reading"]


def test_format(path):
    template = "{approx}{percent_left}% {used_tokens:,} {window:k} {turns_until_compaction}"
    assert run("status", path, "--format", template).stdout == "54% 135,200 258K ?\n"


@pytest.mark.parametrize("template", ["{nope}", "{", "{}", "{model.upper}", "{model:d}"])
def test_a_bad_format_is_named(path, template):
    assert "bad --format" in error_of("status", path, "--format", template)


def test_a_model_name_cannot_start_a_tmux_command():
    path = Rollout(model="#(reboot)\x1b").turn(31_200).save()
    assert run("status", path, "--format", "{model}").stdout == "(reboot)\ufffd\n"


def test_the_agent_can_ask_about_itself_where_nothing_can_be_written(path):
    Path(os.environ["CTXLEFT_HOME"]).write_text("not even a folder")
    result = run("status", env={"CODEX_THREAD_ID": THREAD})
    assert (result.stdout[:8], result.stderr) == ("54% left", "")


def test_here_is_silent_outside_a_project_with_threads():
    assert run("status", "--here").output == ""
    Rollout().turn(31_200).save()
    assert run("status", "--here").output == ""
    assert "anywhere" in run("status").stderr


@pytest.fixture
def prompt(monkeypatch):
    """Runs `status` as a shell does, and gives its output and whether that had been kept."""
    monkeypatch.setattr(catalog, "_SETTLING_NS", -1_000_000_000)

    def ask(*arguments):
        was_kept = StatusLine(list(arguments)).kept()
        result = CliRunner().invoke(ctxleft, ["status", *arguments], obj=StatusLine([*arguments]))
        if was_kept:
            assert (*was_kept, 0) == (result.stdout, result.stderr.strip(), result.exit_code)
        return result.stdout, was_kept is not None

    return ask


@pytest.mark.parametrize("arguments", [[], ["--here"], [THREAD], ["nothing"], ["--json"]])
@pytest.mark.parametrize("is_here", [True, False])
def test_a_process_of_its_own_says_the_same_and_a_kept_line_loads_no_library(
    prompt, arguments, is_here
):
    Rollout(cwd=str(Path.cwd()) if is_here else "/elsewhere").turn(31_200).save()
    output, _ = prompt(*arguments)
    command = [sys.executable, "-X", "importtime", "-m", "ctxleft", "status", *arguments]
    process = subprocess.run(command, capture_output=True, encoding="utf-8")
    assert process.stdout == output
    is_plain = arguments != ["nothing"]
    assert ("anywhere" in process.stderr) == (not is_here and arguments in ([], ["--json"]))
    assert any(name in process.stderr for name in ("click", "msgspec", "platformdirs")) != is_plain


@pytest.mark.parametrize("arguments", [[], ["--here"], [THREAD], ["--format", "{line} {model}"]])
def test_a_kept_line_lasts_until_anything_that_it_depends_on_changes(prompt, arguments):
    rollout = Rollout(cwd=str(Path.cwd())).turn(31_200)
    config = Path(os.environ["CODEX_HOME"], "config.toml")
    for change in (
        rollout.save,
        lambda: rollout.turn(135_200).save(),
        lambda: config.write_text("model_auto_compact_token_limit = 140000"),
        lambda: (config.parent / "archived_sessions").mkdir(),
    ):
        change()
        assert not prompt(*arguments)[1]
        prompt(*arguments)
        assert prompt(*arguments)[1]
    rollout.save().unlink()
    assert prompt(*arguments) == ("", False)


def test_a_kept_line_expires():
    line = StatusLine([])
    for seconds, expected in ((60, ("54% left", "")), (-1, None)):
        Database().save([("", line.kind, line.packed("54% left", "", {}, time.time() + seconds))])
        assert line.kept() == expected


def test_a_config_that_cannot_be_read_is_named_as_show_names_it():
    path = Rollout().turn(31_200).save()
    Path(os.environ["CODEX_HOME"], "config.toml").write_text("model = ")
    process = subprocess.run([sys.executable, "-m", "ctxleft", "status", path], capture_output=True)
    assert process.stderr.decode().strip() == run("show", path).stderr.strip() != ""
