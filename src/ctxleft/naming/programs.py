"""The tables say what each program is for, and which of its words are harmless."""

import msgspec
from msgspec.structs import replace

from ctxleft.window.parts import Activity


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


class FileProgram(msgspec.Struct, frozen=True):
    """A file program's operands are files or folders."""

    activity: Activity
    switches: str = ""
    """A switch is a letter that takes no value. The word after any other flag may be its value."""
    takes_pattern: bool = False
    """The first operand is a pattern or a script, unless a flag gives that."""
    lists_folders: bool = False
    pattern_flags: frozenset[str] = _set("-e -f --regexp --expression --file --from-file -pattern")
    is_cmdlet: bool = False
    """PowerShell's flags are whole words in any case, and commas divide its paths."""


_READER = FileProgram(Activity.READING, "AbeEnstTuv")
_GREP = FileProgram(Activity.SEARCHING, "abcEFGhHiIlLnoPqrRsUvwxzZ", True, True)
_AWK = FileProgram(Activity.READING, "", True)
_LISTER = FileProgram(Activity.SEARCHING, "1aAdFGhilprRsStux", lists_folders=True)

FILE_PROGRAMS = {
    **dict.fromkeys(_set("cat bat tac less more zcat strings"), _READER),
    **dict.fromkeys(_set("get-content gc"), FileProgram(Activity.READING, is_cmdlet=True)),
    **dict.fromkeys(_set("select-string sls"), replace(_GREP, is_cmdlet=True)),
    **dict.fromkeys(_set("get-childitem gci dir"), replace(_LISTER, is_cmdlet=True)),
    **dict.fromkeys(_set("head tail"), FileProgram(Activity.READING, "fFqv0123456789")),
    **dict.fromkeys(_set("grep egrep fgrep zgrep"), _GREP),
    **dict.fromkeys(_set("awk gawk"), _AWK),
    **dict.fromkeys(_set("ls tree du find"), _LISTER),
    **dict.fromkeys(_set("ag ack"), replace(_GREP, switches="ilnw", pattern_flags=_set(""))),
    "rg": replace(_GREP, switches="0abcFhHiIlLnNopPqsSuUvwxz"),
    "fd": replace(_GREP, switches="0aFgHiIlLpsu", pattern_flags=_set("")),
    "jq": FileProgram(Activity.READING, "acCejMnrRsS", True),
    "nl": FileProgram(Activity.READING, "p"),
    "sed": FileProgram(Activity.READING, "nErsuzi", True),
    "wc": FileProgram(Activity.SEARCHING, "clLmw", lists_folders=True),
    "diff": FileProgram(Activity.DIFFS, "abBiNqruwy", lists_folders=True),
}
LONG_SWITCHES = _set(
    """--files --hidden --no-ignore --line-number --no-heading --fixed-strings --ignore-case --count
    --files-with-matches --multiline --pcre2 --smart-case --recursive --raw-output --quiet --follow
    --only-matching --no-messages --text --cached --word-regexp --extended-regexp --in-place
    -raw -recurse -force -file -directory -name -simplematch -casesensitive -allmatches -list"""
)
TWO_VALUE_FLAGS = _set("--arg --argjson --slurpfile --rawfile")
# What follows one of these is another command, or data.
FINAL_FLAGS = _set("--args --jsonargs --exec --exec-batch")
PATH_FLAGS = _set("-path -literalpath")

SHELLS = _set("bash sh zsh dash")
POWERSHELLS = _set("pwsh powershell")
INTERPRETERS = SHELLS | POWERSHELLS | _set("python node bun deno ruby perl php tsx")
SCRIPT_SUFFIXES = tuple(".py .js .mjs .cjs .ts .sh .ps1 .rb .pl .php".split())
PRINTERS = _set("echo print printf write-output write-host")
SILENT = _set(
    """set export unset source . : true false test [ exit return break continue trap shift read wait
    local mkdir touch chmod rm rmdir cp mv ln shopt umask"""
)
# A filter passes on some of the lines that it is fed, and adds none.
LINE_FILTERS = _set("head tail nl cat sort uniq cut tee")

# An everyday program's arguments hold no credentials, though they are no part of a name.
EVERYDAY = (
    PRINTERS
    | LINE_FILTERS
    | _set(
        """ps pgrep tr which type command stat file tar gofmt column mkdir touch chmod rm cp mv ln
        test [ select-object select where-object sort-object measure-object"""
    )
)

# Each wrapper runs the command that follows it. Its flags listed here take a value.
WRAPPERS: dict[tuple[str, ...], frozenset[str]] = {
    ("env",): _set("-u -C"),
    ("sudo",): _set("-u -g"),
    ("timeout",): _set("-k -s"),
    ("xargs",): _set("-I -n -P -L -d"),
    ("nice",): _set("-n"),
    ("npx",): _set("-p --package"),
    ("uvx",): _set("--from --with --python"),
    ("uv", "run"): _set("--with --python --project --directory --extra --group"),
    **{(name,): _set("") for name in _set("time command exec nohup bunx stdbuf rtk")},
    **{(name, "run"): _set("") for name in _set("poetry pipenv pdm")},
    **{(name, "exec"): _set("") for name in _set("pnpm npm yarn bundle")},
}
WRAPPER_SWITCHES = _set("-0 -r -i -E -H -y -q --yes --no-install --frozen --locked --quiet --")
# Each of these runs the command that follows `--`.
DASHED_WRAPPERS = frozenset({("mise", "x"), ("mise", "exec"), ("op", "run"), ("doppler", "run")})

# How many words of subcommand each program has.
SUBCOMMAND_DEPTH = {
    **dict.fromkeys(
        _set(
            """git cargo go make just task rake gradle gradlew mvn dotnet swift pip brew apt apt-get
            ruff hk terraform helm rustup bazel cmake composer mix flutter systemctl codex biome
            golangci-lint playwright vitest turbo nx tmux"""
        ),
        1,
    ),
    **dict.fromkeys(
        _set("gh glab npm pnpm yarn bun deno mise uv docker podman kubectl aws gcloud az"), 2
    ),
}
TASK_RUNNERS = _set("make just task rake gradle gradlew npm pnpm yarn bun deno mise turbo nx")
# A global flag comes before a subcommand and takes a value.
GLOBAL_FLAGS = _set("-C -c -R --repo --cwd --filter --prefix --dir --git-dir -n --namespace")
CHECKS = _set(
    """test tests build check lint clippy vet typecheck ci bench nextest e2e compile verify validate
    coverage fmt format"""
)
SUBCOMMANDS = CHECKS | _set(
    """add all am api apply archive auth bisect blame branch cache cat-file checkout checks
    cherry-pick clean clone close code comment commit commits compose config configure cp create
    delete deploy deps describe dev diff diff-tree doc docs doctor down download edit env exec fetch
    fix for-each-ref gen generate get grep help image images info init inspect install integration
    issue issues job jobs list lock log login logs ls ls-files ls-remote ls-tree merge merge-base
    metadata mod mv outdated pack package plan pods pr prs ps publish pull pulls push range-diff
    ready rebase reflog release releases remote remove render repo rerun reset restore rev-list
    rev-parse revert review reviews rm run runs schema search serve setup shortlog show show-ref
    smoke start stash status submodule switch sync tag tasks tidy tool tree unit up update upgrade
    version view watch why workflow worktree comments contents graphql actions check-runs files"""
)
CREDENTIAL_SUBCOMMANDS = _set("config configure login auth secret secrets set adduser send-keys")
CHECKERS = _set(
    """pytest tox nox unittest jest vitest mocha playwright tsc eslint biome prettier ruff mypy
    pyright golangci-lint shellcheck rustc gcc g++ clang javac make ninja cmake ctest gradle gradlew
    mvn msbuild xcodebuild rspec phpunit invoke-pester"""
)
ACTIVITIES = {
    **dict.fromkeys(_set("sleep start-sleep watch"), Activity.WAITING),
    **dict.fromkeys(_set("apply_patch patch set-content add-content"), Activity.EDITS),
    **dict.fromkeys(CHECKERS, Activity.TESTS_AND_BUILDS),
}
SUBCOMMAND_ACTIVITIES: dict[tuple[str, ...], Activity] = {
    **{("git", name): Activity.DIFFS for name in _set("diff show range-diff diff-tree")},
    **{("git", name): Activity.SEARCHING for name in _set("grep ls-files ls-tree")},
    ("git", "blame"): Activity.READING,
    ("git", "apply"): Activity.EDITS,
    ("gh", "pr", "diff"): Activity.DIFFS,
    ("gh", "pr", "checks"): Activity.WAITING,
    ("gh", "run", "watch"): Activity.WAITING,
}
