from pathlib import Path

import click

from ctxleft.cli import common
from ctxleft.errors import CtxleftError
from ctxleft.store.files import write_atomically
from ctxleft.window.reading import BaselineBasis

_STANDARD_OUTPUT = "-"
_ROLLOUT_ENDINGS = (".jsonl", ".jsonl.zst")
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


@click.command()
@common.session_argument
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    type=click.Path(dir_okay=False, allow_dash=True, readable=False),
    default="ctxleft-report.html",
    help="Where to write the page; - for standard output. Default: ctxleft-report.html.",
)
@click.option("--open", "opens", is_flag=True, help="Open the page in your browser.")
@click.option("--anonymous", is_flag=True, help="Leave out paths, commands, ids and other names.")
@common.baseline_option
@common.example_option
def report(
    session: str | None,
    output: str,
    opens: bool,
    anonymous: bool,
    baseline: BaselineBasis,
    example: bool,
) -> None:
    """The whole session as one HTML page.

    The page loads nothing, and holds labels but not the transcript.
    SESSION is as for `show`.
    """
    import webbrowser

    from ctxleft.analysis.report import anonymised, read_report
    from ctxleft.views.page.document import report_page

    if opens and output == _STANDARD_OUTPUT:
        raise click.UsageError("--open needs a file, not standard output")
    if session and session.endswith(".html"):
        raise click.UsageError(f"to write the page there, say -o {session}")
    rollout, target = common.session_path(session, example), Path(output)
    if output != _STANDARD_OUTPUT and _is_rollout(target, rollout):
        raise CtxleftError(f"will not write over a rollout: {output}")
    result = read_report(rollout, baseline, common.progress_when_slow())
    title = common.EXAMPLE_TITLE if example else ""
    page = report_page(anonymised(result) if anonymous else result, title).encode()
    common.warn(result.latest.warnings)
    if output == _STANDARD_OUTPUT:
        click.echo(page, nl=False)
        return
    _write(target, page)
    common.note(f"Wrote {output}")
    if opens and not webbrowser.open(address := target.resolve().as_uri()):
        common.warn([f"Found no browser. Open {address} yourself."])


def _is_rollout(target: Path, rollout: Path) -> bool:
    """A rollout is known by its name or, since a copy can have any name, by how it begins."""
    if target.name.lower().endswith(_ROLLOUT_ENDINGS):
        return True
    if not target.is_file():
        return False
    with target.open("rb") as file:
        opening = file.read(200)
    has_meta = opening.startswith(b"{") and b'"session_meta"' in opening
    return has_meta or opening.startswith(_ZSTD_MAGIC) or target.samefile(rollout)


def _write(target: Path, page: bytes) -> None:
    try:
        if target.exists() and not target.is_file():
            target.write_bytes(page)  # A pipe or a device must not be replaced.
        else:
            write_atomically(target.resolve(), page, durable=False)
    except (OSError, RuntimeError) as error:  # Python 3.12 raises the latter for a link loop.
        reason = getattr(error, "strerror", None) or error
        raise CtxleftError(f"cannot write {target}: {reason}") from error
