"""Says how Codex 0.177.3 names a hook, and whether the user trusts it."""

import os
import re
from pathlib import Path

import msgspec

from ctxleft.codex.app_server import ask_server
from ctxleft.codex.home import is_at_least, ordinary_path

FIRST_VERSION = "0.177"
TRUST = ("hooks", "state")
"""A table of config.toml holds the user's decisions, each under the position of its hook."""


class Position(msgspec.Struct, frozen=True):
    file: Path
    event: str
    group: int
    index: int

    def has_key(self, key: str) -> bool:
        event = re.sub(r"\B(?=[A-Z])", "_", self.event).lower()
        file = key.removesuffix(f":{event}:{self.group}:{self.index}")
        return file != key and os.path.realpath(ordinary_path(file)) == os.path.realpath(self.file)


class ListedHook(msgspec.Struct, rename="camel"):
    key: str
    trust_status: str
    enabled: bool = True


class _Directory(msgspec.Struct):
    hooks: list[ListedHook]


class _Listing(msgspec.Struct):
    data: list[_Directory]


def calls_servers(codex_version: str) -> bool:
    """Says whether a hook of this Codex is known to be able to call an MCP server."""
    return is_at_least(codex_version, FIRST_VERSION)


def list_hooks(binary: Path) -> list[ListedHook]:
    listing = ask_server(binary, "hooks/list", {}, _Listing)
    return [hook for directory in listing.data for hook in directory.hooks]
