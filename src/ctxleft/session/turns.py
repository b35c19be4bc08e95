"""A session's turns: when each began, and who began it with what words."""

from collections.abc import Iterable, Iterator
from enum import StrEnum

import msgspec

from ctxleft.codex.labels import kinds, messages
from ctxleft.codex.rollout.items import read_opening_words
from ctxleft.errors import CtxleftError
from ctxleft.tokens.pieces import Json, list_of
from ctxleft.window import events as ev
from ctxleft.window.parts import Place


class Opener(StrEnum):
    """What began a turn."""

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


class _Prompt(msgspec.Struct, frozen=True):
    opener: Opener = Opener.NOTHING
    words_at: Place | None = None


class TurnLog:
    """Notes the turns among events that pass by. It numbers them as the fold does."""

    def __init__(self) -> None:
        self._times: list[str | None] = []
        self._prompts: list[_Prompt] = []
        self._latest_prompt = _Prompt()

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
        words = read_opening_words(filter(None, (each.words_at for each in self._prompts)))
        return [
            Turn(
                number=number,
                at=at,
                opened_by=prompt.opener,
                opening_words=words[prompt.words_at] if prompt.words_at else None,
            )
            for number, (at, prompt) in enumerate(zip(self._times, self._prompts, strict=True), 1)
        ]

    def _begin(self, at: str | None, *, has_prompt: bool) -> None:
        self._times.append(at)
        self._prompts.append(self._latest_prompt if has_prompt else _Prompt())
        self._latest_prompt = _Prompt()

    def _note(self, event: ev.Appended) -> None:
        try:
            prompt = _prompt_in(event.load(), event.place)
        except CtxleftError:
            return
        if prompt.opener is Opener.NOTHING:
            return
        self._latest_prompt = prompt
        if self._prompts and self._prompts[-1].opener is Opener.NOTHING:
            self._prompts[-1] = prompt


def _prompt_in(item: Json, place: Place) -> _Prompt:
    if item.get("type") == "agent_message":
        return _Prompt(Opener.AGENT)
    if item.get("type") != "message":
        return _Prompt()
    opener = Opener.NOTHING
    for slot in range(max(1, len(list_of(item.get("content"))))):
        kind, text = messages.kind_at(item, slot), messages.text_at(item, slot)
        if kinds.is_users(kind):
            opener = Opener.USER
            if text.strip() and not text.startswith(("<image", "</image>")):
                return _Prompt(opener, Place(place.path, place.offset, place.item, slot))
        elif kind == kinds.HEARTBEAT:
            opener = Opener.SCHEDULE
        elif kinds.source_of(kind) == kinds.GOAL:
            opener = Opener.GOAL
    return _Prompt(opener)
