"""How quickly the footer and `status` answer, on a 100 MB rollout: python benchmarks/footer.py

The peer is a bare `python -c pass`, which no Python program can beat. Linux only.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import corpora

CTXLEFT = str(Path(sys.executable).with_name("ctxleft"))
RUNS = 15
BUSY_PROCESSES = 8
LOADED_SECONDS = 18


def milliseconds(action):
    began = time.perf_counter()
    action()
    return 1_000 * (time.perf_counter() - began)


class Provider:
    def __init__(self):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen([CTXLEFT, "statusline"], **pipes)
        self.codex_total = 1
        self.ask("initialize", protocolVersion="2025-06-18")

    def ask(self, method, **params):
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        self.process.stdin.write(json.dumps(request).encode() + b"\n")
        self.process.stdin.flush()
        return self.process.stdout.readline().decode()

    def poll(self):
        usage = {"context": {"used_tokens": self.codex_total}}
        state = {"thread": {"id": corpora.thread_id(0), "usage": usage}}
        meta = {"com.openai/codex-statusline-state": state}
        return self.ask("resources/read", uri="ui://ctxleft/footer", _meta=meta)

    def await_reading(self):
        deadline = time.monotonic() + 60
        while "% left" not in self.poll():
            assert time.monotonic() < deadline, "the footer gave no reading"
            time.sleep(0.01)

    def mebibytes(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1024


def real_turns():
    longest = b"".join(max(corpora.real_rollouts(), key=len))
    return re.split(rb'(?m)^(?=[^\n]{0,90}"task_started")', longest)[1 : RUNS + 1]


def whole_process(*command):
    run = lambda: subprocess.run(command, check=True, capture_output=True)  # noqa: E731
    run()
    return median(milliseconds(run) for _ in range(RUNS))


def under_load():
    """Returns each reply's time from a cold start, and the seconds until the first reading."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(cores)[:2])
    spin = f"import time\nend = time.time() + {LOADED_SECONDS + 1}\nwhile time.time() < end: pass"
    # Linux shares the cores by session first, so each is given its own, as separate programs have.
    command = [sys.executable, "-c", spin]
    busy = [subprocess.Popen(command, start_new_session=True) for _ in range(BUSY_PROCESSES)]
    try:
        began, provider = time.monotonic(), Provider()
        times, replies, first_reading = [], [], float("inf")
        while (elapsed := time.monotonic() - began) < LOADED_SECONDS:
            times.append(milliseconds(lambda: replies.append(provider.poll())))
            if "% left" in replies[-1]:
                first_reading = elapsed + times[-1] / 1_000
                break
            time.sleep(0.05)
        provider.process.communicate()
    finally:
        for process in busy:
            process.kill()
            process.wait()
        os.sched_setaffinity(0, cores)
    return times, first_reading


def main(home):
    os.environ |= {"CODEX_HOME": str(home / "codex"), "CTXLEFT_HOME": str(home / "ctxleft")}
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed copy is compiled
    path = corpora.one_large_rollout(home / "codex")
    python = whole_process(sys.executable, "-c", "pass")
    loaded, first_reading = under_load()
    providers = []
    handshake = median(milliseconds(lambda: providers.append(Provider())) for _ in range(RUNS))
    provider = providers[0]
    idle_memory = provider.mebibytes()
    provider.await_reading()
    idle = median(milliseconds(provider.poll) for _ in range(500))
    turns = []
    for turn in real_turns():
        with path.open("ab") as file:
            file.write(turn)
        provider.codex_total += 1  # so that the last footer cannot serve
        turns.append(milliseconds(provider.await_reading))
    for each in providers:
        each.process.communicate()
    status = whole_process(CTXLEFT, "status")

    print(f"python -c pass           {python:7.1f} ms")
    print(f"handshake                {handshake:7.1f} ms   {handshake / python:.1f} × python")
    print(f"status, nothing changed  {status:7.1f} ms   {status / python:.1f} × python")
    print(f"poll, nothing new        {idle:7.2f} ms")
    print(f"reading, a new turn      {median(turns):7.1f} ms   slowest {max(turns):.1f}")
    print(f"slowest poll under load  {max(loaded):7.1f} ms   of {len(loaded)}")
    print(f"first reading under load {first_reading:7.1f} s")
    print(f"idle copy                {idle_memory:7.1f} MiB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        main(Path(directory))
