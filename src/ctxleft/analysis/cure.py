"""Says whether Codex would compact before a server's window is full, and how to make it.

Codex has one `model_context_window` for all models, so the line is safe only in a file that no
other model reads.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

import msgspec

from ctxleft.analysis.asking import Tally
from ctxleft.codex.compaction import COMPACTION_PERCENT, CodexPolicy
from ctxleft.codex.config import Settings, Table, config_path, load_config, read_catalog, read_table
from ctxleft.codex.home import codex_home
from ctxleft.codex.routing import configured_url, provider_id
from ctxleft.errors import Caution, CtxleftError
from ctxleft.session.snapshot import Snapshot
from ctxleft.setup.toml_edit import Edits, assignment
from ctxleft.tokens.models import identify
from ctxleft.tokens.pieces import object_of, text_of
from ctxleft.window.events import Configured

_KEY = "model_context_window"
_DOES_NOT_FIT, _NO_ROOM = "fixed_cost_does_not_fit", "fixed_cost_leaves_no_room"
FIT_CODES = frozenset({_DOES_NOT_FIT, _NO_ROOM})


class Cure(msgspec.Struct, frozen=True, kw_only=True):
    window: int
    assumed_window: int
    """Codex goes by this window now."""
    toml: str
    config_path: str
    """The line belongs in this file, which is a new profile's where there is an `obstacle`."""
    profile: str | None = None
    """This profile was probed."""
    obstacle: str | None = None
    """This says why `trim --apply` will not write the line."""
    new_profile: str | None = None
    profile_lines: list[str] = []
    """They are all that the new profile needs."""

    @property
    def edits(self) -> Edits:
        return {(_KEY,): self.window}

    @property
    def compacts_at(self) -> int:
        return _compacts_at(self.window)


def about_fit(fixed_tokens: int, tally: Tally) -> list[Caution]:
    """Compaction cannot remove the fixed cost, so here no setting of Codex's window helps."""
    if tally.window is None or fixed_tokens < _compacts_at(tally.window):
        return []
    fits = fixed_tokens < tally.window
    message = (
        f"The fixed cost alone {'leaves no room to work in' if fits else 'does not fit'} the "
        f"server's window: {'' if tally.is_servers else 'about '}{fixed_tokens:,} tokens of "
        f"{tally.window:,}. Give the server a larger window, or see what `ctxleft trim` can remove."
    )
    return [Caution(_NO_ROOM if fits else _DOES_NOT_FIT, message)]


def cure_for(
    window: int, model: str, profile: str | None, overrides: Sequence[str], recent: list[Snapshot]
) -> Cure | None:
    """`profile` and `overrides` are the probe's, and `recent` the user's newest sessions."""
    config = load_config(Path.cwd(), profile, overrides)
    assumed = _assumed_window(config, model)
    if assumed <= window:
        return None
    probed = load_config(None, profile, overrides) | {"model": model}
    line = assignment((_KEY,), window)
    cure = Cure(
        window=window,
        assumed_window=assumed,
        toml=line,
        config_path=str(config_path(profile)),
        profile=profile,
    )
    if (obstacle := next(_obstacles(probed, profile, recent), None)) is None:
        return cure
    names = (f"local{n}" if n > 1 else "local" for n in count(1))
    name = next(name for name in names if not config_path(name).exists())
    return msgspec.structs.replace(
        cure,
        config_path=str(config_path(name)),
        obstacle=obstacle,
        new_profile=name,
        profile_lines=[line, *_selecting(probed)],
    )


def _compacts_at(window: int) -> int:
    return window * COMPACTION_PERCENT // 100


def _assumed_window(config: Table, model: str) -> int:
    settings = Settings(model_context_window=config.get(_KEY), catalog=read_catalog(config))
    setup = Configured(model, codex_version=settings.catalog.client_version or "")
    return CodexPolicy(settings).assumed_window(setup)


def _obstacles(probed: Table, profile: str | None, recent: list[Snapshot]) -> Iterator[str]:
    """Yields each reason why the line would reach a model other than the one probed."""
    if profile and not config_path(profile).is_file():
        yield f"the profile {profile} has no file of its own"
    if _choice(load_config(None, profile)) != _choice(probed):
        chooser = f"the profile {profile}" if profile else "your config"
        yield f"{chooser} selects another model or server"
    if profile:
        return
    for name, own in _profiles(probed):
        if _KEY not in own and _choice(load_config(None, name)) != _choice(probed):
            yield f"the line would also reach your profile {name}"
    for folder in object_of(probed.get("projects")):
        with suppress(CtxleftError, OSError, ValueError):
            if identify(text_of(load_config(Path(folder)).get("model"))).is_openais:
                yield f"the line would also reach the model of your project {folder}"
    for model in (each.session.model or "" for each in recent):
        if identify(model).is_openais:
            yield f"the line would also shrink the window of {model}, which you used lately"


def _choice(config: Table) -> tuple[object, str]:
    return config.get("model"), configured_url(provider_id(config), config)


def _profiles(config: Table) -> Iterator[tuple[str, Table]]:
    for path in sorted(codex_home().glob("*.config.toml")):
        with suppress(CtxleftError):  # Codex cannot start on a profile that we cannot read.
            yield path.name.removesuffix(".config.toml"), read_table(path)
    for name, table in object_of(config.get("profiles")).items():
        yield name, object_of(table)


def _selecting(probed: Table) -> list[str]:
    """A provider's definition is not repeated, since it may hold a key."""
    provider = provider_id(probed)
    lines = [assignment(("model",), probed["model"]), assignment(("model_provider",), provider)]
    if configured_url(provider, load_config()) != configured_url(provider, probed):
        lines.append("# Add the provider's address here too: your config.toml does not have it.")
    return lines
