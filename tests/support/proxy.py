"""The proxy in a test's own event loop or in a process, and an observer that keeps notes."""

import json
import subprocess
import sys
from contextlib import asynccontextmanager, contextmanager

from aiohttp import ClientSession, DummyCookieJar, web

from ctxleft.proxy.server import serving
from ctxleft.proxy.upstream import Upstream

from support.cli import CTXLEFT


class Notes(list):
    def __init__(self):
        self.causes_of_misses = []

    def missed(self, cause):
        self.causes_of_misses.append(cause)

    def sent(self, exchange, body, turn_metadata):
        self.append(("sent", exchange, body, turn_metadata))

    def completed(self, exchange, response):
        self.append(("completed", exchange, response))

    def failed(self, exchange, response_id=None):
        self.append(("failed", exchange))

    @property
    def outline(self):
        return [note[:2] for note in self]


def completed(response_id="resp_1"):
    return json.dumps({"type": "response.completed", "response": {"id": response_id}})


@asynccontextmanager
async def server(handler, ssl_context=None, port=0):
    """Yields the port on loopback where `handler` answers everything."""
    app = web.Application(client_max_size=sys.maxsize)
    app.router.add_route("*", "/{path:.*}", handler)
    runner = web.AppRunner(
        app, auto_decompress=False, handler_cancellation=True, shutdown_timeout=0.1
    )
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", port, ssl_context=ssl_context).start()
        yield runner.addresses[0][1]
    finally:
        await runner.cleanup()


@asynccontextmanager
async def client_of(upstream, observer, **options):
    """A session whose relative URLs go through the proxy."""
    async with (
        serving(upstream, observer) as base_url,
        ClientSession(
            f"{base_url}/", auto_decompress=False, cookie_jar=DummyCookieJar(), **options
        ) as client,
    ):
        yield client


@asynccontextmanager
async def proxied(handler, observer=None, **options):
    async with server(handler) as port:
        upstream = Upstream.at(f"http://127.0.0.1:{port}/base")
        async with client_of(
            upstream, Notes() if observer is None else observer, **options
        ) as client:
            yield client


@contextmanager
def proxy_process(upstream, **options):
    """Yields `ctxleft proxy` and its base URL."""
    command = [*CTXLEFT, "proxy", "--upstream", upstream]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes, **options) as process:
        try:
            base_url = process.stdout.readline().strip()
            assert base_url, process.stderr.read()
            yield process, base_url
        finally:
            process.kill()
