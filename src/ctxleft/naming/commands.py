"""A shell command is named for what it does, in words that are known to be harmless.

Labels get stored and shared, and commands hold secrets. So a name is made only of the program, a
known subcommand or task, the paths that it reads and a URL's host.
"""

import re
import zlib
from collections.abc import Iterator

import msgspec
from msgspec.structs import replace

from ctxleft.naming import operands, programs, shell
from ctxleft.naming.operands import Words
from ctxleft.naming.secrets import is_windows, resolved, safe_host, safe_path
from ctxleft.naming.shell import Pipeline, Stage
from ctxleft.naming.words import HIDDEN
from ctxleft.window.parts import Activity

_MAX_NESTED_SHELLS = 3
_MAX_WORDS = 200
_MAX_NAMED_PATHS = 3

_LINE_RANGE = re.compile(r"(\d{1,9})(?:,(\d{1,9}))?p")
_LINE_COUNT = re.compile(
    r"(?<!\S)(?:-n ?|(?<!-n )-|-(?:first|last|totalcount|tail) )(\d{1,9})(?!\S)", re.IGNORECASE
)
_FILE_IN_COMMIT = re.compile(r"\w[\w./~^-]*:(\S+)")
_UNKNOWN_FILE = re.compile(rf"{HIDDEN}[^/\\]*$")
_CONVERSION = re.compile(r"%-?\d*[sd]")


class Command(msgspec.Struct, frozen=True):
    """A command is one pipeline that can print something. All its text is safe to store."""

    name: str
    activity: Activity = Activity.OTHER
    files: tuple[str, ...] = ()
    """The command reads or edits these files, which are named from the session's directory."""
    max_lines: int | None = None
    """The command prints at most so many lines, as `sed -n 1,80p` and `| head -80` do."""
    separator: int | None = None
    """An `echo` keeps a checksum of the line that it prints. Ask `prints`."""

    def prints(self, line: str) -> bool:
        """Says whether the command is an `echo` or a `printf` that opens with `line`."""
        return self.separator == _checksum(line)


UNNAMED = Command("shell command")
"""The name stands for a syntax error, or for the rest of a script past a limit."""


def read_commands(
    command: str | list[str], cwd: str, workdir: str = "", shell_path: str = ""
) -> list[Command]:
    """Returns the pipelines that a command prints with, in order. There is at least one.

    `cwd` is the session's directory, and `workdir` is where the command runs, if that differs.
    """
    reader = _Reader(cwd, resolved(workdir or ".", cwd))
    if isinstance(command, str):
        asked = operands.program_of(shell_path.lower()) or ""
        powershell = asked in programs.POWERSHELLS or (
            is_windows(cwd) and asked not in programs.SHELLS
        )
        found = list(reader.script(command, powershell=powershell, depth=0))
    else:
        words = tuple(word[: shell.MAX_CHARACTERS] for word in command)
        found = list(reader.pipeline(Pipeline((Stage(words),)), depth=0)) if words else []
    return found or [reader.first_silent or UNNAMED]


class _Reader:
    """The reader follows a script from one directory to the next."""

    def __init__(self, cwd: str, directory: str) -> None:
        self._cwd = cwd
        self._start = self._directory = directory
        self.first_silent: Command | None = None

    def script(self, text: str, *, powershell: bool, depth: int) -> Iterator[Command]:
        pipelines, is_whole = shell.parse(text, powershell=powershell)
        names_captured = _only_echoes(pipelines)
        for pipeline in pipelines:
            if not pipeline.is_captured:
                yield from self.pipeline(pipeline, depth)
            elif names_captured:
                yield from (Command(c.name, c.activity) for c in self.pipeline(pipeline, depth))
        if not is_whole:
            yield UNNAMED

    def pipeline(self, pipeline: Pipeline, depth: int) -> Iterator[Command]:
        self._directory = self._start
        for folder in pipeline.folders:
            self._directory = resolved(folder, self._directory)
        stages = [operands.unwrapped(stage.words[:_MAX_WORDS]) for stage in pipeline.stages]
        names = [operands.program_of(words[0]) or "" for words in stages]
        # What `echo` feeds to a program is that program's input, not the output.
        first = 1 if names[0].lower() in programs.PRINTERS and len(names) > 1 else 0
        program, arguments = names[first], stages[first][1:]
        kind = program.lower()
        written = pipeline.stages[-1].writes
        if not program:
            yield UNNAMED
        elif script := operands.inline_script(kind, arguments):
            if depth < _MAX_NESTED_SHELLS:
                inner = _Reader(self._cwd, self._directory)
                powershell = kind in programs.POWERSHELLS
                yield from inner.script(script, powershell=powershell, depth=depth + 1)
                self.first_silent = self.first_silent or inner.first_silent
            else:
                yield UNNAMED
        elif written and kind in programs.PRINTERS | {"cat"}:
            files = self._paths([written]) if written != "/dev/null" else ()
            self._note_silent(Command(_name([program], files), Activity.EDITS, files))
        elif kind in programs.SILENT:
            self._note_silent(Command(program))
        elif kind in programs.PRINTERS:
            yield _printer(program, arguments) if pipeline.runs_once else Command(program)
        else:
            command = self._command(program, arguments, pipeline.stages[first].reads)
            if written:  # Only its errors are printed.
                yield replace(command, files=())
            else:
                limit = _line_limit(names[first:], stages[first:], len(command.files))
                yield replace(command, max_lines=limit if pipeline.runs_once else None)

    def _note_silent(self, command: Command) -> None:
        if self.first_silent is None or (command.files and not self.first_silent.files):
            self.first_silent = command

    def _command(self, program: str, arguments: Words, fed: str | None) -> Command:
        if program.lower() in programs.FILE_PROGRAMS:
            return self._file_command(program, arguments, fed)
        subcommand, rest = operands.subcommand_of(program, arguments)
        words = [program, *subcommand]
        activity = _activity(program, subcommand)
        if program == "git" and subcommand:
            return self._git_command(words, activity, rest)
        if program == "gh":
            words += operands.github_subject(subcommand, rest)
        elif activity is not Activity.TESTS_AND_BUILDS and (
            script := self._script_run(program, rest)
        ):
            words.append(script)
        elif host := next(filter(None, map(safe_host, arguments)), None):
            words.append(host)
        words += [flag for flag in ("--help", "--version") if flag in arguments]
        return Command(" ".join(words), activity)

    def _file_command(self, program: str, arguments: Words, fed: str | None) -> Command:
        syntax = programs.FILE_PROGRAMS[program.lower()]
        written = operands.file_operands(program.lower(), arguments) or ([fed] if fed else [])
        if syntax.lists_folders:
            places = self._paths(written or ["."])
            is_one_file = len(written) == len(places) == 1 and _is_file(places[0])
            return Command(_name([program], places), syntax.activity, places if is_one_file else ())
        paths = self._paths(written)
        edits = program == "sed" and any(w.startswith(("-i", "--in-place")) for w in arguments)
        activity = Activity.EDITS if edits else syntax.activity
        # A file that cannot be named must not have its output charged to the others.
        are_known = len(paths) == len(set(written)) and not any(map(_UNKNOWN_FILE.search, paths))
        files = paths if are_known else ()
        return Command(_name([program], paths), activity, files)

    def _git_command(self, words: list[str], activity: Activity, arguments: Words) -> Command:
        if words[1] == "grep":
            written = operands.file_operands("grep", arguments)
            return Command(_name(words, self._paths(written)), activity)
        if words[1] not in ("diff", "show", "log", "blame", "ls-files"):
            return Command(" ".join(words), activity)
        if "--" in arguments:
            written = list(arguments[arguments.index("--") + 1 :])
        elif words[1] == "show" and (stored := _FILE_IN_COMMIT.fullmatch(" ".join(arguments))):
            written, activity = [stored[1]], Activity.READING
        else:
            written = []
        if words[1] == "log" and {"-p", "--patch"} & set(arguments):
            activity = Activity.DIFFS
        paths = self._paths(written)
        are_files = len(paths) == len(written) and all(map(_is_file, paths))
        return Command(_name(words, paths), activity, paths if are_files else ())

    def _script_run(self, program: str, arguments: Words) -> str | None:
        """Returns the script that an interpreter is given, or the folder that `go run` is."""
        is_interpreter = program.rstrip("0123456789.") in programs.INTERPRETERS
        first = arguments[0] if arguments else ""
        is_package = program == "go" and first.startswith("./") and first != "./..."
        if is_package or (is_interpreter and first.endswith(programs.SCRIPT_SUFFIXES)):
            return next(iter(self._paths(arguments[:1])), None)
        return None

    def _paths(self, written: Words) -> tuple[str, ...]:
        paths = [resolved(path, self._directory) for path in written if "://" not in path]
        return tuple(dict.fromkeys(filter(None, (safe_path(path, self._cwd) for path in paths))))


def _only_echoes(pipelines: list[Pipeline]) -> bool:
    """Such a script is named for what filled its variables, as in `s=$(gh run view); echo $s`."""
    shown = [pipeline.stages[0].words for pipeline in pipelines if not pipeline.is_captured]
    others = {words[0] for words in shown} - programs.PRINTERS - programs.SILENT - {"sleep"}
    return not others and any(
        words[0] in programs.PRINTERS and HIDDEN in "".join(words) for words in shown
    )


def _name(words: Words, paths: Words) -> str:
    others = len(paths) - _MAX_NAMED_PATHS
    return " ".join(
        [*words, *paths[:_MAX_NAMED_PATHS], *([f"and {others} more"] if others > 0 else [])]
    )


def _is_file(path: str) -> bool:
    return bool(re.search(r"\w\.[A-Za-z]\w{0,5}$", path)) and "*" not in path


def _activity(program: str, subcommand: Words) -> Activity:
    if known := programs.SUBCOMMAND_ACTIVITIES.get((program, *subcommand)):
        return known
    if program == "gh":
        return Activity.OTHER
    if any(part in programs.CHECKS for word in subcommand for part in operands.task_parts(word)):
        return Activity.TESTS_AND_BUILDS
    return programs.ACTIVITIES.get(program.lower(), Activity.OTHER)


def _printer(program: str, arguments: Words) -> Command:
    if program == "printf":
        template, *values = [word for word in arguments if word != "--"] or [""]
        remaining = iter(values)
        text = _CONVERSION.sub(lambda _: next(remaining, ""), template).replace("\\n", "\n")
    elif arguments and arguments[0] == "-e":
        text = " ".join(arguments[1:]).replace("\\n", "\n")
    else:
        text = " ".join(arguments)
    line = text.strip().partition("\n")[0]
    return Command(program, separator=_checksum(line) if line and HIDDEN not in line else None)


def _checksum(line: str) -> int:
    """Twenty bits tell a separator from its neighbours, and are too few to give a secret away."""
    return zlib.crc32(line.strip().encode(errors="replace")) & 0xFFFFF


def _line_limit(names: Words, stages: list[Words], file_count: int) -> int | None:
    limit = None
    for program, (_, *arguments) in zip(names, stages, strict=True):
        own = _own_line_limit(program.lower(), arguments)
        if own is not None and (file_count < 2 or program == "sed"):
            limit = own if limit is None else min(limit, own)
        elif program not in programs.LINE_FILTERS:
            limit = None
        file_count = 0
    return limit


def _own_line_limit(program: str, arguments: Words) -> int | None:
    if program == "pwd":
        return 1
    if program == "sed" and len(arguments) > 1 and arguments[0] == "-n" and "-e" not in arguments:
        ranges = [_LINE_RANGE.fullmatch(part.strip()) for part in arguments[1].split(";")]
        if all(ranges):
            return sum(max(int(r[2] or r[1]) - int(r[1]), 0) + 1 for r in ranges if r)
    elif program in ("head", "tail", "select-object", "select", "get-content"):
        count = _LINE_COUNT.search(" ".join(arguments))
        return int(count[1]) if count else None
    return None
