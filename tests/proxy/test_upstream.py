import asyncio
import base64
import os
import ssl
import subprocess
from contextlib import asynccontextmanager, suppress

import pytest
from aiohttp import web

from ctxleft.errors import CtxleftError
from ctxleft.proxy.upstream import Upstream

from support.proxy import Notes, client_of, server
from support.tools import require_program

HOST = "provider.invalid"  # resolves nowhere, so only the mock proxy can lead to it


@pytest.fixture(autouse=True)
def no_proxies(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.mark.parametrize(
    ("path", "forwarded"),
    [
        ("/api/codex/responses", "/api/codex/responses"),
        ("/v1/responses", "/api/codex/responses"),
        ("/v10", "/v10"),
        ("//other.invalid/x", "//other.invalid/x"),
    ],
)
def test_every_path_stays_on_the_upstream(path, forwarded):
    url = Upstream.at(f"https://{HOST}/api/codex/").url_of(path, "")
    assert (url.host, url.raw_path) == (HOST, forwarded)


@pytest.mark.parametrize(
    "url", ["", "ftp://a", "http://", "http://a:port", "http://u:secret@a", "http://a?k=secret"]
)
def test_a_bad_url_is_refused_without_being_quoted(url):
    with pytest.raises(CtxleftError, match="upstream") as raised:
        Upstream.at(url)
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize(
    ("host", "no_proxy", "direct"),
    [
        (HOST, "other.invalid", False),
        (HOST, "a, .invalid", True),
        ("192.0.2.7", "192.0.2.0/24", True),
        ("127.0.0.1", "", True),
    ],
)
def test_no_proxy_is_respected(monkeypatch, host, no_proxy, direct):
    monkeypatch.setenv("ALL_PROXY", "gateway.invalid:3128")
    monkeypatch.setenv("NO_PROXY", no_proxy)
    assert (Upstream.at(f"https://{host}/v1").via is None) == direct


def test_socks_is_refused_rather_than_bypassed(monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "socks5://gateway.invalid:1080")
    with pytest.raises(CtxleftError, match="HTTPS_PROXY"):
        Upstream.at(f"https://{HOST}/v1")


@asynccontextmanager
async def tunnel_to(port, heads):
    """An HTTP proxy that leads every CONNECT to one port on loopback."""

    async def copy(reader, writer):
        with suppress(OSError):
            while data := await reader.read(65536):
                writer.write(data)
        writer.close()

    async def connect(reader, writer):
        heads.append((await reader.readuntil(b"\r\n\r\n")).decode())
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer))

    async with await asyncio.start_server(connect, "127.0.0.1", 0) as listening:
        yield listening.sockets[0].getsockname()[1]


@pytest.mark.anyio
@pytest.mark.starts_program
async def test_https_and_wss_go_through_the_users_proxy(monkeypatch, tmp_path):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    request = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1"
    names = f"-subj /CN={HOST} -addext subjectAltName=DNS:{HOST}"
    files = ["-keyout", key, "-out", certificate]
    command = [require_program("openssl"), *request.split(), *names.split(), *files]
    subprocess.run(command, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)

    async def provider(request):
        assert "Proxy-Authorization" not in request.headers
        if request.method == "POST":
            return web.Response(text="over https")
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        await socket.send_str("over wss")
        await socket.receive()
        return socket

    heads = []
    async with server(provider, context) as port, tunnel_to(port, heads) as gateway:
        monkeypatch.setenv("HTTPS_PROXY", f"http://me:secret@127.0.0.1:{gateway}")
        trusted = Upstream.at(f"https://{HOST}/v1", str(certificate))
        async with client_of(trusted, Notes()) as client, client.ws_connect("responses") as socket:
            assert await socket.receive_str() == "over wss"
            response = await client.post("responses", headers={"Authorization": "Bearer key"})
            assert await response.text() == "over https"
        async with client_of(Upstream.at(f"https://{HOST}/v1"), Notes()) as client:
            assert "certificate is not trusted" in await (await client.post("responses")).text()
    assert len(heads) == 3
    for head in heads:
        assert head.startswith(f"CONNECT {HOST}:443 ")
        assert base64.b64encode(b"me:secret").decode() in head
        assert "Bearer" not in head
