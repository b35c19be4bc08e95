"""What the user can say about a probe. Apart from the rest, so that `--help` stays quick."""

from pathlib import Path

import msgspec

DEFAULT_TIMEOUT_SECONDS = 60.0


class ProbeOptions(msgspec.Struct, frozen=True):
    codex: Path | None = None
    model: str | None = None
    profile: str | None = None
    overrides: tuple[str, ...] = ()
    """Each is KEY=VALUE, as for Codex's -c."""
    timeout: float = DEFAULT_TIMEOUT_SECONDS
    """Seconds for each run of Codex."""
