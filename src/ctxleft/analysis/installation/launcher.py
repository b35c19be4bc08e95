"""The command line with which Codex can start this copy of ctxleft."""

import re
import shutil
import sys
from pathlib import Path

from ctxleft.errors import CtxleftError

# Where uvx and `pipx run` keep environments that they later delete.
_RUNNER_CACHE = re.compile(
    r"/(archive|environments|builds)-v\d+/|/pipx/\.?cache/|/(\.cache|caches)/(pipx|uv)/",
    re.IGNORECASE,
)


def own_command() -> list[str]:
    # Symlinks stay unresolved: the one on PATH outlives an upgrade, and a venv's python needs it.
    script = shutil.which(sys.argv[0]) if Path(sys.argv[0]).stem == "ctxleft" else None
    # -P, or a click.py in the project that Codex has open would be imported.
    program, *arguments = [script] if script else [sys.executable, "-P", "-m", "ctxleft"]
    path = Path(program).absolute()
    if any(_RUNNER_CACHE.search(f"{place.as_posix()}/") for place in (path, Path(sys.prefix))):
        raise CtxleftError(
            "this ctxleft runs from a temporary cache, where Codex would lose it: install it with "
            "`uv tool install` or `pipx install`, then run `ctxleft install`"
        )
    return [str(path), *arguments]
