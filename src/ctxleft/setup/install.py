"""The edits that put ctxleft in Codex's footer are planned here, with a receipt to undo them."""

import hashlib
import os
import re
import shutil
import sys
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec

from ctxleft.codex.config import Table
from ctxleft.codex.statusline import (
    FEATURE,
    FIRST_VERSION,
    PROVIDER,
    SERVER_NAME,
    SERVERS,
    draws_providers,
)
from ctxleft.errors import CtxleftError
from ctxleft.setup.change import ConfigChange, ConfigFile
from ctxleft.setup.toml_edit import Key, dotted, value_at
from ctxleft.store.files import data_directory, read_versioned, write_atomically
from ctxleft.tokens.pieces import list_of, object_of

FORMAT_VERSION = 1
SUBCOMMAND = "statusline"
SERVER = (*SERVERS, SERVER_NAME)
OUR_PROVIDER = {"server": SERVER_NAME, "tool": "statusline"}
# Codex starts a server with next to no environment.
PASSED_VARIABLES = ["CODEX_HOME", "CTXLEFT_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME"]

_TABLES = [FEATURE[0], PROVIDER[0], SERVERS[0]]
# uvx and `pipx run` keep environments here that they later delete.
_RUNNER_CACHE = re.compile(
    r"/(archive|environments|builds)-v\d+/|/pipx/\.?cache/|/(\.cache|caches)/(pipx|uv)/",
    re.IGNORECASE,
)


def own_command() -> list[str]:
    """Returns the command with which Codex can start this copy of ctxleft."""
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


class Receipt(msgspec.Struct, frozen=True):
    """The defaults are what `uninstall` assumes when the receipt is lost."""

    format_version: int = FORMAT_VERSION
    had_file: bool = True
    had_tables: list[str] = []
    feature: bool | None = None
    empty_hooks: dict[str, list[Key]] = {}
    """Each file's name has the lists and tables of hooks that stood empty in it."""
    has_footer: bool = True
    """`hold-polls` installs the server alone."""
    holds_since: datetime | None = None


def load_receipt(config: Path) -> Receipt | None:
    try:
        return read_versioned(receipt_path(config), Receipt, FORMAT_VERSION)
    except (OSError, ValueError):
        return None


def save_receipt(config: Path, receipt: Receipt) -> None:
    write_atomically(receipt_path(config), msgspec.json.encode(receipt))


def receipt_path(config: Path) -> Path:
    name = hashlib.sha256(os.fsencode(os.path.realpath(config))).hexdigest()[:16]
    return data_directory() / "installs" / f"{name}.json"


def require_footer_support(codex_version: str) -> None:
    if not draws_providers(codex_version):
        raise CtxleftError(
            f"the footer needs Codex {FIRST_VERSION} or later, and this is {codex_version}: "
            "upgrade Codex, or use `ctxleft status` or `ctxleft watch` beside it"
        )


def plan_install(config: ConfigFile, command: list[str]) -> ConfigChange:
    if _has_other_provider(config.table):
        raise CtxleftError(
            f"another program draws Codex's footer: remove {dotted(PROVIDER)} from {config.path}, "
            "or use `ctxleft status` or `ctxleft watch` beside it"
        )
    return config.change({FEATURE: True, PROVIDER: OUR_PROVIDER} | server_edits(config, command))


def server_edits(config: ConfigFile, command: list[str]) -> dict[Key, Any]:
    server = value_at(config.table, SERVER)
    if server is not None and not _has_our_server(config.table):
        raise CtxleftError(f"{dotted(SERVER)} in {config.path} is another server: rename it")
    server = object_of(server)
    passed = list_of(server.get("env_vars"))
    edits: dict[Key, Any] = {
        (*SERVER, "command"): command[0],
        (*SERVER, "args"): [*command[1:], SUBCOMMAND],
        (*SERVER, "env_vars"): [*passed, *(n for n in PASSED_VARIABLES if n not in passed)],
    }
    if server.get("enabled") is False:
        edits[(*SERVER, "enabled")] = True
    return edits


def receipt_for(
    config: ConfigFile, earlier: Receipt | None, *, adds_footer: bool = True
) -> Receipt:
    """Notes what `config` held. A reinstall must not take our own values for the user's."""
    feature = value_at(config.table, FEATURE)
    feature = feature if isinstance(feature, bool) else None
    if not is_installed(config.table):
        return Receipt(
            had_file=config.content is not None,
            had_tables=[name for name in _TABLES if name in config.table],
            feature=feature,
            has_footer=adds_footer,
        )
    receipt = earlier or Receipt()
    if not adds_footer or (feature and receipt.has_footer):
        return receipt
    return msgspec.structs.replace(receipt, feature=feature, has_footer=True)


def plan_uninstall(config: ConfigFile, receipt: Receipt) -> ConfigChange:
    if not is_installed(config.table):
        return config.change({})
    edits: dict[Key, Any] = {}
    if not _has_other_provider(config.table):  # Another would need the feature too.
        if receipt.has_footer and value_at(config.table, FEATURE) is True:
            edits[FEATURE] = receipt.feature
        edits[PROVIDER] = None
    if _has_our_server(config.table):
        edits[SERVER] = None  # Codex does not start if a server lacks only its command.
    for name in _TABLES:
        keys = [(name, inner) for inner in object_of(config.table.get(name))]
        emptied = keys and all(key in edits and edits[key] is None for key in keys)
        if emptied and name not in receipt.had_tables:
            edits[(name,)] = None
    change = config.change(edits)
    return change if change.content or receipt.had_file else replace(change, content=None)


def is_installed(config: Table) -> bool:
    return _has_our_server(config) or has_footer(config)


def has_footer(config: Table) -> bool:
    return bool(value_at(config, PROVIDER) == OUR_PROVIDER)


def has_working_server(config: Table) -> bool:
    server = object_of(value_at(config, SERVER))
    is_there = _has_our_server(config) and shutil.which(str(server.get("command")))
    return bool(is_there) and server.get("enabled") is not False


def adds_first_server(config: Table) -> bool:
    servers = object_of(value_at(config, SERVERS)).values()
    return all(object_of(server).get("enabled") is False for server in servers)


def _has_our_server(config: Table) -> bool:
    return list_of(value_at(config, (*SERVER, "args")))[-1:] == [SUBCOMMAND]


def _has_other_provider(config: Table) -> bool:
    return value_at(config, PROVIDER) not in (None, OUR_PROVIDER)
