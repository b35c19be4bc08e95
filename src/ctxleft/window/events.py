"""The few things that can happen to a context window, whoever observed them."""

from collections.abc import Callable
from enum import Enum, auto

import msgspec
from msgspec.structs import replace

from ctxleft.baseline.meter import TokenUsage
from ctxleft.baseline.subtotal import ContextBaseline
from ctxleft.tokens.pieces import Json
from ctxleft.window.ledger import Entry
from ctxleft.window.parts import Category, Part
from ctxleft.window.sources import Source


class Author(Enum):
    CLIENT = auto()  # the user, or context that Codex injects
    MODEL = auto()
    TOOL = auto()


class Configured(msgspec.Struct, frozen=True):
    """What the next requests are made with. A change is evidence that the tools changed."""

    model: str
    codex_version: str
    instructions: str


class TurnStarted(msgspec.Struct, frozen=True):
    pass


class Appended(msgspec.Struct, frozen=True):
    """An item joined the history. It is decoded only if its tokens turn out to matter."""

    author: Author
    load: Callable[[], Json]
    stored_bytes: int = 0
    searches: bool = False


class Reported(msgspec.Struct, frozen=True):
    """The provider counted a request."""

    usage: TokenUsage
    response_id: str | None = None
    inherited: bool = False
    """Made by the thread that this one was forked from."""
    measurement: "Measurement | None" = None


class Passed(msgspec.Struct, frozen=True):
    """A report on a history that a compaction has since replaced. Only its number matters."""

    report: Reported


class Limited(msgspec.Struct, frozen=True):
    """The window's size, and whether Codex takes the provider's count to cover old reasoning."""

    window: int | None
    counts_reasoning: bool | None = None


class Estimated(msgspec.Struct, frozen=True):
    """Codex replaced the provider's total with its own guess."""

    total_tokens: int


class Overflowed(msgspec.Struct, frozen=True):
    """The provider refused a request as too large."""

    codex_total: int
    """What Codex then shows as used: often 0."""


class Compacted(msgspec.Struct, frozen=True):
    history: Callable[[], list[Json]]
    replaces_all: bool = True
    """False in old files, where the set-up and the user's messages stay without being listed."""
    by_last_request: bool = False
    """The last report was for the request that wrote the summary, which carried no tools."""


class RolledBack(msgspec.Struct, frozen=True):
    turns: int


class Restarted(msgspec.Struct, frozen=True):
    """Another thread begins, as in two files joined into one."""


class Orphaned(msgspec.Struct, frozen=True):
    """The history begins with items that cannot be read, so no count of it is an anchor."""


Event = (
    Configured
    | TurnStarted
    | Appended
    | Reported
    | Passed
    | Limited
    | Estimated
    | Overflowed
    | Compacted
    | RolledBack
    | Restarted
    | Orphaned
)


class Unstored(msgspec.Struct, frozen=True):
    """The fixed parts of a request that a rollout may lack."""

    in_fields: tuple[Part, ...] = ()
    """`tools` and the output schema, which no rollout holds."""
    in_items: tuple[Part, ...] = ()
    """`additional_tools`, which rollouts hold from 0.164."""

    def entries(self, *, items_are_stored: bool) -> list[Entry]:
        parts = self.in_fields if items_are_stored else self.in_fields + self.in_items
        return [Entry(Source(p.category, p.label, p.group), p.tokens, p.basis) for p in parts]

    def has_other_tools_than(self, other: "Unstored") -> bool:
        """False unless both are known."""
        mine, theirs = self.presumed_next(), other.presumed_next()
        return mine != theirs and Unstored() not in (mine, theirs)

    def presumed_next(self) -> "Unstored":
        """For a request that nobody measured: tools stay, but a schema was for one turn."""
        kept = tuple(p for p in self.in_fields if p.category is not Category.OUTPUT_SCHEMA)
        return self if len(kept) == len(self.in_fields) else replace(self, in_fields=kept)


class Measurement(msgspec.Struct, frozen=True):
    baseline: ContextBaseline
    unstored: Unstored
