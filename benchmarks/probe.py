"""How long a probe takes beside Codex's own dry run: python benchmarks/probe.py

The peer is `codex exec --ephemeral` against a backend that is already running. Both use the
tests' pinned Codex and MCP servers, in a scratch home.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from support.backend import Backend
from support.codex import Codex
from support.mcp_servers import real_servers
from support.tools import require_codex

CTXLEFT = str(Path(sys.executable).with_name("ctxleft"))
RUNS = 5
DRY_RUN = (
    *("exec", "--ephemeral", "--skip-git-repo-check", "--disable", "hooks"),
    *("-c", "notify=[]", "-c", "mcp_optional_startup_grace_ms=0", "."),
)


def seconds(codex, *command, status=0):
    began = time.perf_counter()
    result = subprocess.run(
        command, cwd=codex.project, env=codex.env, stdin=subprocess.DEVNULL, capture_output=True
    )
    assert result.returncode == status, result.stderr
    return time.perf_counter() - began


def compare(name, codex):
    """The two alternate, so that a busy machine slows both. The first pair warms the caches."""
    _, *pairs = (
        (seconds(codex, codex.binary, *DRY_RUN, status=1), seconds(codex, CTXLEFT, "probe"))
        for _ in range(RUNS + 1)
    )
    assert len(codex.backend.scripted_requests) == RUNS + 1
    codex.backend.requests.clear()
    dry_run, probe = map(median, zip(*pairs, strict=True))
    print(f"{name:<16}{dry_run:9.2f} s{probe:9.2f} s{probe - dry_run:+9.2f} s")


def add_skills(codex, count):
    """With their descriptions in the list, so that single skills are worth a probe each."""
    codex.configure(features={"omit_skill_descriptions": False})
    for number in range(count):
        folder = codex.codex_home / "skills" / f"chore-{number}"
        folder.mkdir(parents=True)
        description = "Does one of many chores. " * (30 if number < 10 else 2)
        (folder / "SKILL.md").write_text(
            f"---\nname: {folder.name}\ndescription: {description}\n---\n"
        )


def main(root):
    with Backend(websocket=False) as backend:
        codex = Codex(require_codex(), backend, root)
        print(f"{'':<16}{'dry run':>11}{'probe':>11}{'difference':>11}")
        compare("no MCP server", codex)
        codex.configure(mcp_servers=real_servers(codex))
        compare("two MCP servers", codex)
        add_skills(codex, 60)
        print(f"trim, with those servers and 60 skills: {seconds(codex, CTXLEFT, 'trim'):.1f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        main(Path(directory))
