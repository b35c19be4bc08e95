"""A scripted backend that reports what `count_request` makes of each request.

Its counts come from the wire and a reading comes from the rollout, so the two agree only where
ctxleft knows what Codex sends. They say nothing of how a real server counts.
"""

import asyncio
import json
from collections import deque
from dataclasses import dataclass

from ctxleft import count_request

from support.backend import Backend
from support.replies import HttpError, Stream


@dataclass(frozen=True)
class Slow:
    """A reply that pauses before its ending, until it is finished or Codex interrupts it."""

    reply: Stream


@dataclass(frozen=True)
class ForAgent:
    """A reply for a sub-agent or a reviewer, whose requests keep no order with the parent's."""

    reply: Stream


@dataclass(frozen=True)
class Counted:
    """A request whose usage was reported. Its body has the whole input, not only the delta."""

    thread_id: str
    body: dict
    input_tokens: int

    @property
    def is_remote_compaction(self):
        return self.body["input"][-1].get("type") == "compaction_trigger"


class CountingBackend(Backend):
    """Takes the replies of `support.replies`, and replaces the usage that they state."""

    def __init__(self):
        super().__init__()
        self.counted = []
        self.agent_replies = deque()
        self._histories = {}
        self._paused_reply = self._paused_socket = None

    def script(self, *replies):
        super().script(*(reply for reply in replies if not isinstance(reply, ForAgent)))
        self.agent_replies.extend(each.reply for each in replies if isinstance(each, ForAgent))

    def finish_slow_reply(self):
        asyncio.run_coroutine_threadsafe(self._end_paused("completed"), self._loop).result()

    def _next_reply(self, request):
        if "x-openai-subagent" in request.headers and self.agent_replies:
            return self.agent_replies.popleft()
        return super()._next_reply(request)

    def _receive(self, transport, http_request, raw):
        scripted, response_id = super()._receive(transport, http_request, raw)
        reply = scripted.reply if isinstance(scripted, Slow) else scripted
        if isinstance(reply, HttpError):
            return reply, response_id
        request = self.requests[-1]
        body = dict(request.body)
        previous = body.pop("previous_response_id", None)
        body["input"] = (self._histories[previous] if previous else []) + body["input"]
        self._histories[response_id] = [*body["input"], *reply.items]
        if request.kind == "prewarm" or "usage" not in (reply.ending or {}):
            return reply, response_id
        usage = _usage(body, reply.items)
        counted = Counted(request.metadata["thread_id"], body, usage["input_tokens"])
        if isinstance(scripted, Slow):
            self._paused_reply = {"id": response_id, "usage": usage}, counted
            return Slow(Stream(reply.items, None)), response_id
        self.counted.append(counted)
        return Stream(reply.items, {"usage": usage}, reply.limits), response_id

    async def _answer_frame(self, socket, request, frame):
        if json.loads(frame)["type"] == "response.interrupt":
            await self._end_paused("incomplete", incomplete_details={"reason": "interrupted"})
        else:
            await super()._answer_frame(socket, request, frame)

    async def _send_reply(self, socket, reply, response_id):
        if isinstance(reply, Slow):
            for event in reply.reply.events(response_id):
                await socket.send_json(event)
            self._paused_socket = socket
        else:
            await super()._send_reply(socket, reply, response_id)

    async def _end_paused(self, status, **details):
        response, counted = self._paused_reply
        self.counted.append(counted)
        event = {"type": f"response.{status}", "response": response | details}
        await self._paused_socket.send_json(event)


def _usage(body, output):
    def count(items):
        return count_request(body | {"input": items}).input_tokens

    thoughts = [item for item in output if item["type"] == "reasoning"]
    blank_thoughts = [item | {"encrypted_content": ""} for item in thoughts]
    input_tokens, total_tokens = count(body["input"]), count([*body["input"], *output])
    return {
        "input_tokens": input_tokens,
        "input_tokens_details": {"cached_tokens": 0},
        "output_tokens": total_tokens - input_tokens,
        "output_tokens_details": {
            "reasoning_tokens": count(thoughts) - count(blank_thoughts) if thoughts else 0
        },
        "total_tokens": total_tokens,
    }
