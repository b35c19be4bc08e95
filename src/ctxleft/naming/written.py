"""Gives calls as the agent wrote them, and finds the call that a poll asks about.

A call's text is the session's own, secrets included. Nothing may store it, or show it unmasked.
"""

import re
from collections.abc import Collection

from ctxleft.naming.calls import output_texts, tool_and_argument
from ctxleft.naming.javascript import known_text
from ctxleft.naming.jobs import PATCH_HEADING, job_of
from ctxleft.naming.scripts import ToolCall, read_script
from ctxleft.tokens.pieces import Json, compact_json, object_of, text_of

# A result announces a running script or process in these words, and a poll names it in them too.
_HANDLE = re.compile(r"(cell|session)(?:[_ ]?id)?\W{1,6}(\d{1,10})\b", re.IGNORECASE)
_END_CHARACTERS = 300
_POLLS = ("wait", "write_stdin")
_MOST_STARTERS = 8


class Starters:
    """Follows calls and their results in order, to know which call started each process."""

    def __init__(self) -> None:
        self._by_call: dict[str, list[Json]] = {}
        self._by_handle: dict[tuple[str, str], list[Json]] = {}

    def of_call(self, call: Json) -> list[Json]:
        """Returns the calls that started whatever this one polls or types into."""
        written = text_of(call.get("input") or call.get("arguments"))
        polls = call.get("name") in _POLLS or "tools.write_stdin" in written
        handles = _handles(written) if polls else []
        found = (starter for handle in handles for starter in self._by_handle.get(handle, []))
        starters = list({id(starter): starter for starter in found}.values())[-_MOST_STARTERS:]
        only_polls = starters and "tools.exec_command" not in written
        self._by_call[text_of(call.get("call_id"))] = starters if only_polls else [*starters, call]
        return starters

    def of_result(self, result: Json) -> None:
        if starters := self._by_call.pop(text_of(result.get("call_id")), None):
            for text in output_texts(result):
                ends = f"{text[:_END_CHARACTERS]}\n{text[-_END_CHARACTERS:]}"
                self._by_handle |= dict.fromkeys(_handles(ends), starters)


def as_written(calls: list[Json], names: Collection[str], cwd: str) -> str:
    """Returns the commands, or only those behind `names` if they can be told apart."""
    uses = [use for call in calls for use in _uses(call)]
    behind = [
        use
        for use in uses
        if any(source.name in names for source in job_of(use.name, use.argument, cwd).sources)
    ]
    commands = behind or [use for use in uses if use.name not in _POLLS] or uses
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


def _handles(text: str) -> list[tuple[str, str]]:
    return [(kind.lower(), number) for kind, number in _HANDLE.findall(text)]
