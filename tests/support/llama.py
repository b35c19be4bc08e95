"""A scripted backend in front of a real model server, whose model cannot call a tool.

Only what the model says is scripted. Input counts, refusals and all other routes are the server's.
"""

import json

from aiohttp import ClientSession, web

from support.backend import UNSCRIPTED_REPLIES, Backend
from support.model_servers import MODEL
from support.replies import Stream, say


class ModelServerBackend(Backend):
    """A request that finds no scripted reply, and any request for a summary, is answered "ok"."""

    def __init__(self, server_origin):
        super().__init__(websocket=False)
        self.server_origin = server_origin
        self.counted = []  # (request, the server's input_tokens)
        self.refusals = []  # the server's errors
        self.asked = []  # the paths of all that was not a request for inference

    def _add_routes(self, app):
        app.router.add_post("/v1/responses", self._serve_http)
        app.router.add_route("*", "/{path:.*}", self._pass_on)

    def _next_reply(self, request):
        """The script's turn comes only once the server has accepted the request."""

    async def _pass_on(self, request):
        self.asked.append(request.path)
        if request.path == "/api/pull":
            return web.json_response({"error": "a test downloads no model"}, status=403)
        return await self._ask_server(request.method, request.path_qs, await request.read())

    async def _ask_server(self, method, path, body):
        headers = {"content-type": "application/json"}
        async with (
            ClientSession(self.server_origin) as client,
            client.request(method, path, data=body, headers=headers) as answer,
        ):
            body = await answer.read()
        return web.Response(status=answer.status, body=body, content_type=answer.content_type)

    async def _serve_http(self, http_request):
        reply, response_id = self._receive("http", http_request, await http_request.read())
        request = self.requests[-1]
        if request.kind in UNSCRIPTED_REPLIES:
            return await self._send_http(http_request, reply, response_id)
        body = json.dumps(request.body | {"stream": False})
        answer = await self._ask_server("POST", request.path, body)
        if answer.status != 200:
            self.refusals.append(json.loads(answer.body)["error"])
            return answer
        usage = json.loads(answer.body)["usage"]
        self.counted.append((request, usage["input_tokens"]))
        is_scripted = self.unused_replies and request.kind == "turn"
        reply = self.unused_replies.popleft() if is_scripted else say("ok")
        usage["output_tokens"] = await self._count_output(reply.items) or usage["output_tokens"]
        usage["total_tokens"] = usage["input_tokens"] + usage["output_tokens"]
        reply = Stream(reply.items, {"usage": usage})
        return await self._send_http(http_request, reply, response_id)

    async def _count_output(self, items):
        """What the model would have spent on the items. Ollama cannot say, which gives 0."""
        body = json.dumps({"content": "".join(map(_as_generated, items))})
        answer = await self._ask_server("POST", "/tokenize", body)
        return len(json.loads(answer.body)["tokens"]) + 1 if answer.status == 200 else 0


def use_local_model(codex):
    """Point Codex at its backend as a user of a local server does, naming no window."""
    codex.use_custom_provider()
    codex.configure(model=MODEL)


def _as_generated(item):
    if item["type"] == "function_call":
        call = f'{{"name": "{item["name"]}", "arguments": {item["arguments"]}}}'
        return f"<tool_call>\n{call}\n</tool_call>"
    return "".join(part["text"] for part in item.get("content", ()))
