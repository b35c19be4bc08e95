"""Exit status 1 means a failed check, and nothing else."""

import os
import signal
import subprocess
import sys

import pytest

from ctxleft.cli import main
from ctxleft.codex.config import config_path

from support.cli import CTXLEFT, error_of, run
from support.rollouts import Rollout


@pytest.fixture
def path():
    return str(Rollout().turn(31_200).turn(135_200).save())


@pytest.fixture
def broken_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


def interruptible(*words):
    """A background job, as a test run may be, would pass on an ignored SIGINT."""
    return subprocess.Popen(
        [*CTXLEFT, *words],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


@pytest.mark.parametrize(("percent", "status"), [(0, 0), (54, 0), (55, 1)])
def test_fail_below_still_prints_the_line(path, percent, status):
    assert "54% left" in run("status", path, "--fail-below", percent, status=status).stdout


def test_fail_below_without_a_percentage():
    assert not run("status", "--here", "--fail-below", 100).output
    assert "no reading" in run("status", Rollout().save(), "--fail-below", 100).stdout
    windowless = Rollout(window=None).turn(30_000).save()
    assert "no window" in run("status", windowless, "--fail-below", 1, status=2).stderr
    assert "--fail-below" in error_of("status", "--example", "--fail-below", 101)


@pytest.mark.parametrize(
    "words",
    [
        *("status {}", "status {} --fail-below 99", "show {}", "show {} --json", "watch {}"),
        *("count", "usage --csv --example", "--help", "show -h"),
    ],
)
def test_a_broken_pipe_is_quiet(path, broken_pipe, words):
    command = [*CTXLEFT, *(word.format(path) for word in words.split())]
    request = b'{"model": "gpt-5.5", "input": "Hello"}'
    result = subprocess.run(command, input=request, stdout=broken_pipe, stderr=subprocess.PIPE)
    assert (result.returncode, result.stderr) == (141, b"")


def test_an_error_that_meets_a_broken_pipe(broken_pipe):
    assert subprocess.run([*CTXLEFT, "status", "absent"], stderr=broken_pipe).returncode == 141


def test_a_pipe_gets_an_error_in_utf_8_whatever_the_code_page(monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    result = subprocess.run([*CTXLEFT, "show", "café→店.jsonl"], capture_output=True)
    assert "café→店.jsonl" in result.stderr.decode()


@pytest.mark.parametrize("options", [[], ["--json"]], ids=["without click", "with click"])
@pytest.mark.parametrize(("error", "status"), [(KeyboardInterrupt, 130), (ZeroDivisionError, 70)])
def test_an_interruption_or_a_fault(path, monkeypatch, options, error, status):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr("ctxleft.index.index.Index._find", fail)
    monkeypatch.setattr("gc.freeze", lambda: None)
    monkeypatch.setattr("gc.set_threshold", lambda _: None)
    monkeypatch.setattr(sys, "argv", ["ctxleft", "status", path, *options])
    with pytest.raises(SystemExit) as ending:
        main()
    assert ending.value.code == status


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send Ctrl-C to one process")
def test_ctrl_c_ends_the_proxy(backend):
    with interruptible("proxy", "--upstream", backend.base_url) as proxy:
        proxy.stdout.readline()
        proxy.send_signal(signal.SIGINT)
        assert proxy.wait(10) == 130


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send Ctrl-C to one process")
@pytest.mark.parametrize("words", ["status {}", "status {} --fail-below 99", "show {}", "watch {}"])
def test_ctrl_c_in_the_middle_of_a_command_is_quiet(path, words):
    """The config is a named pipe, so the command waits there once we have both opened it."""
    os.mkfifo(config_path())
    with interruptible(*(word.format(path) for word in words.split())) as process:
        with config_path().open("w"):
            process.send_signal(signal.SIGINT)
        assert (process.wait(10), process.stderr.read()) == (130, b"")
