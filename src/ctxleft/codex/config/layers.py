"""Reads the user's Codex configuration."""

import tomllib
from pathlib import Path
from typing import Annotated, Any

import msgspec

from ctxleft.codex.home import codex_home, repository_root
from ctxleft.errors import CtxleftError
from ctxleft.pricing.fields import object_of

Table = dict[str, Any]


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
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, ValueError, RecursionError) as error:
        raise CtxleftError(f"cannot read {path}: {error}") from error


def effective_config(directory: Path | None) -> Table:
    """The user's file, then the `.codex/config.toml` files of a project that they trust."""
    config = read_table(config_path())
    profile = object_of(object_of(config.get("profiles")).get(str(config.get("profile"))))
    config = merged(config, profile)
    if directory is None:
        return config
    root = repository_root(directory) or directory
    projects = object_of(config.get("projects"))
    trust = object_of(projects.get(str(directory)) or projects.get(str(root))).get("trust_level")
    if trust == "trusted":
        for folder in [*reversed(directory.parents), directory][len(root.parents) :]:
            config = merged(config, read_table(folder / ".codex" / "config.toml"))
    return config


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
