"""A loopback server takes a model's place. It keeps one request's body, and answers none.

The server is built on `http.server` because aiohttp takes longer to import than a probe runs.
"""

import secrets
import threading
from collections.abc import Callable
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any, Self

import msgspec

from ctxleft.proxy.decoding import MAX_DECODED_BYTES, decoded
from ctxleft.tokens.pieces import Json

_POLL_SECONDS = 0.005  # Shutting down waits for the next poll.
_REFUSAL = b'{"error": {"type": "invalid_request_error", "message": "ctxleft only measures"}}'


class StandIn(ThreadingTCPServer):
    """The server runs while it is entered. `body` is the first request that `wanted` accepts."""

    daemon_threads = True

    def __init__(self, wanted: Callable[[Json], bool]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.body: Json | None = None
        self.arrived = threading.Event()
        """A request that cannot be read sets this too, and leaves `body` None."""
        # Other users of the machine can reach the port, but cannot guess the path.
        self.root = f"/{secrets.token_hex(8)}/v1"
        self.base_url = f"http://127.0.0.1:{self.server_address[1]}{self.root}"
        self._wanted = wanted

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=[_POLL_SECONDS], daemon=True).start()
        return self

    def __exit__(self, *_exception: object) -> None:
        self.shutdown()
        self.server_close()

    def handle_error(self, *_connection: Any) -> None:
        """A client that hangs up is not worth a traceback."""

    def receive(self, plain: bytes | None) -> None:
        try:
            body = msgspec.json.decode(plain or b"", type=Json)
            if self.body is not None or not self._wanted(body):
                return
            self.body = body
        except (ValueError, RecursionError):
            pass
        self.arrived.set()


class _Handler(BaseHTTPRequestHandler):
    server: StandIn
    protocol_version = "HTTP/1.1"
    timeout = 30

    def do_GET(self) -> None:
        # A 426 sends Codex from WebSocket to HTTP at once. A list of models it would cache.
        upgrade = "Upgrade" in self.headers
        self._refuse(HTTPStatus.UPGRADE_REQUIRED if upgrade else HTTPStatus.NOT_FOUND)

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "")
        raw = self.rfile.read(min(int(length), MAX_DECODED_BYTES)) if length.isdecimal() else b""
        if self.path.partition("?")[0] == f"{self.server.root}/responses":
            self.server.receive(decoded(raw, self.headers.get("Content-Encoding", "")))
        # Codex does not retry a 400.
        self._refuse(HTTPStatus.BAD_REQUEST)

    def log_message(self, *_message: Any) -> None:
        """A URL may hold a key."""

    def _refuse(self, status: HTTPStatus) -> None:
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(_REFUSAL)))
        self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(_REFUSAL)
