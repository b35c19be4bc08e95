"""What is left of one session, and what fills it."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from ctxleft.analysis.session.recorded import Recordings
from ctxleft.analysis.session.snapshot import SessionInfo, Snapshot
from ctxleft.codex.compaction import CodexPolicy
from ctxleft.codex.config.layers import PROJECT_CONFIG, config_path, read_settings
from ctxleft.codex.home import project_folders
from ctxleft.codex.provenance.agents_md import NAMES_BY_PRECEDENCE
from ctxleft.codex.provenance.labeller import CodexLabeller
from ctxleft.codex.rollout.reader import RolloutReader
from ctxleft.errors import CtxleftError
from ctxleft.pricing.tokenizer import count_tokens
from ctxleft.window import readout
from ctxleft.window.fold import Window
from ctxleft.window.reading import BaselineBasis
from ctxleft.window.request import Request
from ctxleft.window.skim import skim
from ctxleft.window.stepping import each_request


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
