"""Runs `codex app-server` behind the proxy, and passes its output through the annotator."""

import asyncio
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import closing

from ctxleft.codex.app_server import serves_stdio
from ctxleft.codex.binary import command_for, find_codex
from ctxleft.codex.routing.launch import Launch
from ctxleft.live.child import run_to_end, running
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
        command = command_for(find_codex(codex), codex_arguments)
        return await run_to_end(Launch(command, dict(os.environ), []))
    with Recorder(say) as recorder, closing(Rollouts()) as rollouts:
        proxy = behind_proxy(codex_arguments, recorder, codex=codex, upstream=upstream)
        async with proxy as launch:
            for note in launch.notes:
                say(note)
            return await _relay(launch, Annotator(recorder, rollouts, say))


async def _relay(launch: Launch, annotator: Annotator) -> int:
    """Codex reads our standard input and writes our standard error itself."""
    reading_end, writing_end = os.pipe()
    async with running(launch, stdout=writing_end) as child:
        os.close(writing_end)
        pump = Pump(reading_end, has_exited=lambda: child.returncode is not None)
        await asyncio.to_thread(pump.copy_to, sys.stdout.fileno(), annotator.annotate)
        return await child.wait()
