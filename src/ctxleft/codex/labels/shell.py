"""Parses a Bash or PowerShell script into the pipelines that it runs, without running anything.

Words come out as they were written, secrets and all. `commands` decides which may be shown.
"""

import re
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from itertools import islice, product
from typing import TYPE_CHECKING

import msgspec

if TYPE_CHECKING:
    from tree_sitter import Language, Node

UNKNOWN = "…"
"""This stands in a word for whatever only running the script would tell."""

MAX_CHARACTERS = 16_000
_MAX_DEPTH = 100
_MAX_STEPS = 2_000
_MAX_VALUES = 24

_KNOWN_OUTPUT = {
    "go env GOMODCACHE": "~/go/pkg/mod",
    "go env GOPATH": "~/go",
    "go env GOROOT": "$GOROOT",
    "pwd": ".",
}
_KNOWN_VARIABLES = {"HOME": "~", "PWD": ".", "CODEX_HOME": "~/.codex", "CARGO_HOME": "~/.cargo"}
_BASH_GROUPS = frozenset(
    """program list subshell compound_statement negated_command do_group if_statement elif_clause
    else_clause case_statement case_item while_statement c_style_for_statement declaration_command
    variable_assignments""".split()
)
_BASH_BRANCHES = frozenset(
    {"if_statement", "case_statement", "while_statement", "c_style_for_statement"}
)
_BASH_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_QUOTED_ESCAPE = re.compile(r'\\([$`"\\])')
# The PowerShell grammar trips over other programs' `--flags`, so it is shown plain letters there.
_LONG_FLAG = re.compile(rb"(?<=\s)--[\w=,.-]*")
_POWERSHELL_VARIABLE = re.compile(r"\$(?:\(.*\)|\{[^}]*\}|[\w:]*)", re.DOTALL)


class Stage(msgspec.Struct, frozen=True):
    """One program of a pipeline."""

    words: tuple[str, ...]
    reads: str | None = None
    """The file that `<` feeds it."""
    writes: str | None = None
    """The file that `>` sends its output to."""


class Pipeline(msgspec.Struct, frozen=True):
    stages: tuple[Stage, ...]
    runs_once: bool = True
    """It is false in a branch, and in a loop whose rounds are not known."""


class _StopError(Exception):
    """The rest of the script is malformed or past a limit."""


def parse(script: str, *, powershell: bool = False) -> tuple[list[Pipeline], bool]:
    """The script's pipelines in order, and whether they are all of it.

    Nothing after a syntax error is read, because there a string's text can pass for a command.
    """
    from tree_sitter import Parser

    source = script[:MAX_CHARACTERS].encode(errors="replace")
    shown = _LONG_FLAG.sub(lambda flag: b"x" * len(flag[0]), source) if powershell else source
    parser = Parser(_language("powershell" if powershell else "bash"))
    root = parser.parse(shown + b"\n").root_node
    reader = (_PowerShellReader if powershell else _BashReader)(source, _first_error(root))
    try:
        reader.read(root, 0)
    except _StopError:
        return reader.pipelines, False
    return reader.pipelines, len(script) <= MAX_CHARACTERS and not root.has_error


@cache
def _language(name: str) -> "Language":
    from tree_sitter import Language

    return Language(import_module(f"tree_sitter_{name}").language())


def _first_error(node: "Node") -> int:
    if not node.has_error:
        return node.end_byte
    while not node.is_error and (faulty := next((c for c in node.children if c.has_error), None)):
        node = faulty
    # An error begins with the statement that it spoils, whose first word is still a program's.
    return node.start_byte


class _Reader:
    def __init__(self, source: bytes, first_error: int) -> None:
        self.pipelines: list[Pipeline] = []
        self._source = source
        self._first_error = first_error
        self._steps = 0
        self._runs_once = True

    def _step(self, node: "Node", depth: int) -> None:
        self._steps += 1
        if depth > _MAX_DEPTH or self._steps > _MAX_STEPS or node.start_byte > self._first_error:
            raise _StopError

    def _text(self, node: "Node") -> str:
        return self._source[node.start_byte : node.end_byte].decode(errors="replace")

    def _add(self, *stages: Stage) -> None:
        self.pipelines.append(Pipeline(stages, self._runs_once))


class _BashReader(_Reader):
    def __init__(self, source: bytes, first_error: int) -> None:
        super().__init__(source, first_error)
        self._variables = {name: [value] for name, value in _KNOWN_VARIABLES.items()}

    def read(self, node: "Node", depth: int) -> None:
        self._step(node, depth)
        match node.type:
            case "command":
                self._read_command(node)
            case "pipeline":
                self._read_pipeline(node.named_children, depth)
            case "redirected_statement":
                self._read_redirected(node, depth)
            case "for_statement":
                self._read_loop(node, depth)
            case "variable_assignment":
                value = node.child_by_field_name("value")
                self._variables[self._text(node.children[0])] = self._words(value) if value else []
            case "ERROR":
                raise _StopError
            case kind if kind in _BASH_GROUPS:
                before = self._runs_once
                self._runs_once &= kind not in _BASH_BRANCHES
                for child in node.named_children:
                    self.read(child, depth + (kind != "list"))
                self._runs_once = before

    def _read_command(self, node: "Node") -> None:
        written = node.children_by_field_name("name") + node.children_by_field_name("argument")
        if words := [word for part in written for word in self._words(part)]:
            self._add(Stage(tuple(words)))

    def _read_pipeline(self, members: list["Node"], depth: int) -> None:
        for member in members:
            start = len(self.pipelines)
            self.read(member, depth + 1)
            if member is not members[0]:
                self._join_at(start)

    def _join_at(self, start: int) -> None:
        """Pipes the pipeline before `start` into the one there, unless a group follows the pipe."""
        if start and len(self.pipelines) == start + 1:
            last, first = self.pipelines.pop(), self.pipelines.pop()
            runs_once = first.runs_once and last.runs_once
            self.pipelines.append(Pipeline(first.stages + last.stages, runs_once))

    def _read_redirected(self, node: "Node", depth: int) -> None:
        start = len(self.pipelines)
        for child in node.named_children:
            if not child.type.endswith("_redirect"):
                self.read(child, depth + 1)
            elif len(self.pipelines) > start:
                self._read_redirect(child, depth + 1)

    def _read_redirect(self, node: "Node", depth: int) -> None:
        if node.type == "heredoc_redirect":  # it holds the rest of its line, and then its data
            for child in node.named_children:
                if child.type == "file_redirect":
                    self._read_redirect(child, depth)
                elif not child.type.startswith("heredoc_"):
                    start = len(self.pipelines)
                    self.read(child, depth + 1)
                    if child.type == "pipeline" and child.children[0].type == "|":
                        self._join_at(start)
        elif targets := node.children_by_field_name("destination"):
            operator = self._source[node.start_byte : targets[0].start_byte].strip()
            field = "reads" if operator == b"<" else "writes"
            if operator in (b"<", b">", b">>", b"1>", b"&>", b"&>>"):
                *others, last = self.pipelines[-1].stages
                last = msgspec.structs.replace(last, **{field: self._words(targets[0])[0]})
                self.pipelines[-1] = Pipeline((*others, last), self.pipelines[-1].runs_once)

    def _read_loop(self, node: "Node", depth: int) -> None:
        written = node.children_by_field_name("value")
        values = [word for value in written for word in self._words(value)]
        before = self._runs_once
        if not 0 < len(values) <= _MAX_VALUES:
            values = [UNKNOWN]
        self._runs_once &= not any(mark in value for value in values for mark in (UNKNOWN, *"*?"))
        for value in values:
            self._variables[self._text(node.named_children[0])] = [value]
            self.read(node.named_children[-1], depth + 1)
        self._runs_once = before

    def _words(self, node: "Node", depth: int = 0) -> list[str]:
        """What the shell makes of one written word. There is at least one."""
        if node.end_byte > self._first_error or depth > _MAX_DEPTH:
            return [UNKNOWN]
        text = self._text(node)
        match node.type:
            case "word" | "number":
                return [_BASH_ESCAPE.sub(r"\1", text) if "\\" in text else text]
            case "raw_string":
                return [text[1:-1]]
            case "string" if all(part.type == "string_content" for part in node.named_children):
                return [_QUOTED_ESCAPE.sub(r"\1", text[1:-1])]
            case "string_content":
                return [_QUOTED_ESCAPE.sub(r"\1", text)]
            case "string" | "concatenation" | "command_name":
                parts = [self._words(part, depth + 1) for part in node.named_children]
                joined = islice(product(*parts), _MAX_VALUES)
                return ["".join(word)[:MAX_CHARACTERS] for word in joined]
            case "array":
                values = [w for part in node.named_children for w in self._words(part, depth + 1)]
                return values if 0 < len(values) <= _MAX_VALUES else [UNKNOWN]
            case "simple_expansion" | "expansion":
                name = text.strip().strip("${}").removesuffix("[@]")
                return self._variables.get(name) or [UNKNOWN]
            case "command_substitution":
                return [_KNOWN_OUTPUT.get(text.strip("$()` "), UNKNOWN)]
        return [UNKNOWN]


class _PowerShellReader(_Reader):
    def read(self, node: "Node", depth: int) -> None:
        self._step(node, depth)
        if node.is_error:
            raise _StopError
        commands = [child for child in node.named_children if child.type == "command"]
        if node.type == "pipeline_chain":
            if commands and commands[0] == node.named_children[0]:
                self._add(*map(self._stage, commands))
        elif node.type not in ("assignment_expression", "function_statement"):
            before = self._runs_once
            self._runs_once &= node.type != "statement_block"
            for child in node.named_children:
                self.read(child, depth + 1)
            self._runs_once = before

    def _stage(self, command: "Node") -> Stage:
        name = command.child_by_field_name("command_name")
        words, writes = [self._word(name) if name else UNKNOWN], None
        for element in self._elements(command):
            if element.type != "redirection":
                words.append(self._word(element))
            elif (text := self._text(element).strip()).startswith(">"):
                writes = text.lstrip("> ").strip("'\"")
        return Stage(tuple(words), writes=writes)

    def _elements(self, command: "Node") -> Iterator["Node"]:
        elements = command.child_by_field_name("command_elements")
        for element in elements.named_children if elements else []:
            if element.type == "array_literal_expression" and element.named_child_count > 1:
                yield from element.named_children
            elif element.type != "command_argument_sep":
                yield element

    def _word(self, node: "Node") -> str:
        text = self._text(node).strip()
        if node.end_byte > self._first_error or text.startswith(("(", "{", "@")):
            return UNKNOWN
        if text.startswith("'"):
            return text[1:-1]
        text = re.sub(r"(?i)\$(HOME|env:USERPROFILE)\b", "~", text.strip('"'))
        return _POWERSHELL_VARIABLE.sub(UNKNOWN, text)
