"""Advice rests on the sessions, the Codex in use, its configs and AGENTS.md."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

from ctxleft.advice.work import Work, work_of
from ctxleft.codex.config import Table, keeps_history, layers_above_user, load_config, runs_hooks
from ctxleft.codex.home import codex_home, is_at_least, project_folders
from ctxleft.costs.period import Period
from ctxleft.errors import CtxleftError, SessionWarning
from ctxleft.index.locate import EXAMPLE
from ctxleft.setup import holding
from ctxleft.setup.toml_edit import Key, value_at
from ctxleft.tokens.pieces import object_of

MADE_BY = "advise"


@dataclass(frozen=True)
class Project:
    """A project has the settings that hold in one directory."""

    config: Table
    above_user: Sequence[tuple[Path, Table]] = ()

    def files_overriding(self, keys: Iterable[Key]) -> set[str]:
        return {
            str(path)
            for key in keys
            for path, layer in self.above_user
            if value_at(layer, key) is not None
        }


@dataclass(frozen=True, kw_only=True)
class History:
    """Advice rests on the history and nothing else."""

    sessions: list[Work]
    since: datetime | None = None
    until: datetime | None = None
    config: Table
    projects: Mapping[str | None, Project] = field(default_factory=dict)
    """The keys are the sessions' directories, and those that the user's config lists."""
    codex_version: str | None = None
    instructions: Sequence[str] = ()
    """Each is the AGENTS.md text that holds in one of the sessions' directories."""
    holds_since: datetime | None = None
    """`hold-polls` has been installed since then."""
    points: Mapping[tuple[str, float], float] = field(default_factory=dict)
    """A session's requests at one moment took about this many points of the weekly limit."""
    warnings: Sequence[SessionWarning] = ()
    is_example: bool = False

    def project_of(self, work: Work) -> Project:
        return self.projects.get(work.cwd) or Project(self.config)

    def points_of(self, work: Work) -> float:
        moments = {request.seconds for request in work.requests}
        return sum(self.points.get((work.session_id, at), 0) for at in moments)

    def files_overriding(self, keys: Iterable[Key]) -> list[str]:
        return sorted({f for each in self.projects.values() for f in each.files_overriding(keys)})

    def holds_in(self) -> list[bool]:
        """Says for each session whether `hold-polls` could be applied, and would work there."""
        configs = (self.project_of(work).config for work in self.sessions)
        return [lets_hold(self.config) and lets_hold(each) for each in configs]

    def can_hold(self) -> bool:
        return self.supports(holding.FIRST_VERSION) and all(self.holds_in())

    def files_against_holds(self) -> list[str]:
        layers = (layer for each in self.projects.values() for layer in each.above_user)
        return sorted({str(path) for path, layer in layers if not lets_hold(layer)})

    def supports(self, first_version: str | None) -> bool:
        if not first_version or self.is_example:
            return True
        return self.codex_version is not None and is_at_least(self.codex_version, first_version)


def lets_hold(config: Table) -> bool:
    """The hook needs Codex's history file, to see the user type."""
    return runs_hooks(config) and keeps_history(config)


def read_history(period: Period) -> History:
    """The Codex in use and the points are left to the caller. The example has no user's files."""
    sessions = []
    for record in period.records():
        left_out = period.directories_left_out(record.heading)
        if work := work_of(record, period.start, period.end, left_out):
            sessions.append(replace(work, project=period.project_of(record.heading, work.cwd)))
    if period.paths == [str(EXAMPLE.absolute())]:
        return History(sessions=sessions, config={}, is_example=True)
    config, warnings, used = load_config(), [*period.warnings], {each.cwd for each in sessions}
    directories = {None, *object_of(config.get("projects")), *used}
    return History(
        sessions=sessions,
        config=config,
        projects={cwd: _project_in(cwd, config, warnings) for cwd in directories},
        instructions=[_instructions_in(cwd) for cwd in used or [None]],
        holds_since=holding.holds_since(),
        warnings=warnings,
    )


def _project_in(cwd: str | None, users: Table, warnings: list[SessionWarning]) -> Project:
    directory = Path(cwd) if cwd else None
    try:
        return Project(load_config(directory), layers_above_user(directory))
    except (CtxleftError, OSError, ValueError) as error:
        warning = SessionWarning(
            "config_unreadable", f"A project's settings are left out ({error})."
        )
        if warning not in warnings:
            warnings.append(warning)
        return Project(users)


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
