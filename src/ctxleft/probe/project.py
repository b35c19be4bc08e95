"""A team probes a project without its user's config, and each directory of a project."""

import os
import shutil
import subprocess
from collections.abc import Callable, Iterator
from contextlib import chdir
from pathlib import Path

import msgspec
from msgspec.structs import replace

from ctxleft.codex.home import repository_root
from ctxleft.codex.new_user import as_new_user, configured_servers, switching_off
from ctxleft.codex.process import find_codex
from ctxleft.errors import CtxleftError
from ctxleft.probe.prober import Probe, ProbeOptions, Prober

_FILE_NAMES = ("AGENTS.md", "AGENTS.override.md")


class DirectoryProbe(msgspec.Struct, frozen=True):
    directory: str
    """The directory is named from where the command ran, with forward slashes."""
    over_budget: bool
    probe: Probe


class DirectoryProbes(msgspec.Struct, frozen=True):
    budget: int | None
    directories: list[DirectoryProbe]


def probe_project(
    options: ProbeOptions,
    progress: Callable[[str], object],
    announce: Callable[[str], object],
    *,
    start_servers: bool,
) -> Probe:
    """Probes the current directory as a new user. Only `start_servers` runs what it names."""
    with as_new_user() as user:
        left_out = [] if start_servers else configured_servers(options.overrides)
        overrides = [*options.overrides, *user.overrides()]
        if left_out:
            # Coming last, this table would replace the servers that a -c defines.
            overrides.insert(0, switching_off(left_out))
        options = replace(options, overrides=tuple(overrides))
        prober = Prober(options, progress, user.standardise, announce=announce)
        if prober.servers and not start_servers:
            names = ", ".join(prober.servers)
            raise CtxleftError(f"MCP servers would start ({names}): allow it with --start-servers")
        result, _ = prober.probe()
    if not left_out:
        return result
    message = (
        f"MCP servers not started, and not counted: {', '.join(left_out)}. "
        "If you trust this checkout, add --start-servers."
    )
    return replace(
        result,
        warnings=[*result.warnings, message],
        warning_codes=[*result.warning_codes, "servers_not_started"],
    )


def probe_directories(
    probe: Callable[[ProbeOptions], Probe], options: ProbeOptions, budget: int | None
) -> DirectoryProbes:
    """Probes each directory from here down that has an AGENTS.md, or this one if none has."""
    options = replace(options, codex=str(find_codex(options.codex)))  # The path may be relative.
    found = {path.parent for path in _files() if path.name in _FILE_NAMES and path.is_file()}
    rows = []
    for directory in sorted(found) or [Path()]:
        try:
            with chdir(directory):
                result = probe(options)
        except CtxleftError as error:
            raise CtxleftError(f"in {directory}: {error}") from error
        is_over = budget is not None and result.fixed_tokens > budget
        rows.append(DirectoryProbe(directory.as_posix(), is_over, result))
    return DirectoryProbes(budget, rows)


def _files() -> Iterator[Path]:
    """Lists the files from here down, less those that git ignores."""
    git = shutil.which("git")
    if not (git and repository_root(Path.cwd())):
        for folder, folders, names in os.walk("."):
            folders[:] = [name for name in folders if name != ".git"]
            yield from (Path(folder, name) for name in names)
        return
    # A file monitor is a command that the repository names.
    command = [git, "-c", "core.fsmonitor=false", "ls-files", "-z", "--cached", "--others"]
    listing = subprocess.run([*command, "--exclude-standard"], capture_output=True, check=False)
    if listing.returncode:
        reason = os.fsdecode(listing.stderr).partition("\n")[0]
        raise CtxleftError(f"git cannot list this project's files: {reason}")
    yield from map(Path, os.fsdecode(listing.stdout).split("\0"))
