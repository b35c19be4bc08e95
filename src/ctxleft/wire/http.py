"""Forwards one HTTP request, and streams its response back."""

import asyncio
import time
from collections.abc import AsyncIterator

from aiohttp import (
    ClientConnectorError,
    ClientError,
    ClientResponse,
    ClientSession,
    ClientSSLError,
    web,
)

from ctxleft.wire.headers import end_to_end
from ctxleft.wire.sse import EventParser
from ctxleft.wire.tap import Tap
from ctxleft.wire.upstream import Upstream

# Codex waits out a lost network, but an error from us uses up one of its few retries.
OUTAGE_SECONDS = 60.0
RECONNECT_SECONDS = 1.0


class _Relayed(web.StreamResponse):
    def __init__(self, answer: ClientResponse) -> None:
        headers = end_to_end(answer.headers)
        super().__init__(status=answer.status, reason=answer.reason, headers=headers)
        self.absent = [name for name in ("Content-Type", "Server") if name not in answer.headers]


async def drop_added_headers(_request: web.Request, response: web.StreamResponse) -> None:
    """For `on_response_prepare`, by which time aiohttp has filled in its defaults."""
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
