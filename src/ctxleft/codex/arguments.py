"""Reads as much of Codex's command line as decides where requests go. As of 0.177.3."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from ctxleft.codex.config import Table, load_config

_LONG_NAMES = {
    "-a": "--ask-for-approval",
    "-c": "--config",
    "-C": "--cd",
    "-i": "--image",
    "-m": "--model",
    "-o": "--output-last-message",
    "-p": "--profile",
    "-s": "--sandbox",
}
_TAKE_A_VALUE = {
    *_LONG_NAMES.values(),
    *("--add-dir", "--color", "--disable", "--enable", "--env", "--listen", "--local-provider"),
    *("--output-schema", "--remote", "--remote-auth-token-env", "--thread-source"),
}


@dataclass
class Arguments:
    words: Sequence[str]
    operands: list[str] = field(default_factory=list)
    """These come before any `--`: the subcommands, then perhaps a prompt."""
    options: dict[str, str] = field(default_factory=dict)
    """Each option has its last value, under its long name. A flag's value is empty."""
    overrides: list[str] = field(default_factory=list)
    """These are all the values of `-c`."""
    after_overrides: int = 0
    """At this place in `words`, one more `-c` outranks the others without displacing them."""

    @property
    def first_operand(self) -> str:
        return self.operands[0] if self.operands else ""

    def config(self) -> Table:
        """Leaves out a project's own files, since Codex lets none say where requests go."""
        profile, ignore_user = self.options.get("--profile"), "--ignore-user-config" in self.options
        return load_config(None, profile, self.overrides, ignore_user=ignore_user)


def read_arguments(words: Sequence[str]) -> Arguments:
    arguments = Arguments(words)
    place = 0
    while place < len(words) and (word := words[place]) != "--":
        place += 1
        if word == "-" or not word.startswith("-"):
            arguments.operands.append(word)
            continue
        name, value = _split_option(word)
        if value is None and name in _TAKE_A_VALUE and place < len(words):
            value = words[place]
            place += 1
        arguments.options[name] = value or ""
        if name == "--config" and value is not None:
            arguments.overrides.append(value)
            arguments.after_overrides = place
    return arguments


def _split_option(word: str) -> tuple[str, str | None]:
    if word.startswith("--"):
        name, equals, value = word.partition("=")
        return name, value if equals else None
    return _LONG_NAMES.get(word[:2], word[:2]), word[2:].removeprefix("=") or None
