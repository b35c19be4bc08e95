"""Advice rests on the sessions, the Codex in use, its configs, AGENTS.md and applied changes."""

import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from ctxleft.advice.comparison import LOOK_BACK, Comparison, compare
from ctxleft.advice.work import Work, work_of
from ctxleft.codex.config import Table, layers_above_user, load_config
from ctxleft.codex.home import codex_home, is_at_least, project_folders
from ctxleft.costs.period import Period
from ctxleft.costs.rates import Rates
from ctxleft.costs.selection import Selection
from ctxleft.errors import CtxleftError, SessionWarning
from ctxleft.index.index import Index
from ctxleft.index.locate import EXAMPLE
from ctxleft.index.record import Depth
from ctxleft.setup.applied import applied_changes
from ctxleft.setup.loading import users_codex_version
from ctxleft.setup.toml_edit import Key, value_at
from ctxleft.tokens.pieces import object_of

MADE_BY = "advise"


@dataclass(frozen=True)
class Project:
    """These settings hold in one directory."""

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
    """This is all that advice rests on."""

    sessions: list[Work]
    since: datetime | None = None
    config: Table
    projects: Mapping[str | None, Project] = field(default_factory=dict)
    """The keys are the sessions' directories, and those that the user's config lists."""
    codex_version: str | None = None
    instructions: Sequence[str] = ()
    """Each is the AGENTS.md text that holds in one of the sessions' directories."""
    applied: Sequence[Comparison] = ()
    warnings: Sequence[SessionWarning] = ()
    is_example: bool = False

    def project_of(self, work: Work) -> Project:
        return self.projects.get(work.cwd) or Project(self.config)

    def files_overriding(self, keys: Iterable[Key]) -> list[str]:
        return sorted({f for each in self.projects.values() for f in each.files_overriding(keys)})

    def supports(self, first_version: str | None) -> bool:
        if not first_version or self.is_example:
            return True
        return self.codex_version is not None and is_at_least(self.codex_version, first_version)


def read_history(index: Index, since: datetime, rates: Rates, codex: str | None = None) -> History:
    """`codex` is the value of --codex."""
    version = users_codex_version(codex)
    config, applied = load_config(), applied_changes(MADE_BY)
    # A change is compared with the month before it, which may lie outside the period.
    start = min([since.astimezone(), *(change.time - LOOK_BACK for change in applied)])
    period = Period.of(index, Selection(start))
    everything: list[Work] = []
    sessions: list[Work] = []
    for record in period.records():
        everything += filter(None, [work_of(record, period.start)])
        sessions += filter(None, [work_of(record, since.timestamp())])
    warnings = period.warnings
    directories = {None, *object_of(config.get("projects")), *(each.cwd for each in everything)}
    projects = {cwd: _project_in(cwd, config, warnings) for cwd in directories}

    def reached_by(keys: list[Key]) -> list[Work]:
        return [each for each in everything if not projects[each.cwd].files_overriding(keys)]

    return History(
        sessions=sessions,
        since=since,
        config=config,
        projects=projects,
        codex_version=version,
        instructions=[_instructions_in(cwd) for cwd in {each.cwd for each in sessions} or [None]],
        applied=[compare(each, reached_by([k.key for k in each.keys]), rates) for each in applied],
        warnings=warnings,
    )


def example_history(index: Index) -> History:
    work = work_of(index.record(str(EXAMPLE), Depth.ITEMS), -math.inf)
    return History(sessions=[work] if work else [], config={}, is_example=True)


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
