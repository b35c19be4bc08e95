"""Sessions of a subscriber, whose requests bring readings of the account's limits."""

from datetime import UTC, datetime, timedelta

from support.rollouts import Rollout, thread_id

START = datetime(2026, 1, 5, 10, tzinfo=UTC)
FIVE_HOURS, WEEK = 300, 10_080


def window(used, minutes=WEEK, *, began=0, start=START):
    """`began` is in minutes after the start, as all times here are."""
    resets_at = (start + timedelta(minutes=began + minutes)).timestamp()
    return {"used_percent": used, "window_minutes": minutes, "resets_at": round(resets_at)}


class Subscriber(Rollout):
    def __init__(self, number, start=START, **meta):
        self.start = self.now = start
        super().__init__(thread_id(number), **meta)

    def line(self, type, payload, **more):
        return super().line(type, payload, **more, timestamp=self.now.isoformat())

    def at(self, minute):
        self.now = self.start + timedelta(minutes=minute)
        return self

    def asks(self, minute, *windows, tokens=10_000, model=None, **limits):
        """A turn of one request. A number stands for that percentage of the week."""
        self.at(minute).user(model=model).say().report(tokens, 5)
        return self.reads(*windows, **limits)

    def reads(self, *windows, **limits):
        """Puts the readings on the last count."""
        windows = [w if isinstance(w, dict) else window(w, start=self.start) for w in windows]
        places = dict(zip(("primary", "secondary"), windows, strict=False))
        self.lines[-1]["payload"]["rate_limits"] = {"limit_id": "codex"} | places | limits
        return self

    def counts_again(self, minute, *windows, **limits):
        """A count with no new usage, as for a second limit or a refusal."""
        counts = [each["payload"] for each in self.lines if each["payload"].get("info")]
        self.at(minute).event("token_count", info=counts[-1]["info"] if counts else None)
        return self.reads(*windows, **limits)
