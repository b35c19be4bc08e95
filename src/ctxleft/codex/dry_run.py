"""A dry run of Codex 0.177.3 reaches no model and fires no hook, or else it is refused."""

import os
import re
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TypeVar

import msgspec

from ctxleft.codex.config import Table, config_path, load_config, managed_layers, trust_level
from ctxleft.codex.home import codex_home, version_numbers
from ctxleft.codex.process import Child, command_for, started, version_in
from ctxleft.codex.routing import (
    BUILT_IN,
    LOCAL_PORTS,
    Launch,
    choose_provider,
    definition_of,
    read_arguments,
    redirected,
)
from ctxleft.errors import CtxleftError
from ctxleft.tokens.pieces import object_of, text_of

MESSAGE = "."
# Older versions may ignore the keys that redirect them, and so reach a model.
OLDEST_VERSION = (0, 145)

# The settings have no quotes, which do not survive npm's launcher on Windows.
_SETTINGS = (
    "features.hooks=false",
    "notify=[]",
    "analytics.enabled=false",
    "otel.exporter=none",
    "otel.trace_exporter=none",
    "otel.metrics_exporter=none",
    "memories.generate_memories=false",
)
# By default a slow MCP server misses the first request.
_WAIT_FOR_SERVERS = "mcp_optional_startup_grace_ms=0"
_WAITS_ONLY_IF_TOLD_FROM = (0, 163)
_LEAVES_TRUST_ALONE_FROM = (0, 177)  # 0.167 does not
# The cloud providers are built in, and make their own addresses.
_CLOUD_PROVIDERS = re.compile(r"amazon-bedrock.*|gcp")
_ROUTING_KEYS = (
    *("model_provider", "model_providers", "openai_base_url", "profile"),
    *("modelProvider", "modelProviders"),
)
_UNKNOWN_OPTION_STATUS = 2

T = TypeVar("T")


class Survey(msgspec.Struct, frozen=True):
    version: str
    servers: list[str]
    """Every enabled MCP server is named, a plugin's too."""


class _Server(msgspec.Struct):
    name: str
    enabled: bool = True


def survey(binary: Path, options: Sequence[str], timeout: float) -> Survey:
    """The questions run side by side. Raises `CtxleftError` where a dry run would not be safe."""
    deadline = time.monotonic() + timeout
    with ExitStack() as stack:
        listing, startup, version = (
            stack.enter_context(started(command_for(binary, words)))
            for words in (
                [*options, "mcp", "list", "--json"],
                ["app-server", "--print-startup-config"],
                ["--version"],
            )
        )
        for child in (version, listing, startup):
            if not child.ends_within(deadline - time.monotonic()):
                raise CtxleftError(f"{binary} gave no answer in {timeout:g} s; see --timeout")
        release = version_in(version.output(), binary)
        if listing.process.returncode:
            _require_readable_config(options)
        servers = _answer(listing, list[_Server], "list of MCP servers")
        is_older = startup.process.returncode == _UNKNOWN_OPTION_STATUS
        reported = {} if is_older else _answer(startup, Table, "requirements")
    _require_unmanaged(object_of(object_of(reported.get("configRequirements")).get("requirements")))
    return Survey(release, [server.name for server in servers if server.enabled])


def config_options(profile: str | None, overrides: Sequence[str]) -> list[str]:
    for override in overrides:
        key, equals, _ = override.partition("=")
        if not (key.strip() and equals):
            raise CtxleftError("-c takes KEY=VALUE")
    options = [f"--config={each}" for each in overrides]
    return [f"--profile={profile}", *options] if profile else options


def dry_run(
    binary: Path, version: str, options: Sequence[str], base_url: str, scratch: Path
) -> Launch:
    """`options` are the user's. Refuses where the request might not go to `base_url`."""
    release = version_numbers(version)
    if release < OLDEST_VERSION:
        oldest = ".".join(map(str, OLDEST_VERSION))
        raise CtxleftError(f"a probe needs Codex {oldest} or later: {version} might reach a model")
    arguments = read_arguments(["exec", *options])
    config = arguments.config()
    _require_profile(arguments.options.get("--profile"), config)
    if release < _LEAVES_TRUST_ALONE_FROM and _would_grant_trust(config):
        raise CtxleftError(
            f"Codex {version} would mark this project as trusted in your config: start Codex here "
            "once and decide on that, or add -c sandbox_mode=read-only"
        )
    provider = choose_provider(arguments, None, base_url)
    definition = _definition(provider.id, config)

    # Naming the provider means that a layer of config which we misread cannot choose another.
    settings = [*_SETTINGS, f"model_provider={provider.id}"]
    if release >= _WAITS_ONLY_IF_TOLD_FROM:
        settings.append(_WAIT_FOR_SERVERS)
    if provider.id != BUILT_IN:
        settings.append(f"openai_base_url={base_url}")
    fetches_models = provider.id == BUILT_IN or "model_catalog_url" in definition
    wants_cache = fetches_models and "model_catalog_json" not in config | load_config(Path.cwd())
    if wants_cache and (catalog := _catalog_from_cache(version, scratch)):
        settings.append(f"model_catalog_json={catalog}")
    if "model_catalog_url" in definition:
        settings.append(f"model_providers.{provider.id}.model_catalog_url={base_url}/models")
    words = ["exec", "--ephemeral", "--skip-git-repo-check", *options]
    words += [*config_options(None, settings), MESSAGE]
    launch = redirected(binary, read_arguments(words), provider, base_url)
    # Codex insists on the provider's key, which a job in CI will not have.
    if (key := text_of(definition.get("env_key"))) and not os.environ.get(key):
        launch.env[key] = "unused"
    launch.env.pop("CODEX_ROLLOUT_TRACE_ROOT", None)  # A trace would store the request.
    return launch


def _would_grant_trust(config: Table) -> bool:
    sandbox = config.get("sandbox_mode") or config.get("default_permissions")
    may_write = sandbox not in (None, "read-only", ":read-only")
    return may_write and trust_level(config, Path.cwd()) is None


def _require_profile(profile: str | None, config: Table) -> None:
    """Codex would silently go on without a profile that does not exist."""
    path = config_path(profile)
    if profile and not path.is_file() and profile not in object_of(config.get("profiles")):
        raise CtxleftError(f"there is no profile {profile}: no such file: {path}")


def _definition(provider: str, config: Table) -> Table:
    if provider == BUILT_IN or provider in LOCAL_PORTS:
        return {}
    definition = definition_of(provider, config)
    if _CLOUD_PROVIDERS.fullmatch(provider) or not re.fullmatch(r"[A-Za-z_][\w -]*", provider):
        raise CtxleftError(f"cannot be sure to keep a probe away from the provider {provider}")
    if not definition:
        raise CtxleftError(f"the provider {provider} is not among your model_providers")
    return definition


def _require_readable_config(options: Sequence[str]) -> None:
    """Names a broken file as every other command does. Codex's own error says the cause twice."""
    arguments = read_arguments(["exec", *options])
    load_config(Path.cwd(), arguments.options.get("--profile"), arguments.overrides)


def _answer(child: Child, shape: type[T], subject: str) -> T:
    if child.process.returncode:
        raise CtxleftError(f"Codex failed: {child.reason()}")
    try:
        return msgspec.json.decode(child.output(), type=shape)
    except ValueError as error:
        raise CtxleftError(f"cannot read Codex's {subject}: {error}") from error


def _require_unmanaged(requirements: Table) -> None:
    """An administrator's settings outrank ours, as do requirements from the user's workspace."""
    for place, table in [("your Codex requirements", requirements), *managed_layers()]:
        if any(table.get(key) for key in _ROUTING_KEYS):
            raise CtxleftError(
                f"not starting Codex: {place} sets the provider, so it may reach a model"
            )
        features = object_of(table.get("features") or table.get("featureRequirements"))
        if table.get("notify") or features.get("hooks") or features.get("codex_hooks"):
            raise CtxleftError(f"not starting Codex: a hook or notifier is kept on in {place}")


class _Cache(msgspec.Struct):
    client_version: str
    models: list[msgspec.Raw]


def _catalog_from_cache(version: str, scratch: Path) -> Path | None:
    """Writes a `model_catalog_json`, since Codex would drop a stale cache and cannot renew it."""
    try:
        cache = msgspec.json.decode((codex_home() / "models_cache.json").read_bytes(), type=_Cache)
    except (OSError, ValueError):
        return None
    if cache.client_version != version.partition("-")[0] or not cache.models:
        return None
    path = scratch / "models.json"
    path.write_bytes(msgspec.json.encode({"models": cache.models}))
    return path
