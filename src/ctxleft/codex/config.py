"""Loads Codex's configuration as 0.177.3 does, where each layer outranks those before it.

The layers are the system's file, the user's, the profile, a trusted project's files, `-c`, and
what an administrator manages.
"""

import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any

import msgspec
import tomli

from ctxleft.codex.home import (
    codex_home,
    main_checkout,
    ordinary_path,
    project_folders,
    repository_root,
)
from ctxleft.errors import Caution, CtxleftError
from ctxleft.tokens.pieces import object_of, text_of

Table = dict[str, Any]

PROJECT_CONFIG = Path(".codex", "config.toml")
SYSTEM_FOLDER = Path("/etc/codex")
_MAC_PREFERENCES = Path("/Library/Managed Preferences")


class Settings(msgspec.Struct, frozen=True):
    """A reading depends on these keys."""

    model_auto_compact_token_limit: Annotated[int, msgspec.Meta(ge=0)] | None = None
    model_auto_compact_token_limit_scope: str = "total"
    model_post_turn_compact_threshold_percent: Annotated[int, msgspec.Meta(ge=0, le=100)] = 0


def read_settings(cwd: str | None) -> tuple[Settings, list[Caution]]:
    """A config that cannot be read gives the defaults and a warning, so that a reading goes on."""
    try:
        return msgspec.convert(load_config(Path(cwd) if cwd else None), Settings), []
    except (CtxleftError, OSError, ValueError) as error:
        message = f"The forecast assumes Codex's default limit ({error})."
        return Settings(), [Caution("config_unreadable", message)]


def config_files(cwd: str | None) -> list[Path]:
    """Lists every file that `read_settings` depends on, whether it exists or not."""
    try:
        project = _project_files(Path(cwd)) if cwd else []
    except (OSError, ValueError):  # A rollout may name a directory that we cannot look at.
        project = []
    return [SYSTEM_FOLDER / "config.toml", config_path(), *project, *_managed_files()]


def config_path(profile: str | None = None) -> Path:
    """Returns the user's file, or the one that holds a profile."""
    return codex_home() / (f"{profile}.config.toml" if profile else "config.toml")


def load_config(
    directory: Path | None = None,
    profile: str | None = None,
    overrides: Sequence[str] = (),
    *,
    ignore_user: bool = False,
) -> Table:
    """Merges the layers. Without a `directory`, no project's files are among them."""
    users = [config_path(), config_path(profile)] if profile else [config_path()]
    files = [SYSTEM_FOLDER / "config.toml", *([] if ignore_user else users)]
    config = _merged(map(read_table, files))
    managed = (t for path in _managed_files() for t in _managed_in(path, "config_toml_base64"))
    on_top = _merged([*map(_override, overrides), *managed])
    # Older versions keep their profiles in tables.
    name = profile or text_of((config | on_top).get("profile"))
    layers = [config, object_of(object_of(config.get("profiles")).get(name))]
    if directory and trust_level(_merged([*layers, on_top]), directory) == "trusted":
        layers += map(read_table, _project_files(directory))
    return _merged([*layers, on_top])


def managed_layers() -> list[tuple[str, Table]]:
    """Returns all that an administrator sets or requires, each with the file that says it."""
    files = _managed_files()
    required = files[0].with_name("requirements.toml")
    paths = (*files, required)
    return [(str(path), table) for path in paths for table in _managed_in(path, "_toml_base64")]


def read_table(path: Path) -> Table:
    """A file that does not exist is an empty table."""
    try:
        return tomli.loads(path.read_text(encoding="utf-8-sig"))
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, ValueError, RecursionError) as error:
        raise CtxleftError(f"cannot read {path}: {error}") from error


def trust_level(config: Table, directory: Path) -> str | None:
    """The level is None until the user decides. A worktree has its repository's."""
    levels = {
        os.path.normcase(ordinary_path(path)): text_of(object_of(project).get("trust_level"))
        for path, project in object_of(config.get("projects")).items()
    }
    root = repository_root(directory) or directory
    places = (directory, root, main_checkout(root))
    spellings = (spelling for place in places for spelling in (os.path.realpath(place), place))
    return next(filter(None, (levels.get(os.path.normcase(each)) for each in spellings)), None)


def _project_files(directory: Path) -> list[Path]:
    return [folder / PROJECT_CONFIG for folder in project_folders(directory)]


def _managed_files() -> list[Path]:
    folder = codex_home() if sys.platform == "win32" else SYSTEM_FOLDER
    return [folder / "managed_config.toml", *_MAC_PREFERENCES.glob("**/com.openai.codex.plist")]


def _managed_in(path: Path, key_ending: str) -> list[Table]:
    """macOS keeps whole TOML files in a property list, each under a key of its own."""
    if path.suffix != ".plist":
        return [read_table(path)]
    import base64
    import plistlib

    try:
        texts = [v for k, v in plistlib.loads(path.read_bytes()).items() if k.endswith(key_ending)]
        return [tomli.loads(base64.b64decode(text).decode()) for text in texts]
    except Exception as error:  # plistlib lets its parsers' own errors through.
        raise CtxleftError(f"cannot read {path}, which may set the provider") from error


def _override(setting: str) -> Table:
    """Codex cuts the key of a `-c` at every dot, and takes a value that is not TOML as a string."""
    key, _, text = setting.partition("=")
    try:
        value = tomli.loads(f"value = {text.strip()}")["value"]
    except (ValueError, RecursionError):
        value = text.strip().strip("\"'")
    for name in reversed(key.strip().split(".")):
        value = {name: value}
    return object_of(value)


def _merged(layers: Iterable[Table]) -> Table:
    config: Table = {}
    for layer in layers:
        for key, value in layer.items():
            both_tables = isinstance(value, dict) and isinstance(config.get(key), dict)
            config[key] = _merged([config[key], value]) if both_tables else value
    return config
