"""Forwards one WebSocket, message by message."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus

from aiohttp import (
    ClientError,
    ClientHandlerType,
    ClientRequest,
    ClientResponse,
    ClientSession,
    ClientWebSocketResponse,
    WSCloseCode,
    WSMsgType,
    web,
)

from ctxleft.wire.headers import end_to_end, listed
from ctxleft.wire.tap import Tap
from ctxleft.wire.upstream import Upstream

Socket = web.WebSocketResponse | ClientWebSocketResponse
_DEFLATE_WINDOW_BITS = 15


class _RefusedError(Exception):
    def __init__(self, response: web.Response) -> None:
        self.response = response


class Handshake:
    """Client middleware that keeps the upstream's answer to an upgrade.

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
        compress=False,  # on loopback it would only cost time
        max_msg_size=0,
        autoping=False,
        autoclose=False,  # or this handler is cancelled before it has passed the close on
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
                return  # the other pump is closing this side, having lost its own
            else:
                break
        if message.type is WSMsgType.CLOSE:
            code, reason = message.data or WSCloseCode.OK, message.extra or ""
    for socket in (sink, source):
        await socket.close(code=code, message=reason.encode())
