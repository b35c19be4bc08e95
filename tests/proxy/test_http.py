import asyncio
import gzip
import threading
from io import BytesIO

import pytest
from aiohttp import ClientPayloadError, web

from ctxleft.proxy.decoding import zstd
from ctxleft.proxy.upstream import Upstream

from support.proxy import Notes, client_of, completed, proxied, server

pytestmark = pytest.mark.anyio

STREAM = f"data: {completed()}\n\n".encode()


async def complete(request):
    await request.read()
    return web.Response(body=STREAM, content_type="text/event-stream")


async def test_a_request_arrives_as_it_was_sent():
    plain = bytes(range(256)) * 20_000
    body, notes, seen = zstd.compress(plain), Notes(), []
    headers = {"Content-Encoding": "zstd", "Authorization": "k", "x-codex-turn-metadata": "{}"}

    async def upstream(request):
        seen.append((request.raw_path, dict(request.headers), await request.read()))
        return await complete(request)

    async with proxied(upstream, notes) as client:
        await client.post(
            "responses?v=a%20b",
            data=body,
            headers=headers | {"Connection": "X-Hop", "X-Hop": "1"},
            skip_auto_headers=["Accept", "Accept-Encoding", "Content-Type", "User-Agent"],
        )
    ((path, arrived, raw),) = seen
    del arrived["Host"]
    assert (path, raw) == ("/base/responses?v=a%20b", body)
    assert arrived == headers | {"Content-Length": str(len(body))}
    assert notes == [("sent", 1, plain, "{}"), ("completed", 1, {"id": "resp_1"})]


async def test_a_response_returns_as_it_was_sent():
    body, notes, cookies = gzip.compress(b"moved"), Notes(), []

    async def upstream(request):
        cookies.append(request.headers.get("Cookie"))
        headers = [("Content-Encoding", "gzip"), ("Location", "/other")]
        headers += [("Set-Cookie", "a=1"), ("Set-Cookie", "b=2")]
        return web.Response(status=307, headers=headers, body=body)

    async with proxied(upstream, notes) as client:
        for _ in range(2):
            response = await client.get("models", allow_redirects=False)
            assert (response.status, await response.read()) == (307, body)
            assert response.headers.getall("Set-Cookie") == ["a=1", "b=2"]
    assert (cookies, notes) == ([None, None], [])


async def test_events_are_not_held_back_and_a_hang_up_reaches_the_upstream():
    hung_up, notes = asyncio.Event(), Notes()

    async def upstream(request):
        response = web.StreamResponse()
        await response.prepare(request)
        await response.write(b"data: first")
        try:
            await asyncio.Future()
        finally:
            hung_up.set()

    async with asyncio.timeout(10), proxied(upstream, notes) as client:
        response = await client.post("responses", data=b"{}")
        assert await response.content.readany() == b"data: first"
        while not notes:  # the request is measured while the model is still answering
            await asyncio.sleep(0.01)
        response.close()
        await hung_up.wait()
    assert notes.outline == [("sent", 1), ("failed", 1)]


async def test_a_cut_stream_arrives_cut():
    async def upstream(request):
        response = web.StreamResponse()
        await response.prepare(request)
        await response.write(STREAM[:-1])
        request.transport.close()
        return response

    notes = Notes()
    async with proxied(upstream, notes) as client:
        response = await client.post("responses", data=b"{}")
        with pytest.raises(ClientPayloadError):
            await response.read()
    assert notes.outline == [("sent", 1), ("failed", 1)]


async def test_neither_a_stuck_observer_nor_an_unreadable_body_delays_the_answer():
    release = threading.Event()

    class Stuck(Notes):
        def sent(self, *note):
            release.wait(10)
            super().sent(*note)

    notes = Stuck()
    async with proxied(complete, notes) as client:
        for encoding in ("identity", "zstd"):
            headers = {"Content-Encoding": encoding}
            response = await client.post("responses", data=BytesIO(b"x" * 2**22), headers=headers)
            assert await response.read() == STREAM
        assert not notes
        release.set()
    assert notes.outline == [("sent", 1), ("completed", 1)]


async def test_a_refusal_before_the_whole_body_has_gone_still_arrives():
    async def upstream(request):
        return web.Response(status=401, text="expired")

    notes = Notes()
    async with asyncio.timeout(10), proxied(upstream, notes) as client:
        response = await client.post("responses", data=BytesIO(b"x" * 2**25))
        assert (response.status, await response.text()) == (401, "expired")
    assert not notes


async def test_an_upstream_that_is_down_is_a_bad_gateway(monkeypatch):
    monkeypatch.setattr("ctxleft.proxy.forward.OUTAGE_SECONDS", 0)
    async with server(complete) as port:
        upstream = Upstream.at(f"http://127.0.0.1:{port}/v1")
    notes = Notes()
    async with client_of(upstream, notes) as client:
        response = await client.post("responses", data=b"{}")
        assert response.status == 502
        assert f"no answer from http://127.0.0.1:{port}" in await response.text()
    assert not notes


async def test_a_request_waits_out_an_outage_unless_its_client_hangs_up(monkeypatch, caplog):
    monkeypatch.setattr("ctxleft.proxy.forward.RECONNECT_SECONDS", 0.01)
    received, body = [], b"kept" * 100_000

    async def provider(request):
        received.append(await request.read())
        return web.Response()

    async with server(provider) as port:
        upstream = Upstream.at(f"http://127.0.0.1:{port}/v1")
    async with client_of(upstream, Notes()) as client:
        waiting = asyncio.create_task(client.post("responses", data=body))
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(client.post("responses", data=b"gone" * 100_000), 0.3)
        await asyncio.sleep(0.2)
        async with server(provider, port=port):
            assert (await waiting).status == 200
            await asyncio.sleep(0.1)
    assert received == [body]
    assert not caplog.text  # it would be drawn over Codex's screen


@pytest.mark.parametrize("upgrade", [{}, {"Connection": "Upgrade", "Upgrade": "websocket"}])
@pytest.mark.parametrize(
    "headers",
    [{"Origin": "null"}, {"Host": "127.0.0.1.page.invalid"}, {"Sec-Fetch-Site": "cross-site"}],
)
async def test_requests_from_web_pages_are_refused(headers, upgrade):
    async with proxied(complete) as client:
        assert (await client.get("responses", headers=headers | upgrade)).status == 403
