"""A tool's job is named by its command or file. The tools are those of 0.45 to 0.177.3."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

import msgspec
from msgspec.structs import replace

from ctxleft.codex.tools import tool_source
from ctxleft.naming.commands import Command, read_commands
from ctxleft.naming.javascript import Unknown, known_text
from ctxleft.naming.programs import PRINTERS
from ctxleft.naming.scripts import TIMER, TOOL_LIST
from ctxleft.naming.secrets import safe_path
from ctxleft.naming.shell import MAX_CHARACTERS
from ctxleft.naming.words import without_serials
from ctxleft.tokens.pieces import object_of, text_of
from ctxleft.window.parts import Activity, Category, NamedBy, Place, Source

SLEEP = Source(Category.TOOL_RESULTS, "sleep", NamedBy.CODEX, activity=Activity.WAITING)
WEB = Source(Category.TOOL_RESULTS, "Web searches", NamedBy.CODEX, activity=Activity.SEARCHING)
PATCH_HEADING = re.compile(r"\*\*\* (?:Add|Update|Delete) File: (?=([^\n]{1,400}))")

_MAX_NAMED_TOGETHER = 3
_SHELL_TOOLS = frozenset(
    {"exec_command", "shell", "shell_command", "container.exec", "local_shell"}
)
_NAMING = ("cmd", "command", "workdir")
_FILE_TOOLS = frozenset({"view_image", "read_file", "list_dir"})
_ACTIVITIES = {
    "apply_patch": Activity.EDITS,
    "grep_files": Activity.SEARCHING,
    "list_dir": Activity.SEARCHING,
    "list_mcp_resource_templates": Activity.MCP,
    "list_mcp_resources": Activity.MCP,
    "read_file": Activity.READING,
    "read_mcp_resource": Activity.MCP,
    "tool_search": Activity.SEARCHING,
    "view_image": Activity.READING,
    "web_search": Activity.SEARCHING,
}
_SLEEPERS = frozenset({"sleep", "start-sleep"})
_OTHERWISE_NAMED = {
    "clock__sleep": SLEEP,
    "web__run": WEB,
    TIMER: SLEEP,
    TOOL_LIST: Source(Category.TOOL_RESULTS, "Looking up tools", activity=Activity.SEARCHING),
}
# An agent runs the same few commands again and again.
_read_script = lru_cache(256)(read_commands)


class Job(msgspec.Struct, frozen=True):
    """A job is one use of a tool, made by the model or by its script."""

    sources: tuple[Source, ...]
    """A job has a source for each of a shell's commands, or each of a patch's files."""
    commands: tuple[Command, ...] = ()
    """A poll has none, since its output begins anywhere and their order tells nothing."""
    call_activity: Activity | None = None
    """A poll does something else than the command whose output it fetches."""
    is_vague: bool = False
    """Only running the script would tell just which command this is."""
    process: str = ""
    """A poll asks about the process of this id."""
    started_at: tuple[Place, ...] = ()
    """The calls at these places started the work. A poll has those of the process that it asks."""
    wait_seconds: float = 0
    """How long Codex waits for the process to end before it answers."""


def job_of(tool: str, argument: object, cwd: str) -> Job:
    arguments = object_of(argument)
    if tool in _OTHERWISE_NAMED:
        return Job((_OTHERWISE_NAMED[tool],))
    source = named_for_tool(tool)
    if tool in _SHELL_TOOLS:
        commands = _commands(arguments, cwd)
        is_vague = not commands or any(
            isinstance(value, Unknown) for value in map(arguments.get, _NAMING)
        )
        return Job(sources_of(commands) or (source,), tuple(commands), is_vague=is_vague)
    if tool == "apply_patch":
        paths = PATCH_HEADING.findall(known_text(arguments.get("input", argument)))
        return Job(tuple(_with_file(source, tool, path, cwd) for path in paths) or (source,))
    if tool in _FILE_TOOLS:
        path = arguments.get("path") or arguments.get("file_path") or arguments.get("dir_path")
        source = _with_file(source, "read" if tool == "read_file" else tool, text_of(path), cwd)
    return Job((replace(source, file=None) if tool == "list_dir" else source,))


@lru_cache(256)
def named_for_tool(tool: str) -> Source:
    source = tool_source(Category.TOOL_RESULTS, tool)
    activity = Activity.MCP if source.server else _ACTIVITIES.get(tool, Activity.OTHER)
    return replace(source, activity=activity)


def sources_of(commands: Sequence[Command]) -> tuple[Source, ...]:
    """An `echo` among other commands only heads their output."""
    named = [command for command in commands if command.name.lower() not in PRINTERS]
    return tuple(map(_command_source, named or commands))


def together(sources: Iterable[Source]) -> Source:
    """Names output that may be from any of these, and keeps only the facts that they share."""
    distinct = list(dict.fromkeys(sources))
    distinct = [s for s in distinct if s != SLEEP] or distinct  # A sleep prints nothing.
    first = distinct[0]
    if len(distinct) == 1:
        return first
    names = list(dict.fromkeys(source.name for source in distinct))
    if len(names) > _MAX_NAMED_TOGETHER:
        names[_MAX_NAMED_TOGETHER - 1 :] = [f"{len(names) - _MAX_NAMED_TOGETHER + 1} more"]
    return Source(
        first.category,
        " + ".join(names),
        NamedBy.PROJECT,
        server=first.server if all(s.server == first.server for s in distinct) else None,
        activity=first.activity
        if all(s.activity is first.activity for s in distinct)
        else Activity.OTHER,
        file=first.file if all(s.file == first.file for s in distinct) else None,
    )


def _commands(arguments: dict[str, object], cwd: str) -> list[Command]:
    command = arguments.get("cmd") or arguments.get("command")
    workdir = text_of(arguments.get("workdir"))
    if isinstance(command, list):
        return read_commands([known_text(word) for word in command], cwd, workdir)
    shell = text_of(arguments.get("shell"))
    script = known_text(command)[: MAX_CHARACTERS + 1]  # One more shows that it was cut.
    return _read_script(script, cwd, workdir, shell) if command else []


@lru_cache(1024)
def _command_source(command: Command) -> Source:
    if command.name.lower() in _SLEEPERS:
        return SLEEP
    has_one_file = len(command.files) == 1 and command.activity is not Activity.SEARCHING
    file = command.files[0] if has_one_file else None
    name = f"read {file}" if file and command.activity is Activity.READING else command.name
    name = name if file else without_serials(name)
    return Source(
        Category.TOOL_RESULTS, name, NamedBy.PROJECT, activity=command.activity, file=file
    )


def _with_file(source: Source, verb: str, path: str, cwd: str) -> Source:
    if file := safe_path(path.strip(), cwd):
        return replace(source, name=f"{verb} {file}", named_by=NamedBy.PROJECT, file=file)
    return source
