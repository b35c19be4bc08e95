"""A prompt is told apart here: one of ctxleft's commands, or words for the model."""

import shlex
from typing import NamedTuple

KEYWORD = "ctxleft"
# Each command's options say whether they take a value. None of them changes anything.
OFFERED = {
    "show": {"--all": False, "--request": True, "--baseline": True},
    "explain": {"--all": False, "--part": True, "--compaction": True},
    "timeline": {"--all": False, "--baseline": True},
    "status": {},
    "usage": {
        "--all": False,
        "--here": False,
        "--since": True,
        "--until": True,
        "--by": True,
        "--project": True,
        "--part": True,
        "--session": True,
    },
    "limits": {"--all": False, "--since": True, "--at": True},
    "advise": {
        "--all": False,
        "--here": False,
        "--since": True,
        "--until": True,
        "--project": True,
    },
    "sessions": {"--all": False, "--subagents": False, "--since": True, "--limit": True},
}
FOR_A_TERMINAL = (
    *("report", "install", "uninstall", "watch", "run", "probe", "trim", "diff"),
    *("count", "schema", "proxy", "app-server", "statusline", "notices"),
)
_ABOUT_A_SESSION = ("show", "explain", "timeline", "status")
# More bare words than a command takes make a sentence, such as "ctxleft explain this file".
_MOST_BARE_WORDS = {"diff": 2} | dict.fromkeys(
    (*_ABOUT_A_SESSION, "report", "watch", "run", "count", "schema", "notices"), 1
)
_LONGEST_COMMAND = 1_000


class TypedCommand(NamedTuple):
    arguments: tuple[str, ...]
    is_offered: bool = True
    needs_this_session: bool = False


def command_in(prompt: str) -> TypedCommand | None:
    """Returns the command, if the whole prompt is one. Only a value's case matters."""
    prompt = prompt.strip()
    if len(prompt) > _LONGEST_COMMAND or "\n" in prompt:
        return None
    if prompt.lower().split()[:1] != [KEYWORD]:
        return None
    try:
        words = shlex.split(prompt)[1:]
    except ValueError:  # A quote is left open.
        words = prompt.split()[1:]
    first = words[0].lower() if words else ""
    named = [words.pop(0).lower()] if first in (*OFFERED, *FOR_A_TERMINAL) else []
    name = named[0] if named else "show"
    known = OFFERED.get(name, {})
    arguments, options, bare, takes_value = [name], set(), [], False
    for word in words:
        if word.startswith("-"):
            option, equals, value = word.partition("=")
            options.add(option := option.lower())
            arguments.append(option + equals + value)
            takes_value = known.get(option, True) and not equals
        else:
            arguments.append(word)
            bare += [] if takes_value else [word]
            takes_value = False
    if first == "help" and len(words) == 1:
        return TypedCommand(("--help",))
    # With no command, a plain word is no session's id or path: "ctxleft crashed".
    if len(bare) > _MOST_BARE_WORDS.get(name, 0) or (not named and any(map(_is_word, bare))):
        return None
    if options & {"-h", "--help"}:
        return TypedCommand((*named, "--help"))
    if "--version" in options:
        return TypedCommand(("--version",))
    is_offered = name in OFFERED and options <= known.keys()
    return TypedCommand(tuple(arguments), is_offered, name in _ABOUT_A_SESSION and not bare)


def _is_word(text: str) -> bool:
    return not any(character.isdigit() or character == "/" for character in text)
