"""Where tokens come from. Telling that takes knowledge of Codex, which a `Labeller` supplies."""

from typing import Protocol

import msgspec

from ctxleft.tokens.pieces import Json, Piece
from ctxleft.window.parts import Category


class Source(msgspec.Struct, frozen=True):
    category: Category
    label: str
    group: str | None = None
    topic: str = ""
    """A later item on the same topic makes this one stale."""
    resent_as: str = ""
    """Set for context that Codex sends again, under this name, when the history loses it."""


class Label(msgspec.Struct, frozen=True):
    """The source of one piece, and of any stretches of its text that deserve a part each."""

    source: Source
    sections: list[tuple[Source, str]] = []
    retires: list[str] = []
    """Topics that this piece makes stale. One that ends in a dot is a prefix."""
    opens_turn: bool = False


class Labeller(Protocol):
    def label(self, item: Json, pieces: list[Piece]) -> list[Label]:
        """A label for each piece. Items come in order, so a result can take its call's."""


BASE_INSTRUCTIONS = Source(Category.INSTRUCTIONS, "Base instructions", topic="instructions")
HIDDEN = Source(Category.HIDDEN, "Tools and server additions")
REASONING = Source(Category.REASONING, "Reasoning")
SUMMARY = Source(Category.SUMMARY, "Compaction summary")
UNEXPLAINED = Source(Category.UNEXPLAINED, "Unexplained")
WEB_SEARCH = Source(Category.TOOL_RESULTS, "Web search results")
