"""A Bash or PowerShell script is parsed into its pipelines here. Nothing is run.

Words come out as they were written, secrets and all. `commands` decides which may be shown.
What only running the script would tell is `…`.
"""

import re
from functools import cache
from importlib import import_module
from itertools import islice, pairwise, product
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from ctxleft.naming.plain import plain_pipelines
from ctxleft.naming.words import HIDDEN

if TYPE_CHECKING:
    from tree_sitter import Language, Node, Parser

MAX_CHARACTERS = 16_000
# The grammars take quadratic time over a long run of operators that ends in an error.
_WITHIN_OPERATOR_LIMIT = re.compile(r"(?:[^|&({<]*+.?){0,1000}+", re.DOTALL)
_MAX_DEPTH = 120
_MAX_STEPS = 5_000
_MAX_VALUE_CHARACTERS = 240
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
    variable_assignments ERROR""".split()
)
_BASH_BRANCHES = frozenset(
    {"if_statement", "case_statement", "while_statement", "c_style_for_statement"}
)
_FOLDER_CHANGERS = frozenset({"cd", "pushd", "set-location", "sl", "push-location"})
_LINE_BREAK = re.compile(rb"(?<!\\)(?<!\\\r)\n")
_BASH_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_QUOTED_ESCAPE = re.compile(r'\\([$`"\\])')
# The Bash grammar can crash the process on a high code point after `{`, so it sees only ASCII.
_AS_ASCII = bytes(range(128)) + b"x" * 128
# The PowerShell grammar trips over `--flags` and `a,b`, so it is shown plain letters there.
_TRIPS_POWERSHELL = re.compile(rb"(?<=\s)--[\w=,.-]*|(?<=[A-Za-z]),(?=[A-Za-z.])")
_POWERSHELL_VARIABLE = re.compile(r"\$(?:\(.*\)|\{[^}]*\}|[\w:]*)", re.DOTALL)
_POWERSHELL_MEMBER = re.compile(r"\$\w+[.\[]")
_POWERSHELL_STRING = re.compile(r"'[^']*'|\"[^\"]*\"")


class Stage(msgspec.Struct, frozen=True):
    """A stage is one program of a pipeline."""

    words: tuple[str, ...]
    reads: str | None = None
    """`<` feeds it this file."""
    writes: str | None = None
    """`>` sends its output to this file."""


class Pipeline(msgspec.Struct, frozen=True):
    stages: tuple[Stage, ...]
    runs_once: bool = True
    """A pipeline in a branch, or in a loop of unknown rounds, may not run just once."""
    folders: tuple[str, ...] = ()
    """The `cd` commands before it went to these."""
    is_captured: bool = False
    """The output goes into a variable."""


class _StopError(Exception):
    """The rest of the script is malformed or past a limit."""


def parse(script: str, *, powershell: bool = False) -> tuple[list[Pipeline], bool]:
    """Returns the script's pipelines in order, and whether they are all of it.

    Nothing after a syntax error is read, because there a string's text can pass for a command.
    """
    if not powershell and (plain := plain_pipelines(script)):
        return [Pipeline(tuple(Stage(tuple(words)) for words in each)) for each in plain], True
    within_limits = _WITHIN_OPERATOR_LIMIT.findall(script[:MAX_CHARACTERS])[0]
    source = within_limits.encode(errors="replace")
    shown = source.translate(_AS_ASCII)
    root = (_powershell_tree if powershell else _bash_tree)(shown + b"\n")
    reader = (_PowerShellReader if powershell else _BashReader)(source, _first_error(root))
    try:
        reader.read(root, 0)
    except _StopError:
        return reader.pipelines, False
    return reader.pipelines, within_limits == script and not root.has_error


def new_parser(language: str) -> "Parser":
    from tree_sitter import Parser

    return Parser(_grammar(language))


@cache
def _grammar(language: str) -> "Language":
    from tree_sitter import Language

    return Language(import_module(f"tree_sitter_{language}").language())


def _powershell_tree(script: bytes) -> "Node":
    shown = _TRIPS_POWERSHELL.sub(lambda text: b"x" * len(text[0]), script)
    return new_parser("powershell").parse(shown).root_node


def _bash_tree(script: bytes) -> "Node":
    """After `a | b | c` the grammar can take the next line for arguments, so a `;` is put in."""
    parser, shown = new_parser("bash"), bytearray(script)
    root = parser.parse(script).root_node
    breaks = _LINE_BREAK.finditer(script) if script.count(b"|") > 1 else ()
    for node in {root.descendant_for_byte_range(*each.span()) for each in breaks}:
        if node and node.type == "command":
            for word, following in pairwise(c for c in node.children if c.type != "comment"):
                if _LINE_BREAK.search(script, word.end_byte, following.start_byte):
                    shown[word.end_byte] = ord(";")
    return root if shown == script else parser.parse(bytes(shown)).root_node


def _first_error(node: "Node") -> int:
    """Returns the offset up to which the tree can be trusted."""
    while faulty := next((c for c in node.children if _is_faulty(c, node)), None):
        node = faulty
        if not node.has_error:
            return node.start_byte
    return node.start_byte if node.is_error and not node.children else node.end_byte


def _is_faulty(child: "Node", parent: "Node") -> bool:
    """An error holds the whole statements before it, and then the loose tokens that it is about."""
    return child.has_error or (parent.is_error and not child.children and child.type not in ";&&||")


class _Reader:
    def __init__(self, source: bytes, first_error: int) -> None:
        self.pipelines: list[Pipeline] = []
        self._source = source
        self._first_error = first_error
        self._steps = 0
        self._runs_once = True
        self._folders: tuple[str, ...] = ()

    def _step(self, depth: int) -> None:
        self._steps += 1
        if depth > _MAX_DEPTH or self._steps > _MAX_STEPS:
            raise _StopError

    def _enter(self, node: "Node", depth: int) -> None:
        self._step(depth)
        if node.start_byte >= self._first_error:
            raise _StopError

    def _text(self, node: "Node") -> str:
        return self._source[node.start_byte : node.end_byte].decode(errors="replace")

    def _add(self, *stages: Stage) -> None:
        program, *arguments = stages[0].words
        if program.lower() in _FOLDER_CHANGERS:
            folder = arguments[-1] if arguments else "~"
            self._folders += (HIDDEN if folder == "-" else folder,)
        elif program.lower() in ("popd", "pop-location"):
            self._folders = self._folders[:-1]
        else:
            self.pipelines.append(Pipeline(stages, self._runs_once, self._folders))


class _BashReader(_Reader):
    def __init__(self, source: bytes, first_error: int) -> None:
        super().__init__(source, first_error)
        self._variables = {name: [value] for name, value in _KNOWN_VARIABLES.items()}

    def read(self, node: "Node", depth: int) -> None:
        self._enter(node, depth)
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
                self._read_assignment(node, depth)
            case kind if kind in _BASH_GROUPS:
                self._read_group(node, depth)

    def _read_group(self, node: "Node", depth: int) -> None:
        runs_once, folders = self._runs_once, self._folders
        self._runs_once &= node.type not in _BASH_BRANCHES
        for child in node.named_children:
            self.read(child, depth + 1)
        self._runs_once = runs_once
        if node.type == "subshell":
            self._folders = folders

    def _read_assignment(self, node: "Node", depth: int) -> None:
        value = node.child_by_field_name("value")
        if value and value.type == "command_substitution":
            self._read_captured(value, depth)
        is_certain = self._runs_once and node.children[1].type == "="
        self._assign(node.children[0], self._words(value) if value and is_certain else [])

    def _read_captured(self, node: "Node", depth: int) -> None:
        start, folders = len(self.pipelines), self._folders
        for child in node.named_children:
            self.read(child, depth + 1)
        self.pipelines[start:] = [replace(p, is_captured=True) for p in self.pipelines[start:]]
        self._folders = folders

    def _assign(self, name: "Node", values: list[str]) -> None:
        are_short = all(len(value) <= _MAX_VALUE_CHARACTERS for value in values)
        self._variables[self._text(name)] = values if are_short else []

    def _read_command(self, node: "Node") -> None:
        written = node.children_by_field_name("name") + node.children_by_field_name("argument")
        if words := [word for part in written for word in self._words(part)]:
            self._add(Stage(tuple(words)))

    def _read_pipeline(self, members: list["Node"], depth: int) -> None:
        for member in members:
            start = len(self.pipelines)
            self.read(member, depth + 1)
            if member is not members[0]:
                # The grammar reads `a | b | c && d` as a pipe into the list `b | c && d`.
                end = start + 1 if member.type == "list" else len(self.pipelines)
                rest = self.pipelines[end:]
                del self.pipelines[end:]
                self._join_at(start)
                self.pipelines += rest

    def _join_at(self, start: int) -> None:
        """Pipes the pipeline before `start` into the one there, unless a group follows the pipe."""
        if start and len(self.pipelines) == start + 1:
            last, first = self.pipelines.pop(), self.pipelines.pop()
            stages, runs_once = first.stages + last.stages, first.runs_once and last.runs_once
            self.pipelines.append(replace(first, stages=stages, runs_once=runs_once))

    def _read_redirected(self, node: "Node", depth: int) -> None:
        start = len(self.pipelines)
        for child in node.named_children:
            if not child.type.endswith("_redirect"):
                self.read(child, depth + 1)
            elif len(self.pipelines) > start:
                self._read_redirect(child, depth + 1)

    def _read_redirect(self, node: "Node", depth: int) -> None:
        if node.type == "heredoc_redirect":  # The node holds the rest of its line, then its data.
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
                last = replace(last, **{field: self._words(targets[0])[0]})
                self.pipelines[-1] = replace(self.pipelines[-1], stages=(*others, last))

    def _read_loop(self, node: "Node", depth: int) -> None:
        written = node.children_by_field_name("value")
        values = [word for value in written for word in self._words(value)]
        before = self._runs_once
        if not 0 < len(values) <= _MAX_VALUES:
            values = [HIDDEN]
        self._runs_once &= not any(mark in value for value in values for mark in (HIDDEN, *"*?"))
        for value in values:
            self._assign(node.named_children[0], [value])
            self.read(node.named_children[-1], depth + 1)
        self._runs_once = before

    def _words(self, node: "Node", depth: int = 0) -> list[str]:
        """Returns what the shell makes of one written word. There is at least one."""
        self._step(depth)
        if node.end_byte > self._first_error:
            return [HIDDEN]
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
                return values if 0 < len(values) <= _MAX_VALUES else [HIDDEN]
            case "simple_expansion" | "expansion":
                spaces, _, name = text.partition("$")  # In a string, it holds the spaces before it.
                values = self._variables.get(name.strip("{}").removesuffix("[@]")) or [HIDDEN]
                return [spaces + value for value in values]
            case "command_substitution":
                return [_KNOWN_OUTPUT.get(text.replace("2>/dev/null", "").strip("$()` "), HIDDEN)]
        return [HIDDEN]


class _PowerShellReader(_Reader):
    def __init__(self, source: bytes, first_error: int) -> None:
        super().__init__(source, first_error)
        self._variables: dict[str, Stage] = {}
        self._strings = {"$home": "~", "$env:userprofile": "~"}

    def read(self, node: "Node", depth: int) -> None:
        self._enter(node, depth)
        commands = [child for child in node.named_children if child.type == "command"]
        if commands and commands[0] == node.named_children[0]:
            self._add(*map(self._stage, commands[:1] if node.is_error else commands))
        elif node.type == "pipeline_chain":  # The chain begins with a value, such as a string.
            self._add(self._maker_of(node), *map(self._stage, commands))
        elif node.type == "assignment_expression":
            self._assign(node)
        elif node.type != "function_statement":
            if node.type == "foreach_statement":
                self._strings.pop(self._name(node.named_children[0]), None)
            before = self._runs_once
            self._runs_once &= node.type != "statement_block"
            for child in node.named_children:
                self.read(child, depth + 1)
            self._runs_once = before

    def _name(self, variable: "Node") -> str:
        """A type may come before the name, as in `[string]$path`."""
        return self._text(variable).rpartition("]")[2].strip().lower()

    def _assign(self, assignment: "Node") -> None:
        variable, *operator, value = assignment.named_children
        name = self._name(variable)
        self._variables[name] = self._maker_of(value)
        is_certain = self._runs_once and "".join(map(self._text, operator)).strip() == "="
        is_string = is_certain and _POWERSHELL_STRING.fullmatch(self._text(value).strip())
        text = self._word(value) if is_string else HIDDEN
        self._strings[name] = text if len(text) <= _MAX_VALUE_CHARACTERS else HIDDEN

    def _maker_of(self, value: "Node") -> Stage:
        """Returns the command behind a value such as `(Get-Content a.py)[1..9]`."""
        while value.type != "command" and value.named_child_count:
            value = value.named_children[0]
        if value.type == "command":
            return self._stage(value)
        return self._variables.get(self._name(value), Stage((HIDDEN,)))

    def _stage(self, command: "Node") -> Stage:
        name = command.child_by_field_name("command_name")
        program = self._word(name) if name else HIDDEN
        words, writes = ["Get-Content" if program == "type" else program], None
        elements = command.child_by_field_name("command_elements")
        for element in elements.named_children if elements else []:
            if element.type == "redirection":
                if (text := self._text(element).strip()).startswith(">"):
                    writes = text.lstrip("> ").strip("'\"")
            elif element.type == "array_literal_expression":
                words.append(",".join(map(self._word, element.named_children)))
            elif element.type != "command_argument_sep":
                words.append(self._word(element))
        return Stage(_with_lists_joined(words), writes=writes)

    def _word(self, node: "Node") -> str:
        text = self._text(node).strip()
        if node.end_byte > self._first_error or text.startswith(("(", "{", "@")):
            return HIDDEN
        if text.startswith("'"):
            return text[1:-1]
        if _POWERSHELL_MEMBER.match(text):
            return HIDDEN
        return _POWERSHELL_VARIABLE.sub(
            lambda variable: self._strings.get(variable[0].lower(), HIDDEN), text.strip('"')
        )[:MAX_CHARACTERS]


def _with_lists_joined(words: list[str]) -> tuple[str, ...]:
    """PowerShell's `a, b` is one argument, which its grammar can give in pieces."""
    joined = words[:1]
    for word in words[1:]:
        if word.startswith(",") or joined[-1].endswith(","):
            joined[-1] += word
        else:
            joined.append(word)
    return tuple(joined)
