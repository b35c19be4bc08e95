"""Runs Codex behind the proxy, and passes on signals and the exit status as if we were absent."""

import asyncio
import os
import signal
import sys
from asyncio.subprocess import Process
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import partial
from typing import NamedTuple, NoReturn

from ctxleft.codex.home import codex_home, for_codex
from ctxleft.codex.process import find_codex
from ctxleft.codex.routing import (
    CHATGPT_URL,
    Arguments,
    Launch,
    Provider,
    choose_provider,
    command_to_type,
    dotenv_variables,
    extra_certificates,
    provider_key,
    read_arguments,
    redirected,
    require_own_requests,
)
from ctxleft.errors import CtxleftError
from ctxleft.local.server import LocalServer
from ctxleft.ownership import left_to_its_user
from ctxleft.proxy.recorder import Recorder
from ctxleft.proxy.server import serving
from ctxleft.proxy.upstream import Upstream

_SIGNALS = signal.Signals.__members__  # Each system has only some of the names below.
_FROM_KEYS = {_SIGNALS.get(name) for name in ("SIGINT", "SIGQUIT", "SIGBREAK")}
_WITHOUT_A_CORE_DUMP = {
    _SIGNALS.get(name) for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2")
}
_PASSED_ON = [number for number in _FROM_KEYS | _WITHOUT_A_CORE_DUMP if number]
_LINGER_SECONDS = 1.0


class ProxyOptions(NamedTuple):
    say: Callable[[str], None]
    codex: str | None
    upstream: str | None
    port: int = 0
    ask_remote: bool = False


@asynccontextmanager
async def behind_proxy(
    words: Sequence[str], recorder: Recorder, options: ProxyOptions
) -> AsyncIterator[Launch]:
    """Yields how to launch Codex through a running proxy. On exit the recorder has seen all."""
    binary, arguments = find_codex(options.codex), read_arguments(words)
    require_own_requests(arguments)
    provider, upstream = _route(arguments, recorder, options)
    async with serving(upstream, recorder, options.port) as base_url:
        launch = redirected(binary, arguments, provider, base_url)
        _mention_routing(provider, options)
        with left_to_its_user(codex_home()):
            yield launch


async def serve_alone(
    recorder: Recorder, options: ProxyOptions, announce: Callable[[str], object]
) -> int:
    """Serves the user's own Codex, and returns the signal that ends it. `announce` gets the URL."""
    provider, target = _route(read_arguments([]), recorder, options)
    signals = asyncio.Queue[int]()
    async with serving(target, recorder, options.port) as base_url:
        command = command_to_type(provider, base_url)
        with _handling_signals(signals.put_nowait):
            announce(base_url)
            options.say(f"Forwarding to {target.base.origin()}. Start Codex with: {command}")
            _mention_routing(provider, options)
            return await signals.get()


@contextmanager
def _handling_signals(handle: Callable[[int], None]) -> Iterator[None]:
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
            else:  # Only a client that has stopped reading keeps us here for long.
                await asyncio.sleep(_LINGER_SECONDS)
                _die_of(number)

    # Handled from before the start, or an early signal would leave Codex without its proxy.
    with _handling_signals(arrived.put_nowait):
        try:
            child = await asyncio.create_subprocess_exec(
                *launch.command,
                env=for_codex(launch.env),
                stdout=stdout,
                close_fds=stdout is not None,
            )
        except OSError as error:
            raise CtxleftError(f"cannot run {launch.command[0]}: {error.strerror}") from error
        passing_on = asyncio.create_task(keep_passing_on())
        try:
            yield child
        finally:
            passing_on.cancel()


async def run_to_end(launch: Launch) -> int:
    """Returns the exit status, which is negative for a signal."""
    async with running(launch) as child:
        return await child.wait()


def exit_as(status: int) -> NoReturn:
    """A shell leaves a loop on Ctrl-C only if the command really died of the signal."""
    if -status in _WITHOUT_A_CORE_DUMP:
        _die_of(-status)
    sys.exit(status if status >= 0 else 128 - status)


def _route(
    arguments: Arguments, recorder: Recorder, options: ProxyOptions
) -> tuple[Provider, Upstream]:
    """Finds where Codex's requests go, and lets the recorder ask a local model's server there."""
    provider = choose_provider(arguments, options.codex, options.upstream)
    url, key = provider.base_url, provider_key(provider.id, arguments.config())
    recorder.ask(partial(LocalServer.to_ask, url, key=key, allow_remote=options.ask_remote))
    os.environ.update(dotenv_variables())  # We go out in Codex's place, so by the same way.
    upstream = Upstream.at(url, extra_certificates())
    if upstream.is_loopback and upstream.base.port == options.port:
        raise CtxleftError("the proxy would forward to itself: name the provider with --upstream")
    return provider, upstream


def _mention_routing(provider: Provider, options: ProxyOptions) -> None:
    if provider.base_url.rstrip("/") == CHATGPT_URL:
        options.say("Behind the proxy, Codex bypasses ChatGPT's regional routing.")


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
