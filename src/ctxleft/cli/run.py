import click

from ctxleft.cli import common
from ctxleft.cli.common import port_option, upstream_option


@click.command(context_settings={"allow_interspersed_args": False})
@common.codex_option
@upstream_option
@port_option
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED, metavar="-- [CODEX ARGUMENTS]")
def run(codex: str | None, upstream: str | None, port: int, arguments: tuple[str, ...]) -> None:
    """Start Codex, and measure each request as it is sent.

    Requests pass unchanged through a proxy on loopback, which keeps only counts and labels.
    """
    import asyncio

    from ctxleft.live.proxy import behind_proxy, exit_as, run_to_end
    from ctxleft.live.recorder import Recorder

    async def run_codex(recorder: Recorder) -> int:
        proxy = behind_proxy(arguments, recorder, codex=codex, upstream=upstream, port=port)
        async with proxy as launch:
            for note in launch.notes:
                common.note(note)
            return await run_to_end(launch)

    # Held back, since the screen is Codex's until it exits.
    warnings: dict[str, None] = {}
    with Recorder(warnings.setdefault) as recorder:
        status = asyncio.run(run_codex(recorder))
    common.warn(warnings)
    exit_as(status)
