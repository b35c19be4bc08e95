"""The command line: one small module a command, loaded only when it is asked for."""

import gc
import io
import sys


def main() -> None:
    # On Windows a pipe would otherwise lack the bar's characters.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding=None if sys.stdout.isatty() else "utf-8", errors="replace")
    # Reading a rollout makes many objects and no cycles, so frequent collections only cost time.
    gc.set_threshold(100_000)
    from ctxleft.cli.group import ctxleft

    # Modules live as long as the process, so no collection need look through them.
    gc.freeze()
    ctxleft(prog_name="ctxleft")
