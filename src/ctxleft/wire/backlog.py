"""A worker thread with a bounded queue, so that measuring never holds up forwarding."""

import threading
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue

MAX_BACKLOG_BYTES = 128 * 2**20
DRAIN_TIMEOUT_SECONDS = 30.0
_BYTES_PER_JOB = 1024  # so that empty jobs are bounded too

Job = Callable[[], None]


class Backlog:
    def __init__(self, limit: int = MAX_BACKLOG_BYTES) -> None:
        self._limit = limit
        self._held = 0
        self._lock = threading.Lock()
        self._jobs: SimpleQueue[tuple[Job, int] | None] = SimpleQueue()
        self._worker = threading.Thread(target=self._work, name="measuring", daemon=True)
        self._worker.start()

    def offer(self, job: Job, size: int) -> bool:
        """Queue a job that holds `size` bytes, unless the backlog is full."""
        size += _BYTES_PER_JOB
        with self._lock:
            if self._held + size > self._limit:
                return False
            self._held += size
        self._jobs.put((job, size))
        return True

    def insist(self, job: Job) -> None:
        """Queue a job that winds up accepted ones, however full the backlog is."""
        self._jobs.put((job, 0))

    def drain(self) -> None:
        """Finish the queued jobs and stop. One that hangs cannot keep the program alive."""
        self._jobs.put(None)
        self._worker.join(DRAIN_TIMEOUT_SECONDS)

    def _work(self) -> None:
        while entry := self._jobs.get():
            job, size = entry
            # Not logged: the text of an exception can quote the request.
            with suppress(Exception):
                job()
            with self._lock:
                self._held -= size
