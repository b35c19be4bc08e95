import asyncio
import json

import pytest
from aiohttp import WSMsgType, web

from support.proxy import Notes, completed, proxied

pytestmark = pytest.mark.anyio

CREATE = '{"type":"response.create"}'


async def accept(request):
    socket = web.WebSocketResponse(max_msg_size=0)
    socket.headers["x-codex-turn-state"] = "sticky"
    await socket.prepare(request)
    return socket


async def test_messages_headers_and_the_close_cross_both_ways():
    large = json.dumps({"type": "response.create", "input": "é" * 2**22}, ensure_ascii=False)
    seen, answers, notes, closed = [], [], Notes(), asyncio.Event()

    async def upstream(request):
        socket = await accept(request)
        seen.append(request.headers["Authorization"])
        seen.append((await socket.receive()).data)
        await socket.send_bytes(b"\0")
        await socket.send_str(completed())
        seen.append(tuple(await socket.receive())[1:])
        closed.set()
        return socket

    async def keep_answer(request, send):
        answers.append(await send(request))
        return answers[-1]

    async with asyncio.timeout(10), proxied(upstream, notes, middlewares=[keep_answer]) as client:
        socket = await client.ws_connect("responses", headers={"Authorization": "k"}, compress=15)
        await socket.send_str(large)
        assert [(await socket.receive()).data for _ in range(2)] == [b"\0", completed()]
        await socket.close(code=4001, message=b"bye")
        await closed.wait()
    assert seen == ["k", large, (4001, "bye")]
    assert answers[0].headers["x-codex-turn-state"] == "sticky"
    assert notes == [("sent", 1, large.encode(), None), ("completed", 1, {"id": "resp_1"})]


async def test_the_upstream_answers_pings_and_its_close_fails_the_request():
    async def upstream(request):
        socket = await accept(request)
        await socket.receive()
        await socket.close(code=1011, message=b"overloaded")
        return socket

    notes = Notes()
    async with asyncio.timeout(10), proxied(upstream, notes) as client:
        socket = await client.ws_connect("responses", autoping=False)
        await socket.ping(b"hello")
        assert tuple(await socket.receive())[:2] == (WSMsgType.PONG, b"hello")
        await socket.send_str(CREATE)
        assert tuple(await socket.receive()) == (WSMsgType.CLOSE, 1011, "overloaded")
    assert notes.outline == [("sent", 1), ("failed", 1)]


async def test_a_dropped_connection_closes_the_other():
    async def upstream(request):
        socket = await accept(request)
        await socket.receive()
        request.transport.abort()
        return socket

    async with asyncio.timeout(10), proxied(upstream) as client:
        socket = await client.ws_connect("responses")
        await socket.send_str(CREATE)
        assert (await socket.receive()).type is WSMsgType.CLOSE


@pytest.mark.parametrize("status", [307, 426, 429])
async def test_a_refused_upgrade_keeps_its_status_headers_and_body(status):
    async def upstream(request):
        return web.Response(status=status, text="not now", headers={"Location": "/other"})

    upgrade = {"Connection": "Upgrade", "Upgrade": "websocket"}
    async with proxied(upstream) as client:
        response = await client.get("responses", headers=upgrade, allow_redirects=False)
        assert (response.status, await response.text()) == (status, "not now")
        assert response.headers["Location"] == "/other"
