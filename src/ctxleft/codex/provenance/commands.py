"""A shell command's label: its program, subcommand and plain operands.

Labels get shared and commands hold secrets, so whatever might be one is left out.
"""

import re
import shlex
from collections.abc import Iterator

_MAX_COMMAND_CHARACTERS = 2_000
_MAX_WORDS = 5
_OPERATORS = "();<>|&\n"

_SHELLS = frozenset({"bash", "sh", "zsh", "dash", "pwsh", "powershell"})
_WRAPPERS = frozenset({"env", "sudo", "time", "command", "exec", "do", "then", "if", "!", "{"})
_PREAMBLES = frozenset({"cd", "pushd", "set", "export", "source", ".", "pwd", "for", "while"})
_PRINTERS = frozenset({"echo", "printf"})
# A word after any other flag may be that flag's value.
_FLAGS_WITHOUT_VALUES = {
    "cat": r"-\w+",
    "ls": r"-[a-zA-HJ-SU-Z1]+",
    "wc": r"-\w+",
    "nl": r"-b\w",
    "git": r"--(stat|cached|staged|short|oneline|name-only|name-status|no-pager|check)",
    "rg": r"--(files|hidden)",
    "go": r"-(v|race|short)",
}
# Programs whose first operand is a pattern or a script, not a name.
_TAKES_PATTERN = frozenset({"rg", "grep", "sed", "awk", "jq"})

_ASSIGNMENT = re.compile(r"\w+=")
_PLAIN = re.compile(r"[\w./~*\\+-]+|[A-Za-z]:[\w./\\-]+")
_URL = re.compile(r"(\w[\w+]*://)(?:[^/]*@)?([\w.:\[\]-]+)(?=$|[/?#])([\w./~-]*)")
_ANNOUNCES_SECRET = re.compile(r"(secret|token|passw(or)?d|key|credentials?|login|auth)$", re.I)
_LOOKS_SECRET = re.compile(
    r"(?<![A-Za-z0-9])(?:(?:sk|pk|rk|gh[pousr]|github_pat|glpat|xox\w|npm|hf)[-_]\w|AKIA|eyJ"
    r"|(?=[A-Za-z]{0,99}\d)[A-Za-z0-9]{20})"
)


def command_label(command: str | list[str], cwd: str = "") -> str:
    """The first command that does something, as `gh pr diff 39`."""
    commands = _simple_commands(command) if isinstance(command, str) else iter([command])
    fallback = ""
    for words in commands:
        words = _without_wrappers(words)
        if not words:
            continue
        program = re.split(r"[/\\]", words[0])[-1].removesuffix(".exe")
        if program in _SHELLS and len(words) > 2 and re.fullmatch(r"-l?c|-Command", words[-2]):
            return command_label(words[-1], cwd)
        if not _is_plain(program):
            continue
        if program not in _PREAMBLES | _PRINTERS:
            return " ".join([program, *_operands(program, words[1:], cwd)][:_MAX_WORDS])
        fallback = fallback or program
    return fallback or "shell command"


def path_label(path: str, cwd: str) -> str:
    return path.removeprefix(cwd.rstrip("/") + "/") if cwd else path


def _simple_commands(script: str) -> Iterator[list[str]]:
    lexer = shlex.shlex(script[:_MAX_COMMAND_CHARACTERS], posix=True, punctuation_chars=_OPERATORS)
    lexer.whitespace, lexer.whitespace_split = " \t\r", True
    words: list[str] = []
    redirected = False
    try:
        for word in lexer:
            if not word or word.strip(_OPERATORS):
                words += [] if redirected else [word]
            elif "<<" in word:
                break  # a here-document is data
            elif "<" in word or ">" in word:
                words = words[:-1] if words[-1:] in (["1"], ["2"]) and not redirected else words
                redirected = True
            else:
                yield words
                words, redirected = [], False
    except ValueError:
        pass  # a quote that the length limit cut open
    yield words


def _without_wrappers(words: list[str]) -> list[str]:
    for position, word in enumerate(words):
        if word.startswith("-"):
            return words[position - 1 : position] if position else []
        if word not in _WRAPPERS and not _ASSIGNMENT.match(word):
            return words[position:]
    return []


def _operands(program: str, arguments: list[str], cwd: str) -> Iterator[str]:
    bare_flags = _FLAGS_WITHOUT_VALUES.get(program, "--")
    pattern_due = program in _TAKES_PATTERN and "--files" not in arguments
    value_due = False
    for word in arguments:
        if word.startswith("-"):
            value_due = "=" not in word and word != "--" and not re.fullmatch(bare_flags, word)
            continue
        if not value_due and not pattern_due:
            url = _URL.match(word)
            if url:
                yield url[1] + url[2] + ("" if _LOOKS_SECRET.search(url[3]) else url[3])
            elif _is_plain(word):
                yield path_label(word, cwd)
            if _ANNOUNCES_SECRET.search(word):
                return
        value_due = pattern_due = False


def _is_plain(word: str) -> bool:
    return len(word) <= 200 and bool(_PLAIN.fullmatch(word)) and not _LOOKS_SECRET.search(word)
