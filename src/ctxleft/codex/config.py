"""Reads the user's Codex configuration."""

import os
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
from ctxleft.errors import CtxleftError
from ctxleft.tokens.pieces import object_of, text_of

Table = dict[str, Any]

PROJECT_CONFIG = Path(".codex", "config.toml")


class Settings(msgspec.Struct, frozen=True):
    """The keys that a reading depends on."""

    model_auto_compact_token_limit: Annotated[int, msgspec.Meta(ge=0)] | None = None
    model_auto_compact_token_limit_scope: str = "total"
    model_post_turn_compact_threshold_percent: Annotated[int, msgspec.Meta(ge=0, le=100)] = 0


def config_path() -> Path:
    return codex_home() / "config.toml"


def read_table(path: Path) -> Table:
    """Empty where there is no such file."""
    try:
        return tomli.loads(path.read_text(encoding="utf-8-sig"))
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, ValueError, RecursionError) as error:
        raise CtxleftError(f"cannot read {path}: {error}") from error


def effective_config(directory: Path | None) -> Table:
    """The user's file, then the `.codex/config.toml` files of a project that they trust."""
    config = read_table(config_path())
    profile = object_of(object_of(config.get("profiles")).get(str(config.get("profile"))))
    config = merged(config, profile)
    if directory and trust_level(config, directory) == "trusted":
        for folder in project_folders(directory):
            config = merged(config, read_table(folder / PROJECT_CONFIG))
    return config


def trust_level(config: Table, directory: Path) -> str | None:
    """None where the user has not decided. A worktree has its repository's."""
    levels = {
        os.path.normcase(ordinary_path(path)): text_of(object_of(project).get("trust_level"))
        for path, project in object_of(config.get("projects")).items()
    }
    root = repository_root(directory) or directory
    places = (directory, root, main_checkout(root))
    spellings = (spelling for place in places for spelling in (os.path.realpath(place), place))
    return next(filter(None, (levels.get(os.path.normcase(each)) for each in spellings)), None)


def merged(under: Table, over: Table) -> Table:
    return under | {
        key: merged(under[key], value)
        if isinstance(value, dict) and isinstance(under.get(key), dict)
        else value
        for key, value in over.items()
    }


def read_settings(cwd: str | None) -> tuple[Settings, list[str]]:
    """With a warning instead, where they cannot be read: a reading does not fail for them."""
    try:
        return msgspec.convert(effective_config(Path(cwd) if cwd else None), Settings), []
    except (CtxleftError, OSError, ValueError) as error:
        return Settings(), [f"The forecast assumes Codex's default limit ({error})."]
