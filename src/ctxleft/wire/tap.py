"""Pairs requests with the events that end them, and tells the observer.

A `Tap` is the forwarding side of one POST or one WebSocket: it only queues. Its `_Pairing` runs
on the worker thread, where bodies are decoded and parsed.
"""

import asyncio
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import msgspec

from ctxleft.wire.backlog import Backlog, Job
from ctxleft.wire.encoding import decoded
from ctxleft.wire.observer import Observer

_ENDINGS = ("response.completed", "response.failed", "response.incomplete", "error")
# Keeps thousands of text deltas out of the backlog without parsing them.
_MAY_BE_ENDING = re.compile("|".join(f'"{re.escape(kind)}"' for kind in _ENDINGS).encode())
# Parsing a body holds the interpreter, so it waits until the opening events have gone through.
_HOLD_SECONDS = 0.05


class _Message(msgspec.Struct):
    type: str = ""
    response: Any = None


def _parsed(data: bytes) -> _Message:
    try:
        return msgspec.json.decode(data, type=_Message)
    except (msgspec.MsgspecError, ValueError, RecursionError):
        return _Message()


class _Pairing:
    def __init__(self, observer: Observer, numbers: Iterator[int]) -> None:
        self._observer = observer
        self._numbers = numbers
        self._exchange: int | None = None
        self._unanswered = 0

    def posted(self, chunks: list[bytes], encoding: str, turn_metadata: str | None) -> None:
        if (plain := decoded(b"".join(chunks), encoding)) is not None:
            self._begin(plain, turn_metadata)

    def framed(self, frame: bytes) -> None:
        if _parsed(frame).type == "response.create":
            self._begin(frame, None)

    def answered(self, event: bytes) -> None:
        message = _parsed(event)
        if message.type not in _ENDINGS:
            return
        self._unanswered = max(0, self._unanswered - 1)
        if message.type != "response.completed" or not isinstance(message.response, dict):
            self.give_up()
        elif (exchange := self._exchange) is not None:
            self._exchange = None
            self._observer.completed(exchange, message.response)

    def give_up(self) -> None:
        exchange, self._exchange = self._exchange, None
        if exchange is not None:
            with suppress(Exception):
                self._observer.failed(exchange)

    def _begin(self, body: bytes, turn_metadata: str | None) -> None:
        self.give_up()
        self._exchange = next(self._numbers)
        self._unanswered += 1
        with suppress(Exception):
            self._observer.sent(self._exchange, body, turn_metadata)
        # An event does not name its request, so requests that overlap get no usage at all.
        if self._unanswered > 1:
            self.give_up()


class Tap:
    def __init__(self, observer: Observer, backlog: Backlog, numbers: Iterator[int]) -> None:
        self._pairing = _Pairing(observer, numbers)
        self._backlog = backlog
        self._held: tuple[Job, int] | None = None
        self._used = False
        self._closed = False

    def posted(self, chunks: list[bytes], encoding: str, turn_metadata: str | None) -> None:
        job = partial(self._pairing.posted, chunks, encoding, turn_metadata)
        self._held = job, sum(map(len, chunks))
        asyncio.get_running_loop().call_later(_HOLD_SECONDS, self._release)

    def framed(self, frame: bytes) -> None:
        self._offer(partial(self._pairing.framed, frame), len(frame))

    def answered(self, event: bytes) -> None:
        if _MAY_BE_ENDING.search(event):
            self._release()
            self._offer(partial(self._pairing.answered, event), len(event))

    def close(self) -> None:
        self._release()
        if self._used and not self._closed:
            self._backlog.insist(self._pairing.give_up)
        self._closed = True

    def _release(self) -> None:
        held, self._held = self._held, None
        if held:
            self._offer(*held)

    def _offer(self, job: Job, size: int) -> None:
        if not self._closed and self._backlog.offer(job, size):
            self._used = True
        else:
            self.close()  # after a gap, a later usage could be paired with the wrong request
