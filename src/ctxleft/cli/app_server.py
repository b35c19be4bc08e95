import click

from ctxleft.cli import common


# No -h: click would find it inside an argument such as -chistory.persistence=none.
@click.command(
    "app-server", context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]}
)
@common.codex_option
@common.upstream_option
@common.ask_remote_option
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED, metavar="[CODEX ARGUMENTS]")
def app_server(
    codex: str | None, upstream: str | None, ask_remote: bool, arguments: tuple[str, ...]
) -> None:
    """`codex app-server`, with ctxleft's figures added.

    They go into its usage notifications. All other arguments go to Codex, and all other
    messages pass unchanged. Only the stdio transport is relayed.
    """
    import asyncio

    from ctxleft.proxy.relay import serve
    from ctxleft.proxy.start import ProxyOptions, exit_as

    options = ProxyOptions(common.note, codex, upstream, ask_remote=ask_remote)
    exit_as(asyncio.run(serve(arguments, options)))
