"""A shell command's label: its program, subcommand and plain operands.

Labels get shared and commands hold secrets, so whatever might be one is left out.
"""

import re
import shlex
from collections.abc import Iterator
from itertools import takewhile

_MAX_COMMAND_CHARACTERS = 2_000
_MAX_WORDS = 5
_MAX_WORD_CHARACTERS = 200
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
    "bash": r"-[nex]",
    "go": r"-(v|race|short)",
}
# Programs whose first operand is a pattern or a script, not a name.
_TAKES_PATTERN = frozenset({"rg", "grep", "sed", "awk", "jq"})

# What the lexer would take for the end of a command: substitutions, arrays and quoted operators.
_NOT_AN_OPERATOR = re.compile(
    r"""\$\([^()]*\)|(?<==)\([^()]*\)|`[^`]*`|(?<!\S)(?:(["'])[();<>|&]+\1|\\[();<>|&])(?!\S)"""
)
_UNKNOWN_WORD = "$_"

_ASSIGNMENT = re.compile(r"\w+=")
_PLAIN = re.compile(r"[\w./~*\\+-]+|[A-Za-z]:[\w./\\-]+")
# A path through a variable or an unusual folder still ends in a name worth showing.
_FILE_AT_END = re.compile(r"[^\s:=]*/([\w.-]+\.\w{1,5})")
_URL = re.compile(r"(\w[\w+]*://)(?:[^/?#]*@)?([\w.\[\]-]+(?::\d+)?)(?=$|[/?#])([\w./~-]*)")
_ANNOUNCES_SECRET = re.compile(r"(secret|token|passw(or)?d|key|credentials?|login|auth)$", re.I)
_LOOKS_SECRET = re.compile(
    r"(?<![A-Za-z0-9])(?:(?:sk|pk|rk|gh[pousr]|github_pat|glpat|xox\w|npm|hf)[-_]\w|AKIA|eyJ"
    r"|(?=[A-Za-z]{0,99}\d)[A-Za-z0-9]{20})"
)


def command_label(command: str | list[str], cwd: str = "") -> str:
    """The first command that does something, as `gh pr diff 39`."""
    commands = _simple_commands(command, cwd) if isinstance(command, str) else iter([command])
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
    separator = "\\" if _is_windows(cwd) else "/"
    return path.removeprefix(cwd.rstrip(separator) + separator) if cwd else path


def _is_windows(cwd: str) -> bool:
    return cwd[1:3] == ":\\" or cwd.startswith("\\\\")


def _simple_commands(script: str, cwd: str) -> Iterator[list[str]]:
    script, found = script[:_MAX_COMMAND_CHARACTERS].replace("\\\n", ""), 1
    while found:
        script, found = _NOT_AN_OPERATOR.subn(_UNKNOWN_WORD, script)
    # The lexer lets a comment swallow the end of its line, so each line ends twice.
    script = script.partition("$(")[0].replace("\n", "\n\n")
    lexer = shlex.shlex(script, posix=True, punctuation_chars=_OPERATORS)
    lexer.whitespace, lexer.whitespace_split = " \t\r", True
    if _is_windows(cwd):
        lexer.escape = ""  # in PowerShell a backslash is part of a path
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
    if _ANNOUNCES_SECRET.search(program):
        return
    if program == "find":  # its paths come first, and the rest is an expression
        arguments = list(takewhile(lambda word: not word.startswith("-"), arguments))
    bare_flags = _FLAGS_WITHOUT_VALUES.get(program, "--")
    pattern_due = program in _TAKES_PATTERN and "--files" not in arguments
    value_due = False
    for word in arguments:
        if word.startswith("-"):
            value_due = "=" not in word and word != "--" and not re.fullmatch(bare_flags, word)
            continue
        if not value_due and not pattern_due:
            if url := _url_label(word):
                yield url
            elif _is_plain(word):
                yield path_label(word, cwd)
            elif (file := _FILE_AT_END.fullmatch(word)) and _is_plain(file[1]):
                yield f"…/{file[1]}"
            if _ANNOUNCES_SECRET.search(word):
                return
        value_due = pattern_due = False


def _url_label(word: str) -> str | None:
    url = _URL.match(word)
    # A password with a slash in it can make the credentials pass for a host, port and path.
    if url is None or (":" in url[2] and "@" in word[url.end() :]):
        return None
    label = url[1] + url[2] + ("" if _LOOKS_SECRET.search(url[3]) else url[3])
    return label[:_MAX_WORD_CHARACTERS]


def _is_plain(word: str) -> bool:
    is_short = len(word) <= _MAX_WORD_CHARACTERS
    return is_short and bool(_PLAIN.fullmatch(word)) and not _LOOKS_SECRET.search(word)
