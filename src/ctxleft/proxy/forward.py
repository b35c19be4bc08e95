"""One HTTP request or one WebSocket is forwarded here, and the answer streamed back."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from http import HTTPStatus

from aiohttp import (
    ClientConnectorError,
    ClientError,
    ClientHandlerType,
    ClientRequest,
    ClientResponse,
    ClientSession,
    ClientSSLError,
    ClientWebSocketResponse,
    WSCloseCode,
    WSMsgType,
    web,
)

from ctxleft.proxy.decoding import EventParser
from ctxleft.proxy.tap import Tap
from ctxleft.proxy.upstream import Upstream, end_to_end, listed

# Codex waits out a lost network, but an error from us uses up one of its few retries.
OUTAGE_SECONDS = 60.0
RECONNECT_SECONDS = 1.0
_DEFLATE_WINDOW_BITS = 15

Socket = web.WebSocketResponse | ClientWebSocketResponse


class _Relayed(web.StreamResponse):
    def __init__(self, answer: ClientResponse) -> None:
        headers = end_to_end(answer.headers)
        super().__init__(status=answer.status, reason=answer.reason, headers=headers)
        self.absent = [name for name in ("Content-Type", "Server") if name not in answer.headers]


async def drop_added_headers(_request: web.Request, response: web.StreamResponse) -> None:
    """Runs at `on_response_prepare`, by which time aiohttp has filled in its defaults."""
    if isinstance(response, _Relayed):
        for name in response.absent:
            response.headers.popall(name, None)


async def forward_http(
    request: web.BaseRequest, upstream: Upstream, session: ClientSession, tap: Tap | None
) -> web.StreamResponse:
    chunks: list[bytes] = []

    async def upload() -> AsyncIterator[bytes]:
        for chunk in chunks:
            yield chunk
        async for chunk in request.content.iter_any():
            if tap:
                chunks.append(chunk)
            yield chunk

    async def send() -> ClientResponse:
        give_up = time.monotonic() + OUTAGE_SECONDS
        while True:
            try:
                return await session.request(
                    request.method,
                    upstream.url_of(request.rel_url.raw_path, request.rel_url.raw_query_string),
                    headers=end_to_end(request.headers),
                    data=upload() if request.body_exists else None,
                    allow_redirects=False,
                    proxy=upstream.via,
                )
            except ClientConnectorError as error:
                if not tap or isinstance(error, ClientSSLError) or time.monotonic() >= give_up:
                    raise
            # Until the body is read, we would not notice that the client has hung up.
            if not request.content.at_eof():
                chunks.append(await request.content.read())
            await asyncio.sleep(RECONNECT_SECONDS)

    try:
        answer = await send()
    finally:
        if tap and request.content.at_eof():
            encoding = request.headers.get("Content-Encoding", "")
            tap.posted(chunks, encoding, request.headers.get("x-codex-turn-metadata"))
    async with answer:
        return await _stream_back(answer, request, tap)


async def _stream_back(
    answer: ClientResponse, request: web.BaseRequest, tap: Tap | None
) -> web.StreamResponse:
    response = _Relayed(answer)
    parser = EventParser()
    try:
        await response.prepare(request)
        async for chunk in answer.content.iter_any():
            if tap:
                for event in parser.feed(chunk):
                    tap.answered(event)
            await response.write(chunk)
    except (ClientError, OSError):
        # A stream that was cut must not reach the client looking whole.
        if request.transport:
            request.transport.close()
    return response


class _RefusedError(Exception):
    def __init__(self, response: web.Response) -> None:
        self.response = response


class Handshake:
    """A client middleware keeps the upstream's answer to an upgrade.

    Left alone, aiohttp hides the headers of an acceptance, drops the body of a refusal, and
    follows a redirect to any host.
    """

    def __init__(self) -> None:
        self.headers: list[tuple[str, str]] = []

    async def __call__(self, request: ClientRequest, send: ClientHandlerType) -> ClientResponse:
        answer = await send(request)
        self.headers = end_to_end(answer.headers)
        if answer.status == HTTPStatus.SWITCHING_PROTOCOLS:
            return answer
        async with answer:
            body = await answer.read()
        raise _RefusedError(web.Response(status=answer.status, headers=self.headers, body=body))


async def forward_websocket(
    request: web.BaseRequest,
    upstream: Upstream,
    session: ClientSession,
    handshake: Handshake,
    tap: Tap | None,
) -> web.StreamResponse:
    """`handshake` is the middleware of `session`."""
    deflate = "permessage-deflate" in request.headers.get("Sec-WebSocket-Extensions", "")
    try:
        server = await session.ws_connect(
            upstream.url_of(request.rel_url.raw_path, request.rel_url.raw_query_string),
            headers=end_to_end(request.headers),
            protocols=listed(request.headers.get("Sec-WebSocket-Protocol", "")),
            compress=_DEFLATE_WINDOW_BITS if deflate else 0,
            proxy=upstream.via,
            max_msg_size=0,
            autoping=False,
            autoclose=False,
        )
    except _RefusedError as refusal:
        return refusal.response
    client = web.WebSocketResponse(
        protocols=[server.protocol] if server.protocol else [],
        compress=False,  # On loopback it would only cost time.
        max_msg_size=0,
        autoping=False,
        autoclose=False,  # Otherwise this handler is cancelled before it passes the close on.
    )
    client.headers.extend(handshake.headers)
    async with server:
        await client.prepare(request)
        async with asyncio.TaskGroup() as pumps:
            pumps.create_task(_pump(client, server, tap.framed if tap else None))
            await _pump(server, client, tap.answered if tap else None)
    return client


async def _pump(source: Socket, sink: Socket, observe: Callable[[bytes], None] | None) -> None:
    code, reason = int(WSCloseCode.GOING_AWAY), ""
    with suppress(ClientError, OSError):
        while True:
            message = await source.receive()
            if message.type is WSMsgType.TEXT:
                text = message.data.encode()
                if observe:
                    observe(text)
                await sink.send_frame(text, WSMsgType.TEXT)
            elif message.type in (WSMsgType.BINARY, WSMsgType.PING, WSMsgType.PONG):
                await sink.send_frame(message.data, message.type)
            elif message.type is WSMsgType.CLOSING:
                return  # The other pump has lost its own side, and is closing this one.
            else:
                break
        if message.type is WSMsgType.CLOSE:
            code, reason = message.data or WSCloseCode.OK, message.extra or ""
    for socket in (sink, source):
        await socket.close(code=code, message=reason.encode())
