"""`codex app-server` is relayed in threads, as Windows cannot poll a standard stream."""

import asyncio
import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from queue import Empty, Queue
from threading import Event, Thread

from ctxleft.codex.app_server import serves_stdio
from ctxleft.codex.process import command_for, find_codex
from ctxleft.codex.routing import Launch
from ctxleft.proxy.annotator import Annotator
from ctxleft.proxy.recorder import Recorder
from ctxleft.proxy.start import ProxyOptions, behind_proxy, run_to_end, running

_CHUNK_BYTES = 65_536
_CHUNKS_AHEAD = 1_024
_QUIET_SECONDS = 0.2
_RETRY_SECONDS = 0.001


class Pump:
    """Reads ahead, so that lines which queue behind a slow one keep their own arrival times."""

    def __init__(self, source: int, has_exited: Callable[[], bool]) -> None:
        """`source` is a descriptor, which the pump will close."""
        self._source = source
        self._has_exited = has_exited
        self._chunks: Queue[tuple[bytes, float]] = Queue(_CHUNKS_AHEAD)
        self._abandoned = Event()

    def copy_to(self, descriptor: int, rewrite: Callable[[bytes, float], bytes]) -> None:
        """Returns when the output has ended, or nobody reads it any more."""
        Thread(target=self._read_ahead, daemon=True).start()
        try:
            for line, arrived in self._lines():
                _write_all(descriptor, rewrite(line, arrived))
        except OSError:
            pass  # The client has gone, which the child learns as its own pipe closes.
        finally:
            self._abandoned.set()
            with suppress(Empty):
                self._chunks.get_nowait()  # A reader may be waiting for room.

    def _read_ahead(self) -> None:
        with os.fdopen(self._source, "rb", buffering=0) as source, suppress(OSError):
            while chunk := source.read(_CHUNK_BYTES):
                self._chunks.put((chunk, time.monotonic()))
                if self._abandoned.is_set():
                    return
        self._chunks.put((b"", time.monotonic()))

    def _lines(self) -> Iterator[tuple[bytes, float]]:
        opening: list[bytes] = []
        for chunk, arrived in self._arrivals():
            *endings, rest = chunk.split(b"\n")
            for ending in endings:
                yield b"".join([*opening, ending, b"\n"]), arrived
                opening.clear()
            opening.append(rest)
        yield b"".join(opening), time.monotonic()

    def _arrivals(self) -> Iterator[tuple[bytes, float]]:
        while True:
            had_exited = self._has_exited()
            try:
                chunk, arrived = self._chunks.get(timeout=_QUIET_SECONDS)
            except Empty:
                if had_exited:
                    return  # Something that the child started keeps the pipe open.
                continue
            if not chunk:
                return
            yield chunk, arrived


def _write_all(descriptor: int, data: bytes) -> None:
    unsent = memoryview(data)
    while unsent:
        try:
            unsent = unsent[os.write(descriptor, unsent) :]
        except BlockingIOError:  # The client made its pipe non-blocking, and it is full.
            time.sleep(_RETRY_SECONDS)


async def serve(arguments: Sequence[str], options: ProxyOptions) -> int:
    """Returns Codex's exit status, which is negative for a signal."""
    codex_arguments = ["app-server", *arguments]
    if not serves_stdio(arguments):
        command = command_for(find_codex(options.codex), codex_arguments)
        return await run_to_end(Launch(command, dict(os.environ)))
    with Recorder(options.say) as recorder:
        async with behind_proxy(codex_arguments, recorder, options) as launch:
            return await _relay(launch, Annotator(recorder, options.say))


async def _relay(launch: Launch, annotator: Annotator) -> int:
    """Codex reads our standard input and writes our standard error itself."""
    reading_end, writing_end = os.pipe()
    async with running(launch, stdout=writing_end) as child:
        os.close(writing_end)
        pump = Pump(reading_end, has_exited=lambda: child.returncode is not None)
        await asyncio.to_thread(pump.copy_to, sys.stdout.fileno(), annotator.annotate)
        return await child.wait()
