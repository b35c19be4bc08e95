"""Makes a path, a URL or a whole command fit to be shown."""

import ntpath
import posixpath
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import filterfalse

from ctxleft.naming import operands, programs, shell
from ctxleft.naming.words import HIDDEN, SECRET_NAME, looks_like_key, reads_as_words

_LONGEST_PATH = 4_096
_MAX_PATH_CHARACTERS = 240  # A label keeps the end of a longer one.

_SEGMENT = re.compile(r"[\w.*?+@~,{}\[\]() …-]+|[A-Za-z]:|\$GOROOT")
_PLAINEST_SEGMENT = re.compile(r"\.?[a-z]{3,}(?:[-_.][a-z]+)*|[\w-]+\.[a-z]{1,5}|~|")
_HOST = re.compile(r"([a-z][a-z+]{1,15}://)(?:[^/?#]*@)?([a-z\d.-]+(?::\d{1,5})?)(?=$|[/?#])")

_VALUE = r"""(?:"[^"\n]*"?|'[^'\n]*'?|[^\s"']+)"""
_ANNOUNCED = re.compile(
    rf"""((?:{SECRET_NAME}\\?["']?[ \t]*[=:](?!:)[ \t]*(?:(?:bearer|basic|token) )?"""
    rf"|(?:(?<=[-_.]){SECRET_NAME}|(?<![\w|])(?:bearer|password)|(?<!\S)--user)[ \t]+(?![-|;&<>]))"
    rf"){_VALUE}",
    re.IGNORECASE,
)
_VARIABLE = re.compile(rf"(?<![\w-])([A-Z][A-Z\d_]*=)({_VALUE})")
_SETTING = re.compile(r"\d{1,3}|true|false|debug|trace|info|full|never|always|production|\$.*")
_PATTERN = re.compile(r"/[^/]+/[a-z]?")
_URL = re.compile(r"""\b[a-z][a-z+]{1,15}://[^\s"']+""")
_AFTER_LINK = "/.,;:!)]>`"
_CHUNK = re.compile(r"""(?:[^\s"'`|;\\]|\\(?![nbsdwt]))+|\\.""")
_PATH = re.compile(r"[\w~.*/\\-]*\w\.[a-z]{1,5}|(?:~|\.{1,2})(?:/[\w.*/-]*)?")
_FLAG = re.compile(r"-[A-Za-z]|--[a-z-]+")


def is_windows(path: str) -> bool:
    return path[1:3] in (":\\", ":/") or path.startswith("\\\\")


def resolved(path: str, directory: str) -> str:
    """Follows a path from a directory. Home and what is unknown are roots of their own."""
    paths = ntpath if is_windows(directory) or is_windows(path) else posixpath
    is_rooted = path.startswith(("~", HIDDEN, "$"))
    return str(paths.normpath(path if is_rooted else paths.join(directory, path)))


@lru_cache(4096)
def safe_path(path: str, cwd: str) -> str | None:
    """Returns the path from `cwd` with `…` for a folder like a key, or None if it is no path."""
    if not 0 < len(path) <= _LONGEST_PATH or "://" in path:
        return None
    path = resolved(path, cwd)
    root = resolved(".", cwd)
    separator = "\\" if is_windows(cwd) or is_windows(path) else "/"
    if path == root:
        return "."
    path = path.removeprefix(root.rstrip(separator) + separator)
    path = re.sub(r"^(?:/home|/Users|[A-Za-z]:\\Users)[/\\][^/\\]+", "~", path)
    segments = path.split(separator)
    if not all(_SEGMENT.fullmatch(segment) for segment in segments if segment):
        return None
    if looks_like_key(path):  # A key can hold slashes, so its neighbours are in doubt too.
        segments = [s if _is_plainest(s) else HIDDEN for s in segments]
    if not any(segment.strip(HIDDEN) for segment in segments) and path != separator:
        return None
    return re.sub(r"…(?:[/\\]…)+", HIDDEN, separator.join(segments))[-_MAX_PATH_CHARACTERS:]


def _is_plainest(segment: str) -> bool:
    return bool(_PLAINEST_SEGMENT.fullmatch(segment)) and not looks_like_key(segment)


def safe_host(url: str) -> str | None:
    """Returns a URL's scheme and host. Its path can be the secret, as a webhook's is."""
    found = _HOST.match(url[:2_000])
    # A password with a slash in it can make the credentials pass for a host and a path.
    if found is None or "@" in url[found.end() :].partition("?")[0] or looks_like_key(found[2]):
        return None
    return None if ":" in found[2] and "@" in url[found.end() :] else found[1] + found[2]


def safe_link(word: str) -> str | None:
    """Returns the host and path of a link in the word, with `…` for a folder like a key."""
    url = _URL.search(word)
    if url is None:
        return None
    # In Markdown a link's text may be its address, which then follows again.
    link = url[0].partition("](")[0] if "[" in word[: url.start()] else url[0]
    link = link.rstrip(_AFTER_LINK)
    if (host := safe_host(link)) is None:
        return None
    address = re.split(r"[?#]", link.partition("://")[2])[0].rstrip(_AFTER_LINK)
    folders = (s if reads_as_words(s) or _is_number(s) else HIDDEN for s in address.split("/")[1:])
    return "/".join([host.partition("://")[2], *folders])


def _is_number(segment: str) -> bool:
    """The longest that a person would cite is a build's. A card's is longer."""
    return segment.isdecimal() and len(segment) <= 12


def masked(text: str) -> str:
    """Returns a command as written, with `…` for whatever does not plainly read as harmless."""
    shown = text[: shell.MAX_CHARACTERS]
    for word in sorted(set(_doubtful_words(shown)), key=len, reverse=True):
        shown = re.sub(rf"(?<![\w./-]){re.escape(word)}(?![\w./-])", HIDDEN, shown)
    shown = _URL.sub(_masked_url, shown)
    shown = _ANNOUNCED.sub(rf"\1{HIDDEN}", shown)
    shown = _VARIABLE.sub(_masked_variable, shown)
    shown = _CHUNK.sub(_masked_chunk, shown)
    return shown + HIDDEN if len(text) > shell.MAX_CHARACTERS else shown


def _doubtful_words(script: str, depth: int = 0) -> Iterator[str]:
    """A password can read as a word, so a word is doubtful unless its place vouches for it."""
    for pipeline in shell.parse(script)[0]:
        for stage in pipeline.stages:
            first, *arguments = operands.unwrapped(stage.words)
            program = (operands.program_of(first) or "").lower()
            is_fed_on = program in programs.PRINTERS and (stage.writes or pipeline.stages[1:])
            if inner := operands.inline_script(program, arguments):
                yield from _doubtful_words(inner, depth + 1) if depth < 3 else [inner]
            elif is_fed_on or not _is_ordinary(program, arguments):
                for word in filterfalse(_is_harmless, arguments):
                    value = re.sub(r"^--[a-z-]+=", "", word)
                    yield from filter(str.strip, value.split(HIDDEN))


def _is_harmless(word: str) -> bool:
    is_listed = word in programs.SUBCOMMANDS or _is_known_program(word)
    return is_listed or any(form.fullmatch(word) for form in (_PATH, _FLAG, _URL))


def _is_known_program(word: str) -> bool:
    return operands.is_known(word) or word in programs.EVERYDAY


def _is_ordinary(program: str, arguments: list[str]) -> bool:
    """Says whether we know the program, and it is doing something that needs no credentials."""
    return _is_known_program(program) and programs.CREDENTIAL_SUBCOMMANDS.isdisjoint(arguments[:3])


def _masked_url(url: re.Match[str]) -> str:
    host = safe_host(url[0])
    if host is None or host == url[0]:
        return host or HIDDEN
    return f"{host}/{HIDDEN}"


def _masked_variable(assignment: re.Match[str]) -> str:
    """Any variable may hold a password, whatever its name."""
    value = assignment[2].strip("\"';")
    is_plain = _SETTING.fullmatch(value) or _is_harmless(value) or value.startswith("/")
    return assignment[0] if is_plain else assignment[1] + HIDDEN


def _masked_chunk(chunk: re.Match[str]) -> str:
    text = chunk[0]
    if reads_as_words(text):
        return text
    name, equals, value = text.partition("=")
    if equals and value.strip("=") and re.fullmatch(r"[A-Z_]+|--[a-z-]+", name):
        return f"{name}={HIDDEN}" if reads_as_words(name) else HIDDEN
    if _PATTERN.fullmatch(text):  # What `sed` or `awk` looks for begins as a path does.
        return HIDDEN
    is_path = "/" in text and (_PATH.fullmatch(text) or text.startswith(("/", "~/")))
    return (safe_path(text, "") if is_path else None) or HIDDEN
