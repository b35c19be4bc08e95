"""Makes Codex see a project as a new user would, wherever it is checked out and whoever asks."""

import html
import os
import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import tomlkit

from ctxleft.codex.config import load_config
from ctxleft.codex.home import project_folders
from ctxleft.tokens.pieces import Json, list_of, object_of, text_of

# A personal variable carries a user's login, or leads back to their files.
_PERSONAL_VARIABLES = ("CODEX_", "OPENAI_", "XDG_", "TMPDIR")
_TEXTS_WITH_PATHS = ("<environment_context>", "<permissions instructions>", "<skills_instructions>")
_USUAL_ENVIRONMENT = {"shell": "bash", "current_date": "2026-01-01", "timezone": "Etc/UTC"}
_AGENTS_MD_HEADING = re.compile(r"\A(# AGENTS\.md instructions for ).*")


@dataclass(frozen=True)
class NewUser:
    home: Path
    root: Path
    """The new user trusts the project's root."""

    def overrides(self) -> list[str]:
        """The overrides outrank a project's config, which could name other programs and places."""
        return [
            "features.plugins=false",
            "features.shell_snapshot=false",
            "cli_auth_credentials_store=file",
            "mcp_oauth_credentials_store=file",
            f"sqlite_home={self.home / '.codex'}",
            f"log_dir={self.home / '.codex' / 'log'}",
        ]

    def standardise(self, body: Json) -> None:
        """Gives a request the same paths, shell, date and time zone on every machine."""
        for item in list_of(body.get("input")):
            for piece in map(object_of, list_of(object_of(item).get("content"))):
                if text := text_of(piece.get("text")):
                    piece["text"] = self._standard(text)

    def _standard(self, text: str) -> str:
        if not text.lstrip().startswith(_TEXTS_WITH_PATHS):
            # The heading must still lead to the files, by which their parts are named.
            return _AGENTS_MD_HEADING.sub(r"\1.", text)
        for tag, usual in _USUAL_ENVIRONMENT.items():
            text = re.sub(f"<{tag}>[^<]*</{tag}>", f"<{tag}>{usual}</{tag}>", text)
        for path, usual in ((self.home, "/home/user"), (self.root, "/project")):
            in_xml = html.escape(str(path)).replace("&#x27;", "&apos;")
            spellings = "|".join(map(re.escape, (str(path), path.as_posix(), in_xml)))
            text = re.sub(rf"(?<=[`> ])(?:{spellings})(?=[`</\\])", usual, text)
        return text


@contextmanager
def as_new_user() -> Iterator[NewUser]:
    """Changes this process's environment, so that our reading of the config agrees with Codex's."""
    before = dict(os.environ)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        user = NewUser(Path(scratch).resolve(), project_folders(Path.cwd())[0])
        codex_home = user.home / ".codex"
        codex_home.mkdir()
        # Codex reads a project's config only where it is trusted.
        trust = {"projects": {str(user.root): {"trust_level": "trusted"}}}
        (codex_home / "config.toml").write_text(tomlkit.dumps(trust), encoding="utf-8")
        kept = {k: v for k, v in before.items() if not k.startswith(_PERSONAL_VARIABLES)}
        homes = {"HOME": user.home, "USERPROFILE": user.home, "CODEX_HOME": codex_home}
        try:
            _set_environment(kept | {name: str(path) for name, path in homes.items()})
            yield user
        finally:
            _set_environment(before)


def _set_environment(variables: Mapping[str, str]) -> None:
    for name in os.environ.keys() - variables.keys():
        del os.environ[name]
    os.environ.update(variables)


def configured_servers(overrides: tuple[str, ...]) -> list[str]:
    """Reads the files, since even `codex mcp list` may contact a server."""
    servers = object_of(load_config(Path.cwd(), overrides=overrides).get("mcp_servers"))
    return [name for name, each in servers.items() if object_of(each).get("enabled") is not False]


def switching_off(servers: list[str]) -> str:
    """Returns one override. It is a table, since Codex cuts a key at every dot."""
    names = (tomlkit.string(name).as_string() for name in servers)
    return "mcp_servers={" + ",".join(f"{name}={{enabled=false}}" for name in names) + "}"
