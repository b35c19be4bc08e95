"""Says whether Codex would compact before a server's window is full, and how to make it.

Codex has one `model_context_window` for all models, so the line goes in a profile that selects the
model. A catalogue cannot hold it: one of the user's own replaces Codex's, with every model in it.
"""

import itertools
import os
import shlex
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
import tomli

from ctxleft.codex.compaction import COMPACTION_PERCENT, CodexPolicy
from ctxleft.codex.config import Settings, Table, config_path, load_config, read_catalog, read_table
from ctxleft.codex.routing import configured_url, provider_id
from ctxleft.errors import CtxleftError, SessionWarning
from ctxleft.local.count import ProbeCount
from ctxleft.setup.applied import applied_changes, recorded_path
from ctxleft.setup.switches import WINDOW_SWITCH
from ctxleft.setup.toml_edit import Edits, assignment
from ctxleft.tokens.pieces import object_of
from ctxleft.window.events import Configured

_KEY = "model_context_window"
_DOES_NOT_FIT, _NO_ROOM = "fixed_cost_does_not_fit", "fixed_cost_leaves_no_room"
FIT_CODES = frozenset({_DOES_NOT_FIT, _NO_ROOM})


class WindowSetting(msgspec.Struct, frozen=True, kw_only=True):
    window: int
    assumed_window: int
    """Codex goes by this window now."""
    toml: str
    config_path: str
    """The line belongs in this file, which is a profile's."""
    profile: str | None = None
    """The probe ran under this profile."""
    obstacle: str | None = None
    """An obstacle is why `trim --apply` will not write the profile."""
    new_profile: str | None = None
    """Codex must be started with this profile, where the one that was probed will not do."""
    profile_lines: list[str] = []
    """The lines are all that the profile needs."""
    is_written: bool = False
    """The profile already has these lines."""
    moves_line: bool = False
    """`trim --apply` also takes back the line that ctxleft once wrote to config.toml."""

    @property
    def edits(self) -> Edits:
        return {(key,): value for key, value in tomli.loads("\n".join(self.profile_lines)).items()}

    @property
    def start_command(self) -> str:
        return shlex.join(["codex", "-p", self.new_profile or self.profile or ""])

    @property
    def compacts_at(self) -> int:
        return _compacts_at(self.window)


def about_fit(fixed_tokens: int, count: ProbeCount) -> list[SessionWarning]:
    """Compaction cannot remove the fixed cost, so here no setting of Codex's window helps."""
    if count.window is None or fixed_tokens < _compacts_at(count.window):
        return []
    fits = fixed_tokens < count.window
    message = (
        f"The fixed cost alone {'leaves no room to work in' if fits else 'does not fit'} the "
        f"server's window: {'' if count.is_exact else 'about '}{fixed_tokens:,} tokens of "
        f"{count.window:,}. Give the server a larger window, or see what `ctxleft trim` can remove."
    )
    return [SessionWarning(_NO_ROOM if fits else _DOES_NOT_FIT, message)]


def about_shared_window(setting: WindowSetting | None) -> list[SessionWarning]:
    """A setting that moves the line makes the offer itself."""
    if (setting and setting.moves_line) or (window := _shared_window()) is None:
        return []
    message = (
        f"The window of {window:,} tokens that ctxleft wrote to config.toml holds for every model. "
        f"`ctxleft trim --apply {WINDOW_SWITCH}`, on your local model, moves it to a profile."
    )
    return [SessionWarning("window_reaches_every_model", message)]


def needed_setting(
    window: int, model: str, profile: str | None, overrides: Sequence[str]
) -> WindowSetting | None:
    """`profile` and `overrides` are the probe's."""
    assumed = _assumed_window(load_config(Path.cwd(), profile, overrides), model)
    probed, usual = load_config(None, profile, overrides) | {"model": model}, load_config()
    shared = _shared_window()
    moves_line = shared is not None and (shared == window or _choice(usual) == _choice(probed))
    if assumed <= window and not moves_line:
        return None
    provider = provider_id(probed)
    wanted = {_KEY: window, "model": model, "model_provider": provider}
    lines = [assignment((key,), value) for key, value in wanted.items()]
    obstacle = None
    if profile and config_path(profile).is_file() and _selects(profile, probed):
        name = profile
    else:
        name = _spare_profile(wanted, usual)
        # A provider's definition is not copied, since it may hold a key.
        if configured_url(provider, load_config(None, name)) != configured_url(provider, probed):
            obstacle = "your config.toml does not have this provider's address"
            lines.append("# Add the provider's address here too.")
    return WindowSetting(
        window=window,
        assumed_window=assumed,
        toml=lines[0],
        config_path=str(config_path(name)),
        profile=profile,
        obstacle=obstacle,
        new_profile=None if name == profile else name,
        profile_lines=lines,
        is_written=not obstacle and wanted.items() <= read_table(config_path(name)).items(),
        moves_line=moves_line,
    )


def _compacts_at(window: int) -> int:
    return window * COMPACTION_PERCENT // 100


def _assumed_window(config: Table, model: str) -> int:
    settings = Settings(model_context_window=config.get(_KEY), catalog=read_catalog(config))
    setup = Configured(model, codex_version=settings.catalog.client_version or "")
    return CodexPolicy(settings).assumed_window(setup)


def _shared_window() -> int | None:
    """Returns the window that `trim --apply` once wrote to config.toml, if it still stands."""
    place = (WINDOW_SWITCH, recorded_path(config_path()))
    with suppress(CtxleftError):  # A probe needs no record, and `--apply` names a damaged one.
        for change in applied_changes():
            if (change.name, change.config_path) == place and change.is_in_force():
                return int(change.keys[0].new)
    return None


def _choice(config: Table) -> tuple[object, str]:
    return config.get("model"), configured_url(provider_id(config), config)


def _selects(profile: str, probed: Table) -> bool:
    return _choice(load_config(None, profile)) == _choice(probed)


def _spare_profile(wanted: Table, usual: Table) -> str:
    """Returns the first name that is free, or whose file says no more than which window this is."""

    def is_spare(name: str) -> bool:
        if name in object_of(usual.get("profiles")):
            return False  # Codex refuses a profile that config.toml has a table for.
        with suppress(CtxleftError):
            own = read_table(config_path(name)) | {_KEY: wanted[_KEY]}
            return own == wanted or not os.path.lexists(config_path(name))
        return False

    return next(filter(is_spare, (f"local{n}" if n > 1 else "local" for n in itertools.count(1))))
