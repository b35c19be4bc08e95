"""The command line: one small module a command, loaded only when it is asked for."""

import gc
import io
import sys


def main() -> None:
    # A label can hold any character, and a pipe on Windows cannot.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    # Reading a rollout makes many objects and no cycles, so frequent collections only cost time.
    gc.set_threshold(100_000)
    from ctxleft.cli.group import ctxleft

    ctxleft(prog_name="ctxleft")
