"""Reads the threads' rollouts in the background, so that a long one holds up no message."""

import time
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial

from ctxleft.analysis.session.follow import Follower
from ctxleft.analysis.session.locate import thread_path
from ctxleft.analysis.session.notified import is_same_total
from ctxleft.analysis.session.snapshot import Snapshot
from ctxleft.errors import CtxleftError
from ctxleft.pricing.tokenizer import count_tokens
from ctxleft.window.reading import Reading

_THREADS_FOLLOWED = 16
# Codex writes a count as it sends it. A file that still differs after this has moved on.
_WRITE_LAG_SECONDS = 0.1
_POLL_SECONDS = 0.01


class Rollouts:
    def __init__(self) -> None:
        self._follower = lru_cache(_THREADS_FOLLOWED)(_follower)
        self._worker = ThreadPoolExecutor(1, "rollouts")
        self._worker.submit(count_tokens, "Load the vocabulary before it is waited for.")

    def snapshot_at(self, thread_id: str, notified: Reading, deadline: float) -> Snapshot | None:
        """None if the thread has no rollout, or it is about another total, or is read too late."""
        job = self._worker.submit(self._read, thread_id, notified)
        try:
            return job.result(max(0, deadline - time.monotonic()))
        except TimeoutError:
            job.cancel()  # one that has begun goes on, and leaves less for the next
            return None
        except (CtxleftError, OSError):
            return None

    def close(self) -> None:
        self._worker.shutdown(wait=False, cancel_futures=True)

    def _read(self, thread_id: str, notified: Reading) -> Snapshot | None:
        follower = self._follower(thread_id)
        snapshot = follower.refresh()
        give_up = time.monotonic() + _WRITE_LAG_SECONDS
        while not is_same_total(snapshot.reading, notified):
            if time.monotonic() > give_up:
                return None
            time.sleep(_POLL_SECONDS)
            if not follower.is_current():
                snapshot = follower.refresh()
        return snapshot


def _follower(thread_id: str) -> Follower:
    return Follower(partial(thread_path, thread_id))
