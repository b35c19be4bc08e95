"""The `ctxleft` command itself finds the subcommand, and turns an error into one line."""

import os
import re
from importlib import import_module
from itertools import pairwise
from typing import Any

import click

from ctxleft.cli.exits import INTERRUPTED, conventional_exits
from ctxleft.cli.progress import erase_progress
from ctxleft.errors import CtxleftError
from ctxleft.version import __version__
from ctxleft.views.text import plain

SECTIONS = {
    "Everyday": ("show", "explain", "limits", "usage", "advise", "timeline", "sessions", "report"),
    "While you work in Codex": ("install", "uninstall", "status", "watch", "run"),
    "The fixed cost (instructions and tools, sent with every request)": ("probe", "trim", "diff"),
    "For other programs": ("count", "schema", "proxy", "app-server", "statusline", "notices"),
}
COMMANDS = tuple(name for names in SECTIONS.values() for name in names)
DEFAULT_COMMAND = "show"
_OWN_OPTIONS = ("-h", "--help", "--version")
_WORD = re.compile(r"[^\W\d_][\w-]{0,63}")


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

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        name_width = max(map(len, COMMANDS))
        for title, names in SECTIONS.items():
            rows = [
                (name.ljust(name_width), command.get_short_help_str(limit=200))
                for name in names
                if (command := self.get_command(ctx, name)) and not command.hidden
            ]
            with formatter.section(title):
                formatter.write_dl(rows)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        named = bool(args) and args[0] in (*COMMANDS, *_OWN_OPTIONS)
        if args and not named and not ctx.resilient_parsing:
            _refuse_mistaken_command(args)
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
        finally:
            erase_progress()


def _refuse_mistaken_command(args: list[str]) -> None:
    """`show` would take a misplaced or mistyped command for a session, and miss its file."""
    words = (word for before, word in pairwise(["", *args]) if before != "--baseline")
    word = next((each for each in words if not each.startswith("-")), "")
    if not _WORD.fullmatch(word) or os.path.exists(word):  # noqa: PTH110 (Path can raise)
        return
    if word in COMMANDS:
        raise _InputError(f"the command comes before its options: ctxleft {word} {plain(args[0])}")
    if _may_name_a_session(word):
        return
    from difflib import get_close_matches

    for meant in get_close_matches(word.lower(), (*COMMANDS, *_OWN_OPTIONS), n=1, cutoff=0.7):
        raise _InputError(f"no such command: {word}; did you mean {meant}?")
    raise _InputError(f"no such command or session: {word}; `ctxleft --help` lists the commands")


def _may_name_a_session(word: str) -> bool:
    """A word may be a sub-agent's name or the start of an id. `show` reports other trouble."""
    from ctxleft.index.locate import UnknownSessionError, locate

    try:
        locate(word)
    except (CtxleftError, OSError) as error:
        return not isinstance(error, UnknownSessionError)
    return True


@click.group(
    cls=_Commands,
    subcommand_metavar="[COMMAND] [ARGS]...",
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, message="%(prog)s %(version)s")
def ctxleft() -> None:
    """What fills a Codex session's context window, and where your quota went.

    With no command it shows your newest session in this directory, or with --example a made-up
    one. `ctxleft COMMAND --help` says more about a command.
    """
