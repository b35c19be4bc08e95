"""Real Codex started through `ctxleft run`, and ctxleft in the same scratch home."""

import json
import os
import subprocess
from contextlib import chdir
from unittest.mock import patch

from support.cli import CTXLEFT, run
from support.codex import TIMEOUT_SECONDS


def ctxleft(codex, *arguments, status=0):
    """Runs in this process, whose tokenizer is loaded, but sees only what that Codex sees."""
    with patch.dict(os.environ, codex.env, clear=True), chdir(codex.project):
        return run(*arguments, status=status)


def ctxleft_json(codex, *arguments):
    return json.loads(ctxleft(codex, *arguments, "--json").stdout)


def recorded_turn(codex, arguments, *replies, status=0, program=CTXLEFT):
    """`codex exec *arguments` under `run`, which must use up `replies`."""
    codex.backend.script(*replies)
    result = subprocess.run(
        [*program, "run", "--", "exec", *map(str, arguments)],
        cwd=codex.project,
        env=codex.env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        timeout=TIMEOUT_SECONDS,
    )
    assert result.returncode == status, result.stderr
    assert not codex.backend.unused_replies, result.stderr
    return result
