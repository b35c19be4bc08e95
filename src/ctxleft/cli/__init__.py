"""The command line has one small module for each command, loaded only when it is asked for."""

import gc
import io
import sys

from ctxleft.cli.exits import CRASHED, conventional_exits
from ctxleft.store.status_line import StatusLine


def main() -> None:
    try:
        with conventional_exits():
            _run()
    except Exception as error:
        sys.excepthook(type(error), error, error.__traceback__)
        sys.exit(CRASHED)
    finally:
        gc.freeze()  # Python would look through every object on its way out.


def _run() -> None:
    # On Windows a pipe would otherwise lack the bar's characters, and those of many a name.
    for stream, errors in (sys.stdout, "replace"), (sys.stderr, "backslashreplace"):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors=errors)
    # Reading a rollout makes many objects and no cycles, so frequent collections only cost time.
    gc.set_threshold(100_000)
    line = StatusLine(sys.argv[2:]) if sys.argv[1:2] == ["status"] else None
    if line and (kept := line.kept()):
        output, note = kept
        if note:
            print(note, file=sys.stderr, flush=True)
        print(output, end="", flush=True)
        return
    from ctxleft.cli.group import ctxleft

    # Modules live as long as the process, so no collection need look through them.
    gc.freeze()
    ctxleft(prog_name="ctxleft", obj=line)
