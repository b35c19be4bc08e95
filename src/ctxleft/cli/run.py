import click

from ctxleft.cli import common


@click.command(context_settings={"allow_interspersed_args": False})
@common.codex_option
@common.upstream_option
@common.port_option
@common.ask_remote_option
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED, metavar="-- [CODEX ARGUMENTS]")
def run(
    codex: str | None, upstream: str | None, port: int, ask_remote: bool, arguments: tuple[str, ...]
) -> None:
    """Start Codex so that ctxleft can also count each tool.

    Requests pass unchanged through a proxy on this machine, which keeps only counts and names.
    """
    import asyncio

    from ctxleft.proxy.recorder import Recorder
    from ctxleft.proxy.start import ProxyOptions, behind_proxy, exit_as, run_to_end

    async def run_codex(recorder: Recorder) -> int:
        options = ProxyOptions(common.note, codex, upstream, port, ask_remote)
        async with behind_proxy(arguments, recorder, options) as launch:
            return await run_to_end(launch)

    # Warnings are held back, since the screen is Codex's until it exits.
    warnings: dict[str, None] = {}
    with Recorder(warnings.setdefault) as recorder:
        status = asyncio.run(run_codex(recorder))
    common.warn(warnings)
    exit_as(status)
