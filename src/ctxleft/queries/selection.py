"""A selection gets its defaults and its heading here, and an empty answer its cause."""

import math
import os
from datetime import date, datetime

from msgspec.structs import replace

from ctxleft.codex.catalog import Catalog, RolloutFile
from ctxleft.codex.home import codex_homes
from ctxleft.codex.projects import Projects, Site, short_names
from ctxleft.costs.selection import Selection
from ctxleft.index.locate import locate, remembered
from ctxleft.queries.times import local, period_title, usage_period

_PROJECTS_OFFERED = 5


def with_defaults(selection: Selection, dashes: str = "") -> tuple[Selection, datetime]:
    """Also returns the end to report. One session is taken whole, unless a start is given."""
    start, end = usage_period(selection.since, selection.until, dashes)
    is_whole = selection.session is not None and not selection.since
    return replace(selection, since=None if is_whole else start), end


def heading(selection: Selection) -> str:
    """Names the period and every filter, as the user gave them."""
    since, until, homes = selection.since, selection.until, sum(map(os.path.isdir, codex_homes()))
    if selection.session is None or since:
        period = period_title(since, until)
    else:
        period = f"Before {local(until):%Y-%m-%d %H:%M}" if until else "All dates"
    homes_read = f"{homes} Codex homes" if homes > 1 else None
    return " · ".join(filter(None, [period, *_filters(selection), homes_read]))


def why_empty(selection: Selection) -> str:
    """Looks at sessions of all dates, so it is for a selection that is known to hold nothing."""
    homes = codex_homes()
    places = " or ".join(map(str, homes))
    if not any(map(os.path.isdir, homes)):
        hint = "Check CODEX_HOME, or try" if os.environ.get("CODEX_HOME") else "Try"
        return f"There is no folder {places}. {hint} --example."
    with remembered(Catalog.at_home()) as catalog:
        files = catalog.rollouts()
        if selection.session is not None:
            files = [RolloutFile(str(locate(selection.session).path), "", "")]
        files = [file for file in files if file.read_activity() and file.read_origin()]
    if not files:
        return f"There is no Codex session to read in {places}. Try --example."
    projects = Projects(file.origin.start for file in files if file.origin)
    sites = {file.location: _sites(file, projects) for file in files}
    everywhere = [site for own in sites.values() for site in own]
    if keeps := selection.filter(projects, everywhere):
        files = [file for file in files if any(map(keeps, sites[file.location]))]
    return _nearest(files, selection) if files else _about_filters(selection, everywhere)


def _filters(selection: Selection) -> list[str]:
    named = {"project": selection.project, "session": selection.session}
    here = ["this directory"] if selection.directory else []
    return here + [f"{kind} {name}" for kind, name in named.items() if name is not None]


def _sites(file: RolloutFile, projects: Projects) -> list[Site]:
    start = file.origin.start if file.origin else None
    places = start and start.directory, file.read_cwd()
    return [projects.site(place, start) for place in places if place]


def _about_filters(selection: Selection, sites: list[Site]) -> str:
    if len(filters := _filters(selection)) > 1:
        return f"No session matches {' and '.join(filters)}."
    if selection.directory:
        return "No session has run in this directory. Leave out --here to see the others."
    names = short_names(site.project for site in sites)
    recent = list(dict.fromkeys(names[site.project] for site in reversed(sites)))
    offered = ", ".join(recent[:_PROJECTS_OFFERED] + ["…"] * (len(recent) > _PROJECTS_OFFERED))
    return f"No project is named {selection.project}. Your latest: {offered or 'none'}."


def _nearest(files: list[RolloutFile], selection: Selection) -> str:
    start = selection.since.timestamp() if selection.since else -math.inf
    end = selection.until.timestamp() if selection.until else math.inf
    times = [at for file in files if (at := file.read_activity().last_line_at) > 0]
    which = "matching session" if _filters(selection) else "session"
    if not times or any(start <= at < end for at in times):
        return f"No {which} got an answer from a model in that time."
    if earlier := [at for at in times if at < start]:
        day = date.fromtimestamp(max(earlier))
        before = " before that" if len(earlier) < len(times) else ""
        return f"Your last {which}{before} was on {day}: try --since {day}."
    return f"Your first {which} ended later, on {date.fromtimestamp(min(times))}."
