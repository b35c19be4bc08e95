"""Runs `codex app-server` behind the proxy, and passes its output through the annotator."""

import asyncio
import os
import signal
import sys
from collections.abc import Callable, Sequence
from contextlib import closing

from ctxleft.codex.app_server import serves_stdio
from ctxleft.codex.binary import find_codex
from ctxleft.codex.routing.launch import Launch
from ctxleft.errors import CtxleftError
from ctxleft.live.child import handling_signals, pass_on, run_to_end
from ctxleft.live.proxy import behind_proxy
from ctxleft.live.recorder import Recorder
from ctxleft.live.relay.annotator import Annotator
from ctxleft.live.relay.pump import Pump
from ctxleft.live.relay.rollouts import Rollouts


async def serve(
    arguments: Sequence[str], *, codex: str | None, upstream: str | None, say: Callable[[str], None]
) -> int:
    """Codex's exit status, negative for a signal."""
    codex_arguments = ["app-server", *arguments]
    if not serves_stdio(arguments):
        command = [str(find_codex(codex)), *codex_arguments]
        return await run_to_end(Launch(command, dict(os.environ), []))
    with Recorder(say) as recorder, closing(Rollouts()) as rollouts:
        proxy = behind_proxy(codex_arguments, recorder, codex=codex, upstream=upstream)
        async with proxy as launch:
            for note in launch.notes:
                say(note)
            return await _relay(launch, Annotator(recorder, rollouts, say))


async def _relay(launch: Launch, annotator: Annotator) -> int:
    """Codex reads our standard input and writes our standard error itself."""
    arrived: asyncio.Queue[int] = asyncio.Queue()
    # Handled from before the start, or an early signal would leave Codex without its proxy.
    with handling_signals(arrived.put_nowait):
        reading_end, writing_end = os.pipe()
        try:
            child = await asyncio.create_subprocess_exec(
                *launch.command, env=launch.env, stdout=writing_end
            )
        except OSError as error:
            os.close(reading_end)
            raise CtxleftError(f"cannot run {launch.command[0]}: {error.strerror}") from error
        finally:
            os.close(writing_end)
        passing_on = asyncio.create_task(_keep_passing_on(arrived, child))
        pump = Pump(reading_end, has_exited=lambda: child.returncode is not None)
        try:
            await asyncio.to_thread(pump.copy_to, sys.stdout.fileno(), annotator.annotate)
            return await child.wait()
        finally:
            passing_on.cancel()


async def _keep_passing_on(arrived: asyncio.Queue[int], child: asyncio.subprocess.Process) -> None:
    while True:
        number = await arrived.get()
        if child.returncode is None:
            pass_on(number, child)
        else:  # only a client that has stopped reading keeps us here
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)
