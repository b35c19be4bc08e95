"""Each hold of a request is noted, so that `advise` can say what `hold-polls` did.

Servers of parallel sessions add to one file without a lock, so a hold is one short appended line.
"""

import json
import os
from contextlib import suppress
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from ctxleft.ownership import give_to_folders_owner
from ctxleft.store.files import data_directory, make_folder

MAX_FILE_BYTES = 1024 * 1024
"""A file of this size, some 10,000 holds, takes the place of the one before it."""


class Ending(StrEnum):
    JOB_ENDED = "job_ended"
    TIME_UP = "time_up"
    MESSAGE = "message"
    INTERRUPT = "interrupt"
    FAILURE = "failure"


class Hold(NamedTuple):
    began: float
    """The time is in seconds since 1970."""
    seconds: float
    ending: Ending
    thread_id: str


def note_hold(hold: Hold) -> None:
    older, path = _paths()
    make_folder(path.parent)
    with suppress(OSError):
        if path.stat().st_size >= MAX_FILE_BYTES:
            path.replace(older)
    with open(path, "ab", opener=lambda file, flags: os.open(file, flags, 0o600)) as file:
        give_to_folders_owner(path, file.fileno())
        file.write(json.dumps(hold._asdict()).encode() + b"\n")


def read_holds(since: float = 0) -> list[Hold]:
    """Returns the holds of every Codex home, oldest first. A damaged line is skipped."""
    import msgspec

    holds = []
    for path in _paths():
        with suppress(OSError):
            for line in path.read_bytes().splitlines():
                with suppress(ValueError, RecursionError):
                    fields = msgspec.json.decode(line, type=dict[str, object])
                    holds.append(msgspec.convert([*map(fields.get, Hold._fields)], Hold))
    return sorted(hold for hold in holds if hold.began >= since)


def _paths() -> tuple[Path, Path]:
    return data_directory() / "holds.older.jsonl", data_directory() / "holds.jsonl"
