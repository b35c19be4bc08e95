"""Beyond its parts, a probe tells each server's cost, and what its request lacks."""

import re
from collections.abc import Iterable, Iterator, Sequence
from enum import StrEnum
from itertools import islice
from pathlib import Path
from statistics import median_low

import msgspec

from ctxleft.codex import kinds
from ctxleft.codex.catalog import Catalog
from ctxleft.codex.home import version_numbers
from ctxleft.codex.statusline import SERVER_NAME
from ctxleft.codex.tools import server_of
from ctxleft.errors import CtxleftError, SessionWarning
from ctxleft.index.locate import users_threads
from ctxleft.index.session import read_first_request
from ctxleft.index.snapshot import Snapshot
from ctxleft.naming.agents_md import files_on_disk
from ctxleft.tokens.models import identify
from ctxleft.window.parts import HIDDEN, Basis, Category, Part, server_group, total

RECENT_SESSIONS = 8
HOOKS = kinds.HOOKS.in_opening.name
SERVER_ADDITIONS = "Provider overhead"
_ANNOUNCES_DEFERRED_SERVERS = (0, 177)  # 0.163 does not
_MCP_TOOL = re.compile(r"mcp__\S+__\S+")


class ServerState(StrEnum):
    DEFERRED = "deferred"
    """The server is only announced, so the model has to search for its tools."""
    LOADED = "loaded"
    DROPPED = "dropped"
    """Codex sends its tools, but the model's server does not pass them on."""
    ABSENT = "absent"
    """The request does not name it: it failed, has no tools, or was switched off."""


class ServerCost(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    """The name is spelled as in the config."""
    group: str
    """The server's parts have this `group`."""
    state: ServerState
    tokens: int
    tools: int
    """A tool counts only if its schema is in the request."""


def server_costs(
    names: Iterable[str], parts: list[Part], dropped: Sequence[Part] = ()
) -> list[ServerCost]:
    """Returns those in `names` but ours, and any others in the request, largest first."""
    servers = {name: _as_in_tool_names(name) for name in names if name != SERVER_NAME}
    unlisted = {part.server for part in (*parts, *dropped) if part.server} - set(servers.values())
    servers |= {server: server for server in unlisted}
    costs = [_cost(name, server, parts, dropped) for name, server in servers.items()]
    return sorted(costs, key=lambda cost: (-cost.tokens, cost.name))


def _as_in_tool_names(name: str) -> str:
    """Codex puts an underscore for whatever a tool's name cannot hold."""
    return server_of("mcp__" + re.sub(r"\W", "_", name, flags=re.ASCII)) or ""


def _cost(name: str, server: str, parts: list[Part], dropped: Sequence[Part]) -> ServerCost:
    own = [part for part in parts if part.server == server]
    tools = sum(bool(_MCP_TOOL.fullmatch(part.name)) for part in own)
    state = ServerState.LOADED if tools else ServerState.DEFERRED if own else ServerState.ABSENT
    if not tools and any(part.server == server for part in dropped):
        state = ServerState.DROPPED
    return ServerCost(
        name=name, group=server_group(server), state=state, tokens=total(own), tools=tools
    )


class Unseen(msgspec.Struct, frozen=True, kw_only=True):
    label: str
    estimated_tokens: int | None
    """The median of `sessions` sessions is no part of `fixed_tokens`. Without any it is None."""
    sessions: int


def recent_first_requests() -> Iterator[Snapshot]:
    """Returns each session as its first request left it."""
    for file in islice(users_threads(Catalog.at_home().by_thread.values()), RECENT_SESSIONS):
        try:
            if first := read_first_request(file.path):
                yield first
        except (CtxleftError, OSError):
            continue


def estimate_unseen(
    first_requests: list[Snapshot], model: str | None, version: str, usual_parts: list[Part] | None
) -> list[Unseen]:
    """`usual_parts` are a probe's, if it ran with the config that sessions normally have."""
    hooks = [total(p for p in each.parts if p.fixed and p.name == HOOKS) for each in first_requests]
    additions = [
        tokens
        for each in first_requests
        if each.session.model == model
        and (tokens := _server_additions(each, version, usual_parts)) is not None
    ]
    return [_estimate(SERVER_ADDITIONS, additions), _estimate(HOOKS, hooks)]


def _server_additions(first: Snapshot, version: str, usual: list[Part] | None) -> int | None:
    hidden = [part for part in first.parts if part.category is Category.HIDDEN]
    if any(part.basis is Basis.ESTIMATED for part in hidden):
        return None
    if first.context_baseline:
        framing = identify(first.session.model).rules.request  # A probe counts this already.
        return total(part for part in hidden if part.name == HIDDEN.name) - framing
    # The rollout holds no tools, so they are among what it hides. The probe's stand in for them.
    if usual and hidden and first.session.codex_version == version:
        return _tools_and_hidden(first.parts) - _tools_and_hidden(usual)
    return None


def _tools_and_hidden(parts: list[Part]) -> int:
    return total(part for part in parts if part.category in (Category.TOOLS, Category.HIDDEN))


def _estimate(label: str, samples: list[int]) -> Unseen:
    tokens = max(0, median_low(samples)) if samples else None
    return Unseen(label=label, estimated_tokens=tokens, sessions=len(samples))


def absent_servers(servers: list[ServerCost], version: str) -> list[SessionWarning]:
    announces = version_numbers(version) >= _ANNOUNCES_DEFERRED_SERVERS
    cause = "it failed," if announces else "its tools load on demand, or it failed,"
    return [
        SessionWarning(
            "server_absent",
            f"MCP server {server.name} adds nothing: {cause} timed out or has no tools.",
        )
        for server in servers
        if server.state is ServerState.ABSENT
    ]


def unsent_agents_md(parts: list[Part], directory: Path) -> list[SessionWarning]:
    """A project's files share one budget, root first, so those after the cut are lost whole."""
    cut = next((part.name for part in parts if part.truncated), None)
    if cut is None:
        return []
    files = [name for name, _ in files_on_disk(directory)]
    lost = files[files.index(cut) + 1 :] if cut in files else []
    ending = f", and leaves out {', '.join(lost)}" if lost else ""
    message = f"Codex cuts {cut} short at project_doc_max_bytes{ending}."
    return [SessionWarning("agents_md_truncated", message)]
