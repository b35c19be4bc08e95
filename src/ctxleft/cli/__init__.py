"""The command line: one small module a command, loaded only when it is asked for."""

import io
import sys


def main() -> None:
    # A label can hold any character, and a pipe on Windows cannot.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    from ctxleft.cli.group import ctxleft

    ctxleft(prog_name="ctxleft")
