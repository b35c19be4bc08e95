"""Runs the command line in this process."""

import json
import sys

from click.testing import CliRunner

from ctxleft.cli.group import ctxleft

CTXLEFT = [sys.executable, "-m", "ctxleft"]  # for a process of its own


def run(*arguments, status=0, **options):
    result = CliRunner().invoke(
        ctxleft, list(map(str, arguments)), prog_name="ctxleft", catch_exceptions=False, **options
    )
    assert result.exit_code == status, result.output
    return result


def run_json(*arguments, **options):
    return json.loads(run(*arguments, "--json", **options).stdout)


def error_of(*arguments, **options):
    """The one line that a refused command prints."""
    result = run(*arguments, status=2, **options)
    assert not result.stdout
    (line,) = result.stderr.splitlines()
    return line
