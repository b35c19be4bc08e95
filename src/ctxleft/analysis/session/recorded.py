"""Joins recordings to a rollout's reports."""

from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec.structs import replace

from ctxleft.errors import CtxleftError
from ctxleft.store.home import recordings_path
from ctxleft.window.events import Event, Reported
from ctxleft.window.measurement import Measurement

_Key = tuple[str | None, int, int]

# A recording is written moments after its report, if at all.
_LATE_REPORTS = 4


class Recordings:
    """Those of one thread and its parents."""

    def __init__(self, thread_ids: list[str]) -> None:
        self.warnings: list[str] = []
        self._path = recordings_path()
        self._thread_ids = thread_ids
        self._last_row = 0
        self._measurements: dict[_Key, Measurement] = {}
        self._unjoined: deque[_Key] = deque(maxlen=_LATE_REPORTS)

    def files(self) -> list[Path]:
        return [self._path, Path(f"{self._path}-wal")]

    def join(self, events: Iterable[Event]) -> Iterable[Event]:
        self._load()
        return self._joined(events)

    def came_too_late(self) -> bool:
        """Whether a report that was already read now has a recording."""
        self._load()
        return any(key in self._measurements for key in self._unjoined)

    def _joined(self, events: Iterable[Event]) -> Iterator[Event]:
        for event in events:
            if isinstance(event, Reported):
                key = event.response_id, event.usage.input_tokens, event.usage.output_tokens
                if measurement := self._measurements.get(key):
                    event = replace(event, measurement=measurement)
                else:
                    self._unjoined.append(key)
            yield event

    def _load(self) -> None:
        if not self._path.is_file():
            return
        from ctxleft.store.recordings import read_recordings

        try:
            rows, self.warnings = read_recordings(self._thread_ids, self._last_row), []
        except CtxleftError as error:
            rows, self.warnings = {}, [f"Recordings are left out: {error}."]
        self._last_row = max(rows, default=self._last_row)
        for recording in rows.values():
            usage = recording.input_tokens, recording.output_tokens
            # Before 0.153 a rollout names no response, so its counts must identify it.
            for response_id in (recording.response_id, None):
                self._measurements[response_id, *usage] = recording.measurement
