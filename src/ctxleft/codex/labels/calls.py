"""Names a tool call by its command or file. Tool names are those of 0.45 to 0.177.3."""

import re

import msgspec

from ctxleft.codex.labels.commands import command_label, path_label
from ctxleft.codex.labels.tools import full_name
from ctxleft.tokens.pieces import Json, object_of, text_of

_SHELL_TOOLS = frozenset(
    {"exec_command", "shell", "shell_command", "container.exec", "local_shell"}
)
_FILE_TOOLS = frozenset({"view_image", "read_file", "list_dir"})
_PATCHED_FILE = re.compile(r"\*\*\* (?:Add|Update|Delete) File: ([^\n\"`]{1,200}?)(?:\n|\\n)")
_SCRIPT_CALL = re.compile(r"\btools\.(\w+)\(")
_SCRIPT_COMMAND = re.compile(
    r"""\bcmd["']?\s*:\s*(["'`])((?:\\.|(?!\1)[^\\]){0,2000})""", re.DOTALL
)
_SCRIPT_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_STILL_RUNNING = re.compile(r"^Process running with session ID (\d+)", re.MULTILINE)


class CallLabels:
    """Remembers each call until its result, and each command while its process runs."""

    def __init__(self, cwd: str) -> None:
        self._cwd = cwd
        self._by_call: dict[str, str] = {}
        self._by_process: dict[str, str] = {}

    def of_call(self, item: Json) -> str:
        label = self._by_call[text_of(item.get("call_id"))] = self._describe(item)
        return label

    def of_result(self, item: Json) -> str:
        label = self._by_call.pop(text_of(item.get("call_id")), "Unmatched results")
        if running := _STILL_RUNNING.search(text_of(item.get("output"))[:300]):
            self._by_process[running[1]] = label
        return label

    def _describe(self, item: Json) -> str:
        name = full_name(text_of(item.get("namespace")), text_of(item.get("name")))
        name = name or text_of(item.get("type")).removesuffix("_call")
        if name == "exec":
            return self._describe_script(text_of(item.get("input")))
        if name == "apply_patch":
            return self._describe_patch(text_of(item.get("input") or item.get("arguments")))
        if name not in _SHELL_TOOLS | _FILE_TOOLS | {"write_stdin"}:
            return name
        arguments = _arguments(item)
        if name == "write_stdin":
            return self._by_process.get(str(arguments.get("session_id")), name)
        if name in _FILE_TOOLS:
            path = arguments.get("path") or arguments.get("file_path") or arguments.get("dir_path")
            return f"{name} {path_label(text_of(path), self._cwd)[:200]}".rstrip()
        command = arguments.get("cmd") or arguments.get("command")
        words = [text_of(word) for word in command] if isinstance(command, list) else None
        return command_label(words or text_of(command), self._cwd)

    def _describe_patch(self, patch: str) -> str:
        files = list(dict.fromkeys(_PATCHED_FILE.findall(patch)))
        others = f" and {len(files) - 1} more" if len(files) > 1 else ""
        return f"apply_patch {path_label(files[0], self._cwd)}{others}" if files else "apply_patch"

    def _describe_script(self, script: str) -> str:
        """Code mode: the first tool that the script calls."""
        call = _SCRIPT_CALL.search(script)
        if call is None:
            return "exec"
        if call[1] == "apply_patch":
            return self._describe_patch(script)
        if call[1] in _SHELL_TOOLS and (command := _SCRIPT_COMMAND.search(script)):
            text = _SCRIPT_ESCAPE.sub(lambda e: {"n": "\n", "t": " "}.get(e[1], e[1]), command[2])
            return command_label(text, self._cwd)
        return call[1]


def _arguments(item: Json) -> Json:
    try:
        return object_of(item.get("action") or msgspec.json.decode(text_of(item.get("arguments"))))
    except (msgspec.DecodeError, RecursionError):
        return {}
