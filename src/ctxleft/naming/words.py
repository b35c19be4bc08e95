"""Tells what a person wrote from what a machine made up, such as a key."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache

HIDDEN = "…"
"""The mark stands for what is not shown, or not known."""

SECRET_NAME = (
    r"(?:secret|token|pass(?:w(?:or)?d|phrase)?|pwd?|key|credentials?|auth(?:orization)?|cookie"
    r"|bearer|pin)"
)
"""The pattern matches the end of a word that announces a secret."""

_RUN = re.compile(r"[A-Za-z0-9]+")
_SYLLABLE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_DIGITS_AMID_LETTERS = re.compile(r"[A-Za-z]\d+[A-Za-z]+\d|\d[A-Za-z]+\d+[A-Za-z]")
_VOWEL = re.compile(r"[aeiouy]", re.IGNORECASE)
_UNSAYABLE = re.compile(r"[^aeiouy]{7}|q[^ul]|[jz][^aeiouyz]{2}|[^aeiouy]{2}[jqxz]", re.IGNORECASE)
_KNOWN_KEY = re.compile(
    r"(?<![A-Za-z0-9])(?:(?:[spr]k[-_](?:live|test|proj|ant)|gh[pousr]|github_pat|glpat|xox\w)[-_]"
    r"|(?:sk|npm|hf)[-_][A-Za-z0-9]{16}|AKIA|AIza|eyJ)|(?i:[\da-f]{8}(?:-[\da-f]{4}){3})"
)
_TERM = re.compile(
    r"\d{1,5}[a-z]{0,2}|[a-z]{1,3}\d{1,3}|[a-z]\d\d?[a-z]|(?:python|sqlite|base|oauth|http|float"
    r"|uint|sha)\d{1,3}(?:sum)?",
    re.IGNORECASE,
)
_PROSE = re.compile(r"\W{0,3}\w+(?:(?:[-_./'\u2019]{1,2}|::|[^\x00-\x7f]+)\w+)*\W{0,4}|\W{1,4}")
_SERIAL = re.compile(
    r"(?<![A-Za-z\d])(?:(?=[a-f]{0,9}\d)[\da-f]{7,}(?![A-Za-z\d])|v?\d+(?:\.\d+)+|\d{3,}(?:[-_]\d+)*)"
    r"|\d{4,}"
)
_PASSING_PORT = re.compile(r"(?<=:)\d{5}$")
_ANNOUNCEMENT = re.compile(SECRET_NAME + r"\W{0,2}$", re.IGNORECASE)


@lru_cache(4096)
def looks_like_key(text: str) -> bool:
    runs = _RUN.findall(text)
    scraps = [run for run in runs if _is_choppy(run) and not _TERM.fullmatch(run)]
    is_scrappy = len(scraps) > 1 and sum(map(len, scraps)) > 7
    return is_scrappy or any(map(_is_random, runs)) or bool(_KNOWN_KEY.search(text))


def _is_choppy(run: str) -> bool:
    """A key changes between capitals, small letters and digits far more often than a name does."""
    return 2 < len(run) < 3 * len(_SYLLABLE.findall(run))


def _is_random(run: str) -> bool:
    if len(run) < 6 or run.isdigit():
        return len(run) > 14
    syllables = _SYLLABLE.findall(run)
    voiceless = sum(len(s) for s in syllables if len(s) < 3 or not _VOWEL.search(s))
    return (
        (len(syllables) > 3 and _is_choppy(run))
        or bool(_DIGITS_AMID_LETTERS.search(run))
        or (len(run) >= 12 and len(syllables) > 3 and voiceless > len(run) / 3)
        or (len(run) >= 16 and _is_unlike_a_name(run, syllables))
        or any(len(s) > 19 or (len(s) > 11 and _UNSAYABLE.search(s)) for s in syllables)
    )


def _is_unlike_a_name(run: str, syllables: list[str]) -> bool:
    """A long name has capitals between its words, few numbers, and words that can be said."""
    numbers = sum(map(str.isdigit, syllables))
    unsayable = sum(len(s) > 3 and bool(_UNSAYABLE.search(s)) for s in syllables)
    is_one_case = run.islower() or run.isupper()
    has_few_vowels = len(_VOWEL.findall(run)) < 0.3 * len(run)
    return numbers + unsayable > 1 or (is_one_case and (numbers > 0 or has_few_vowels))


def reads_as_words(text: str) -> bool:
    """Says whether the text is all words, short numbers and terms: `utf8` is, `hunter2` is not."""
    runs = _RUN.findall(text)
    return all(run.isalpha() or _TERM.fullmatch(run) for run in runs) and not looks_like_key(text)


def without_serials(name: str) -> str:
    """Hides what tells one run of a command from the next: an id, a date, a hash or a version."""
    return " ".join(
        (_PASSING_PORT if "://" in w else _SERIAL).sub(HIDDEN, w) for w in name.split(" ")
    )


def plain_words(text: str, link_in: Callable[[str], str | None] = lambda _: None) -> Iterator[str]:
    """Yields a sentence's words, with one `…` for each stretch that may hold a secret.

    A word that holds a link is such a stretch, unless `link_in` says how to show it.
    """
    last, is_announced = "", False
    for word in text.split():
        is_joint = word.lower() in ("is", "=", ":")
        if not is_announced and (link := link_in(word)):
            yield (last := link)
        elif _PROSE.fullmatch(word) and reads_as_words(word) and (is_joint or not is_announced):
            yield (last := word)
        elif last != HIDDEN:
            yield (last := HIDDEN)
        is_announced = (is_announced and is_joint) or _announces_secret(word)


def _announces_secret(word: str) -> bool:
    """In a sentence, `token:` and `password` do, but `token` and `key` alone are everyday words."""
    found = _ANNOUNCEMENT.search(word)
    return found is not None and (word.endswith((":", "=")) or "passw" in found[0].lower())
