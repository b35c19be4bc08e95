"""The commands that make an HTML page share these options, and the way to write it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from ctxleft.cli import common
from ctxleft.errors import CtxleftError
from ctxleft.store.files import write_atomically

_STANDARD_OUTPUT = "-"
_ROLLOUT_ENDINGS = (".jsonl", ".jsonl.zst")
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"

_Command = TypeVar("_Command", bound=Callable[..., Any])

open_option = click.option("--open", "opens", is_flag=True, help="Open the page in your browser.")
anonymous_option = click.option(
    "--anonymous", is_flag=True, help="Leave paths, commands, ids and other names out of the page."
)
messages_option = click.option(
    "--messages", is_flag=True, help="Put the opening words of your messages in the page."
)


def output_option(help: str, default: str | None = None) -> Callable[[_Command], _Command]:
    place = click.Path(dir_okay=False, allow_dash=True, readable=False)
    return click.option("-o", "--output", metavar="FILE", type=place, default=default, help=help)


def check_names(anonymous: bool, messages: bool) -> None:
    if anonymous and messages:
        raise click.UsageError("give either --anonymous or --messages, not both")


def session_namer(example: bool, messages: bool) -> Callable[[str], str]:
    """Returns a function that names a session, by its id, in a page that may be passed on."""
    from ctxleft.codex.catalog import Catalog
    from ctxleft.index.titles import Titles
    from ctxleft.views.terminal.sessions import shortener
    from ctxleft.views.words import joined

    if example:
        return lambda _: common.EXAMPLE_TITLE
    catalog = Catalog.at_home()
    short, titles = shortener(list(catalog.by_thread)), Titles(catalog)

    def name(thread_id: str) -> str:
        file = catalog.by_thread.get(thread_id)
        facts = titles.for_page(thread_id, file.path, messages=messages) if file else []
        return joined(*facts, short(thread_id))

    return name


def check_output(output: str, opens: bool, rollout: Path | None = None) -> None:
    """Refuses a bad place before the slow reading begins. `rollout` is the one to be read."""
    if opens and output == _STANDARD_OUTPUT:
        raise click.UsageError("--open needs a file, not standard output")
    if output != _STANDARD_OUTPUT and _is_rollout(Path(output), rollout):
        raise CtxleftError(f"will not write over a rollout: {output}")


def write_page(page: str, output: str, opens: bool) -> None:
    import webbrowser

    if output == _STANDARD_OUTPUT:
        click.echo(page.encode(), nl=False)
        return
    _write(Path(output), page.encode())
    common.note(f"Wrote {output}")
    if opens and not webbrowser.open(address := Path(output).resolve().as_uri()):
        common.warn([f"Found no browser. Open {address} yourself."])


def _is_rollout(target: Path, rollout: Path | None) -> bool:
    """A rollout is known by its name or, since a copy can have any name, by how it begins."""
    if target.name.lower().endswith(_ROLLOUT_ENDINGS):
        return True
    if not target.is_file():
        return False
    with target.open("rb") as file:
        opening = file.read(200)
    has_meta = opening.startswith(b"{") and b'"session_meta"' in opening
    return has_meta or opening.startswith(_ZSTD_MAGIC) or bool(rollout and target.samefile(rollout))


def _write(target: Path, page: bytes) -> None:
    try:
        if target.exists() and not target.is_file():
            target.write_bytes(page)  # A pipe or a device must not be replaced.
        else:
            write_atomically(target.resolve(), page, durable=False)
    except (OSError, RuntimeError) as error:  # Python 3.12 raises the latter for a link loop.
        reason = getattr(error, "strerror", None) or error
        raise CtxleftError(f"cannot write {target}: {reason}") from error
