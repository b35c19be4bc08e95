"""Events are the few things that can happen to a context window, whoever observed them."""

from collections.abc import Callable
from enum import Enum, auto

import msgspec
from msgspec.structs import replace

from ctxleft.baseline.meter import TokenUsage
from ctxleft.baseline.subtotal import ContextBaseline
from ctxleft.tokens.pieces import Json
from ctxleft.window.parts import Category, Part, Place
from ctxleft.window.reading import Configured as Configured
from ctxleft.window.reading import QuotaReading

DEFAULT_OUTPUT_LIMIT = 10_000


class RecordedParts(msgspec.Struct, frozen=True):
    """A recording saw these fixed parts of a request, which a rollout may lack."""

    in_fields: tuple[Part, ...] = ()
    """The fields are `tools` and the output schema, which no rollout holds."""
    in_items: tuple[Part, ...] = ()
    """The items are `additional_tools`, which rollouts hold from 0.164."""

    def has_other_tools_than(self, other: "RecordedParts") -> bool:
        """Tools can be seen to differ only where both requests were recorded."""
        mine, theirs = self.presumed_next(), other.presumed_next()
        return mine != theirs and RecordedParts() not in (mine, theirs)

    def presumed_next(self) -> "RecordedParts":
        """A next request that nobody recorded keeps the tools, but a schema was for one turn."""
        if not self.in_fields:
            return self
        kept = tuple(p for p in self.in_fields if p.category is not Category.OUTPUT_SCHEMA)
        return self if len(kept) == len(self.in_fields) else replace(self, in_fields=kept)


ItemCounts = dict[str, list[list[int]]]
"""The tokens of each item's texts, by id and by section. A dropped text has none."""


class ServerCounts(msgspec.Struct, frozen=True):
    """How the model's own server counted a request. Recordings store these fields as they are."""

    instructions: int
    template: int
    between_messages: int
    """How much the template's own words grow with the conversation."""
    items: ItemCounts
    """An item is left out if the previous recording of the same history holds its count."""
    dropped: list[str]
    """The model never sees the fixed parts that have these names."""


class Measurement(msgspec.Struct, frozen=True):
    """A measurement is what was seen of a request as it was sent."""

    baseline: ContextBaseline
    parts: RecordedParts = RecordedParts()
    server_window: int | None = None
    """The server that took the request named this as its window."""
    server_counts: ServerCounts | None = None


class Author(Enum):
    CLIENT = auto()  # The client is the user, or context that Codex injects.
    MODEL = auto()
    TOOL = auto()


class Moved(msgspec.Struct, frozen=True):
    """The thread works in this directory from now on."""

    cwd: str


class Used(msgspec.Struct, frozen=True):
    """Codex reported the use of a server, which no item need show."""

    name: str


class Instructed(msgspec.Struct, frozen=True):
    """New base instructions travel beside the history from now on."""

    text: str


class TurnStarted(msgspec.Struct, frozen=True):
    in_new_process: bool = False
    """Codex is known to have been started, or resumed, for this turn."""
    at: str | None = None
    follows_message: bool = False
    """Old files mark a turn only after the user's message that began it."""


class Appended(msgspec.Struct, frozen=True):
    """An item joined the history. It is decoded only if its tokens turn out to matter."""

    author: Author
    load: Callable[[], Json]
    place: Place
    stored_bytes: int = 0
    needs_count: bool = False
    """Only the next report can settle its size, which may bear on the fixed cost."""
    sampled_through: int | None = None
    """The items of one response share this number."""
    cut_at: Callable[[int], Json] | None = None
    """A result whose line names no output limit can be loaded as any limit would have cut it."""
    at: str | None = None


class RecordedCommand(msgspec.Struct, frozen=True):
    arguments: Json
    """A call of `exec_command` with these would run the same."""
    process: str
    output: str


class Ran(msgspec.Struct, frozen=True):
    """A command exited. Its record is no item, and is decoded only to name a result."""

    load: Callable[[], RecordedCommand]
    stored_bytes: int


class Reported(msgspec.Struct, frozen=True):
    """The provider counted a request."""

    usage: TokenUsage
    response_id: str | None = None
    inherited: bool = False
    """The thread that this one was forked from made the request."""
    measurement: Measurement | None = None
    at: str | None = None
    effort: str | None = None
    service_tier: str | None = None
    is_own: bool = True


class PlanNamed(msgspec.Struct, frozen=True):
    """The account has a subscription."""


class ReportSkipped(msgspec.Struct, frozen=True):
    """A compaction has replaced the history that this report counted. Only its number matters."""

    report: Reported


class WindowSized(msgspec.Struct, frozen=True):
    """Codex named the window's size, and whether the provider's count covers old reasoning."""

    window: int | None = None
    counts_reasoning: bool | None = None
    provider: str = ""


class Estimated(msgspec.Struct, frozen=True):
    """Codex replaced the provider's total with its own guess."""

    total_tokens: int


class Overflowed(msgspec.Struct, frozen=True):
    """The provider refused a request as too large."""

    codex_total: int
    """Codex then shows this as used. It is often 0."""


class Refused(msgspec.Struct, frozen=True):
    """A server refused a request as too large, in words that Codex takes for any other error."""

    server_window: int | None


class Compacted(msgspec.Struct, frozen=True):
    history: Callable[[], list[Json]]
    place: Place
    replaces_all: bool = True
    """In old files the set-up and the user's messages stay without being listed."""
    by_last_request: bool = False
    """The last report was for the request that wrote the summary, which carried no tools."""
    report: Reported | None = None
    """A remote compaction's own request was paid for, but it says nothing of the window."""


class RolledBack(msgspec.Struct, frozen=True):
    turns: int


class Restarted(msgspec.Struct, frozen=True):
    """Another thread begins, as in two files joined into one."""


class Orphaned(msgspec.Struct, frozen=True):
    """The history begins with items that cannot be read, so no count of it is an anchor."""


Event = (
    Configured
    | Moved
    | Used
    | QuotaReading
    | PlanNamed
    | Instructed
    | TurnStarted
    | Appended
    | Ran
    | Reported
    | ReportSkipped
    | WindowSized
    | Estimated
    | Overflowed
    | Refused
    | Compacted
    | RolledBack
    | Restarted
    | Orphaned
)
