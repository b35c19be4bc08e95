"""The config is loaded as Codex 0.177.3 does it, where each layer outranks those before it.

The layers are the system's file, the user's, the profile, a trusted project's files, `-c`, and
what an administrator manages.
"""

import os
import re
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import msgspec
import tomli

from ctxleft.codex.home import (
    ROOT_MARKERS,
    codex_home,
    main_checkout,
    ordinary_path,
    project_folders,
    repository_root,
)
from ctxleft.codex.toml_text import parse_toml, place_of
from ctxleft.errors import CtxleftError, SessionWarning
from ctxleft.tokens.pieces import list_of, object_of, text_of

Table = dict[str, Any]

PROJECT_CONFIG = Path(".codex", "config.toml")
if sys.platform == "win32":
    from platformdirs import site_config_path

    # Like Codex, this asks Windows for ProgramData, whatever the variable of that name says.
    SYSTEM_FOLDER = site_config_path("Codex", "OpenAI")
else:
    SYSTEM_FOLDER = Path("/etc/codex")
_CATALOG_KEY = "model_catalog_json"
_MAC_PREFERENCES = Path("/Library/Managed Preferences")


class CatalogModel(msgspec.Struct, frozen=True):
    """Every model that Codex bundles keeps to these defaults."""

    slug: str
    context_window: int | None = None
    auto_compact_token_limit: int | None = None
    effective_context_window_percent: Annotated[int, msgspec.Meta(gt=0)] = 95
    input_modalities: tuple[str, ...] | None = None


class ModelCatalog(msgspec.Struct, frozen=True):
    models: tuple[CatalogModel, ...] = ()
    client_version: str | None = None
    """A cached catalogue holds only for the version of Codex that fetched it."""


class Settings(msgspec.Struct, frozen=True):
    """A reading depends on these keys, and on the model catalogue that the config leads to."""

    model_context_window: int | None = None
    model_auto_compact_token_limit: int | None = None
    model_auto_compact_token_limit_scope: str = "total"
    model_post_turn_compact_threshold_percent: Annotated[int, msgspec.Meta(ge=0, le=100)] = 0
    tool_output_token_limit: Annotated[int, msgspec.Meta(ge=0)] | None = None
    catalog: ModelCatalog = ModelCatalog()


def read_settings(cwd: str | None) -> tuple[Settings, list[SessionWarning]]:
    """A config that cannot be read gives the defaults and a warning, so that a reading goes on."""
    try:
        config = load_config(Path(cwd) if cwd else None)
        return _settings_in(config, cwd), []
    except (CtxleftError, OSError, ValueError) as error:
        message = f"The forecast assumes Codex's default limit ({error})."
        return Settings(), [SessionWarning("config_unreadable", message)]


def _settings_in(config: Table, cwd: str | None) -> Settings:
    try:
        return msgspec.convert(config | {"catalog": read_catalog(config)}, Settings)
    except msgspec.ValidationError as error:
        name = _misfit(error)[1][0]
        profile = text_of(config.get("profile"))
        for path in reversed([each for each in config_files(cwd) if each.suffix == ".toml"]):
            layer = read_table(path)
            in_profile = object_of(object_of(layer.get("profiles")).get(profile))
            for key, table in ((("profiles", profile), in_profile), ((), layer)):
                if repr(table.get(name)) == repr(config[name]):
                    raise CtxleftError(explain_misfit(path, key, error)) from error
        raise


def config_files(cwd: str | None) -> list[Path]:
    """Lists every file that `read_settings` depends on, whether it exists or not."""
    files = [SYSTEM_FOLDER / "config.toml", config_path(), *_managed_files(), _catalog_cache()]
    # Reading stops at the same fault, so no file beyond it matters.
    with suppress(CtxleftError, OSError, ValueError):
        if cwd:
            markers = root_markers(load_config())
            folders = project_folders(Path(cwd), markers)
            files += [folder / PROJECT_CONFIG for folder in folders]
            # A `.git` folder is left out, since every commit changes its time.
            files += [p for folder in folders for m in markers if not (p := folder / m).is_dir()]
        if named := text_of(load_config(Path(cwd) if cwd else None).get(_CATALOG_KEY)):
            files.append(Path(named))
    return files


def keeps_history(config: Table) -> bool:
    """Says whether the TUI writes each message to history.jsonl as the user sends it."""
    return object_of(config.get("history")).get("persistence") != "none"


def runs_hooks(config: Table) -> bool:
    return object_of(config.get("features")).get("hooks") is not False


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
    config = merged(map(_read_layer, files))
    managed = (t for path in _managed_files() for t in _managed_in(path, "config_toml_base64"))
    on_top = merged([*map(_override, overrides), *managed])
    # Older versions keep their profiles in tables.
    name = profile or text_of((config | on_top).get("profile"))
    layers = [config, object_of(object_of(config.get("profiles")).get(name))]
    if directory:
        layers += map(_read_layer, _trusted_files(merged([*layers, on_top]), directory))
    return merged([*layers, on_top])


def layers_above_user(directory: Path | None) -> list[tuple[Path, Table]]:
    """Returns what outranks the user's own keys in `directory`, each with the file that says it."""
    config = load_config()
    profile = object_of(object_of(config.get("profiles")).get(text_of(config.get("profile"))))
    files = _trusted_files(config, directory) if directory else []
    managed = [(p, t) for p in _managed_files() for t in _managed_in(p, "config_toml_base64")]
    return [(config_path(), profile), *((path, _read_layer(path)) for path in files), *managed]


def managed_layers() -> list[tuple[str, Table]]:
    """Returns all that an administrator sets or requires, each with the file that says it."""
    paths = (*_managed_files(), SYSTEM_FOLDER / "requirements.toml")
    return [(str(path), table) for path in paths for table in _managed_in(path, "_toml_base64")]


def read_table(path: Path) -> Table:
    """A file that does not exist is an empty table."""
    try:
        return parse_toml(path, path.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, ValueError) as error:
        raise CtxleftError(f"cannot read {path}: {error}") from error


def explain_misfit(path: Path, key: tuple[str, ...], error: msgspec.ValidationError) -> str:
    """Says where the table at `key` holds a value of the wrong kind, and what is wrong with it."""
    cause, inner = _misfit(error)
    return f"{place_of(path, key + inner)}: {cause}"


def _misfit(error: msgspec.ValidationError) -> tuple[str, tuple[str, ...]]:
    """msgspec gives the key of a bad value only in its message."""
    cause, _, where = str(error).partition(" - at `$")
    unknown = re.findall(r"unknown field `(.*)`", cause)
    key = tuple(re.findall(r"\.(\w+)", where))
    cause = cause.replace(" | null", "")  # TOML has no null.
    return f"{cause} for {'.'.join(key)}" if key else cause, (*key, *unknown)


def trust_level(config: Table, directory: Path, root: Path | None = None) -> str | None:
    """The level is None until the user decides.

    A folder with none of its own has that of its project's `root`, or else its repository's.
    """
    levels = {
        os.path.normcase(ordinary_path(path)): text_of(object_of(project).get("trust_level"))
        for path, project in object_of(config.get("projects")).items()
    }
    repository = repository_root(directory) or directory
    places = (directory, root or repository, main_checkout(repository))
    spellings = (spelling for place in places for spelling in (os.path.realpath(place), place))
    return next(filter(None, (levels.get(os.path.normcase(each)) for each in spellings)), None)


def _trusted_files(config: Table, directory: Path) -> list[Path]:
    """Codex trusts each folder by itself, and never takes its own home for a project's."""
    folders = project_folders(directory, root_markers(config))
    trusted = (each for each in folders if trust_level(config, each, folders[0]) == "trusted")
    return [path for each in trusted if (path := each / PROJECT_CONFIG) != config_path()]


def root_markers(config: Table) -> Sequence[str]:
    markers = config.get("project_root_markers")
    return ROOT_MARKERS if markers is None else [*map(text_of, list_of(markers))]


def _read_layer(path: Path) -> Table:
    """Codex finds a catalogue from the folder of the file that names it."""
    layer = read_table(path)
    if named := text_of(layer.get(_CATALOG_KEY)):
        layer[_CATALOG_KEY] = str(path.parent / os.path.expanduser(named))  # noqa: PTH111
    return layer


def _catalog_cache() -> Path:
    return codex_home() / "models_cache.json"


def read_catalog(config: Table) -> ModelCatalog:
    """Codex refuses to start on a damaged catalogue of the user's, but ignores a damaged cache."""
    named = text_of(config.get(_CATALOG_KEY))
    provider = text_of(config.get("model_provider")) or "openai"
    definition = object_of(object_of(config.get("model_providers")).get(provider))
    if not (named or provider == "openai" or "model_catalog_url" in definition):
        return ModelCatalog()  # Another provider's cache may be lying there.
    try:
        path = Path(named) if named else _catalog_cache()
        catalog = msgspec.json.decode(path.read_bytes(), type=ModelCatalog)
    except (OSError, ValueError, RecursionError) as error:
        if named:
            raise CtxleftError(f"cannot read {named}: {error}") from error
        return ModelCatalog()
    return ModelCatalog(catalog.models) if named else catalog


def _managed_files() -> list[Path]:
    if sys.platform == "win32":
        return []  # Codex ignores the managed_config.toml that it once read from its home.
    preferences = _MAC_PREFERENCES.glob("**/com.openai.codex.plist")
    return [SYSTEM_FOLDER / "managed_config.toml", *preferences]


def _managed_in(path: Path, key_ending: str) -> list[Table]:
    """macOS keeps whole TOML files in a property list, each under a key of its own."""
    if path.suffix != ".plist":
        return [_read_layer(path)]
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


def merged(layers: Iterable[Table]) -> Table:
    config: Table = {}
    for layer in layers:
        for key, value in layer.items():
            both_tables = isinstance(value, dict) and isinstance(config.get(key), dict)
            config[key] = merged([config[key], value]) if both_tables else value
    return config
