"""Tells words from keys, and makes paths, messages and commands fit to be shown."""

import ntpath
import posixpath
import re
from functools import lru_cache

from ctxleft.codex.labels.shell import MAX_CHARACTERS, UNKNOWN

_MAX_PATH_CHARACTERS = 240

_RUN = re.compile(r"[A-Za-z0-9]+")
_SYLLABLE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_DIGITS_AMID_LETTERS = re.compile(r"[A-Za-z]\d+[A-Za-z]+\d|\d[A-Za-z]+\d+[A-Za-z]")
_CONSONANTS = re.compile(r"[b-df-hj-np-tv-xz]{7}|[qjxz][b-df-hj-np-tv-xz]*[qjz]", re.I)
_KEY = re.compile(
    r"(?<![A-Za-z0-9])(?:(?:[spr]k[-_](?:live|test|proj|ant)|gh[pousr]|github_pat|glpat|xox\w)[-_]"
    r"|(?:sk|npm|hf)[-_][A-Za-z0-9]{16}|AKIA|AIza|eyJ)|(?i:[\da-f]{8}(?:-[\da-f]{4}){3})"
)
_SEGMENT = re.compile(r"[\w.*?+@~,{}\[\]() …-]+|[A-Za-z]:|\$GOROOT")
_PLAINEST_SEGMENT = re.compile(r"\.?[a-z]{3,}(?:[-_.][a-z]+)*|[\w-]+\.[a-z]{1,5}|~|")
_HOST = re.compile(r"([a-z][a-z+]{1,15}://)(?:[^/?#]*@)?([a-z\d.-]+(?::\d{1,5})?)(?=$|[/?#])")


@lru_cache(4096)
def looks_like_key(text: str) -> bool:
    """Whether the text holds a stretch that a machine made up, rather than a person."""
    runs = _RUN.findall(text)
    mixed = [run for run in runs if not (run.islower() or run.isupper() or run.istitle())]
    scraps = [run for run in mixed if not run.isdigit() and _is_choppy(run)]
    return bool(_KEY.search(text)) or len(scraps) > 1 or any(map(_is_random, runs))


def _is_choppy(run: str) -> bool:
    return len(run) < 3 * len(_SYLLABLE.findall(run))


def _is_random(run: str) -> bool:
    if len(run) < 6:
        return False
    syllables = _SYLLABLE.findall(run)
    if run.isdigit():
        return len(run) > 14
    return (
        (len(syllables) > 3 and _is_choppy(run))
        or bool(_DIGITS_AMID_LETTERS.search(run))
        or (len(run) >= 16 and not run.isalpha() and sum(len(s) < 3 for s in syllables) > 2)
        or any(len(s) > 19 or (len(s) > 11 and _CONSONANTS.search(s)) for s in syllables)
    )


def is_windows(path: str) -> bool:
    return path[1:3] in (":\\", ":/") or path.startswith("\\\\")


def resolved(path: str, directory: str) -> str:
    """Where a path leads from a directory. Home and what is unknown are roots of their own."""
    paths = ntpath if is_windows(directory) or is_windows(path) else posixpath
    is_rooted = path.startswith(("~", UNKNOWN, "$"))
    return str(paths.normpath(path if is_rooted else paths.join(directory, path)))


@lru_cache(4096)
def safe_path(path: str, cwd: str) -> str | None:
    """The path from `cwd`, with `…` for a folder that looks like a key. None if it is no path."""
    if not 0 < len(path) <= _MAX_PATH_CHARACTERS or "://" in path:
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
    if looks_like_key(path):  # a key can hold slashes, so its neighbours are in doubt too
        segments = [s if _is_plainest(s) else UNKNOWN for s in segments]
    if not segments[-1].strip(UNKNOWN):
        return None
    return re.sub(r"…(?:[/\\]…)+", UNKNOWN, separator.join(segments))[-_MAX_PATH_CHARACTERS:]


def _is_plainest(segment: str) -> bool:
    return bool(_PLAINEST_SEGMENT.fullmatch(segment)) and not looks_like_key(segment)


def safe_host(url: str) -> str | None:
    """A URL's scheme and host. Its path can be the secret, as a webhook's is."""
    found = _HOST.match(url[:2_000])
    # A password with a slash in it can make the credentials pass for a host and a path.
    if found is None or "@" in url[found.end() :].partition("?")[0] or looks_like_key(found[2]):
        return None
    return None if ":" in found[2] and "@" in url[found.end() :] else found[1] + found[2]


def masked(text: str) -> str:
    """A command as it was written, with `…` for each secret that can be recognised."""
    return re.sub(
        r"[\w+/=.-]+", lambda w: UNKNOWN if looks_like_key(w[0]) else w[0], text[:MAX_CHARACTERS]
    )
