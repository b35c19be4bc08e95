"""This module tells when each of a session's turns began, and who began it with what words."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

import msgspec

from ctxleft.codex.messages import Opener, Prompt, find_prompt
from ctxleft.codex.rollout.items import read_items
from ctxleft.errors import CtxleftError
from ctxleft.naming.quoting import quotable
from ctxleft.window import events as ev
from ctxleft.window.parts import Place


class Turn(msgspec.Struct, frozen=True, kw_only=True):
    number: int
    """It counts from 1 over the whole session, through compactions and rollbacks."""
    at: str | None
    opened_by: Opener
    opening_words: str | None
    """Only a turn that the user began with some text has them."""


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
