"""The status is the reading in one line, for Codex's footer, a prompt or tmux."""

import string
from collections.abc import Mapping

import msgspec

from ctxleft.errors import CtxleftError
from ctxleft.index.snapshot import SessionInfo, Snapshot
from ctxleft.quota.alert import LimitAlert
from ctxleft.views.limit_words import limit_noun, running_out
from ctxleft.views.text import plain
from ctxleft.views.words import abbreviated, free_and_room, joined, window_setting
from ctxleft.window.reading import Reading, UsedBasis, WindowSource

NO_READING = "no reading yet"

# Compaction is near, and then imminent, within these shares of its limit.
_NEAR = 0.15
_IMMINENT = 0.05
# Long turns can leap over both shares, so the session's pace counts too: the middle of its range.
_IMMINENT_TURNS = 2


class Status(msgspec.Struct, frozen=True):
    session: SessionInfo
    reading: Reading | None
    limit: LimitAlert | None = None


def figure(reading: Reading) -> str:
    """Returns a text such as `54% left`, with a tilde when it is an estimate."""
    if reading.tokens_until_early_limit is not None:
        return _compaction(reading)
    if reading.percent_left is None:
        return f"{_tilde(reading)}{abbreviated(reading.used_tokens)} used"
    return f"{_tilde(reading)}{reading.percent_left}% left"


def counts(reading: Reading) -> str | None:
    """Returns the two figures that the percentage is made of.

    Near compaction or under an early limit, Codex will not let that room be used.
    """
    if reading.tokens_until_early_limit is not None:
        return f"limit {abbreviated(reading.compacts_at or 0)}"
    if reading.used_basis is UsedBasis.OVERFLOW and reading.window_source is WindowSource.SERVER:
        return f"window {reading.window:,}"
    if _is_near_compaction(reading):
        return None
    if reading.window is None:
        return f"compacts at {abbreviated(reading.compacts_at)}" if reading.compacts_at else None
    free, room = free_and_room(reading)
    return f"{abbreviated(free)} of {abbreviated(room)} free"


def alert(reading: Reading) -> str | None:
    if reading.used_basis is UsedBasis.OVERFLOW:
        return "overflowed"
    if reading.dropped_tokens:
        return "server is dropping messages"
    if reading.compacts_too_late:
        return "will not compact in time"
    if _is_near_compaction(reading):
        return _compaction(reading)
    return "estimated" if reading.used_basis is UsedBasis.ESTIMATED else None


def remedy(reading: Reading) -> str | None:
    """Returns what to configure where Codex does not know the window."""
    if reading.needs_window_setting:
        return f"set {window_setting(reading)} in a profile"
    if reading.window_source is WindowSource.FALLBACK:
        return "set model_context_window in a profile for a percentage"
    return None


def is_urgent(reading: Reading) -> bool:
    """Says whether the window has overflowed, or compaction is imminent."""
    turns = reading.turns_until_compaction
    return (
        reading.used_basis is UsedBasis.OVERFLOW
        or reading.dropped_tokens > 0
        or _compacts_within(_IMMINENT, reading)
        or (turns is not None and sum(turns) / 2 <= _IMMINENT_TURNS)
    )


def status_line(
    snapshot: Snapshot, template: str | None = None, limit: LimitAlert | None = None
) -> str:
    reading = snapshot.reading
    warning = _inert(running_out(limit)) if limit else ""
    if reading is None:
        return joined(NO_READING, warning)
    # Under an early limit, the figure may be the alert too.
    facts = dict.fromkeys([figure(reading), counts(reading), alert(reading), remedy(reading)])
    line = joined(*facts, warning)
    if template is None:
        return line
    free, room = (None, None) if reading.window is None else free_and_room(reading)
    fields = msgspec.structs.asdict(reading) | {
        "free_tokens": free,
        "room_tokens": room,
        "approx": _tilde(reading),
        "alert": alert(reading) or "",
        "model": _inert(snapshot.session.model or "") or None,
        "limit_alert": warning,
        "limit": limit and _inert(limit_noun(limit.limit, limit.limit_name, limit.window_minutes)),
        "limit_used_percent": limit and round(limit.used_percent),
        "limit_minutes": limit and limit.runs_out_in_minutes,
        "line": line,
    }
    try:
        return _Template().vformat(template, (), fields)
    except (ValueError, TypeError) as error:
        raise CtxleftError(f"bad --format: {error}") from error


def _inert(text: str) -> str:
    """To tmux a `#` begins a style or a command."""
    return plain(text).replace("#", "")


def _compaction(reading: Reading) -> str:
    until = reading.tokens_until_compaction
    return f"compacts in {_tilde(reading)}{abbreviated(until)}" if until else "compaction due"


def _is_near_compaction(reading: Reading) -> bool:
    return _compacts_within(_NEAR, reading) or is_urgent(reading)


def _compacts_within(share: float, reading: Reading) -> bool:
    until = reading.tokens_until_compaction
    return until is not None and until <= share * (reading.compacts_at or 0)


def _tilde(reading: Reading) -> str:
    return "~" if reading.used_basis is UsedBasis.ESTIMATED else ""


class _Template(string.Formatter):
    def get_field(self, name: str, _: object, fields: Mapping[str, object]) -> tuple[object, str]:
        if name not in fields:
            raise ValueError(f"there is no {{{name}}}; use {', '.join(fields)}")
        return fields[name], name

    def format_field(self, value: object, format_spec: str) -> str:
        if isinstance(value, int) and format_spec == "k":
            return abbreviated(value)
        if isinstance(value, tuple):
            return "–".join(map(str, value))
        return "?" if value is None else format(value, format_spec)
