"""A session's polls are played again under holds, to see which are spared and what time is lost.

A job ends when it really did, and the model turns from a running job when it really did. Both facts
decide only how a hold turns out. The rule is told nothing that lay in the future.
"""

import math
from itertools import groupby, pairwise

from ctxleft.advice.holds import Wait, hold_seconds
from ctxleft.advice.work import Work
from ctxleft.index.record import PollResult
from ctxleft.window.parts import PollMethod

# A poll that is answered so soon asked about a job that had already ended.
_AT_ONCE_SECONDS = 0.5
# A longer silence in a turn is more likely a wait for approval, or a computer asleep.
_LONGEST_STEP_SECONDS = 300


def working_seconds(work: Work) -> float:
    return sum(
        min(max(0, later.seconds - earlier.seconds), _LONGEST_STEP_SECONDS)
        for earlier, later in pairwise(work.requests)
        if earlier.turn == later.turn
    )


class HeldPolls:
    def __init__(self, work: Work, *, polls_before_leaving: bool) -> None:
        self.dropped: set[int] = set()
        """The requests at these positions are never made."""
        self.holds: list[float] = []
        self.added_seconds = 0.0
        self._work, self._polls_before_leaving = work, polls_before_leaving
        self._last_results = {result.job: result for result in work.polls.values()}
        added_before: dict[str, float] = {}
        for awaited, positions in groupby(range(len(work.requests)), self._awaited):
            if awaited:
                # A job runs on during every hold, so a model that returns to it has less to wait.
                before = added_before.setdefault(awaited[1], self.added_seconds)
                delay = self._wait(list(positions), max(0, self.added_seconds - before))
                self.added_seconds = before + max(0, delay)

    def _awaited(self, position: int) -> tuple[int, str] | None:
        request = self._work.requests[position]
        result = self._work.polls.get(request.index) if request.poll else None
        return (request.turn, result.job) if result else None

    def _wait(self, positions: list[int], delay: float) -> float:
        """Plays a row of polls that begins `delay` seconds late, and returns how late it ends."""
        requests = [self._work.requests[position] for position in positions]
        results = [self._work.polls[request.index] for request in requests]
        is_cell = [bool(each.poll and each.poll.method is PollMethod.CELL) for each in requests]
        last, end = results[-1], self._end_of(results)
        began, has_script = results[0].asked_at + delay, True
        for n, result in enumerate(results):
            # Only a wait on its cell brings the output of a script that was left running.
            collects = has_script and is_cell[n : n + 2] == [True, False]
            brings_news = result is last and (not last.is_running or self._polls_before_leaving)
            step = result.answered_at - results[n - 1].answered_at
            if n and step <= delay and not (collects or brings_news):
                self.dropped.add(positions[n])
                delay, has_script = delay - step, has_script and is_cell[n]
                continue
            asked, has_script = result.asked_at + delay, True
            now = max(asked, min(result.answered_at + (0 if collects else delay), end))
            if now >= end and not (collects or last.is_running):
                self.dropped.update(positions[n + 1 :])
                return now - last.answered_at
            wait = Wait(since_first_poll=now - began, since_last_poll=now - asked)
            if (held := min(hold_seconds(wait), end - now)) > 0:
                self.holds.append(held)
                now += held
            delay = now - result.answered_at
        return delay

    def _end_of(self, results: list[PollResult]) -> float:
        """A job that ended between two polls is taken to have ended halfway."""
        last = results[-1]
        if last.is_running:
            final = self._last_results[last.job]
            return math.inf if final.is_running else final.answered_at
        if len(results) > 1 and last.answered_at - last.asked_at < _AT_ONCE_SECONDS:
            return (results[-2].answered_at + last.asked_at) / 2
        return last.answered_at
