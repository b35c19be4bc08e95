import click

from ctxleft.cli import common


@click.command()
@common.codex_option
@common.upstream_option
@common.port_option
def proxy(codex: str | None, upstream: str | None, port: int) -> None:
    """The proxy of `run` alone, for a Codex that you start yourself.

    Prints its base URL, and serves until it is interrupted.
    """
    import asyncio
    import signal

    from ctxleft.live.proxy import ProxyOptions, serve_alone
    from ctxleft.live.recorder import Recorder

    with Recorder(lambda warning: common.warn([warning])) as recorder:
        ended_by = asyncio.run(
            serve_alone(recorder, ProxyOptions(common.note, codex, upstream, port), click.echo)
        )
    if ended_by == signal.SIGINT:
        raise KeyboardInterrupt
