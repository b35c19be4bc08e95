"""Runs Codex as if we were not there: its terminal, its signals, its exit status."""

import asyncio
import os
import signal
import sys
from asyncio.subprocess import Process
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import NoReturn

from ctxleft.codex.routing.launch import Launch
from ctxleft.errors import CtxleftError


def _signals(*names: str) -> list[int]:
    return [getattr(signal, name) for name in names if hasattr(signal, name)]


_FROM_KEYS = _signals("SIGINT", "SIGQUIT", "SIGBREAK")
_PASSED_ON = _FROM_KEYS + _signals("SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2")
_WITHOUT_A_CORE_DUMP = _signals("SIGINT", "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2")
_LINGER_SECONDS = 1.0


@contextmanager
def handling_signals(handle: Callable[[int], None]) -> Iterator[None]:
    """Calls `handle` in the running loop. A signal that is ignored, as under nohup, stays so."""
    loop = asyncio.get_running_loop()
    numbers = [number for number in _PASSED_ON if signal.getsignal(number) != signal.SIG_IGN]
    before = {number: signal.getsignal(number) for number in numbers}
    for number in numbers:
        if sys.platform == "win32":
            signal.signal(number, lambda caught, _: loop.call_soon_threadsafe(handle, caught))
        else:
            loop.add_signal_handler(number, handle, number)
    try:
        yield
    finally:
        for number, handler in before.items():
            if sys.platform != "win32":
                loop.remove_signal_handler(number)
            signal.signal(number, handler)


@asynccontextmanager
async def running(launch: Launch, stdout: int | None = None) -> AsyncIterator[Process]:
    """While this is entered, our signals go to Codex."""
    arrived: asyncio.Queue[int] = asyncio.Queue()

    async def keep_passing_on() -> None:
        while True:
            number = await arrived.get()
            if child.returncode is None:
                _pass_on(number, child)
            else:  # only a client that has stopped reading keeps us here for long
                await asyncio.sleep(_LINGER_SECONDS)
                _die_of(number)

    # Handled from before the start, or an early signal would leave Codex without its proxy.
    with handling_signals(arrived.put_nowait):
        try:
            child = await asyncio.create_subprocess_exec(
                *launch.command, env=launch.env, stdout=stdout, close_fds=stdout is not None
            )
        except OSError as error:
            raise CtxleftError(f"cannot run {launch.command[0]}: {error.strerror}") from error
        passing_on = asyncio.create_task(keep_passing_on())
        try:
            yield child
        finally:
            passing_on.cancel()


async def run_to_end(launch: Launch) -> int:
    """The exit status, negative for a signal."""
    async with running(launch) as child:
        return await child.wait()


def exit_as(status: int) -> NoReturn:
    """A shell leaves a loop on Ctrl-C only if the command really died of the signal."""
    if -status in _WITHOUT_A_CORE_DUMP:
        _die_of(-status)
    sys.exit(status if status >= 0 else 128 - status)


def _pass_on(number: int, child: Process) -> None:
    # The terminal has already sent Ctrl-C to Codex, which shares our process group.
    if number in _FROM_KEYS and _in_foreground():
        return
    with suppress(ProcessLookupError):
        child.send_signal(number)


def _die_of(number: int) -> None:
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)


def _in_foreground() -> bool:
    if sys.platform == "win32":
        return True
    for descriptor in (0, 1, 2):
        with suppress(OSError):
            return os.tcgetpgrp(descriptor) == os.getpgrp()
    return False
