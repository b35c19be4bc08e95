"""The options of every command that runs the proxy."""

import click

upstream_option = click.option(
    "--upstream", metavar="URL", help="The provider's base URL. Default: the one Codex would use."
)
port_option = click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=0,
    metavar="N",
    help="Listen on this port of 127.0.0.1. Default: a free one.",
)
