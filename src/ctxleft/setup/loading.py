"""The installed Codex loads a config in a scratch home before the user's own file is written."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import tomlkit

from ctxleft.codex import process
from ctxleft.codex.catalog import Catalog, newest_first, read_meta
from ctxleft.codex.config import config_path, merged, read_table
from ctxleft.errors import CtxleftError
from ctxleft.setup.change import ConfigChange, ConfigFile

# Codex reads the files that such keys name, and finds them from its home.
_PATH_KEYS = ("_file", "_json")


def installed_codex(given: str | None) -> Path | None:
    """`given` is the value of --codex, which must be right. An editor's Codex is on no PATH."""
    try:
        return process.find_codex(given)
    except CtxleftError:
        if given:
            raise
        return None


def users_codex_version(given: str | None) -> str | None:
    """With no Codex to ask, the newest rollout says which one the user has."""
    try:
        return process.codex_version(process.find_codex(given))
    except CtxleftError:
        if given:
            raise
    for file in newest_first(Catalog.at_home().rollouts()):
        with suppress(CtxleftError):
            if (meta := read_meta(file.path)) and meta.cli_version:
                return meta.cli_version
    return None


def require_loading(change: ConfigChange, binary: Path, *, takes_back: bool = False) -> None:
    """A change may be taken back from a config that is broken either way, as a step to mend it."""
    if not (refusal := _refusal(change.after(), binary)):
        return
    path = change.before.path
    if not (earlier := _refusal(change.before, binary)):
        raise CtxleftError(f"{path} is unchanged, since your Codex would not start: {refusal}")
    if not takes_back:
        raise CtxleftError(f"your Codex does not load {path} as it is, so mend it first: {earlier}")


def _refusal(config: ConfigFile, binary: Path) -> str | None:
    try:
        return _try_loading(config, binary)
    except CtxleftError as error:
        return str(error)


def _try_loading(config: ConfigFile, binary: Path) -> str | None:
    """`features list` loads the whole config, and starts no server, hook or request."""
    under = {} if config.path.name == config_path().name else read_table(config_path())
    table = _with_whole_paths(merged([under, config.table]), config.path.parent.absolute())
    content = config.content if table == config.table else tomlkit.dumps(table).encode()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        copy = Path(home, config_path().name)
        copy.write_bytes(content or b"")
        command = process.command_for(binary, ["features", "list"])
        # Codex runs in no project, since a project's config could hide a fault.
        with process.started(command, os.environ | {"CODEX_HOME": home}, cwd=home) as child:
            if not child.ends_within(process.TIMEOUT_SECONDS):
                return "it gave no answer"
            if child.process.returncode:
                return child.reason().replace(str(copy), config.path.name)
    return None


def _with_whole_paths(value: Any, folder: Path, key: str = "") -> Any:
    if isinstance(value, dict):
        return {name: _with_whole_paths(inner, folder, name) for name, inner in value.items()}
    is_path = isinstance(value, str) and key.endswith(_PATH_KEYS) and not value.startswith("~")
    return str(folder / value) if is_path else value
