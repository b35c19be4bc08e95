"""What the proxy adds to a 1.5 MB request, beside claude-tap: python benchmarks/proxy.py

claude-tap is installed from PyPI into a temporary environment. Everything then runs in a network
namespace that has only loopback. Linux only.
"""

import http.client
import json
import multiprocessing
import os
import random
import re
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import ExitStack, contextmanager
from pathlib import Path
from socket import create_connection
from statistics import median, quantiles

from aiohttp import web

from ctxleft.store.recordings import read_recordings

PEER = "claude-tap==0.1.146"
PORTS = {"direct": 8000, "ctxleft": 8001, "claude-tap": 8002}  # all free in a new namespace
REQUEST_BYTES = 1_500_000
TIMED_REQUESTS = 100
MEMORY_REQUESTS = 1_000
EVENT_GAP_SECONDS = 0.05
# A model takes seconds to answer, so a proxy has finished with one request before the next.
PAUSE_SECONDS = 0.08


def large_request():
    chance = random.Random(0)
    words = re.findall(r"\w+", Path(http.client.__file__).read_text())

    def prose(count):
        return " ".join(chance.choices(words, k=count))

    tools = [
        {"type": "function", "name": f"tool_{n}", "description": prose(250), "parameters": {}}
        for n in range(20)
    ]
    items = [{"type": "message", "role": "developer", "content": prose(3_000)}]
    metadata = json.dumps({"thread_id": "benchmark", "request_kind": "turn"})
    body = {"model": "gpt-5.5", "stream": True, "tools": tools, "input": items}
    body["client_metadata"] = {"x-codex-turn-metadata": metadata}
    while len(encoded := json.dumps(body).encode()) < REQUEST_BYTES:
        call = {"call_id": f"call_{len(items)}"}
        items.append({"type": "function_call", "name": "tool_0", "arguments": "{}", **call})
        items.append({"type": "function_call_output", "output": prose(800), **call})
    return encoded


async def answer(request):
    await request.read()
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(request)

    async def send(kind, **fields):
        await response.write(
            f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n".encode()
        )

    for _ in range(int(request.headers["X-Slow-Events"])):
        time.sleep(EVENT_GAP_SECONDS)
        await send("response.output_text.delta", delta="word", sent_at=time.monotonic())
    usage = {"input_tokens": 200_000, "output_tokens": 5, "total_tokens": 200_005}
    await send("response.completed", response={"id": uuid.uuid4().hex, "usage": usage})
    return response


def serve_backend():
    app = web.Application(client_max_size=2 * REQUEST_BYTES)
    app.router.add_post("/v1/responses", answer)
    web.run_app(app, host="127.0.0.1", port=PORTS["direct"], print=None)


def post(connection, body, slow_events=0):
    headers = {"Content-Type": "application/json", "X-Slow-Events": str(slow_events)}
    connection.request("POST", "/v1/responses", body, headers)
    return connection.getresponse()


def round_trip(connection, body):
    """Milliseconds until the last event has arrived."""
    began = time.perf_counter()
    response = post(connection, body)
    assert any(line.startswith(b"data:") and b"completed" in line for line in response)
    took = 1_000 * (time.perf_counter() - began)
    response.read()
    return took


def event_delays(connection, body):
    for line in post(connection, body, slow_events=20):
        if b"sent_at" in line:
            yield 1_000 * (time.monotonic() - json.loads(line.removeprefix(b"data:"))["sent_at"])


def mebibytes(process):
    return (
        int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) / 1024
    )


@contextmanager
def listening(name, *command):
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            while not is_open(PORTS[name]):
                assert process.poll() is None, f"{name} did not start"
                time.sleep(0.1)
            yield process
        finally:
            process.terminate()


def is_open(port):
    try:
        create_connection(("127.0.0.1", port)).close()
    except OSError:
        return False
    return True


def measure(home):
    os.chdir(home)
    os.environ.clear()
    os.environ |= {"HOME": str(home), "CTXLEFT_HOME": str(home / "ctxleft")}
    multiprocessing.Process(target=serve_backend, daemon=True).start()
    upstream, body = f"http://127.0.0.1:{PORTS['direct']}", large_request()
    ours = f"-m ctxleft proxy --upstream {upstream}/v1 --port {PORTS['ctxleft']}"
    theirs = (
        "--tap-client codex --tap-no-launch --tap-no-live --tap-no-open --tap-host 127.0.0.1 "
        f"--tap-port {PORTS['claude-tap']} --tap-target {upstream}/v1"
    )
    with ExitStack() as stack:
        proxy = stack.enter_context(listening("ctxleft", sys.executable, *ours.split()))
        stack.enter_context(listening("claude-tap", home / "peer/bin/claude-tap", *theirs.split()))
        routes = {name: http.client.HTTPConnection("127.0.0.1", p) for name, p in PORTS.items()}
        report_delays(routes, body)
        report_memory(proxy, routes["ctxleft"], body)
    sent = TIMED_REQUESTS + 1 + MEMORY_REQUESTS
    print(f"recorded {len(read_recordings(['benchmark'])):,} of {sent:,} requests")


def report_delays(routes, body):
    times = {name: [] for name in routes}
    for _ in range(TIMED_REQUESTS):
        for name, connection in routes.items():
            times[name].append(round_trip(connection, body))
            time.sleep(PAUSE_SECONDS)
    added = {name: median(each) - median(times["direct"]) for name, each in times.items()}
    print(f"ms           median    p90  added   an event (one every {EVENT_GAP_SECONDS} s)")
    for name, each in times.items():
        event = median(event_delays(routes[name], body))
        figures = median(each), quantiles(each, n=10)[-1], added[name]
        print(f"{name:12}" + "".join(f"{figure:7.1f}" for figure in figures) + f"{event:11.2f}")
    print(f"ctxleft adds {added['ctxleft'] / added['claude-tap']:.2f} × claude-tap's delay")


def report_memory(proxy, connection, body):
    for number in range(1, MEMORY_REQUESTS + 1):
        round_trip(connection, body)
        time.sleep(PAUSE_SECONDS / 4)
        if number == 1 or number % 250 == 0:
            print(f"after {number:5,} more requests {mebibytes(proxy):7.1f} MiB")


def main():
    with tempfile.TemporaryDirectory() as home:
        subprocess.run([sys.executable, "-m", "venv", f"{home}/peer"], check=True)
        subprocess.run([f"{home}/peer/bin/pip", "install", "--quiet", PEER], check=True)
        loopback = ["sh", "-c", 'PATH="$PATH:/usr/sbin" ip link set lo up && exec "$@"', "sh"]
        again = [sys.executable, __file__, home]
        return subprocess.call(["unshare", "--net", "--map-root-user", *loopback, *again])


if __name__ == "__main__":
    sys.exit(measure(Path(sys.argv[1])) if sys.argv[1:] else main())
