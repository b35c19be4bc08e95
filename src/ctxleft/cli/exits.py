"""Keeps exit status 1 for a failed check. Click and Python would use it for much else."""

import errno
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

CRASHED = 70
# A shell reports these for a program that SIGINT or SIGPIPE ended.
INTERRUPTED = 130
BROKEN_PIPE = 141


@contextmanager
def conventional_exits() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        raise SystemExit(INTERRUPTED) from None
    except (OSError, SystemExit) as error:
        # Rich answers a broken pipe by exiting with 1.
        if not _is_broken_pipe(error.__context__ if isinstance(error, SystemExit) else error):
            raise
        # Python would otherwise complain as it flushes on its way out.
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError), open(os.devnull, "wb") as nowhere:  # noqa: PTH123
                os.dup2(nowhere.fileno(), stream.fileno())
        raise SystemExit(BROKEN_PIPE) from None


def _is_broken_pipe(error: BaseException | None) -> bool:
    """Windows calls a write to a closed pipe an invalid argument, and names no file."""
    is_invalid = isinstance(error, OSError) and error.errno == errno.EINVAL and not error.filename
    return isinstance(error, BrokenPipeError) or (is_invalid and os.name == "nt")
