"""The reading in one line, for Codex's footer, a prompt or tmux."""

import string

import msgspec

from ctxleft.baseline.formula import working_room
from ctxleft.errors import CtxleftError
from ctxleft.session.snapshot import SessionInfo, Snapshot
from ctxleft.views.text import plain
from ctxleft.views.words import abbreviated
from ctxleft.window.reading import Reading, UsedBasis

NO_READING = "no reading yet"

# Compaction is near within this share of its limit.
_NEAR = 0.15


class Status(msgspec.Struct, frozen=True):
    session: SessionInfo
    reading: Reading | None


def figure(reading: Reading) -> str:
    """`54% left`, with a tilde when it is an estimate."""
    if reading.percent_left is None:
        return f"{_tilde(reading)}{abbreviated(reading.used_tokens)} used"
    return f"{_tilde(reading)}{reading.percent_left}% left"


def counts(reading: Reading) -> str | None:
    """What the percentage is made of."""
    if reading.window is None:
        return None
    free, room = working_room(reading.used_tokens, reading.window, reading.baseline_tokens)
    return f"{abbreviated(free)} of {abbreviated(room)} free"


def alert(reading: Reading) -> str | None:
    until = reading.tokens_until_compaction
    if reading.used_basis is UsedBasis.OVERFLOW:
        return "overflowed"
    if until is not None and until <= _NEAR * (reading.compacts_at or 0):
        return f"compacts in {abbreviated(until)}" if until else "compaction due"
    return "estimated" if reading.used_basis is UsedBasis.ESTIMATED else None


def status_line(snapshot: Snapshot, template: str | None = None) -> str:
    reading = snapshot.reading
    if reading is None:
        return NO_READING
    line = " · ".join(filter(None, (figure(reading), counts(reading), alert(reading))))
    if template is None:
        return line
    free, room = (None, None)
    if reading.window is not None:
        free, room = working_room(reading.used_tokens, reading.window, reading.baseline_tokens)
    fields = msgspec.structs.asdict(reading) | {
        "free_tokens": free,
        "room_tokens": room,
        "approx": _tilde(reading),
        "alert": alert(reading) or "",
        # To tmux a `#` begins a style or a command.
        "model": plain(snapshot.session.model or "").replace("#", "") or None,
        "line": line,
    }
    return _Template(fields).format(template)


def _tilde(reading: Reading) -> str:
    return "~" * (reading.used_basis is UsedBasis.ESTIMATED)


class _Template(string.Formatter):
    def __init__(self, fields: dict[str, object]) -> None:
        self._fields = fields

    def format(self, template: str, /, *args: object, **kwargs: object) -> str:
        try:
            return super().format(template)
        except (ValueError, TypeError) as error:
            raise CtxleftError(f"bad --format: {error}") from error

    def get_field(self, field_name: str, args: object, kwargs: object) -> tuple[object, str]:
        if field_name not in self._fields:
            raise ValueError(f"there is no {{{field_name}}}; use {', '.join(self._fields)}")
        return self._fields[field_name], field_name

    def format_field(self, value: object, format_spec: str) -> str:
        if isinstance(value, int) and format_spec == "k":
            return abbreviated(value)
        if isinstance(value, tuple):
            return "–".join(map(str, value))
        return "?" if value is None else format(value, format_spec)
