"""What is left of one session, and what fills it."""

import os
from collections import deque
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from ctxleft.codex.compaction import CodexPolicy
from ctxleft.codex.config import PROJECT_CONFIG, config_path, read_settings
from ctxleft.codex.home import project_folders
from ctxleft.codex.labels.agents_md import NAMES_BY_PRECEDENCE
from ctxleft.codex.labels.labeller import CodexLabeller
from ctxleft.codex.rollout.reader import RolloutReader
from ctxleft.errors import CtxleftError
from ctxleft.session.snapshot import SessionInfo, Snapshot
from ctxleft.store.files import recordings_path
from ctxleft.tokens.tokenizer import count_tokens
from ctxleft.window import readout
from ctxleft.window.events import Event, Measurement, Reported
from ctxleft.window.fold import Window, each_request
from ctxleft.window.reading import BaselineBasis, Request
from ctxleft.window.skipping import skim


def read_session(
    path: str | os.PathLike[str], *, baseline: str = "complete", request: int | None = None
) -> Snapshot:
    """Read a rollout to its end, or as request number `request` (from 1) left it.

    `baseline` caps the basis at "subtotal" or "constant". Raises `CtxleftError` for bad input.
    """
    if baseline not in list(BaselineBasis):
        raise CtxleftError(f"baseline must be one of {', '.join(BaselineBasis)}, not {baseline!r}")
    cap = BaselineBasis(baseline)
    session = Session(Path(path))
    if request is None:
        session.catch_up()
        return session.snapshot(cap)
    made = 0
    for made in (each.index for each in session.requests()):
        if made == request:
            return session.snapshot(cap)
    raise CtxleftError(
        f"there is no request {request}: this session has "
        + (f"requests 1 to {made}" if made else "made none")
    )


class Session:
    """A rollout joined to a window. It can follow a file that is still growing."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self.reader = RolloutReader(path)
        self.cwd = self.reader.meta.cwd if self.reader.meta else None
        self.recordings = Recordings(self.reader.thread_ids())
        self._folders = _project_folders(self.cwd)
        self.config_files = [config_path(), *(folder / PROJECT_CONFIG for folder in self._folders)]
        settings, self._config_warnings = read_settings(self.cwd)
        labeller = partial(CodexLabeller, self.cwd or "")
        self.window = Window(count_tokens, labeller, CodexPolicy(settings))

    def read_config(self) -> None:
        settings, self._config_warnings = read_settings(self.cwd)
        self.window.policy = CodexPolicy(settings)

    def sources(self) -> list[Path]:
        """Every file that the result depends on, whether it exists or not."""
        agents_md = [folder / name for folder in self._folders for name in NAMES_BY_PRECEDENCE]
        return [*self.reader.files(), *self.config_files, *self.recordings.files(), *agents_md]

    def catch_up(self) -> None:
        skim(self.window, self.recordings.join(self.reader.events()))

    def requests(self) -> Iterator[Request]:
        """Read on, pausing with the window as each request left it."""
        return each_request(self.window, self.recordings.join(self.reader.events()))

    def info(self) -> SessionInfo:
        setup, request = self.window.setup, self.window.request
        return SessionInfo(
            id=self.reader.thread_id,
            path=str(self.path),
            cwd=self.cwd,
            model=setup.model or None,
            codex_version=setup.codex_version or None,
            updated_at=self.reader.timestamp,
            requests=request.index if request else 0,
            inherited_requests=self.window.inherited_requests,
        )

    def snapshot(self, cap: BaselineBasis = BaselineBasis.COMPLETE) -> Snapshot:
        return Snapshot(
            session=self.info(),
            reading=readout.reading(self.window, cap),
            context_baseline=readout.context_baseline(self.window),
            parts=readout.parts(self.window, cap),
            warnings=self.warnings(),
        )

    def warnings(self) -> list[str]:
        return [
            *self.reader.warnings(self.window.unreadable_items),
            *self._config_warnings,
            *self.recordings.warnings,
            *readout.drift_warning(self.window),
        ]


def _project_folders(cwd: str | None) -> list[Path]:
    try:
        return project_folders(Path(cwd)) if cwd else []
    except (OSError, ValueError):
        return []


_Key = tuple[str | None, int, int]

# A recording is written moments after its report, if at all.
_LATE_REPORTS = 4


class Recordings:
    """Those of one thread and its parents."""

    def __init__(self, thread_ids: list[str]) -> None:
        self.warnings: list[str] = []
        self._path = recordings_path()
        self._thread_ids = thread_ids
        self._last_row = 0
        self._measurements: dict[_Key, Measurement] = {}
        self._unjoined: deque[_Key] = deque(maxlen=_LATE_REPORTS)

    def files(self) -> list[Path]:
        return [self._path, Path(f"{self._path}-wal")]

    def join(self, events: Iterable[Event]) -> Iterable[Event]:
        self._load()
        return self._joined(events)

    def came_too_late(self) -> bool:
        """Whether a report that was already read now has a recording."""
        self._load()
        return any(key in self._measurements for key in self._unjoined)

    def _joined(self, events: Iterable[Event]) -> Iterator[Event]:
        for event in events:
            if isinstance(event, Reported):
                key = event.response_id, event.usage.input_tokens, event.usage.output_tokens
                if measurement := self._measurements.get(key):
                    event = replace(event, measurement=measurement)
                else:
                    self._unjoined.append(key)
            yield event

    def _load(self) -> None:
        if not self._path.is_file():
            return
        from ctxleft.store.recordings import read_recordings

        try:
            rows, self.warnings = read_recordings(self._thread_ids, self._last_row), []
        except CtxleftError as error:
            rows, self.warnings = {}, [f"Recordings are left out: {error}."]
        self._last_row = max(rows, default=self._last_row)
        for recording in rows.values():
            usage = recording.input_tokens, recording.output_tokens
            # Before 0.153 a rollout names no response, so its counts must identify it.
            for response_id in (recording.response_id, None):
                self._measurements[response_id, *usage] = recording.measurement
