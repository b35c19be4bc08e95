"""This module tells when each of a session's turns began, and who began it with what words."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from enum import StrEnum

import msgspec

from ctxleft.codex.labels import kinds, messages
from ctxleft.codex.rollout.items import read_items
from ctxleft.errors import CtxleftError
from ctxleft.tokens.pieces import Json, list_of
from ctxleft.window import events as ev
from ctxleft.window.parts import Place

# An editor puts its open files and selection before this, and the message after it.
_AFTER_EDITOR_CONTEXT = "## My request for Codex:"


class Opener(StrEnum):
    """One of these began a turn."""

    USER = "user"
    GOAL = "goal"
    SCHEDULE = "schedule"
    AGENT = "agent"
    NOTHING = "nothing"  # No message did, as when the user asks for a compaction.


class Turn(msgspec.Struct, frozen=True, kw_only=True):
    number: int
    """It counts from 1 over the whole session, through compactions and rollbacks."""
    at: str | None
    opened_by: Opener
    opening_words: str | None
    """Only a turn that the user began with some text has them."""


class Prompt(msgspec.Struct, frozen=True):
    opener: Opener = Opener.NOTHING
    text: str = ""


class TurnLog:
    """It notes where each turn's prompt is as events pass, and numbers turns as the fold does."""

    def __init__(self) -> None:
        self._times: list[str | None] = []
        self._prompts: list[Place | None] = []
        self._latest_prompt: Place | None = None

    def watch(self, events: Iterable[ev.Event]) -> Iterator[ev.Event]:
        for event in events:
            if isinstance(event, ev.Appended):
                if event.author is ev.Author.CLIENT:
                    self._note(event)
            elif isinstance(event, ev.TurnStarted):
                self._begin(event.at, has_prompt=event.follows_message)
            elif isinstance(event, ev.Reported) and not self._times:
                self._begin(event.at, has_prompt=True)
            yield event

    def turns(self) -> list[Turn]:
        items = read_items(filter(None, self._prompts))
        found = {place: find_prompt(item) for place, item in items}
        prompts = (found[place] if place else Prompt() for place in self._prompts)
        return [
            Turn(number=number, at=at, opened_by=prompt.opener, opening_words=quotable(prompt.text))
            for number, (at, prompt) in enumerate(zip(self._times, prompts, strict=True), 1)
        ]

    def _begin(self, at: str | None, *, has_prompt: bool) -> None:
        self._times.append(at)
        self._prompts.append(self._latest_prompt if has_prompt else None)
        self._latest_prompt = None

    def _note(self, event: ev.Appended) -> None:
        with suppress(CtxleftError):  # The fold counts a damaged item.
            if find_prompt(event.load()).opener is not Opener.NOTHING:
                self._latest_prompt = event.place
                if self._prompts and self._prompts[-1] is None:
                    self._prompts[-1] = event.place


def find_prompt(item: Json) -> Prompt:
    """Says whether an item asks the model to work, and gives any text of the user's own."""
    if item.get("type") == "agent_message":
        return Prompt(Opener.AGENT)
    if item.get("type") != "message":
        return Prompt()
    opener = Opener.NOTHING
    for slot in range(max(1, len(list_of(item.get("content"))))):
        kind, text = messages.kind_at(item, slot), messages.text_at(item, slot)
        if kinds.is_users(kind):
            opener = Opener.USER
            if text.strip() and not text.startswith(("<image", "</image>")):
                return Prompt(opener, text)
        elif kind == kinds.HEARTBEAT:
            opener = Opener.SCHEDULE
        elif kinds.source_of(kind) == kinds.GOAL:
            opener = Opener.GOAL
    return Prompt(opener)


def quotable(text: str) -> str | None:
    """Returns the opening words of what the user typed, as any label would quote them."""
    return messages.opening_words({"content": as_typed(text)}, 0) or None


def as_typed(text: str) -> str:
    return text.rpartition(_AFTER_EDITOR_CONTEXT)[2].strip()
