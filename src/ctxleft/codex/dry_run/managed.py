"""Refuses a dry run where an administrator's settings outrank ours. As of 0.177.3."""

import base64
import plistlib
import sys
from collections.abc import Iterator
from pathlib import Path

import tomli

from ctxleft.codex.config.layers import Table, read_table
from ctxleft.codex.home import codex_home
from ctxleft.errors import CtxleftError
from ctxleft.pricing.fields import object_of

SYSTEM_FOLDER = Path("/etc/codex")
_MAC_PREFERENCES = Path("/Library/Managed Preferences")
_ROUTING_KEYS = (
    *("model_provider", "model_providers", "openai_base_url", "profile"),
    *("modelProvider", "modelProviders"),
)


def require_unmanaged(requirements: Table) -> None:
    """`requirements` are those that Codex reports, which may come from the user's workspace."""
    for place, table in [("your Codex requirements", requirements), *_managed_layers()]:
        if any(table.get(key) for key in _ROUTING_KEYS):
            raise CtxleftError(f"no probe: the provider is set in {place}, so it may reach a model")
        features = object_of(table.get("features") or table.get("featureRequirements"))
        if table.get("notify") or features.get("hooks") or features.get("codex_hooks"):
            raise CtxleftError(f"no probe: a hook or notifier is kept on in {place}")


def _managed_layers() -> Iterator[tuple[str, Table]]:
    folder = codex_home() if sys.platform == "win32" else SYSTEM_FOLDER
    for path in (folder / "managed_config.toml", folder / "requirements.toml"):
        yield str(path), read_table(path)
    for path in _MAC_PREFERENCES.glob("**/com.openai.codex.plist"):
        try:
            for key, value in plistlib.loads(path.read_bytes()).items():
                if key.endswith("_toml_base64"):
                    yield str(path), tomli.loads(base64.b64decode(value).decode())
        except Exception as error:  # plistlib lets its parsers' own errors through
            raise CtxleftError(f"cannot read {path}, which may set the provider") from error
