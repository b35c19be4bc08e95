"""Gives each usage notification the baseline and the reading that belong to it."""

import time
from collections.abc import Callable
from functools import lru_cache

from msgspec.structs import replace

from ctxleft.baseline.meter import TokenUsage
from ctxleft.baseline.subtotal import ContextBaseline, approx_token_count
from ctxleft.codex.app_server import UsageNotification, turn_change
from ctxleft.codex.compaction import CodexPolicy
from ctxleft.codex.config import read_settings
from ctxleft.codex.rollout.records import UsageInfo
from ctxleft.codex.rollout.usage import UsageLines
from ctxleft.index.follow import BackgroundFollower
from ctxleft.index.snapshot import Snapshot
from ctxleft.naming.labeller import CodexLabeller
from ctxleft.proxy.protocol import usage_additions
from ctxleft.proxy.recorder import Recorder
from ctxleft.window.events import Measurement, Reported
from ctxleft.window.fold import Window
from ctxleft.window.reading import BaselineBasis, Reading, UsedBasis

# Both count from the notification's arrival, and leave time to send it within the second.
_MEASUREMENT_SECONDS = 0.7
_READING_SECONDS = 0.9
_POLL_SECONDS = 0.002
# Codex writes a count as it sends it. A file that still differs after this has moved on.
_WRITE_LAG_SECONDS = 0.1
# A thread that drops out is resumed from its checkpoint.
_THREADS_FOLLOWED = 256


class Annotator:
    def __init__(self, recorder: Recorder, warn: Callable[[str], None]) -> None:
        self._recorder = recorder
        self._follower = lru_cache(_THREADS_FOLLOWED)(BackgroundFollower)
        self._warn = warn
        self._has_warned = False
        self._in_turn: set[str] = set()
        self._latest: dict[str, tuple[UsageInfo, ContextBaseline | None]] = {}

    def annotate(self, line: bytes, arrived: float) -> bytes:
        """Returns the line to send instead. `arrived` is by `time.monotonic`."""
        notification = UsageNotification.parse(line)
        if notification is None:
            self._follow_turns(line)
            return line
        try:
            baseline, reading = self._measure(notification.thread_id, notification.usage(), arrived)
        except Exception as error:  # A fault costs the figures, never the message.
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
        if not last.input_tokens:  # No request had this usage: it is an estimate or an overflow.
            baseline = None
        elif usage == previous:  # Codex repeats itself around a failure or a compaction
            baseline = baseline or self._recorder.baseline_for(thread_id, last)[1]
        else:
            done, baseline = self._await_measurement(thread_id, last, arrived)
            is_replayed = not done and thread_id not in self._in_turn

        reading = _reading_from_usage(usage, previous, baseline)
        deadline = arrived + _READING_SECONDS
        if reading and (snapshot := self._await_rollout(thread_id, reading, deadline)):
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
            expected = thread_id in self._in_turn or self._recorder.is_measuring(thread_id)
            done, baseline = self._recorder.baseline_for(thread_id, last)
            if done or not expected or time.monotonic() >= arrived + _MEASUREMENT_SECONDS:
                return done, baseline
            time.sleep(_POLL_SECONDS)

    def _await_rollout(
        self, thread_id: str, announced: Reading, deadline: float
    ) -> Snapshot | None:
        """There is none if the rollout is missing, is about another total, or is read too late."""
        follower, give_up = self._follower(thread_id), None
        while True:
            snapshot = follower.snapshot(deadline - time.monotonic(), announced.used_tokens)
            if snapshot is None or _is_same_total(snapshot.reading, announced):
                return snapshot
            give_up = give_up or min(deadline, time.monotonic() + _WRITE_LAG_SECONDS)
            if time.monotonic() > give_up:
                return None
            time.sleep(_POLL_SECONDS)


def _reading_from_usage(
    usage: UsageInfo, previous: UsageInfo | None, baseline: ContextBaseline | None
) -> Reading | None:
    """A notification gives a reading by itself. `previous` tells an overflow from an estimate."""
    lines = UsageLines()
    window = Window(approx_token_count, CodexLabeller, CodexPolicy(read_settings(None)[0]))
    for each in filter(None, (previous, usage)):
        for event in lines.count(each, inherited=False):
            if baseline and isinstance(event, Reported):
                event = replace(event, measurement=Measurement(baseline))
            window.apply(event)
    # With no history to count, the window's own fixed cost would be the whole request.
    return window.reading(BaselineBasis.SUBTOTAL)


def _is_same_total(recorded: Reading | None, announced: Reading) -> bool:
    """Returns whether a rollout's reading is about the total that Codex announced."""
    if recorded is None:
        return False
    if UsedBasis.REPORTED in (recorded.used_basis, announced.used_basis):
        same_basis = recorded.used_basis is announced.used_basis
        return same_basis and recorded.used_tokens == announced.used_tokens
    # Our own count replaces Codex's estimate, which survives only as its percentage.
    return recorded.codex_percent_left == announced.codex_percent_left
