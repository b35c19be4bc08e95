"""The command line has one small module for each command, loaded only when it is asked for."""

import gc
import io
import sys

from ctxleft.cli.exits import CRASHED, conventional_exits


def main() -> None:
    try:
        with conventional_exits():
            _run()
    except Exception as error:
        sys.excepthook(type(error), error, error.__traceback__)
        sys.exit(CRASHED)


def _run() -> None:
    # On Windows a pipe would otherwise lack the bar's characters.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding=None if sys.stdout.isatty() else "utf-8", errors="replace")
    # Reading a rollout makes many objects and no cycles, so frequent collections only cost time.
    gc.set_threshold(100_000)
    if sys.argv[1:2] == ["status"] and _answered_status(sys.argv[2:]):
        return
    from ctxleft.cli.group import ctxleft

    # Modules live as long as the process, so no collection need look through them.
    gc.freeze()
    ctxleft(prog_name="ctxleft")


def _answered_status(arguments: list[str]) -> bool:
    """A prompt runs `status` on every line, and loading click would be a third of that time.

    Any other option, and anything that needs a note or an error, is left to the full command.
    """
    named = [argument for argument in arguments if argument != "--here"]
    if len(named) > 1 or any(name.startswith("-") for name in named):
        return False
    from ctxleft.errors import CtxleftError
    from ctxleft.index.index import Index
    from ctxleft.index.locate import NoSessionError, locate
    from ctxleft.views.status import status_line

    gc.freeze()
    try:
        located = locate(next(iter(named), None), anywhere=False)
        if located.warnings:
            return False
        snapshot = Index().latest(str(located.path.absolute())).snapshot([])
        if "config_unreadable" in snapshot.warning_codes:
            return False
        print(status_line(snapshot), flush=True)
    except NoSessionError as error:
        return "--here" in arguments and not error.warnings
    except BrokenPipeError:
        raise
    except (CtxleftError, OSError):
        return False
    return True
