"""Only the harmless words of a program's arguments are picked out. The rest are left out."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import takewhile

from ctxleft.naming import programs
from ctxleft.naming.programs import FileProgram
from ctxleft.naming.words import HIDDEN, looks_like_key

Words = Sequence[str]

_PROGRAM = re.compile(r"[A-Za-z_][\w.+-]{0,39}|[.:\[]", re.ASCII)
_SUFFIX = re.compile(r"(?:\.exe|\.cmd|@latest|@\d[\d.]*)$")
_SED_SCRIPT = re.compile(r"[sy]([^\w.]).*\1.*\1|/.*/[a-z]$")
_ASSIGNMENT = re.compile(r"\w+=")
_DURATION = re.compile(r"[\d.]+[smh]?")
_TASK_PART = re.compile(r"[a-z]{1,12}")


@lru_cache(256)
def program_of(word: str) -> str | None:
    name = word.replace("\\", "/").rpartition("/")[2]
    name = _SUFFIX.sub("", name)
    is_key = looks_like_key(name) or ("." not in name and looks_like_key(word) and name != word)
    return name if _PROGRAM.fullmatch(name) and (is_known(name) or not is_key) else None


def is_known(program: str) -> bool:
    tables = (programs.FILE_PROGRAMS, programs.SUBCOMMAND_DEPTH, programs.ACTIVITIES)
    return program in programs.INTERPRETERS or any(program.lower() in table for table in tables)


def unwrapped(words: Words) -> Words:
    """Returns the command that `env`, `sudo`, `uv run` and their like would run."""
    while words:
        head = (program_of(words[0]) or "", *words[1:2])
        if head in programs.DASHED_WRAPPERS and "--" in words:
            inner = words[words.index("--") + 1 :]
        elif wrapper := next((w for w in (head, head[:1]) if w in programs.WRAPPERS), None):
            inner = _after_options(words[len(wrapper) :], programs.WRAPPERS[wrapper])
        elif head[0].startswith("python") and head[1:] == ("-m",):
            inner = words[2:]
        else:
            break
        if not inner:
            break
        words = inner
    return words


def _after_options(words: Words, valued_flags: frozenset[str]) -> Words:
    for position, word in enumerate(words):
        if position and words[position - 1] in valued_flags:
            continue
        if not word.startswith("-"):
            if not (_ASSIGNMENT.match(word) or _DURATION.fullmatch(word)):
                return words[position:]
        elif not (word in valued_flags or word in programs.WRAPPER_SWITCHES or "=" in word):
            break  # The next word may be this flag's value, and not a program.
    return ()


def inline_script(program: str, arguments: Words) -> str | None:
    """Returns the script that `bash -lc` or `pwsh -Command` is given."""
    for position, word in enumerate(arguments[:-1]):
        if program in programs.SHELLS and re.fullmatch(r"-[a-z]*c", word):
            return arguments[position + 1]
        if program in programs.POWERSHELLS and word.lower() in ("-c", "-command"):
            return " ".join(arguments[position + 1 :])
    return None


def file_operands(program: str, arguments: Words) -> list[str]:
    """Returns the operands that are certainly paths, and no pattern, script or flag's value."""
    if program == "find":  # The paths come first, and the rest is an expression.
        return list(takewhile(lambda word: not word.startswith(("-", "(", "!")), arguments))
    syntax = programs.FILE_PROGRAMS[program]
    if program == "fd":
        arguments = list(takewhile(lambda word: word not in ("-x", "-X"), arguments))
    operands, flags = _operands_and_flags(syntax, arguments)
    if program == "sed":  # BSD's `-i` takes a suffix, which may be empty
        operands = [word for word in operands if word]
    if syntax.takes_pattern and "--files" not in flags and syntax.pattern_flags.isdisjoint(flags):
        # An unknown first word may stand for flags, and then the pattern is the second.
        operands = operands[2 if operands[:1] == [HIDDEN] else 1 :]
    if syntax.is_cmdlet:
        named = [value for flag, value in flags.items() if flag in programs.PATH_FLAGS]
        operands = [path for paths in named + operands for path in paths.split(",")]
    elif program == "sed":
        operands = [word for word in operands if not _SED_SCRIPT.match(word)]
    return [word for word in operands if word not in ("", "-")]


def _operands_and_flags(syntax: FileProgram, arguments: Words) -> tuple[list[str], dict[str, str]]:
    operands: list[str] = []
    flags: dict[str, str] = {}
    awaiting: list[str] = []
    words = iter(takewhile(lambda word: word not in programs.FINAL_FLAGS, arguments))
    for word in words:
        if word == "--":
            operands += words
        elif word.startswith("-") and word != "-":
            flag, value_count = _flag_of(syntax, word)
            flags[flag], awaiting = "", [flag] * value_count
        elif awaiting:
            flags[awaiting.pop()] = word
        else:
            operands.append(word)
    return operands, flags


def _flag_of(syntax: FileProgram, word: str) -> tuple[str, int]:
    """Returns the flag that a word ends in, and how many of the next words may be its values."""
    if syntax.is_cmdlet or word.startswith("--"):
        flag, equals, _ = word.lower().partition("=")
        if equals or flag in programs.LONG_SWITCHES:
            return flag, 0
        return flag, 2 if flag in programs.TWO_VALUE_FLAGS else 1
    rest = word[1:].lstrip(syntax.switches)
    return f"-{rest[:1]}", int(len(rest) == 1)


def subcommand_of(program: str, arguments: Words) -> tuple[list[str], Words]:
    """Returns a known program's subcommand or task, and the arguments after it."""
    found: list[str] = []
    position = 0
    while position < len(arguments) and len(found) < programs.SUBCOMMAND_DEPTH.get(program, 0):
        word = arguments[position]
        if word in programs.SUBCOMMANDS or (program in programs.TASK_RUNNERS and _is_task(word)):
            found.append(word)
        elif word in programs.GLOBAL_FLAGS:
            position += 1
        elif not word.startswith(("-", "+")) or found[-1:] not in ([], ["run"]):
            break
        position += 1
    return found, arguments[position:]


def task_parts(word: str) -> list[str]:
    return re.split(r"[:_-]", word)


def _is_task(word: str) -> bool:
    """A task such as `test:unit` begins with a known word, and goes on in plain ones."""
    first, *others = task_parts(word)
    is_plain = all(part in programs.SUBCOMMANDS or _TASK_PART.fullmatch(part) for part in others)
    return first in programs.SUBCOMMANDS and is_plain and len(others) < 4


def github_subject(subcommand: Words, arguments: Words) -> Iterator[str]:
    """Returns the known words of an API's route, or the flag that asks for a run's log."""
    if subcommand[:1] == ["api"]:
        route = next((word for word in arguments if word.lstrip("/").startswith("repos/")), "")
        steps = route.partition("?")[0].lstrip("/").split("/")[3:]
        if known := [step for step in steps[:5] if step in programs.SUBCOMMANDS]:
            yield "/".join(known)
    elif subcommand == ["run", "view"]:
        yield from (flag for flag in ("--log", "--log-failed") if flag in arguments)
