"""Which keys `install` and `uninstall` change."""

from dataclasses import replace
from typing import Any

import msgspec

from ctxleft.analysis.config_change import ConfigChange, ConfigFile
from ctxleft.analysis.installation.receipt import Receipt
from ctxleft.codex.config.edit import dotted, value_at
from ctxleft.codex.config.footer_keys import (
    FEATURE,
    FIRST_VERSION,
    PROVIDER,
    SERVER_NAME,
    SERVERS,
    draws_providers,
)
from ctxleft.codex.config.layers import Table
from ctxleft.codex.config.statements import Key
from ctxleft.errors import CtxleftError
from ctxleft.pricing.fields import list_of, object_of

SUBCOMMAND = "statusline"
SERVER = (*SERVERS, SERVER_NAME)
OUR_PROVIDER = {"server": SERVER_NAME, "tool": "statusline"}
# Codex starts a server with next to no environment.
PASSED_VARIABLES = ["CODEX_HOME", "CTXLEFT_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME"]

_TABLES = [FEATURE[0], PROVIDER[0], SERVERS[0]]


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
    server = value_at(config.table, SERVER)
    if server is not None and not _has_our_server(config.table):
        raise CtxleftError(f"{dotted(SERVER)} in {config.path} is another server: rename it")
    server = object_of(server)
    passed = list_of(server.get("env_vars"))
    edits: dict[Key, Any] = {
        FEATURE: True,
        PROVIDER: OUR_PROVIDER,
        (*SERVER, "command"): command[0],
        (*SERVER, "args"): [*command[1:], SUBCOMMAND],
        (*SERVER, "env_vars"): [*passed, *(n for n in PASSED_VARIABLES if n not in passed)],
    }
    if server.get("enabled") is False:
        edits[(*SERVER, "enabled")] = True
    return config.change(edits)


def receipt_for(config: ConfigFile, earlier: Receipt | None) -> Receipt:
    """For an install into `config`. A reinstall must not take our own values for the user's."""
    feature = value_at(config.table, FEATURE)
    feature = feature if isinstance(feature, bool) else None
    if not is_installed(config.table):
        had_tables = [name for name in _TABLES if name in config.table]
        return Receipt(had_file=config.content is not None, had_tables=had_tables, feature=feature)
    receipt = earlier or Receipt()
    return receipt if feature else msgspec.structs.replace(receipt, feature=feature)


def plan_uninstall(config: ConfigFile, receipt: Receipt) -> ConfigChange:
    if not is_installed(config.table):
        return config.change({})
    edits: dict[Key, Any] = {}
    if not _has_other_provider(config.table):  # which would need the feature too
        if value_at(config.table, FEATURE) is True:
            edits[FEATURE] = receipt.feature
        edits[PROVIDER] = None
    if _has_our_server(config.table):
        edits[SERVER] = None  # whole: Codex does not start with a server that lacks its command
    for name in _TABLES:
        keys = [(name, inner) for inner in object_of(config.table.get(name))]
        emptied = keys and all(key in edits and edits[key] is None for key in keys)
        if emptied and name not in receipt.had_tables:
            edits[(name,)] = None
    change = config.change(edits)
    return change if change.content or receipt.had_file else replace(change, content=None)


def is_installed(config: Table) -> bool:
    return _has_our_server(config) or value_at(config, PROVIDER) == OUR_PROVIDER


def adds_first_server(config: Table) -> bool:
    servers = object_of(value_at(config, SERVERS)).values()
    return all(object_of(server).get("enabled") is False for server in servers)


def _has_our_server(config: Table) -> bool:
    return list_of(value_at(config, (*SERVER, "args")))[-1:] == [SUBCOMMAND]


def _has_other_provider(config: Table) -> bool:
    return value_at(config, PROVIDER) not in (None, OUR_PROVIDER)
