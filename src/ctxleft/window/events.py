"""The few things that can happen to a context window, whoever observed them."""

from collections.abc import Callable
from enum import Enum, auto

import msgspec

from ctxleft.gauge.usage import TokenUsage
from ctxleft.pricing.piece import Json
from ctxleft.window.measurement import Measurement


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
    measurement: Measurement | None = None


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
