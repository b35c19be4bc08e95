"""A Responses API on loopback that answers from a script and records what it is sent."""

import asyncio
import json
import sys
import threading
import uuid
from collections import deque
from dataclasses import dataclass

from aiohttp import WSMsgType, web

from support.compression import zstd
from support.replies import HttpError, limit_headers, respond, say


@dataclass(frozen=True)
class Request:
    """One POST or WebSocket frame. A frame has the headers of its connection's upgrade."""

    transport: str  # "http" or "websocket"
    path: str
    headers: dict  # names in lower case
    raw: bytes  # still compressed, if it was sent so
    body: dict
    response_id: str

    @property
    def metadata(self):
        text = self.body.get("client_metadata", {}).get("x-codex-turn-metadata", "{}")
        return json.loads(text)

    @property
    def kind(self):
        """One of "turn", "compaction", "prewarm" and "title"."""
        if self.body.get("generate") is False:
            return "prewarm"
        if self.metadata.get("thread_source") == "thread_title":
            return "title"
        return self.metadata.get("request_kind", "turn")


# Codex makes these requests when it likes, so a script cannot have a place for them.
UNSCRIPTED_REPLIES = {
    "prewarm": respond(total=0, output=0),
    "title": say('{"title": "A scripted session"}', total=500),
}


class Backend:
    """Serves from a thread of its own while it is entered as a context manager.

    Set `websocket` to False to refuse upgrades, which sends Codex to HTTP at once.
    """

    def __init__(self, *, websocket=True):
        self.websocket = websocket
        self.models = None  # a catalogue for Codex to fetch
        self.limits = ()  # what the account is told when it asks, the plan's own first
        self.paths = []  # of every request, whether to a model or not
        self.requests = []
        self.unused_replies = deque()
        self._sockets = set()

    def script(self, *replies):
        """Queue replies from `support.replies`. A request that finds none left gets a 400."""
        self.unused_replies.extend(replies)

    @property
    def scripted_requests(self):
        return [request for request in self.requests if request.kind not in UNSCRIPTED_REPLIES]

    @property
    def base_url(self):
        return f"{self.origin}/v1"

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        return self

    def __exit__(self, *exc_info):
        asyncio.run_coroutine_threadsafe(self._stop(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _start(self):
        app = web.Application(client_max_size=sys.maxsize)
        app.on_response_prepare.append(self._note_path)
        self._add_routes(app)
        self._runner = web.AppRunner(app, auto_decompress=False, shutdown_timeout=1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.origin = f"http://127.0.0.1:{self._runner.addresses[0][1]}"

    def _add_routes(self, app):
        app.router.add_post("/{base:.*}/responses", self._serve_http)
        app.router.add_get("/{base:.*}/responses", self._serve_websocket)
        app.router.add_get("/{base:.*}/models", self._serve_models)
        app.router.add_get("/backend-api/wham/accounts/check", self._serve_accounts)
        app.router.add_get("/backend-api/wham/usage", self._serve_usage)

    async def _note_path(self, request, response):
        self.paths.append(request.path)

    async def _stop(self):
        for socket in list(self._sockets):
            await socket.close()
        await self._runner.cleanup()

    def _receive(self, transport, http_request, raw):
        """Record a request, and return its reply with the id to give the response."""
        headers = {name.lower(): value for name, value in http_request.headers.items()}
        body = json.loads(
            zstd.decompress(raw) if headers.get("content-encoding") == "zstd" else raw
        )
        response_id = f"resp_{uuid.uuid4().hex}"
        request = Request(transport, http_request.path, headers, raw, body, response_id)
        self.requests.append(request)
        if request.kind in UNSCRIPTED_REPLIES:
            return UNSCRIPTED_REPLIES[request.kind], response_id
        return self._next_reply(request), response_id

    def _next_reply(self, request):
        if self.unused_replies:
            return self.unused_replies.popleft()
        return HttpError(400, f"the script has no reply for this {request.kind}")

    async def _serve_models(self, request):
        return web.json_response({"models": self.models}, status=200 if self.models else 404)

    async def _serve_accounts(self, request):
        """Under ChatGPT login, Codex sends no request until it has found its workspace."""
        account = {
            "id": request.headers.get("chatgpt-account-id"),
            "workspace_backend_origin": "https://workspace.invalid",
            "account_routing_override": "NO_CONSTRAINT",
        }
        return web.json_response({"accounts": [account]})

    async def _serve_usage(self, request):
        if not self.limits:
            return web.Response(status=503, text="<html>\nAn error page\n</html>")
        plan, *others = (limit.status for limit in self.limits)
        account = {"plan_type": "plus", "account_id": request.headers.get("chatgpt-account-id")}
        usage = {"rate_limit": plan["rate_limit"], "additional_rate_limits": others}
        return web.json_response(account | usage)

    async def _serve_http(self, request):
        return await self._send_http(request, *self._receive("http", request, await request.read()))

    async def _send_http(self, request, reply, response_id):
        if isinstance(reply, HttpError):
            return web.json_response(reply.body, status=reply.status, headers=reply.headers)
        headers = {"content-type": "text/event-stream"} | limit_headers(reply.limits)
        response = web.StreamResponse(headers=headers)
        await response.prepare(request)
        for event in reply.events(response_id):
            await response.write(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())
        if not reply.ending:
            request.transport.close()
        return response

    async def _serve_websocket(self, request):
        if not self.websocket:
            return web.Response(status=426)
        socket = web.WebSocketResponse(max_msg_size=0, timeout=1)
        await socket.prepare(request)
        self._sockets.add(socket)
        async for frame in socket:
            if frame.type is not WSMsgType.TEXT:
                break
            await self._answer_frame(socket, request, frame.data)
        self._sockets.discard(socket)
        return socket

    async def _answer_frame(self, socket, request, frame):
        await self._send_reply(socket, *self._receive("websocket", request, frame.encode()))

    async def _send_reply(self, socket, reply, response_id):
        if isinstance(reply, HttpError):
            error = {"type": "error", "status": reply.status, "headers": reply.headers}
            await socket.send_json(error | reply.body)
            return
        for limit in reply.limits:
            await socket.send_json(limit.event)
        for event in reply.events(response_id):
            await socket.send_json(event)
        if not reply.ending:
            await socket.close()
