"""What each MCP server costs in a request."""

import re
from collections.abc import Iterable
from enum import StrEnum

import msgspec

from ctxleft.codex.config.footer_keys import SERVER_NAME
from ctxleft.codex.provenance.tools import SERVER_GROUP, server_group
from ctxleft.window.parts import Part, total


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
