"""A loopback server with a canned answer for each path, which notes all that it is asked."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def canned_server(answers):
    """An answer is JSON, or a function that writes to the handler. "*" stands for other paths."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.answers, server.asked, server.bodies, server.headers = answers, [], [], []
        server.ended = threading.Event()
        server.base_url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=[0.005], daemon=True).start()
        try:
            yield server
        finally:
            server.ended.set()
            server.shutdown()


def sending(content, status=200, **headers):
    def send(handler):
        handler.send_response(status)
        for name, value in {"Content-Length": len(content), **headers}.items():
            handler.send_header(name, str(value))
        handler.end_headers()
        handler.wfile.write(content)

    return send


def silent(handler):
    handler.server.ended.wait()


def dripping(opening):
    def drip(handler):
        handler.wfile.write(opening)
        while not handler.server.ended.wait(0.02):
            handler.wfile.write(b" ")

    return drip


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.asked.append(f"{self.command} {self.path}")
        server.headers.append(self.headers)
        server.bodies.append(self.rfile.read(int(self.headers.get("Content-Length", 0))))
        paths = (self.path, self.path.partition("?")[0], "*")
        answer = next((server.answers[p] for p in paths if p in server.answers), sending(b"", 404))
        with suppress(OSError):
            (answer if callable(answer) else sending(json.dumps(answer).encode()))(self)

    do_POST = do_CONNECT = do_GET  # noqa: N815

    def log_message(self, *_message):
        pass
