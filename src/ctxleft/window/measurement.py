"""What was seen of a request as it was sent, and what that adds to a rollout's account of it."""

import msgspec
from msgspec.structs import replace

from ctxleft.gauge.baseline import ContextBaseline
from ctxleft.window.ledger import Entry
from ctxleft.window.parts import Category, Part
from ctxleft.window.source import Source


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
