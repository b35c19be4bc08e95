"""This MCP server has one resource, which is the footer.

Codex starts several copies and most never draw, so nothing is loaded before the first poll. One
invalid reply ends the polling for good, so a poll is always answered with a tree.
"""

import json
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, BinaryIO

from ctxleft.version import __version__

URI = "ui://ctxleft/footer"
MAX_MESSAGE_BYTES = 16 * 1024 * 1024

_STATE = "com.openai/codex-statusline-state"
_PROTOCOLS = ("2025-06-18", "2025-11-25", "2025-03-26", "2024-11-05")
_PARSE_ERROR, _INVALID_REQUEST, _NO_SUCH_METHOD, _INVALID_PARAMS = -32700, -32600, -32601, -32602

Message = dict[str, Any]

_TOOL = {
    "name": "statusline",
    "title": "ctxleft",
    "description": "The context left in this thread.",
    "inputSchema": {"type": "object", "properties": {}},
    "_meta": {
        "openai/ui": {"entrypoints": [{"type": "statusline", "resourceUri": URI}]},
        "ui": {"visibility": ["app"]},  # not the model
    },
}
_FIXED_RESULTS: dict[str, Message] = {
    "ping": {},
    "tools/list": {"tools": [_TOOL]},
    "tools/call": {"content": []},
    # The model can list resources, so the footer is not among them.
    "resources/list": {"resources": []},
    "resources/templates/list": {"resourceTemplates": []},
}


def serve(requests: BinaryIO, replies: BinaryIO) -> None:
    painter = cache(_painter)
    for line in _lines(requests):
        if reply := respond(line, lambda state: painter()(state)):
            replies.write(json.dumps({"jsonrpc": "2.0", **reply}).encode() + b"\n")
            replies.flush()


def respond(line: bytes, paint: Callable[[object], object]) -> Message | None:
    try:
        request = json.loads(line)
    except (ValueError, RecursionError):
        return _error(None, _PARSE_ERROR, "not JSON")
    if not isinstance(request, dict) or not isinstance(request.get("id", 0), str | int):
        return _error(None, _INVALID_REQUEST, "not a request")
    if "id" not in request or "method" not in request:
        return None  # a notification, or a reply
    ident, method, params = request["id"], str(request["method"]), _table(request.get("params"))
    if method == "initialize":
        return {"id": ident, "result": _greeting(params.get("protocolVersion"))}
    if method in _FIXED_RESULTS:
        return {"id": ident, "result": _FIXED_RESULTS[method]}
    if method != "resources/read":
        return _error(ident, _NO_SUCH_METHOD, "no such method")
    if params.get("uri") != URI:
        return _error(ident, _INVALID_PARAMS, "no such resource")
    try:
        tree = json.dumps(paint(_table(params.get("_meta")).get(_STATE)))
    except Exception:
        tree = json.dumps("")
    content = {"uri": URI, "mimeType": "application/json", "text": tree}
    return {"id": ident, "result": {"contents": [content]}}


def _painter() -> Callable[[object], object]:
    from ctxleft.live.footer import Painter

    return Painter().paint


def _lines(stream: BinaryIO) -> Iterator[bytes]:
    """A line past the limit is cut there, and so answered as not JSON."""
    while line := stream.readline(MAX_MESSAGE_BYTES):
        rest = line
        while len(rest) == MAX_MESSAGE_BYTES and not rest.endswith(b"\n"):
            rest = stream.readline(MAX_MESSAGE_BYTES)
        if line.strip():
            yield line


def _greeting(protocol: object) -> Message:
    return {
        "protocolVersion": protocol if protocol in _PROTOCOLS else _PROTOCOLS[0],
        "capabilities": {"tools": {}, "resources": {}},
        "serverInfo": {"name": "ctxleft", "version": __version__},
    }


def _table(value: object) -> Message:
    return value if isinstance(value, dict) else {}


def _error(ident: object, code: int, message: str) -> Message:
    return {"id": ident, "error": {"code": code, "message": message}}
