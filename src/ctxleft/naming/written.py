"""Gives calls as the agent wrote them.

A call's text is the session's own, secrets included. Nothing may store it, or show it unmasked.
"""

from collections.abc import Collection

from ctxleft.naming.javascript import known_text
from ctxleft.naming.jobs import PATCH_HEADING, job_of
from ctxleft.naming.polls import POLLS
from ctxleft.naming.results import tool_and_argument
from ctxleft.naming.scripts import ToolCall, read_script
from ctxleft.tokens.pieces import Json, compact_json, object_of, text_of


def as_written(calls: list[Json], names: Collection[str], cwd: str) -> str:
    """Returns the commands, or only those behind `names` if they can be told apart."""
    uses = [use for call in calls for use in _uses(call)]
    behind = [
        use
        for use in uses
        if any(source.name in names for source in job_of(use.name, use.argument, cwd).sources)
    ]
    commands = behind or [use for use in uses if use.name not in POLLS] or uses
    return " ; ".join(dict.fromkeys(map(_use, commands)))


def _uses(call: Json) -> list[ToolCall]:
    tool, argument = tool_and_argument(call)
    in_script = read_script(text_of(argument)).calls if tool == "exec" else []
    return in_script or [ToolCall(tool, argument)]


def _use(use: ToolCall) -> str:
    arguments = object_of(use.argument)
    if use.name == "apply_patch":
        files = PATCH_HEADING.findall(known_text(arguments.get("input", use.argument)))
        return " ".join([use.name, *files])
    command = arguments.get("cmd") or arguments.get("command")
    if isinstance(command, list):
        return " ".join(map(known_text, command))
    if command:
        return known_text(command)
    if isinstance(use.argument, str):
        return f"{use.name} {use.argument}"
    # A script's argument may hold values that only running it would give.
    return f"{use.name} {compact_json(use.argument, default=known_text)}"
