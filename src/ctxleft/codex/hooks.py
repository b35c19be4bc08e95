"""Says how Codex 0.177.3 names a hook, and whether the user trusts it."""

import json
import os
import re
import subprocess
import threading
from contextlib import suppress
from pathlib import Path
from typing import IO

import msgspec

from ctxleft.codex.home import codex_home, for_codex, is_at_least, ordinary_path
from ctxleft.codex.process import command_for
from ctxleft.errors import CtxleftError
from ctxleft.ownership import left_to_its_user
from ctxleft.version import __version__

FIRST_VERSION = "0.177"
TRUST = ("hooks", "state")
"""A table of config.toml holds the user's decisions, each under the position of its hook."""

_TIMEOUT_SECONDS = 10.0
_LIST_ID = 2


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
    """Asks Codex's app-server. No thread is opened, so no hook or MCP server starts."""
    client = {"name": "ctxleft", "version": __version__}
    messages = [
        {"id": 1, "method": "initialize", "params": {"clientInfo": client}},
        {"method": "initialized"},
        {"id": _LIST_ID, "method": "hooks/list", "params": {}},
    ]
    listings: list[_Listing] = []
    with left_to_its_user(codex_home()):
        server = subprocess.Popen(
            command_for(binary, ["app-server"]),
            env=for_codex(),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        assert server.stdin and server.stdout
        reader = threading.Thread(target=_read_listing, args=(server.stdout, listings), daemon=True)
        reader.start()
        # The server ends when its input does, even with a question open.
        with suppress(OSError), server.stdin as questions:
            questions.write("".join(f"{json.dumps(each)}\n" for each in messages).encode())
            questions.flush()
            reader.join(_TIMEOUT_SECONDS)
        server.terminate()
        server.wait()
    if not listings:
        raise CtxleftError("Codex did not list its hooks")
    return [hook for directory in listings[0].data for hook in directory.hooks]


def _read_listing(replies: IO[bytes], listings: list[_Listing]) -> None:
    with replies, suppress(ValueError):
        for line in replies:
            reply = msgspec.json.decode(line, type=dict[str, object])
            if reply.get("id") == _LIST_ID:
                listings.append(msgspec.convert(reply.get("result"), _Listing))
                return
