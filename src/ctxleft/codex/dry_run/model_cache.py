"""The models that Codex last fetched. Their instructions and tools can differ from its own copy."""

from pathlib import Path

import msgspec

from ctxleft.codex.home import codex_home


class _Cache(msgspec.Struct):
    client_version: str
    models: list[msgspec.Raw]


def catalog_from_cache(version: str, scratch: Path) -> Path | None:
    """A file for `model_catalog_json`. Codex would drop a stale cache, and cannot renew it here."""
    try:
        cache = msgspec.json.decode((codex_home() / "models_cache.json").read_bytes(), type=_Cache)
    except (OSError, ValueError, msgspec.DecodeError):
        return None
    if cache.client_version != version.partition("-")[0] or not cache.models:
        return None
    path = scratch / "models.json"
    path.write_bytes(msgspec.json.encode({"models": cache.models}))
    return path
