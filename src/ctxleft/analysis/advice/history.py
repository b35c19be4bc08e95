"""Advice rests on the sessions, the config, AGENTS.md and the applied changes."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from ctxleft.analysis.advice.comparison import LOOK_BACK, Comparison, compare
from ctxleft.analysis.rates import Rates
from ctxleft.analysis.usage.records import Record, read_period
from ctxleft.codex.config import Table, load_config
from ctxleft.codex.home import codex_home, project_folders
from ctxleft.errors import Caution
from ctxleft.setup.applied import applied_changes

MADE_BY = "advise"


@dataclass(frozen=True, kw_only=True)
class History:
    """This is all that advice rests on."""

    records: list[Record]
    since: datetime | None = None
    config: Table
    instructions: Sequence[str] = ()
    """Each is the AGENTS.md text that holds in one of the sessions' directories."""
    applied: Sequence[Comparison] = ()
    cautions: Sequence[Caution] = ()
    is_example: bool = False


def read_history(since: datetime, rates: Rates, progress: Callable[[str], object]) -> History:
    config, applied = load_config(), applied_changes(MADE_BY)
    # A change is compared with the month before it, which may lie outside the period.
    start = min([since.astimezone(), *(change.time - LOOK_BACK for change in applied)])
    cautions: list[Caution] = []
    everything = list(read_period(start, progress=progress, cautions=cautions))
    clipped = (record.between(since.timestamp(), math.inf) for record in everything)
    records = [record for record in clipped if record.requests]
    return History(
        records=records,
        since=since,
        config=config,
        instructions=[_instructions_in(cwd) for cwd in {each.cwd for each in records} or [None]],
        applied=[compare(change, everything, rates) for change in applied],
        cautions=cautions,
    )


def example_history() -> History:
    from ctxleft.analysis.usage.recorder import record_session
    from ctxleft.session.locate import EXAMPLE
    from ctxleft.session.reader import Session

    return History(records=[record_session(Session(EXAMPLE))], config={}, is_example=True)


def _instructions_in(cwd: str | None) -> str:
    folders, texts = [codex_home()], []
    with suppress(OSError, ValueError):
        folders += project_folders(Path(cwd)) if cwd else []
    for folder in folders:
        for name in ("AGENTS.override.md", "AGENTS.md"):
            with suppress(OSError, ValueError):
                texts.append((folder / name).read_text(encoding="utf-8", errors="replace"))
                break
    return "\n".join(texts)
