"""A selection says which requests a question is about."""

from collections.abc import Callable, Iterable
from datetime import datetime
from functools import cache
from pathlib import Path

import msgspec

from ctxleft.codex.projects import Projects, Site, is_within, projects_named, short_names
from ctxleft.errors import CtxleftError
from ctxleft.index.locate import resolved

Filter = Callable[[Site], bool]


class Selection(msgspec.Struct, frozen=True):
    """A request must pass all that is set."""

    since: datetime | None = None
    until: datetime | None = None
    directory: Path | None = None
    """A directory keeps the turns in or under it, and under the same folder of any worktree."""
    project: str | None = None
    session: str | None = None

    def __post_init__(self) -> None:
        if "" in (self.project, self.session):  # An unset variable must not select everything.
            raise CtxleftError(f"no {'project' if self.project == '' else 'session'} was named")

    def filter(self, projects: Projects, sites: Iterable[Site]) -> Filter | None:
        """Returns the test of where a turn ran, if there is one. A name is sought among `sites`."""
        tests = [_under(self.directory, projects)] if self.directory else []
        if self.project is not None:
            chosen = _chosen(self.project, projects, set(sites))
            tests.append(lambda site: site.project == chosen)
        return cache(lambda site: all(test(site) for test in tests)) if tests else None


def _under(directory: Path, projects: Projects) -> Filter:
    place = resolved(str(directory)) or directory
    here = projects.site(str(place))

    def is_here(site: Site) -> bool:
        if site.project == here.project and is_within(site.folder, here.folder):
            return True
        there = Path(site.root, site.folder)
        return there.is_absolute() and is_within(str(resolved(str(there))), str(place))

    return is_here


def _chosen(name: str, projects: Projects, sites: set[Site]) -> str | None:
    """A name that no project has may be the path of a checkout, even of one that is gone."""
    matches = projects_named(name, {site.project for site in sites})
    if len(matches) > 1:
        names = ", ".join(short_names(matches).values())
        raise CtxleftError(f"{len(matches)} projects are named {name}: choose from {names}")
    if matches:
        return matches[0]
    place = resolved(name) if name == "." or Path(name).name != name else None
    if place and place.is_dir():
        return projects.site(str(place)).project
    owners = {s.project for s in sites if is_within(name, s.root) and is_within(s.root, name)}
    return owners.pop() if len(owners) == 1 else None
