"""What each MCP server costs in a request."""

import re
from collections.abc import Iterable, Iterator
from enum import StrEnum
from itertools import islice
from pathlib import Path
from statistics import median_low

import msgspec

from ctxleft.codex.catalog import Catalog
from ctxleft.codex.home import project_folders, version_numbers
from ctxleft.codex.labels import kinds
from ctxleft.codex.labels.agents_md import NAMES_BY_PRECEDENCE
from ctxleft.codex.labels.tools import SERVER_GROUP, server_group
from ctxleft.codex.statusline import SERVER_NAME
from ctxleft.errors import CtxleftError
from ctxleft.session.locate import users_threads
from ctxleft.session.reader import Session
from ctxleft.session.snapshot import Snapshot
from ctxleft.window.parts import Basis, Category, Part, total
from ctxleft.window.sources import HIDDEN


class ServerState(StrEnum):
    DEFERRED = "deferred"
    """Only announced: the model has to search for its tools."""
    LOADED = "loaded"
    ABSENT = "absent"
    """The request does not name it: it failed, has no tools, or was switched off."""


class ServerCost(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    """As in the config."""
    group: str
    """The `group` of its parts."""
    state: ServerState
    tokens: int
    tools: int
    """How many have their schemas in the request."""


def server_costs(names: Iterable[str], parts: list[Part]) -> list[ServerCost]:
    """Those in `names`, but for ours, and any others that the request shows, largest first."""
    groups = {name: _group_of(name) for name in names if name != SERVER_NAME}
    unlisted = {part.group for part in parts if part.group} - set(groups.values())
    groups |= {group.removeprefix(SERVER_GROUP): group for group in unlisted}
    costs = [_cost(name, group, parts) for name, group in groups.items()]
    return sorted(costs, key=lambda cost: (-cost.tokens, cost.name))


def _group_of(name: str) -> str:
    """Codex puts an underscore for whatever a tool's name cannot hold."""
    return server_group("mcp__" + re.sub(r"\W", "_", name, flags=re.ASCII)) or ""


def _cost(name: str, group: str, parts: list[Part]) -> ServerCost:
    own = [part for part in parts if part.group == group]
    tools = sum(bool(re.fullmatch(r"mcp__\S+__\S+", part.label)) for part in own)
    state = ServerState.LOADED if tools else ServerState.DEFERRED if own else ServerState.ABSENT
    return ServerCost(name=name, group=group, state=state, tokens=total(own), tools=tools)


RECENT_SESSIONS = 8
HOOKS = kinds.SOURCES["hooks.additional_context"].label
SERVER_ADDITIONS = "What the server adds"


class Unseen(msgspec.Struct, frozen=True, kw_only=True):
    label: str
    estimated_tokens: int | None
    """The median of `sessions` sessions, or None without any. Never part of `fixed_tokens`."""
    sessions: int


def recent_openings() -> Iterator[Snapshot]:
    """Each session as its first request left it."""
    for file in islice(users_threads(Catalog.at_home().by_thread.values()), RECENT_SESSIONS):
        try:
            session = Session(file.path)
            if next(session.requests(), None):
                yield session.snapshot()
        except (CtxleftError, OSError):
            continue


def unseen(
    openings: list[Snapshot], model: str | None, version: str, usual_parts: list[Part] | None
) -> list[Unseen]:
    """`usual_parts` are a probe's, if it ran with the config that sessions normally have."""
    hooks = [total(part for part in each.parts if part.label == HOOKS) for each in openings]
    additions = [
        tokens
        for each in openings
        if each.session.model == model
        and (tokens := _server_additions(each, version, usual_parts)) is not None
    ]
    return [_estimate(SERVER_ADDITIONS, additions), _estimate(HOOKS, hooks)]


def _server_additions(opening: Snapshot, version: str, usual: list[Part] | None) -> int | None:
    hidden = [part for part in opening.parts if part.category is Category.HIDDEN]
    if any(part.basis is Basis.ESTIMATED for part in hidden):
        return None
    if opening.context_baseline:
        return total(part for part in hidden if part.label == HIDDEN.label)
    # This rollout holds no tools, so they are among what it hides. The probe's stand in for them.
    if usual and hidden and opening.session.codex_version == version:
        return _tools_and_hidden(opening.parts) - _tools_and_hidden(usual)
    return None


def _tools_and_hidden(parts: list[Part]) -> int:
    return total(part for part in parts if part.category in (Category.TOOLS, Category.HIDDEN))


def _estimate(label: str, samples: list[int]) -> Unseen:
    tokens = max(0, median_low(samples)) if samples else None
    return Unseen(label=label, estimated_tokens=tokens, sessions=len(samples))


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
