"""The proxy listens here, on loopback, and hands each request to a forwarder."""

import itertools
import logging
import os
from asyncio import to_thread
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field

from aiohttp import (
    BaseConnector,
    ClientConnectorCertificateError,
    ClientError,
    ClientHttpProxyError,
    ClientMiddlewareType,
    ClientSession,
    ClientTimeout,
    DummyCookieJar,
    TCPConnector,
    web,
)

from ctxleft.errors import CtxleftError
from ctxleft.proxy.forward import Handshake, drop_added_headers, forward_http, forward_websocket
from ctxleft.proxy.tap import Backlog, Observer, Tap
from ctxleft.proxy.upstream import Upstream, is_from_web_page

HOST = "127.0.0.1"
_MAX_HEADER_BYTES = 2**20
_SHUTDOWN_SECONDS = 0.25

# aiohttp's reports can quote headers, and would be drawn over Codex's screen.
_SILENT = logging.Logger("ctxleft.wire", logging.CRITICAL + 1)


@dataclass
class _Forwarder:
    upstream: Upstream
    observer: Observer
    backlog: Backlog
    connector: BaseConnector
    numbers: Iterator[int] = field(default_factory=lambda: itertools.count(1))

    async def handle(self, request: web.Request) -> web.StreamResponse:
        if is_from_web_page(request.headers) or not request.raw_path.startswith("/"):
            return _error(403, "this proxy takes requests only from Codex on this machine")
        upgrade = request.headers.get("Upgrade", "").lower() == "websocket"
        measured = request.path.endswith("/responses") and (upgrade or request.method == "POST")
        tap = Tap(self.observer, self.backlog, self.numbers) if measured else None
        try:
            if upgrade:
                handshake = Handshake()
                async with self._session([handshake]) as session:
                    return await forward_websocket(request, self.upstream, session, handshake, tap)
            async with self._session() as session:
                return await forward_http(request, self.upstream, session, tap)
        except (ClientError, OSError) as error:
            return _error(502, f"no answer from {self.upstream.base.origin()}: {_cause(error)}")
        finally:
            if tap:
                tap.close()

    def _session(self, middlewares: Sequence[ClientMiddlewareType] = ()) -> ClientSession:
        """The session adds nothing, remembers nothing, and leaves time-outs to the client."""
        return ClientSession(
            connector=self.connector,
            connector_owner=False,
            middlewares=middlewares,
            auto_decompress=False,
            cookie_jar=DummyCookieJar(),
            skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
            timeout=ClientTimeout(),
            max_line_size=_MAX_HEADER_BYTES,
            max_field_size=_MAX_HEADER_BYTES,
        )


def _error(status: int, message: str) -> web.Response:
    return web.json_response({"error": {"message": f"ctxleft: {message}"}}, status=status)


def _cause(error: Exception) -> str:
    """Avoids the exception's own text, which can quote a URL with a password in it."""
    if isinstance(error, ClientHttpProxyError):
        return f"your proxy answered {error.status}"
    if isinstance(error, ClientConnectorCertificateError):
        return "its certificate is not trusted"
    return getattr(error, "strerror", None) or type(error).__name__


@asynccontextmanager
async def serving(upstream: Upstream, observer: Observer, port: int = 0) -> AsyncIterator[str]:
    """Yields the base URL that stands for the upstream's. On exit the observer has seen all."""
    async with AsyncExitStack() as stack:
        backlog = Backlog()
        stack.push_async_callback(to_thread, backlog.drain)
        connector = await stack.enter_async_context(TCPConnector(limit=0, ssl=upstream.trust()))
        app = web.Application()
        forwarder = _Forwarder(upstream, observer, backlog, connector)
        app.router.add_route("*", "/{path:.*}", forwarder.handle)
        app.on_response_prepare.append(drop_added_headers)
        runner = web.AppRunner(
            app,
            auto_decompress=False,
            handler_cancellation=True,  # A client that hangs up must stop the model too.
            shutdown_timeout=_SHUTDOWN_SECONDS,
            max_line_size=_MAX_HEADER_BYTES,
            max_field_size=_MAX_HEADER_BYTES,
            access_log=None,
            logger=_SILENT,
        )
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        try:
            await web.TCPSite(runner, HOST, port).start()
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno else error
            raise CtxleftError(f"cannot listen on port {port}: {cause}") from error
        yield f"http://{HOST}:{runner.addresses[0][1]}{upstream.path}"
