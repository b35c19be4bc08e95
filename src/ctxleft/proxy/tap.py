"""The tap pairs requests with the events that end them, and tells the observer.

A `Tap` is the forwarding side of one POST or one WebSocket: it only queues. Its `_Pairing` runs
on the worker thread, where bodies are decoded and parsed.
"""

import asyncio
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from typing import Any, Protocol

import msgspec

from ctxleft.proxy.decoding import decoded

MAX_BACKLOG_BYTES = 128 * 2**20
DRAIN_TIMEOUT_SECONDS = 30.0
_BYTES_PER_JOB = 1024  # Even an empty job takes room.
# A steer leaves a response incomplete, yet its usage counts and the next frame continues it.
_COMPLETIONS = ("response.completed", "response.incomplete", "response.done")
_ENDINGS = (*_COMPLETIONS, "response.failed", "response.cancelled", "error")
# The pattern keeps thousands of text deltas out of the backlog without parsing them.
_MAY_BE_ENDING = re.compile("|".join(f'"{re.escape(kind)}"' for kind in _ENDINGS).encode())
# Parsing a body holds the interpreter, so it waits until the opening events have gone through.
_HOLD_SECONDS = 0.05

Job = Callable[[], None]


class Observer(Protocol):
    """An observer is called in order, on one worker thread, and never on the forwarding path.

    An exception costs only that measurement. Exactly one of `completed` and `failed` follows
    each `sent`, even a `sent` that raised.
    """

    def sent(self, exchange: int, body: bytes, turn_metadata: str | None) -> None:
        """Takes one POST to `…/responses`, with zstd decoded, or one `response.create` frame.

        `turn_metadata` is the x-codex-turn-metadata header, and None on a WebSocket.
        """

    def completed(self, exchange: int, response: dict[str, Any]) -> None:
        """Takes a `response` that is whole or cut short, queued before that is forwarded."""

    def failed(self, exchange: int, response_id: str | None = None) -> None:
        """The exchange ended in any other way. A later frame may still name its response."""

    def missed(self, cause: str) -> None:
        """Traffic went by that could not be observed."""


class Backlog:
    def __init__(self, limit: int = MAX_BACKLOG_BYTES) -> None:
        self._limit = limit
        self._held = 0
        self._lock = threading.Lock()
        self._jobs: SimpleQueue[tuple[Job, int] | None] = SimpleQueue()
        self._worker = threading.Thread(target=self._work, name="measuring", daemon=True)
        self._worker.start()

    def offer(self, job: Job, size: int) -> bool:
        """Queue a job that holds `size` bytes, unless the backlog is full."""
        size += _BYTES_PER_JOB
        with self._lock:
            if self._held + size > self._limit:
                return False
            self._held += size
        self._jobs.put((job, size))
        return True

    def insist(self, job: Job) -> None:
        """Queue a job that winds up accepted ones, however full the backlog is."""
        self._jobs.put((job, 0))

    def drain(self) -> None:
        """Finish the queued jobs and stop. One that hangs cannot keep the program alive."""
        self._jobs.put(None)
        self._worker.join(DRAIN_TIMEOUT_SECONDS)

    def _work(self) -> None:
        while entry := self._jobs.get():
            job, size = entry
            # Not logged: the text of an exception can quote the request.
            with suppress(Exception):
                job()
            with self._lock:
                self._held -= size


class _Message(msgspec.Struct):
    type: str = ""
    response: Any = None


def _parsed(data: bytes) -> _Message:
    try:
        return msgspec.json.decode(data, type=_Message)
    except (ValueError, RecursionError):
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
        else:
            self._observer.missed("its body could not be decoded")

    def framed(self, frame: bytes) -> None:
        if _parsed(frame).type == "response.create":
            self._begin(frame, None)

    def answered(self, event: bytes) -> None:
        message = _parsed(event)
        if message.type not in _ENDINGS:
            return
        self._unanswered = max(0, self._unanswered - 1)
        if message.type == "error":
            # An error may refuse another frame, such as a late interrupt, as the response goes on.
            # If not, the next request or the close ends the exchange.
            return
        response = message.response if isinstance(message.response, dict) else {}
        if message.type not in _COMPLETIONS or not response:
            self.give_up(response.get("id"))
        elif (exchange := self._exchange) is not None:
            self._exchange = None
            self._observer.completed(exchange, response)

    def give_up(self, response_id: str | None = None) -> None:
        exchange, self._exchange = self._exchange, None
        if exchange is not None:
            with suppress(Exception):
                self._observer.failed(exchange, response_id)

    def fall_behind(self) -> None:
        self._observer.missed("measuring fell too far behind")

    def _begin(self, body: bytes, turn_metadata: str | None) -> None:
        self.give_up()
        self._exchange = next(self._numbers)
        self._unanswered += 1
        with suppress(Exception):
            self._observer.sent(self._exchange, body, turn_metadata)
        # An event does not name its request, so requests that overlap get no usage at all.
        if self._unanswered > 1:
            self.give_up()
            self._observer.missed("it overlapped another on one connection")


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
        if self._closed:
            return
        if self._backlog.offer(job, size):
            self._used = True
        else:
            self._backlog.insist(self._pairing.fall_behind)
            self.close()  # After a gap, a later usage could be paired with the wrong request.
