import sys

import click


@click.command(hidden=True)
def statusline() -> None:
    """Draw Codex's footer. Codex runs this after `install`.

    It is an MCP server on standard input and output.
    """
    from ctxleft.live.mcp_server import serve

    serve(sys.stdin.buffer, sys.stdout.buffer)
