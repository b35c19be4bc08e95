"""Calls as the agent wrote them, and which call started the command that a poll asks about.

This is a session's own text, secrets included. Nothing may store it, or show it unmasked.
"""

import re
from collections.abc import Collection

from ctxleft.codex.labels.calls import output_texts, tool_and_argument
from ctxleft.codex.labels.jobs import PATCH_HEADING, job_of
from ctxleft.codex.labels.scripts import ToolCall, known_text, read_script
from ctxleft.tokens.pieces import Json, compact_json, object_of, text_of

# A result announces a running script or process in these words, and a poll names it in them too.
_HANDLE = re.compile(r"(cell|session)(?:[_ ]?id)?\W{1,6}(\d{1,10})\b", re.IGNORECASE)
_END_CHARACTERS = 300


class Starters:
    """Follows calls and their results, in order."""

    def __init__(self) -> None:
        self._by_call: dict[str, Json] = {}
        self._by_handle: dict[tuple[str, str], Json] = {}

    def of_call(self, call: Json) -> Json:
        """The call that started what this one polls or types into, or else this one."""
        written = text_of(call.get("input") or call.get("arguments"))
        polls = call.get("name") in ("wait", "write_stdin") or "tools.write_stdin" in written
        known = [h for h in _handles(written) if h in self._by_handle] if polls else []
        starter = self._by_handle[known[0]] if known else call
        self._by_call[text_of(call.get("call_id"))] = starter
        return starter

    def of_result(self, result: Json) -> None:
        if starter := self._by_call.pop(text_of(result.get("call_id")), None):
            for text in output_texts(result):
                ends = f"{text[:_END_CHARACTERS]}\n{text[-_END_CHARACTERS:]}"
                self._by_handle |= dict.fromkeys(_handles(ends), starter)


def as_written(call: Json, names: Collection[str], cwd: str) -> str:
    """Of a script's several commands, it gives those behind `names` if they can be told apart."""
    tool, argument = tool_and_argument(call)
    if tool != "exec":
        return _use(ToolCall(tool, argument))
    uses = read_script(text_of(argument)).calls
    behind = [
        use
        for use in uses
        if any(source.name in names for source in job_of(use.name, use.argument, cwd).sources)
    ]
    return " ; ".join(map(_use, behind or uses)) or text_of(argument)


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
    return f"{use.name} {compact_json(_spelled(use.argument))}"


def _spelled(value: object) -> object:
    """A script's argument may hold values that only running it would give."""
    if isinstance(value, dict):
        return {str(key): _spelled(each) for key, each in value.items()}
    if isinstance(value, list):
        return [*map(_spelled, value)]
    return value if isinstance(value, str | int | float | None) else known_text(value)


def _handles(text: str) -> list[tuple[str, str]]:
    return [(kind.lower(), number) for kind, number in _HANDLE.findall(text)]
