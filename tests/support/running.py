"""Real Codex started through `ctxleft run`, and ctxleft in the same scratch home."""

import json
import subprocess

from support.cli import CTXLEFT
from support.codex import TIMEOUT_SECONDS


def ctxleft(codex, *arguments, status=0, program=CTXLEFT):
    result = subprocess.run(
        [*program, *map(str, arguments)],
        cwd=codex.project,
        env=codex.env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        timeout=TIMEOUT_SECONDS,
    )
    assert result.returncode == status, result.stderr
    return result


def ctxleft_json(codex, *arguments):
    return json.loads(ctxleft(codex, *arguments, "--json").stdout)


def recorded_turn(codex, arguments, *replies, **options):
    """`codex exec *arguments` under `run`, which must use up `replies`."""
    codex.backend.script(*replies)
    result = ctxleft(codex, "run", "--", "exec", *arguments, **options)
    assert not codex.backend.unused_replies, result.stderr
    return result
