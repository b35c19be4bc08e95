"""Exit status 1 means a failed check, and nothing else."""

import os
import signal
import subprocess
import sys

import pytest

from ctxleft.cli import main

from support.cli import CTXLEFT, error_of, run
from support.rollouts import Rollout


@pytest.fixture
def path():
    return str(Rollout().turn(31_200).turn(135_200).save())


@pytest.mark.parametrize(("percent", "status"), [(0, 0), (54, 0), (55, 1)])
def test_fail_below_still_prints_the_line(path, percent, status):
    assert "54% left" in run("status", path, "--fail-below", percent, status=status).stdout


def test_fail_below_without_a_percentage():
    assert not run("status", "--here", "--fail-below", 100).output
    assert "no reading" in run("status", Rollout().save(), "--fail-below", 100).stdout
    windowless = Rollout(window=None).turn(30_000).save()
    assert "no window" in run("status", windowless, "--fail-below", 1, status=2).stderr
    assert "--fail-below" in error_of("status", "--example", "--fail-below", 101)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows reports a closed pipe otherwise")
@pytest.mark.parametrize("words", ["status {}", "status {} --json", "show {}", "--help", "show -h"])
def test_a_broken_pipe_is_quiet(path, words):
    reader, writer = os.pipe()
    os.close(reader)
    command = [*CTXLEFT, *(word.format(path) for word in words.split())]
    result = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (result.returncode, result.stderr) == (141, b"")


@pytest.mark.parametrize("options", [[], ["--json"]], ids=["without click", "with click"])
@pytest.mark.parametrize(("error", "status"), [(KeyboardInterrupt, 130), (ZeroDivisionError, 70)])
def test_an_interruption_or_a_fault(path, monkeypatch, options, error, status):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr("ctxleft.session.checkpoint.snapshot_of", fail)
    monkeypatch.setattr("gc.freeze", lambda: None)
    monkeypatch.setattr("gc.set_threshold", lambda _: None)
    monkeypatch.setattr(sys, "argv", ["ctxleft", "status", path, *options])
    with pytest.raises(SystemExit) as ending:
        main()
    assert ending.value.code == status


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send Ctrl-C to one process")
def test_ctrl_c_ends_the_proxy(backend):
    with subprocess.Popen(
        [*CTXLEFT, "proxy", "--upstream", backend.base_url],
        stdout=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as proxy:
        proxy.stdout.readline()
        proxy.send_signal(signal.SIGINT)
        assert proxy.wait(10) == 130
