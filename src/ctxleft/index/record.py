"""A record is what the fold learned from one rollout: counts, names and places, never a message.

Each list only grows, in the rollout's order. A record can so be cut back to its last compaction,
and folded on from there.
"""

from collections.abc import Iterator
from enum import IntEnum

import msgspec

from ctxleft.baseline.subtotal import ContextBaseline
from ctxleft.codex.projects import Start
from ctxleft.errors import SessionWarning, warning_fields
from ctxleft.index.snapshot import SessionInfo, Snapshot
from ctxleft.index.sources import Sources
from ctxleft.window.parts import Account, Part, Place
from ctxleft.window.reading import FirstRequest, Mark, QuotaReading, Reading, Request


class Depth(IntEnum):
    """A rollout is folded only as deeply as a question needs. Each depth has all that is above."""

    REQUESTS = 1
    """The requests, turns and limits need no tokenizer and no names."""
    FIXED_COST = 2
    """The fixed cost gives the percentage left, though not the distance to compaction."""
    WINDOW = 3
    """The present window has its items and its whole reading."""
    ITEMS = 4
    """Every window has its items."""


class Heading(msgspec.Struct, kw_only=True, array_like=True):
    """A heading says how a session stands now, and is read without the rest of its record."""

    version: int
    """Each fold has a new one, so that nothing is mixed up with what another fold gave."""
    sources: Sources
    session: SessionInfo
    reading: Reading | None
    context_baseline: ContextBaseline | None
    warnings: list[SessionWarning]
    damage: list[SessionWarning]
    """The warnings that are about the files, and so bear on totals too."""
    is_subagent: bool
    is_fork: bool
    started_in: str | None
    started_at: str | None
    started_with: str | None
    """The version of Codex that began the session."""
    first_request: FirstRequest | None
    title_offset: int = 0
    """The title is the user's words, so only its place is stored."""
    own_period: tuple[float, float] | None = None
    """The rollout made its own requests, answered or refused, between these two moments."""
    ran_in: list[str | None] = []
    """The rollout made its own requests in these directories."""
    remote: str | None = None
    quota: list[QuotaReading] = []
    """From `Depth.WINDOW` on, these are the first and the last reading of each recent level."""

    @property
    def start(self) -> Start:
        return Start(self.started_in, self.remote)

    def snapshot(self, parts: list[Part]) -> Snapshot:
        return Snapshot(
            session=self.session,
            reading=self.reading,
            context_baseline=self.context_baseline,
            parts=parts,
            **warning_fields(self.warnings),
        )


class Item(msgspec.Struct, array_like=True, gc=False):
    """An item is one ledger entry's stay in the window. It starts anew when it is resized."""

    label: int
    """The label is at this position in the record's."""
    tokens: int
    added: int
    """The window gained this many, which leaves out what was only kept or resized."""
    is_new: bool
    place: Place | None
    arrived: int
    """The request of this number wrote it, or was the first to be sent it."""
    first_sent: int
    left: int | None = None
    """The request of this number was the first without it. It is None while in the window."""
    repeated: dict[int, int] | None = None
    """The item's tokens that had come before, keyed by the number of compactions up to then."""


class TurnStart(msgspec.Struct, array_like=True, gc=False):
    at: str | None
    prompts_before: int
    follows_prompt: bool
    """Old files mark a turn only after the message that began it."""


class Compaction(msgspec.Struct, array_like=True):
    after_request: int
    items_before: int
    held: dict[int, int]
    """The window held these tokens of each label, with results that no request was yet sent."""
    request: Request | None
    """A remote compaction's own request was paid for, but has no number and no reading."""


class PollResult(msgspec.Struct, frozen=True, array_like=True, gc=False):
    call: Place
    job: str
    """Polls of one job share this, which two runs of one command do not."""
    asked_at: float
    answered_at: float
    is_running: bool


class Record(msgspec.Struct, array_like=True):
    heading: Heading
    requests: list[Request] = []
    """Request number N is at position N - 1. Those of a parent are here too."""
    labels: list[Account] = []
    items: list[Item] = []
    turns: list[TurnStart] = []
    prompts: list[Place] = []
    compactions: list[Compaction] = []
    quota: list[QuotaReading] = []
    uses: list[str] = []
    """Each use of a tool, server or skill is here as `codex.rollout.uses` spells it."""
    later_marks: list[Mark] = []
    """What happened after the last request."""
    turn_growth: list[int] = []
    """How much each recent turn moved Codex's figure."""
    names_plan: bool = False
    """A count named a subscription, as some do that hold no reading of its limits."""
    account: str | None = None
    """The session was begun under this account."""
    poll_results: list[PollResult] = []

    def growing_lists(self) -> list[list[object]]:
        names = "requests labels items turns prompts compactions quota uses poll_results".split()
        return [getattr(self, name) for name in names]

    def own_requests(self) -> Iterator[Request]:
        """Yields the requests that this rollout paid for, with its compactions' among them."""
        position = 0
        for compaction in (each for each in self.compactions if each.request):
            yield from (r for r in self.requests[position : compaction.after_request] if r.is_own)
            position = compaction.after_request
            if compaction.request and compaction.request.is_own:
                yield compaction.request
        yield from (request for request in self.requests[position:] if request.is_own)
