"""Gives each usage notification the baseline and the reading that belong to it."""

import time
from collections.abc import Callable
from typing import Protocol

from ctxleft.analysis.session.notified import notified_reading
from ctxleft.codex.app_server import UsageNotification, turn_change
from ctxleft.codex.rollout.records import UsageInfo
from ctxleft.gauge.baseline import ContextBaseline
from ctxleft.gauge.usage import TokenUsage
from ctxleft.live.relay.rollouts import Rollouts
from ctxleft.views.protocol import usage_additions
from ctxleft.window.reading import Reading

# Both count from the notification's arrival, and leave time to send it within the second.
_MEASUREMENT_SECONDS = 0.7
_READING_SECONDS = 0.9
_POLL_SECONDS = 0.002


class Measurements(Protocol):
    def baseline_for(self, thread_id: str, last: TokenUsage) -> tuple[bool, ContextBaseline | None]:
        """Whether the request with this usage has been measured, and its baseline."""

    def is_measuring(self, thread_id: str) -> bool: ...


class Annotator:
    def __init__(
        self, measurements: Measurements, rollouts: Rollouts, warn: Callable[[str], None]
    ) -> None:
        self._measurements = measurements
        self._rollouts = rollouts
        self._warn = warn
        self._has_warned = False
        self._in_turn: set[str] = set()
        self._latest: dict[str, tuple[UsageInfo, ContextBaseline | None]] = {}

    def annotate(self, line: bytes, arrived: float) -> bytes:
        """The line to send instead. `arrived` is by `time.monotonic`."""
        notification = UsageNotification.parse(line)
        if notification is None:
            self._follow_turns(line)
            return line
        try:
            baseline, reading = self._measure(notification.thread_id, notification.usage(), arrived)
        except Exception as error:  # it costs the figures, never the message
            baseline = reading = None
            if not self._has_warned:
                self._has_warned = True
                self._warn(f"a usage notification went out unmeasured ({type(error).__name__})")
        return notification.line_with(usage_additions(baseline, reading))

    def _follow_turns(self, line: bytes) -> None:
        match turn_change(line):
            case (thread_id, True):
                self._in_turn.add(thread_id)
            case (thread_id, False):
                self._in_turn.discard(thread_id)

    def _measure(
        self, thread_id: str, usage: UsageInfo, arrived: float
    ) -> tuple[ContextBaseline | None, Reading | None]:
        previous, baseline = self._latest.get(thread_id, (None, None))
        last, is_replayed = usage.last_token_usage, False
        if not last.input_tokens:  # an estimate or an overflow: no request had this usage
            baseline = None
        elif usage == previous:  # Codex repeats itself around a failure or a compaction
            baseline = baseline or self._measurements.baseline_for(thread_id, last)[1]
        else:
            done, baseline = self._await_measurement(thread_id, last, arrived)
            is_replayed = not done and thread_id not in self._in_turn

        reading = notified_reading(usage, previous, baseline)
        deadline = arrived + _READING_SECONDS
        if reading and (snapshot := self._rollouts.snapshot_at(thread_id, reading, deadline)):
            reading = snapshot.reading
            if is_replayed:
                baseline = snapshot.context_baseline
        self._latest[thread_id] = usage, baseline
        return baseline, reading

    def _await_measurement(
        self, thread_id: str, last: TokenUsage, arrived: float
    ) -> tuple[bool, ContextBaseline | None]:
        while True:
            # Measuring runs behind the traffic, so it may not even have begun on a turn's request.
            expected = thread_id in self._in_turn or self._measurements.is_measuring(thread_id)
            done, baseline = self._measurements.baseline_for(thread_id, last)
            if done or not expected or time.monotonic() >= arrived + _MEASUREMENT_SECONDS:
                return done, baseline
            time.sleep(_POLL_SECONDS)
