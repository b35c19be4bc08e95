"""`explain` gives what it finds as plain records, which a screen, a page or JSON can show."""

from collections.abc import Sequence
from typing import Any, TypeVar

import msgspec
from msgspec.structs import astuple

from ctxleft.index.snapshot import SessionInfo
from ctxleft.queries.session import Turn
from ctxleft.queries.usage import CauseShare
from ctxleft.window.parts import Activity, Category
from ctxleft.window.reading import Reading


class Share(msgspec.Struct, frozen=True, kw_only=True):
    """A share is the tokens of one activity, category, command or file."""

    name: str
    category: Category | None = None
    """Calls and their results have an activity instead, and only an activity adds them together."""
    activity: Activity | None = None
    """Of several, this is the one that added most."""
    tokens: int = 0
    """The row's tokens now in the window."""
    added_tokens: int = 0
    """The whole session added this many, with those that have left the window."""
    carried_tokens: int = 0
    """The row's size, summed over the requests that carried it."""
    call_tokens: int = 0
    """What a command's or a file's calls have in the window, apart from its `tokens`."""
    results: int = 0
    results_in_window: int = 0
    polls: int = 0
    """The calls that only waited, whose results are no new run of a command."""
    polls_in_window: int = 0
    estimated: bool = False
    cost_usd: float | None = None
    """What sending the row cost, as in `usage`. Calls and unpriced requests are left out."""
    waiting_cost_usd: float | None = None
    """The cost of the requests that only waited for the row's calls."""


class Jump(msgspec.Struct, frozen=True, kw_only=True):
    """A jump is a request that made the window much fuller."""

    request: int
    turn: int
    at: str | None
    tokens: int
    cause: str
    """The label of what grew most."""
    cause_tokens: int
    in_window: bool
    """The cause is still there."""


class Reread(msgspec.Struct, frozen=True, kw_only=True):
    """A reread is output whose lines had come before. Its tokens are estimated from characters."""

    name: str
    """The file, or else the command."""
    times: int = 0
    tokens: int = 0
    tokens_in_window: int = 0
    """The repeated tokens that are in the window now."""
    tokens_after_compaction: int = 0
    """The repeated tokens that replaced what a compaction had dropped."""


class BeforeAndAfter(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    before: int
    after: int
    estimated: bool


Named = TypeVar("Named", bound=Share | Reread | BeforeAndAfter)


def summed(rows: Sequence[Named], **facts: Any) -> Named:
    """Adds up each figure of the rows. `facts` gives the name, and whatever else is no figure."""
    columns = zip(*map(astuple, rows), strict=True)
    for field, column in zip(rows[0].__struct_fields__, columns, strict=True):
        if values := [value for value in column if type(value) in (bool, int, float)]:
            facts[field] = any(values) if isinstance(values[0], bool) else sum(values)
    return type(rows[0])(**facts)


class CompactionEffect(msgspec.Struct, frozen=True, kw_only=True):
    number: int
    after_request: int
    turn: int
    at: str | None
    """The time of the request before the compaction."""
    mid_turn: bool | None
    """Whether a compaction came mid-turn is not known until another request follows."""
    before_tokens: int
    """The size before includes results that arrived after the last request."""
    after_tokens: int
    """The next request's input, or an estimate until there is one."""
    after_is_estimated: bool
    categories: list[BeforeAndAfter]
    commands: list[BeforeAndAfter]
    files: list[BeforeAndAfter]
    read_again: list[Reread]
    """What the compaction dropped, and the agent fetched again before the next one."""


class Call(msgspec.Struct, frozen=True, kw_only=True):
    """One call with its result, or the share of them that a row has."""

    request: int
    turn: int
    at: str | None
    label: str
    tokens: int
    """The result's tokens. The call's own are in `call_tokens`."""
    call_tokens: int
    carried_by: int
    """How many requests carried the call."""
    in_window: bool
    polled: bool
    """The output came through a poll, and `command` is what started it."""
    command: str
    """The command is as the agent wrote it, with secrets masked."""


class Explanation(msgspec.Struct, frozen=True, kw_only=True):
    session: SessionInfo
    reading: Reading | None
    fixed_tokens: int
    activities: list[Share]
    """With the fixed tokens, these add up to what is used. They include the other categories."""
    commands: list[Share]
    """Commands hold the calls and results that are under no file."""
    files: list[Share]
    turns: list[Turn]
    jumps: list[Jump]
    read_again: list[Reread]
    waits: int
    """How many calls only waited: they polled a command or an agent, watched or slept."""
    compactions: list[CompactionEffect]
    causes: list[CauseShare]
    """The causes divide the cost of the session's own requests."""
    calls: list[Call] | None
    """Only a search for a part fills it."""
    warnings: list[str]
    warning_codes: list[str] = []
