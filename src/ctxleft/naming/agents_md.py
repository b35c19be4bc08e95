"""Codex joins AGENTS.md files into one text, and this module tells them apart again.

Sizes are always those of the text sent. Codex marks only where the global file ends, so the
project's files are told apart by comparing that text with the ones on disk.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from ctxleft.codex import kinds
from ctxleft.codex.config import load_config, root_markers
from ctxleft.codex.home import project_folders
from ctxleft.codex.messages import skill_list_source
from ctxleft.errors import CtxleftError
from ctxleft.window.itemiser import Label
from ctxleft.window.parts import GLOBAL_AGENTS_MD, NamedBy, Source

_OPENING = re.compile(
    r"\s*(?:# AGENTS\.md instructions(?: for (?P<directory>[^\n]*+))?\s*<INSTRUCTIONS>\n?"
    r"|<user_instructions>\s*)"
)
_CLOSING = re.compile(r"\n?(?:</INSTRUCTIONS>|</user_instructions>)?\s{0,9}\Z")
_LONGEST_CLOSING = 30
_GLOBAL_ENDS = "\n\n--- project-doc ---\n\n"
_BETWEEN_FILES = "\n\n"
_SKILLS_BEGIN = re.compile(r"^## Skills\n(?=.*\n### Available skills)", re.MULTILINE)  # 0.80
_NAMES_BY_PRECEDENCE = ("AGENTS.override.md", "AGENTS.md")
_DEFAULT_BUDGET_BYTES = 32 * 1024
_MAX_FILE_BYTES = 1024 * 1024


def label_agents_md(text: str) -> Label:
    # The first section takes the wrapper, as the piece's own source.
    (first, _), *others = split_agents_md(text) or [(_file("AGENTS.md"), "")]
    return Label(first, others)


def split_agents_md(text: str) -> list[tuple[Source, str]]:
    """Returns what was sent of each file, and the list of skills that old versions append."""
    opening = _OPENING.match(text)
    if opening is None:
        return []
    body, directory = text[opening.end() :], opening["directory"]
    body = body[:-_LONGEST_CLOSING] + _CLOSING.sub("", body[-_LONGEST_CLOSING:], 1)
    sections: list[tuple[Source, str]] = []
    if skills := _SKILLS_BEGIN.search(body):
        body, listing = body[: skills.start()].removesuffix(_BETWEEN_FILES), body[skills.start() :]
        sections.append((skill_list_source(listing), listing))
    global_text, _, project_text = body.rpartition(_GLOBAL_ENDS)
    if not directory and not global_text and text.lstrip().startswith("#"):
        global_text, project_text = project_text, ""
    files = [(_file(GLOBAL_AGENTS_MD), global_text)] if global_text else []
    files += _project_files(project_text, directory)
    return files + sections


def _file(name: str, *, truncated: bool = False) -> Source:
    named_by = NamedBy.PROJECT if "/" in name else NamedBy.CODEX
    source = kinds.SOURCES[kinds.AGENTS_MD]
    return replace(source, name=name, named_by=named_by, truncated=truncated)


def _project_files(sent: str, directory: str | None) -> Iterator[tuple[Source, str]]:
    at_budget = abs(len(sent.encode()) - _DEFAULT_BUDGET_BYTES) < 16
    for name, content in files_on_disk(Path(directory).absolute()) if directory else ():
        if sent == content or sent.startswith(content + _BETWEEN_FILES):
            yield _file(name), content
            sent = sent[len(content) + len(_BETWEEN_FILES) :]
        elif sent and content.startswith(sent.rstrip("\ufffd")):
            # A file that has only grown since would have been sent up to the end of a line.
            cut = at_budget or not (sent.endswith("\n") or content[len(sent) :].startswith("\n"))
            yield _file(name, truncated=cut), sent
            return
    if sent.strip():
        yield _file("AGENTS.md", truncated=at_budget), sent


def _folders(directory: Path) -> list[Path]:
    """A project's own config cannot move its root, so only the other layers are read."""
    try:
        return project_folders(directory, root_markers(load_config()))
    except CtxleftError:
        return project_folders(directory)


def possible_files(cwd: str | None) -> list[Path]:
    """The names depend on these files, whether they exist or not."""
    try:
        folders = _folders(Path(cwd)) if cwd else []
    except (OSError, ValueError):
        return []
    return [folder / name for folder in folders for name in _NAMES_BY_PRECEDENCE]


def files_on_disk(directory: Path) -> list[tuple[str, str]]:
    """Lists them from the project's root down to `directory`, each named from that root."""
    files = []
    try:
        folders = _folders(directory)
        for folder in folders:
            path = next((p for n in _NAMES_BY_PRECEDENCE if (p := folder / n).is_file()), None)
            if path:
                with path.open(encoding="utf-8", errors="replace", newline="") as file:
                    files.append(
                        (path.relative_to(folders[0]).as_posix(), file.read(_MAX_FILE_BYTES))
                    )
    except (OSError, ValueError):
        return []
    return [(name, content) for name, content in files if content.strip()]
