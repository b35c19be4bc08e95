"""The `ctxleft` command itself: it finds the subcommand, and turns an error into one line."""

from importlib import import_module
from pathlib import Path
from typing import Any

import click

from ctxleft.errors import CtxleftError
from ctxleft.version import __version__
from ctxleft.views.text import plain

COMMANDS = (
    "show",
    "timeline",
    "count",
    "report",
    "sessions",
    "probe",
    "diff",
    "trim",
    "status",
    "watch",
    "install",
    "uninstall",
    "statusline",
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
        if args and not named and not Path(args[0]).exists():
            from difflib import get_close_matches

            for meant in get_close_matches(args[0], COMMANDS, n=1, cutoff=0.75):
                raise _InputError(
                    f"no such command or file: {plain(args[0])}; did you mean {meant}?"
                )
        completing = ctx.resilient_parsing and not args
        return super().parse_args(ctx, args if named or completing else [DEFAULT_COMMAND, *args])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except click.UsageError as error:
            raise _InputError(plain(error.format_message())) from error
        except CtxleftError as error:
            raise _InputError(plain(str(error))) from error
        except BrokenPipeError:
            raise  # click ends quietly
        except OSError as error:
            place = f": {error.filename}" if error.filename else ""
            raise _InputError(plain(f"{error.strerror or error}{place}")) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="%(prog)s %(version)s")
def ctxleft() -> None:
    """How much of a Codex session's context window is really left, and what fills it.

    With no command, shows your newest session in this directory.
    """
