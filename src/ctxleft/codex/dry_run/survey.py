"""What we ask Codex once, before any dry run. None of it starts an MCP server."""

import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import msgspec

from ctxleft.codex.binary import command_for, version_in
from ctxleft.codex.config.layers import Table
from ctxleft.codex.dry_run.managed import require_unmanaged
from ctxleft.codex.dry_run.process import Child, started
from ctxleft.errors import CtxleftError
from ctxleft.pricing.fields import object_of

_UNKNOWN_OPTION_STATUS = 2


class Survey(msgspec.Struct, frozen=True):
    version: str
    servers: list[str]
    """The enabled ones, plugins' included."""


class _Server(msgspec.Struct):
    name: str
    enabled: bool = True


def survey(binary: Path, config_options: Sequence[str], timeout: float) -> Survey:
    """The questions run side by side. Raises `CtxleftError` where a dry run would not be safe."""
    deadline = time.monotonic() + timeout
    with ExitStack() as stack:
        listing, startup, version = (
            stack.enter_context(started(command_for(binary, words)))
            for words in (
                [*config_options, "mcp", "list", "--json"],
                ["app-server", "--print-startup-config"],
                ["--version"],
            )
        )
        for child in (version, listing, startup):
            if not child.ends_within(deadline - time.monotonic()):
                raise CtxleftError(f"{binary} gave no answer in {timeout:g} s; see --timeout")
        found = Survey(
            version_in(version.output().decode(errors="replace"), binary), _servers(listing)
        )
        require_unmanaged(_requirements(startup))
    return found


def _servers(child: Child) -> list[str]:
    if child.process.returncode:
        raise CtxleftError(f"Codex failed: {child.reason()}")
    try:
        return [
            s.name for s in msgspec.json.decode(child.output(), type=list[_Server]) if s.enabled
        ]
    except (ValueError, msgspec.DecodeError) as error:
        raise CtxleftError(f"cannot read Codex's list of MCP servers: {error}") from error


def _requirements(child: Child) -> Table:
    if child.process.returncode == _UNKNOWN_OPTION_STATUS:
        return {}  # an older Codex
    try:
        startup = msgspec.json.decode(child.output(), type=Table)
    except (ValueError, msgspec.DecodeError) as error:
        raise CtxleftError(f"Codex failed: {child.reason()}") from error
    return object_of(object_of(startup.get("configRequirements")).get("requirements"))
