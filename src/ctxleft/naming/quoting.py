"""A user's message is named by its opening words, which are read when needed and never stored."""

from collections.abc import Iterable

from ctxleft.codex.messages import text_at
from ctxleft.codex.rollout.items import read_items
from ctxleft.naming.words import HIDDEN, plain_words
from ctxleft.tokens.pieces import Json
from ctxleft.window.parts import Place

_OPENING_CHARACTERS = 40
_READ_CHARACTERS = 400
# An editor puts its open files and selection before this, and the message after it.
_AFTER_EDITOR_CONTEXT = "## My request for Codex:"


def read_opening_words(places: Iterable[Place]) -> dict[Place, str]:
    return {place: opening_words(item, place.slot) for place, item in read_items(places)}


def quotable(text: str) -> str | None:
    """Returns the opening words of what the user typed, as any label would quote them."""
    return opening_words({"content": as_typed(text)}, 0) or None


def as_typed(text: str) -> str:
    return text.rpartition(_AFTER_EDITOR_CONTEXT)[2].strip()


def opening_words(message: Json, slot: int) -> str:
    """Returns how a message begins, without whatever does not read as words."""
    return _shortened(plain_words(text_at(message, slot)[:_READ_CHARACTERS]), _OPENING_CHARACTERS)


def title_words(text: str) -> str:
    """A link is often all that tells one session from another, so a title has room for one."""
    opening = text[:_READ_CHARACTERS]
    if "://" not in opening:
        return _shortened(plain_words(opening), _OPENING_CHARACTERS)
    from ctxleft.naming.secrets import safe_link

    first_link = next(filter(None, map(safe_link, opening.split())), "")
    words = list(plain_words(opening, safe_link))
    is_early = first_link in " ".join(words)[: _OPENING_CHARACTERS + len(first_link)]
    return _shortened(words, _OPENING_CHARACTERS + (len(first_link) if is_early else 0))


def _shortened(all_words: Iterable[str], length: int) -> str:
    words = ""
    for word in all_words:
        words = f"{words} {word}".lstrip()
        if len(words) > length:
            whole_words = words[:length].rsplit(" ", 1)[0]
            return whole_words.removesuffix(HIDDEN).rstrip() + HIDDEN
    return words
