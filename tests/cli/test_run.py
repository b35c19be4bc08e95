"""`run` and `proxy` as processes, with a script in Codex's place."""

import json
import os
import random
import signal
import socket
import subprocess
import sys
import threading
import urllib.request
from http.client import HTTPException

import pytest

from ctxleft.store.recordings import read_recordings

from support.cli import CTXLEFT, error_of
from support.proxy import proxy_process
from support.replies import say

pytestmark = pytest.mark.starts_program

posix_only = pytest.mark.skipif(os.name == "nt", reason="needs signals and a #! line")

COUNT_SIGNALS = """
import signal, time
caught = []
for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
    signal.signal(number, lambda number, _: caught.append(number))
print("ready", flush=True)
deadline = time.monotonic() + 20
while not caught and time.monotonic() < deadline:
    time.sleep(0.01)
time.sleep(0.2)
raise SystemExit(sum(caught))
"""


@pytest.fixture(autouse=True)
def signals_not_ignored():
    """A child inherits an ignored signal, as from `nohup` or `&`, but never a handler."""
    numbers = [getattr(signal, name) for name in ("SIGINT", "SIGHUP") if hasattr(signal, name)]
    ignored = [number for number in numbers if signal.getsignal(number) == signal.SIG_IGN]
    for number in ignored:
        signal.signal(number, lambda *_: None)
    yield
    for number in ignored:
        signal.signal(number, signal.SIG_IGN)


@pytest.fixture
def run_script(tmp_path, backend):
    def command(source):
        script = tmp_path / "codex"
        script.write_text(f"#!{sys.executable}\n{source}")
        script.chmod(0o700)
        return [*CTXLEFT, "run", "--codex", script, "--upstream", backend.base_url, "--", "exec"]

    return command


def post(base_url):
    metadata = json.dumps({"thread_id": "thread", "request_kind": "turn"})
    body = {
        "model": "gpt-5.5",
        "input": [],
        "tools": [{"type": "function", "name": "look", "parameters": {}}],
        "client_metadata": {"x-codex-turn-metadata": metadata},
    }
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"{base_url}/responses", json.dumps(body).encode(), timeout=10) as response:
        return response.read()


@posix_only
def test_the_streams_and_the_exit_status_are_codexs(run_script):
    source = "import sys; print(input(), sys.argv[-1]); print('e', file=sys.stderr); sys.exit(7)"
    command = [*run_script(source), "--help"]
    result = subprocess.run(command, input="typed\n", capture_output=True, text=True)
    assert (result.returncode, result.stdout, result.stderr) == (7, "typed --help\n", "e\n")


@posix_only
@pytest.mark.parametrize(("number", "status"), [(15, -15), (9, 137)])
def test_death_by_a_signal_shows(run_script, number, status):
    command = run_script(f"import os; os.kill(os.getpid(), {number})")
    assert subprocess.run(command).returncode == status


@posix_only
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_a_signal_reaches_codex_once(run_script, name):
    number = getattr(signal, name)
    options = {"stdout": subprocess.PIPE, "start_new_session": True}
    with subprocess.Popen(run_script(COUNT_SIGNALS), **options) as process:
        process.stdout.readline()
        process.send_signal(number)
        assert process.wait(10) == number


@posix_only
def test_ctrl_c_in_a_terminal_reaches_codex_once(run_script):
    in_terminal = "import os, sys; os.login_tty(0); os.execv(sys.argv[1], sys.argv[1:])"
    command = [sys.executable, "-c", in_terminal, *run_script(COUNT_SIGNALS)]
    keyboard, terminal = os.openpty()
    with (
        subprocess.Popen(command, stdin=terminal) as process,
        os.fdopen(keyboard, "r+b", 0) as keys,
    ):
        os.close(terminal)
        assert b"ready" in keys.readline()
        keys.write(b"\x03")
        assert process.wait(10) == signal.SIGINT


def test_bad_input_gets_one_line():
    assert "--codex PATH" in error_of("run", env={"PATH": ""})
    assert "http://" in error_of("proxy", "--upstream", "nonsense")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        options = ("proxy", "--port", port, "--upstream")
        assert f"cannot listen on port {port}" in error_of(*options, "http://provider.invalid")
        assert "itself" in error_of(*options, f"http://127.0.0.1:{port}/v1")


@posix_only
def test_the_proxy_alone_has_recorded_everything_when_it_is_stopped(backend):
    backend.script(say(), say())
    with proxy_process(backend.base_url) as (process, base_url):
        post(base_url)
        post(base_url)
        process.terminate()
        assert process.wait(10) == 0
        assert f"-c openai_base_url={base_url}" in process.stderr.read()
    recorded = [recording.response_id for recording in read_recordings(["thread"]).values()]
    assert recorded == [request.response_id for request in backend.requests]


def test_a_kill_at_any_moment_leaves_the_store_readable(backend):
    moments = random.Random(0)
    backend.script(*[say()] * 10_000)
    kept = {}
    for _ in range(4):
        with proxy_process(backend.base_url) as (process, base_url):
            for _ in range(20):
                post(base_url)
            threading.Timer(moments.uniform(0.1, 0.3), process.kill).start()
            with pytest.raises((OSError, HTTPException)):
                while True:
                    post(base_url)
        before, kept = kept, read_recordings(["thread"])
        assert kept.items() > before.items()
