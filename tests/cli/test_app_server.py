"""`ctxleft app-server` as a process, in front of a stand-in for Codex."""

import json
import os
import signal
import subprocess
import sys

import pytest

from support.cli import CTXLEFT, error_of

pytestmark = [
    pytest.mark.starts_program,
    pytest.mark.skipif(os.name == "nt", reason="the stand-in is a script with a #! line"),
]

UNUSED_UPSTREAM = "http://127.0.0.1:9/v1"
ECHO = "shutil.copyfileobj(sys.stdin.buffer, sys.stdout.buffer)"


@pytest.fixture
def start(tmp_path):
    started = []

    def start_relay(program, *arguments):
        codex = tmp_path / "codex"
        codex.write_text(f"#!{sys.executable}\nimport os, shutil, signal, sys\n{program}\n")
        codex.chmod(0o755)
        options = ["--codex", codex, "--upstream", UNUSED_UPSTREAM]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        command = [*CTXLEFT, "app-server", *options, *arguments]
        started.append(subprocess.Popen(command, start_new_session=True, **pipes))
        return started[-1]

    yield start_relay
    for relay in started:
        with relay:
            relay.kill()


def test_all_passes_through_in_order_and_only_usage_gains(start):
    figures = {"totalTokens": 20_000}
    params = {"threadId": "t", "tokenUsage": {"total": figures, "last": figures}}
    usage = json.dumps({"method": "thread/tokenUsage/updated", "params": params}).encode()
    before = b'{"id": 1,  "x":1.50}\r\n\n\xff\x00 no JSON\n"' + b"large" * 4_000_000 + b'"\n'
    after = b"\n" + b"".join(b'{"id":%d}\n' % number for number in range(5_000)) + b"unfinished"
    relay = start(f"{ECHO}; print(*sys.argv[1:], file=sys.stderr); sys.exit(7)", "-chistory=1")

    output, errors = relay.communicate(before + usage + after, timeout=60)

    assert output.startswith(before + usage.removesuffix(b"}}}")) and output.endswith(after)
    token_usage = json.loads(output[len(before) : -len(after)])["params"]["tokenUsage"]
    assert token_usage["contextBaseline"] is None
    assert token_usage["contextReading"]["usedTokens"] == 20_000
    assert {b"app-server", b"-chistory=1"} <= set(errors.split())
    assert relay.returncode == 7


@pytest.mark.parametrize(
    ("handler", "status"), [("lambda *_: os._exit(3)", 3), ("signal.SIG_DFL", -signal.SIGTERM)]
)
def test_a_signal_reaches_codex_which_decides_the_status(start, handler, status):
    relay = start(f"signal.signal(signal.SIGTERM, {handler}); print('up', flush=True); {ECHO}")
    assert relay.stdout.readline() == b"up\n"

    relay.terminate()

    assert relay.wait(30) == status
    assert relay.stderr.read() == b""


def test_codex_learns_that_the_client_has_stopped_reading(start):
    relay = start("try:\n while True: os.write(1, b'{}\\n')\nexcept BrokenPipeError: os._exit(5)")

    relay.stdout.close()

    assert relay.wait(30) == 5
    assert relay.stderr.read() == b""


def test_it_ends_with_codex_though_a_grandchild_holds_the_output(start):
    relay = start("sys.stdin.read() if os.fork() == 0 else print('last words')")

    assert relay.wait(30) == 0
    assert relay.stdout.read() == b"last words\n"


def test_a_generator_runs_without_the_proxy(start):
    relay = start("print(*sys.argv[1:])", "generate-ts", "--out", "types")

    assert relay.communicate(timeout=30) == (b"app-server generate-ts --out types\n", b"")


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["--listen", "ws://127.0.0.1:0"], "only stdio:// can be relayed"),
        (["--listen=unix://"], "only stdio:// can be relayed"),
        (["daemon", "start"], "run `codex app-server daemon` itself"),
        (["--enable", "daemon"], "not a program that can be run"),
    ],
)
def test_what_cannot_be_relayed_is_refused(arguments, complaint):
    assert complaint in error_of("app-server", "--codex", "no-such-codex", *arguments)
