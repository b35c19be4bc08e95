import os
import subprocess
import sys
from pathlib import Path

import pytest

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


@pytest.mark.parametrize("arguments", [[], ["--here"], [THREAD], ["nothing"], ["--json"]])
@pytest.mark.parametrize("is_here", [True, False])
def test_a_process_of_its_own_says_the_same_and_a_prompt_loads_no_click(arguments, is_here):
    Rollout(cwd=str(Path.cwd()) if is_here else "/elsewhere").turn(31_200).save()
    command = [sys.executable, "-X", "importtime", "-m", "ctxleft", "status", *arguments]
    process = subprocess.run(command, capture_output=True, encoding="utf-8")
    assert process.stdout == run("status", *arguments, status=process.returncode).stdout
    is_plain = arguments in (["--here"], [THREAD]) or (is_here and not arguments)
    assert ("click.core" in process.stderr) != is_plain


def test_a_config_that_cannot_be_read_is_named_as_show_names_it():
    path = Rollout().turn(31_200).save()
    Path(os.environ["CODEX_HOME"], "config.toml").write_text("model = ")
    process = subprocess.run([sys.executable, "-m", "ctxleft", "status", path], capture_output=True)
    assert process.stderr.decode().strip() == run("show", path).stderr.strip() != ""
