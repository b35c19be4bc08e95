"""The MCP server has one resource, which is the footer.

Codex starts several copies and most never draw, so no worker starts before the first poll. One
late or invalid reply ends the polling for good, so a poll is always answered with a tree, on time.
"""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from functools import cache
from typing import Any, BinaryIO, NamedTuple

from ctxleft.live import holding, hooks
from ctxleft.version import __version__

URI = "ui://ctxleft/footer"
MAX_MESSAGE_BYTES = 16 * 1024 * 1024

_STATE = "com.openai/codex-statusline-state"
# A client that asks for another version is offered the first, which must be the latest.
_PROTOCOLS = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")
_PARSE_ERROR, _INVALID_REQUEST, _NO_SUCH_METHOD, _INVALID_PARAMS = -32700, -32600, -32601, -32602
_NO_SUCH_RESOURCE = -32002

Message = dict[str, Any]

_TOOL = {
    "name": "statusline",
    "title": "ctxleft",
    "description": "The context left in this thread.",
    "inputSchema": {"type": "object", "properties": {}},
    "_meta": {
        "openai/ui": {"entrypoints": [{"type": "statusline", "resourceUri": URI}]},
        "ui": {"visibility": ["app"]},  # The model does not see it.
    },
}
_HOOKS = hooks.Hooks()
_FIXED_RESULTS: dict[str, Message] = {
    "ping": {},
    "tools/list": {"tools": [_TOOL, hooks.TOOL]},
    # The model can list resources, so the footer is not among them.
    "resources/list": {"resources": []},
    "resources/templates/list": {"resourceTemplates": []},
}


class _Call(NamedTuple):
    id: str | int
    thread: threading.Thread
    cancelled: threading.Event


def serve(requests: BinaryIO, replies: BinaryIO) -> None:
    writing = threading.Lock()

    def send(reply: Message) -> None:
        with writing:
            replies.write(json.dumps({"jsonrpc": "2.0", **reply}).encode() + b"\n")
            replies.flush()

    with ExitStack() as stack:
        painter = cache(lambda: _start_painter(stack))
        holder = stack.enter_context(closing(holding.Holder()))

        def answer(request: Message) -> None:
            send({"id": request["id"], **_outcome(request, lambda state: painter()(state))})

        def call_tool(request: Message, cancelled: threading.Event) -> None:
            event = _table(_table(request.get("params")).get("arguments"))
            if event.get("hook_event_name") == holding.EVENT:
                holder.hold(event, cancelled)
                send({"id": request["id"], "result": {"content": []}})
            else:
                answer(request)

        calls: list[_Call] = []
        for line in _lines(requests):
            try:
                request = json.loads(line)
            except (ValueError, RecursionError):
                send({"id": None, **_error(_PARSE_ERROR, "not JSON")})
                continue
            if not isinstance(request, dict) or not isinstance(request.get("id", 0), str | int):
                send({"id": None, **_error(_INVALID_REQUEST, "not a request")})
            elif request.get("method") == "notifications/cancelled":
                for call in calls:
                    if call.id == _table(request.get("params")).get("requestId"):
                        call.cancelled.set()
            elif "id" not in request or "method" not in request:
                continue  # A notification or a reply needs no answer.
            elif request["method"] == "tools/call":
                # A tool may take minutes, and polls must be answered meanwhile.
                calls = [call for call in calls if call.thread.is_alive()]
                cancelled = threading.Event()
                thread = threading.Thread(target=call_tool, args=[request, cancelled])
                calls.append(_Call(request["id"], thread, cancelled))
                thread.start()
            else:
                answer(request)
        for call in calls:
            call.cancelled.set()
            call.thread.join()


def _outcome(request: Message, paint: Callable[[object], object]) -> Message:
    method, params = str(request["method"]), _table(request.get("params"))
    if method == "initialize":
        return {"result": _greeting(params.get("protocolVersion"))}
    if method == "tools/call":
        return _call_tool(params)
    if method == "resources/read":
        return _read_resource(params, paint)
    if method in _FIXED_RESULTS:
        return {"result": _FIXED_RESULTS[method]}
    return _error(_NO_SUCH_METHOD, "no such method")


def _call_tool(params: Message) -> Message:
    if params.get("name") == _TOOL["name"]:
        return {"result": {"content": []}}
    if params.get("name") == hooks.TOOL["name"]:
        return {"result": _HOOKS.call(params)}
    return _error(_INVALID_PARAMS, "no such tool")


def _read_resource(params: Message, paint: Callable[[object], object]) -> Message:
    uri = params.get("uri")
    if not isinstance(uri, str):
        return _error(_INVALID_PARAMS, "the uri must be a string")
    if uri != URI:
        return _error(_NO_SUCH_RESOURCE, "no such resource", data={"uri": uri})
    try:
        tree = json.dumps(paint(_table(params.get("_meta")).get(_STATE)))
    except Exception:
        tree = json.dumps("")
    return {"result": {"contents": [{"uri": URI, "mimeType": "application/json", "text": tree}]}}


def _start_painter(stack: ExitStack) -> Callable[[object], object]:
    from ctxleft.live.footer_worker import FooterWorker

    return stack.enter_context(closing(FooterWorker())).paint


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


def _error(code: int, message: str, **details: object) -> Message:
    return {"error": {"code": code, "message": message, **details}}
