"""The folding of many rollouts is spread over the machine's cores."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import suppress
from itertools import accumulate

from ctxleft.store.stamps import stamp
from ctxleft.tokens.tokenizer import load_tokenizer

_MOST_PROCESSES = 4
_BATCH_BYTES = 4_000_000
# However small a rollout is, it costs as much as this many bytes of a large one.
_BYTES_PER_FILE = 40_000


def run_in_batches(
    work: Callable[[Sequence[str]], int], paths: list[str], use_cores: bool, counts_tokens: bool
) -> Iterator[int]:
    """Yields how many paths are done. Those that a lost process leaves undone are passed over."""
    batches = list(_batches(paths))
    processes = min(len(batches), os.cpu_count() or 1, _MOST_PROCESSES if use_cores else 1)
    if processes < 2:
        yield from accumulate(map(work, batches))
        return
    if counts_tokens:
        load_tokenizer()  # Forked processes share it.
    # A sandbox may allow no more processes, or none of the locks that they need.
    with suppress(OSError, NotImplementedError, BrokenExecutor):
        pool = ProcessPoolExecutor(processes, initializer=_end_with_parent)
        try:
            yield from accumulate(pool.map(work, batches))
        except BaseException:
            for worker in multiprocessing.active_children():
                worker.terminate()
            raise
        finally:
            pool.shutdown(cancel_futures=True)


def _batches(paths: list[str]) -> Iterator[list[str]]:
    batch, size = [], 0
    for path in paths:
        batch.append(path)
        size += _BYTES_PER_FILE + (stamp(path) or (0,))[0]
        if size >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _end_with_parent() -> None:
    """The parent answers Ctrl-C, and a worker does not outlive one that was killed."""

    def wait() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=wait, daemon=True).start()
