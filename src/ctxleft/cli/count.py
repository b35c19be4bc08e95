"""`ctxleft count` gives the input tokens of each request in a file."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, BinaryIO, cast

import click

from ctxleft.cli import common
from ctxleft.errors import CtxleftError

if TYPE_CHECKING:
    from ctxleft.naming.request_count import RequestCount


@click.command()
@click.argument("file", type=common.ANY_PATH, default="-")
@common.all_option
@common.json_option
def count(file: str, unfolded: bool, as_json: bool) -> None:
    """Count the input tokens of a Responses API request.

    FILE holds one JSON body, or one a line; by default it is standard input. A bad line is
    reported, the others are still counted, and the exit status is then 2.
    """
    from ctxleft.codex.request_file import read_requests

    with cast("BinaryIO", click.open_file(file, "rb")) as stream:
        if stream.isatty():
            raise click.UsageError("name a file of requests, or pipe one in")
        requests = read_requests(stream, "standard input" if file == "-" else file)
        _count_each(requests, unfolded, as_json)


def _count_each(requests: Iterator[tuple[str, Any]], unfolded: bool, as_json: bool) -> None:
    from ctxleft.naming.request_count import count_request

    first_two = list(islice(requests, 2))
    alone = len(first_two) == 1
    failed = False
    for place, body in chain(first_two, requests):
        try:
            if isinstance(body, CtxleftError):
                raise body
            result = count_request(body)
        except CtxleftError as error:
            common.note(f"Error: {place}: {error}")
            failed = True
            continue
        _print(result, None if alone else place, unfolded, as_json)
        common.warn(warning if alone else f"{place}: {warning}" for warning in result.warnings)
    if failed:
        raise click.exceptions.Exit(2)


def _print(result: "RequestCount", place: str | None, unfolded: bool, as_json: bool) -> None:
    if as_json:
        common.print_json(result, one_line=True)
        return
    from ctxleft.views.terminal.lines import SCREEN_HEIGHT
    from ctxleft.views.terminal.show import count_row, count_screen

    if place:
        click.echo(count_row(place, result))
    if unfolded or not place:
        height = None if unfolded else SCREEN_HEIGHT
        common.print_screen(lambda width: count_screen(result, width, height))
