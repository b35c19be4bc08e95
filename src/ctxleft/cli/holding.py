"""`advise --apply hold-polls` and its undoing install a hook, where other changes set a key."""

from ctxleft.cli import changes, common
from ctxleft.cli.install import note_first_server, report_hooks
from ctxleft.codex.config import keeps_history
from ctxleft.codex.hooks import calls_servers
from ctxleft.codex.process import codex_version, find_codex
from ctxleft.errors import CtxleftError
from ctxleft.setup import hooks, install
from ctxleft.setup.change import ConfigFile
from ctxleft.setup.holding import FIRST_VERSION, NAME, holds_since, plan_holding, plan_not_holding


def apply_holding(codex: str | None, *, yes: bool, dry_run: bool) -> None:
    binary = find_codex(codex)
    if not calls_servers(version := codex_version(binary)):
        raise CtxleftError(f"{NAME} needs Codex {FIRST_VERSION} or later, and yours is {version}")
    config = ConfigFile.read()
    hooks.require_hooks_on(config)
    if not keeps_history(config.table):
        raise CtxleftError(
            f'{NAME} could not see you type, since history.persistence is "none" in {config.path}'
        )
    planned, receipt = plan_holding(config)
    if not planned:
        common.note(f"{NAME} is already applied.")
        files = config, hooks.read_hooks_json(config)
        report_hooks(hooks.our_positions(*files, events=hooks.HOLDING), binary)
        return
    for change in planned:
        changes.show_change(change)
    common.note("While the model only polls a command, its next request waits for that to end.")
    note_first_server(config)
    if changes.confirmed(yes=yes, dry_run=dry_run):
        changes.write_all(planned, lambda: install.save_receipt(config.path, receipt))
        common.note("Applied. Restart Codex, and it will ask whether you trust the new hook.")
        common.note(f"`ctxleft advise --undo {NAME}` takes it back.")


def undo_holding(*, yes: bool, dry_run: bool) -> None:
    if not holds_since():
        raise CtxleftError(f"{NAME} is not applied, so there is nothing to undo")
    config = ConfigFile.read()
    planned, removal = plan_not_holding(config)
    for change in planned:
        changes.show_change(change, takes_back=True)
    if removal.moves_users_hook:
        common.note(changes.MOVED_HOOK)
    if changes.confirmed(yes=yes, dry_run=dry_run):
        changes.write_all(planned)
        if not install.is_installed(ConfigFile.read().table):
            install.receipt_path(config.path).unlink(missing_ok=True)
        common.note("Undone, for new sessions.")
