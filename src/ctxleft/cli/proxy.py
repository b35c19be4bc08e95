import click

from ctxleft.cli import common
from ctxleft.cli.common import port_option, upstream_option


@click.command()
@common.codex_option
@upstream_option
@port_option
def proxy(codex: str | None, upstream: str | None, port: int) -> None:
    """The proxy of `run` alone, for a Codex that you start yourself.

    Prints its base URL, and serves until it is interrupted.
    """
    import asyncio

    from ctxleft.live.proxy import handling_signals, proxy_alone
    from ctxleft.live.recorder import Recorder

    async def serve(recorder: Recorder) -> None:
        interrupted = asyncio.Event()
        running = proxy_alone(recorder, codex=codex, upstream=upstream, port=port)
        async with running as (base_url, notes):
            with handling_signals(lambda _number: interrupted.set()):
                click.echo(base_url)
                for note in notes:
                    common.note(note)
                await interrupted.wait()

    with Recorder(lambda warning: common.warn([warning])) as recorder:
        asyncio.run(serve(recorder))
