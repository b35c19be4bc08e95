"""What the user set up, but a probe's request lacks."""

from pathlib import Path

from ctxleft.analysis.probe.servers import ServerCost, ServerState
from ctxleft.codex.home import project_folders
from ctxleft.codex.provenance.agents_md import NAMES_BY_PRECEDENCE
from ctxleft.codex.versions import version_numbers
from ctxleft.window.parts import Category, Part

_CUT_SHORT = " (cut short)"
_ANNOUNCES_DEFERRED_SERVERS = (0, 177)  # 0.163 does not


def absent_servers(servers: list[ServerCost], version: str) -> list[str]:
    announces = version_numbers(version) >= _ANNOUNCES_DEFERRED_SERVERS
    cause = "it failed," if announces else "it is deferred, failed,"
    return [
        f"MCP server {server.name} adds nothing: {cause} timed out or has no tools."
        for server in servers
        if server.state is ServerState.ABSENT
    ]


def unsent_agents_md(parts: list[Part], directory: Path) -> list[str]:
    """A project's files share one budget, root first, so those after the cut are lost whole."""
    labels = [part.label for part in parts if part.category is Category.AGENTS_MD]
    cut = next((label for label in labels if label.endswith(_CUT_SHORT)), None)
    if cut is None:
        return []
    name, files = cut.removesuffix(_CUT_SHORT), _project_files(directory)
    lost = files[files.index(name) + 1 :] if name in files else []
    ending = f", and leaves out {', '.join(lost)}" if lost else ""
    return [f"Codex cuts {name} short at project_doc_max_bytes{ending}."]


def _project_files(directory: Path) -> list[str]:
    folders = project_folders(directory)
    found = (
        next((path for name in NAMES_BY_PRECEDENCE if (path := folder / name).is_file()), None)
        for folder in folders
    )
    return [path.relative_to(folders[0]).as_posix() for path in found if path]
