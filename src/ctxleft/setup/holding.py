"""`hold-polls` is a hook and the server that answers it. Both are added and removed here."""

from datetime import UTC, datetime

from msgspec import structs

from ctxleft.codex import hooks as codex_hooks
from ctxleft.setup import hooks, install
from ctxleft.setup.change import ConfigChange, ConfigFile

NAME = "hold-polls"
FIRST_VERSION = codex_hooks.FIRST_VERSION


def holds_since() -> datetime | None:
    """Returns when the hook was installed, or None if it is not. It may not be trusted yet."""
    config = ConfigFile.read()
    files = config, hooks.read_hooks_json(config, only_if_ours=True)
    positions = hooks.our_positions(*files, events=hooks.HOLDING)
    if not positions:
        return None
    noted = (install.load_receipt(config.path) or install.Receipt()).holds_since
    # Without a receipt, the hook is at least as old as its file's last change.
    return noted or datetime.fromtimestamp(positions[0].file.stat().st_mtime, UTC)


def plan_holding(config: ConfigFile) -> tuple[list[ConfigChange], install.Receipt]:
    """A server that is there keeps its command, which may be another copy of ctxleft."""
    hooks_json = hooks.read_hooks_json(config)
    server = config.change({})
    if not install.has_working_server(config.table):
        server = config.change(install.server_edits(config, install.own_command()))
    adding = hooks.plan_adding(server.after(), hooks_json, hooks.HOLDING)
    receipt = install.receipt_for(config, install.load_receipt(config.path), adds_footer=False)
    if not hooks.our_positions(config, hooks_json):
        receipt = structs.replace(receipt, empty_hooks=hooks.empty_places(config, hooks_json))
    if adding.config.edits or adding.hooks_json.edits:
        receipt = structs.replace(receipt, holds_since=datetime.now(UTC))
    return [each for each in (server.then(adding.config), adding.hooks_json) if each.edits], receipt


def plan_not_holding(config: ConfigFile) -> tuple[list[ConfigChange], hooks.HooksPlan]:
    """The server goes too, unless the footer or another hook uses it."""
    receipt = install.load_receipt(config.path) or install.Receipt()
    hooks_json = hooks.read_hooks_json(config, only_if_ours=True)
    removal = hooks.plan_removing(config, hooks_json, receipt.empty_hooks, hooks.HOLDING)
    in_config, rest = removal.config, removal.config.after()
    is_used = install.has_footer(rest.table)
    if not (is_used or hooks.our_positions(rest, removal.hooks_json.after())):
        in_config = in_config.then(install.plan_uninstall(rest, receipt))
    return [each.restoring() for each in (removal.hooks_json, in_config) if each.edits], removal
