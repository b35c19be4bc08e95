"""The reading of many files is spread over the machine's cores."""

import os
import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")

_ITEMS_WORTH_A_PROCESS = 100
_MOST_PROCESSES = 4
_BATCH = 32

_most_processes = ContextVar("most_processes", default=_MOST_PROCESSES)


@contextmanager
def in_this_process() -> Iterator[None]:
    """Within this, the calling thread's work starts no process.

    Someone else's program is unsafe to copy: spawning runs its script again, forking breaks its
    threads' locks, and a daemon may have no children.
    """
    token = _most_processes.set(1)
    try:
        yield
    finally:
        _most_processes.reset(token)


def map_on_cores(
    function: Callable[[T], R], items: Sequence[T], worth: int | None = None
) -> Iterator[R]:
    """Works like `map`, in order. Each process keeps one copy of `function`, which must pickle.

    `worth` is how many processes the work could keep busy, where its length does not tell.
    """
    worth = len(items) // _ITEMS_WORTH_A_PROCESS if worth is None else worth
    processes = min(worth, len(items), os.cpu_count() or 1, _most_processes.get())
    if processes < 2:
        yield from map(function, items)
        return
    from multiprocessing import Pipe, Process

    size = max(1, min(_BATCH, len(items) // (4 * processes)))
    batches = [items[start : start + size] for start in range(0, len(items), size)]
    with ExitStack() as stack:
        pipes = {}
        with suppress(OSError):  # A sandbox may allow no more processes.
            for share in range(1, processes):
                receiver, sender = map(stack.enter_context, Pipe(duplex=False))
                task = function, batches[share::processes], sender
                worker = Process(target=_work, args=task, daemon=True)
                worker.start()
                stack.callback(worker.terminate)
                sender.close()
                pipes[share] = receiver
        for number, batch in enumerate(batches):
            try:
                results = pipes[number % processes].recv()
            except (KeyError, EOFError):  # The batch is this process's own, or its worker died.
                results = map(function, batch)
            yield from results


def _work(function: Callable[[T], R], batches: list[Sequence[T]], sender: Any) -> None:
    import pickle
    from concurrent.futures import ThreadPoolExecutor

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent answers Ctrl-C.
    # A pipe holds little, so a thread does the sending while this one goes on working.
    with ThreadPoolExecutor(1) as outbox:
        for batch in batches:
            outbox.submit(sender.send_bytes, pickle.dumps([function(item) for item in batch]))
