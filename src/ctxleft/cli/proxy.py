import click

from ctxleft.cli import common


@click.command()
@common.codex_option
@common.upstream_option
@common.port_option
@common.ask_remote_option
def proxy(codex: str | None, upstream: str | None, port: int, ask_remote: bool) -> None:
    """The proxy that `run` uses, for a Codex you start yourself.

    Prints its base URL, and serves until it is interrupted.
    """
    import asyncio
    import signal

    from ctxleft.proxy.recorder import Recorder
    from ctxleft.proxy.start import ProxyOptions, serve_alone

    options = ProxyOptions(common.note, codex, upstream, port, ask_remote)
    with Recorder(lambda warning: common.warn([warning])) as recorder:
        ended_by = asyncio.run(serve_alone(recorder, options, click.echo))
    if ended_by == signal.SIGINT:
        raise KeyboardInterrupt
