"""A steer over WebSocket, with `ctxleft app-server` in front of the real Codex."""

import json
import os

import pytest
from aiohttp import web

from ctxleft.store.recordings import read_recordings

from support.app_server import AppServerClient
from support.backend import Backend
from support.cli import CTXLEFT
from support.replies import Stream, say

UNTIL_INTERRUPTED = Stream((), None)
PARTIAL = {"type": "message", "id": "msg_partial", "role": "assistant", "content": []}


class SteerableBackend(Backend):
    """Holds a response without an ending open, until Codex interrupts it."""

    usage_when_interrupted = None
    interrupts = 0

    async def _serve_websocket(self, request):
        socket = web.WebSocketResponse(max_msg_size=0, timeout=1)
        await socket.prepare(request)
        self._sockets.add(socket)
        async for frame in socket:
            for event in self._answer(request, frame.data):
                await socket.send_json(event)
        self._sockets.discard(socket)
        return socket

    def _answer(self, request, text):
        frame = json.loads(text)
        if frame["type"] == "response.interrupt":
            self.interrupts += 1
            response = {
                "id": frame["response_id"],
                "incomplete_details": {"reason": "interrupted"},
                "usage": self.usage_when_interrupted,
            }
            yield {"type": "response.incomplete", "response": response}
            return
        reply, response_id = self._receive("websocket", request, text.encode())
        yield from reply.events(response_id)
        if reply is UNTIL_INTERRUPTED:
            yield {"type": "response.output_item.added", "item": PARTIAL}
            yield {"type": "response.output_text.delta", "delta": "First I"}


@pytest.fixture
def backend():
    with SteerableBackend() as backend:
        yield backend


@pytest.mark.parametrize("is_counted", [True, False], ids=["with usage", "without"])
def test_every_request_around_a_steer_is_recorded(codex, backend, is_counted):
    codex.env["CTXLEFT_HOME"] = os.environ["CTXLEFT_HOME"]
    if is_counted:
        backend.usage_when_interrupted = say(total=32_000).ending["usage"]
    words = [{"type": "text", "text": "Use the other file"}]
    with AppServerClient([*CTXLEFT, "app-server"], codex) as client:
        client.open_thread()
        client.turn(say(total=31_000))
        backend.script(UNTIL_INTERRUPTED, say(total=33_000))
        turn = client.call("turn/start", threadId=client.thread_id, input=words)["turn"]
        client.wait_for("item/agentMessage/delta")
        client.call("turn/steer", threadId=client.thread_id, expectedTurnId=turn["id"], input=words)
        client.wait_for("turn/completed")
        client.turn(say(total=34_000))

    _, steered, following, _ = requests = backend.scripted_requests
    assert backend.interrupts == 1
    assert following.body["previous_response_id"] == steered.response_id
    counted = {each.response_id for each in requests if is_counted or each is not steered}
    assert {each.response_id for each in read_recordings([client.thread_id]).values()} == counted
    assert client.usages[-1]["last"]["totalTokens"] == 34_000
    assert all(usage["contextBaseline"] for usage in client.usages)
