"""An alert stands apart, so that `status` loads no forecast for a session without readings."""

import msgspec


class LimitAlert(msgspec.Struct, frozen=True, kw_only=True):
    """A limit that the session uses is likely to run out within the hour."""

    account: str | None
    limit: str
    limit_name: str | None
    window_minutes: int | None
    used_percent: float
    resets_at: str | None
    runs_out_at: tuple[str, str]
    """The earliest and the latest moment, by estimate."""
    runs_out_in_minutes: tuple[int, int]
