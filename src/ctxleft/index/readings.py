"""A heading holds a session's last readings of its limits, so that `status` needs no record."""

from collections import defaultdict, deque

from msgspec.structs import replace

from ctxleft.index.record import Record
from ctxleft.window.reading import QuotaReading, Request

_MOST_READINGS = 400
# A forecast would take a much longer gap for a pause.
_LONGEST_GAP_SECONDS = 5 * 60


class RecentReadings:
    def __init__(self) -> None:
        self._readings: deque[QuotaReading] = deque(maxlen=_MOST_READINGS)

    @classmethod
    def of(cls, record: Record) -> "RecentReadings":
        recent = cls()
        for each in record.quota[-_MOST_READINGS:]:
            recent.add(each, record.requests[each.request - 1] if each.request else None)
        return recent

    def add(self, reading: QuotaReading, request: Request | None) -> None:
        """A reading dates from its response, though Codex writes it once the tools have run."""
        at = request.seconds if request and request.turn == reading.turn else None
        made = request.index if request else 0
        self._readings.append(replace(reading, at=min(at or reading.at, reading.at), request=made))

    def changes(self) -> list[QuotaReading]:
        """Leaves out the middle of each level, and what Codex repeats with no new request."""
        kept: dict[tuple[str, int | None], list[QuotaReading]] = defaultdict(list)
        for each in self._readings:
            own = kept[each.limit, each.window_minutes]
            alike = [last for last in own[-2:] if last.used_percent == each.used_percent]
            if alike and alike[-1].request == each.request:
                continue
            if len(alike) == 2 and each.at - alike[0].at < _LONGEST_GAP_SECONDS:
                own.pop()
            own.append(each)
        return [each for own in kept.values() for each in own]
