"""The `ctxleft` command itself: it finds the subcommand, and turns an error into one line."""

import os
from importlib import import_module
from typing import Any

import click

from ctxleft.cli.exits import INTERRUPTED, conventional_exits
from ctxleft.errors import CtxleftError
from ctxleft.version import __version__
from ctxleft.views.text import plain

COMMANDS = (
    "show",
    "explain",
    "timeline",
    "count",
    "report",
    "sessions",
    "usage",
    "advise",
    "probe",
    "diff",
    "trim",
    "status",
    "watch",
    "install",
    "uninstall",
    "statusline",
    "notices",
    "run",
    "proxy",
    "app-server",
    "schema",
)
DEFAULT_COMMAND = "show"
_OWN_OPTIONS = ("-h", "--help", "--version")


class _InputError(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        name = cmd_name.replace("-", "_")
        command: click.Command = getattr(import_module(f"ctxleft.cli.{name}"), name)
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        named = bool(args) and args[0] in (*COMMANDS, *_OWN_OPTIONS)
        if args and not named and not ctx.resilient_parsing:
            _refuse_misplaced_command(args)
        completing = ctx.resilient_parsing and not args
        words = args if named or completing else [DEFAULT_COMMAND, *args]
        with conventional_exits():  # --help and --version print from here.
            return super().parse_args(ctx, words)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with conventional_exits():
                return super().invoke(ctx)
        except click.Abort as error:
            if isinstance(error.__context__, EOFError):
                raise _InputError("there was no answer, so nothing was changed") from error
            raise SystemExit(INTERRUPTED) from None
        except click.UsageError as error:
            raise _InputError(plain(error.format_message())) from error
        except CtxleftError as error:
            raise _InputError(plain(str(error))) from error
        except FileNotFoundError as error:
            raise _InputError(plain(f"no such file: {error.filename or '.'}")) from error
        except OSError as error:
            place = f": {error.filename}" if error.filename else ""
            raise _InputError(plain(f"{error.strerror or error}{place}")) from error


def _refuse_misplaced_command(args: list[str]) -> None:
    """`show` would take such a word for a session, and say only that there is no such file."""
    word = next((each for each in args if not each.startswith("-")), None)
    if word is None or os.path.exists(word):  # noqa: PTH110 (Path raises for a very long name)
        return
    if word in COMMANDS:
        raise _InputError(f"the command comes before its options: ctxleft {word} {plain(args[0])}")
    from difflib import get_close_matches

    for meant in get_close_matches(word, (*COMMANDS, *_OWN_OPTIONS), n=1, cutoff=0.75):
        raise _InputError(f"no such command or file: {plain(word)}; did you mean {meant}?")


@click.group(
    cls=_Commands,
    subcommand_metavar="[COMMAND] [ARGS]...",
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, message="%(prog)s %(version)s")
def ctxleft() -> None:
    """How much of a Codex session's context window is really left, and what fills it.

    With no command it runs `show`: your newest session in this directory, or with --example a
    made-up one.
    """
