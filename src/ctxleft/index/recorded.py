"""Recordings are joined to a rollout's reports here."""

from collections import deque
from collections.abc import Iterable, Iterator
from functools import cache

from msgspec.structs import replace

from ctxleft.errors import CtxleftError, SessionWarning
from ctxleft.store.files import recordings_path
from ctxleft.store.released import up_to_date
from ctxleft.store.stamps import stamp
from ctxleft.window.events import Event, Measurement, RecordedParts, Reported

_Key = tuple[str | None, int, int]
# A recording is written moments after its report, if at all.
_LATE_REPORTS = 32


class Recordings:
    """The recordings of one thread and its parents."""

    def __init__(self, thread_ids: list[str]) -> None:
        self.warnings: list[SessionWarning] = []
        self._path = recordings_path()
        self._thread_ids = thread_ids
        self._last_row = 0
        self._inode: int | None = None
        self._measurements: dict[_Key, Measurement] = {}
        self._unjoined: deque[_Key] = deque(maxlen=_LATE_REPORTS)

    def join(self, events: Iterable[Event], *, may_have_any: bool) -> Iterator[Event]:
        if may_have_any or self.warnings:
            self._load()
        for event in events:
            if isinstance(event, Reported):
                key = event.response_id, event.usage.input_tokens, event.usage.output_tokens
                if measurement := self._measurements.get(key):
                    event = replace(event, measurement=measurement)
                else:
                    self._unjoined.append(key)
            yield event

    def have_changed_the_past(self) -> bool:
        """Says whether a report that was already read has gained its recording, or lost it."""
        if self._last_row and self._inode != self._inode_now():
            return True
        self._load()
        return any(key in self._measurements for key in self._unjoined)

    def _inode_now(self) -> int | None:
        now = stamp(self._path)
        return now[-1] if now else None

    def _is_out_of_reach(self) -> bool:
        try:
            self._path.stat()
        except OSError as error:
            return isinstance(error, PermissionError)
        return False

    def _load(self) -> None:
        self.warnings, self._inode = [], self._inode_now()
        if self._inode is None and not self._is_out_of_reach():
            return
        from ctxleft.store.recordings import read_recordings

        try:
            rows = read_recordings(self._thread_ids, self._last_row)
        except CtxleftError as error:
            rows = {}
            self.warnings = [
                SessionWarning(
                    "recordings_unreadable", f"What `ctxleft run` measured is left out: {error}."
                )
            ]
        self._last_row = max(rows, default=self._last_row)
        upgraded = cache(_upgraded)
        for recording in rows.values():
            measurement = replace(
                recording.measurement, parts=upgraded(recording.measurement.parts)
            )
            usage = recording.input_tokens, recording.output_tokens
            # Before 0.153 a rollout names no response, so its counts must identify it.
            for response_id in (recording.response_id, None):
                self._measurements[response_id, *usage] = measurement


def _upgraded(parts: RecordedParts) -> RecordedParts:
    lists = parts.in_fields, parts.in_items
    return RecordedParts(*(tuple(map(up_to_date, each)) for each in lists))
