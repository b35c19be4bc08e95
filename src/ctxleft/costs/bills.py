"""A listed session is priced as a whole, from the shallow record that listing it has folded."""

import os
from collections import defaultdict
from contextlib import suppress
from functools import cache, partial
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from ctxleft.codex.catalog import Catalog, RolloutFile
from ctxleft.errors import CtxleftError, SessionWarning
from ctxleft.index.index import Index
from ctxleft.index.record import Depth, Record
from ctxleft.index.snapshot import Summary

if TYPE_CHECKING:
    from ctxleft.costs.rates import Rates


class Bill(msgspec.Struct, array_like=True, gc=False):
    """A rollout's own requests came to this."""

    cost: float | None = None
    unpriced_requests: int = 0
    compactions: int = 0


def with_bills(
    index: Index, catalog: Catalog, rows: list[Summary]
) -> tuple[list[Summary], list[SessionWarning]]:
    """A session also paid for the rollouts that its reverts left."""
    if not rows:
        return rows, []
    from ctxleft.costs.rates import Rates

    rates, warnings = Rates.load_or_warn()
    listed, files, children = {row.path for row in rows}, defaultdict(list), defaultdict(set)
    for file in catalog.rollouts():
        files[file.thread_id].append(file)
        if file.origin and file.origin.parent_id:
            children[file.origin.parent_id].add(file.thread_id)
    agents = {row.id: _descendants(row.id, children) for row in rows}
    threads = {*agents, *(agent for family in agents.values() for agent in family)}
    paths = {each: list(map(_absolute, files[each])) for each in threads}
    index.refresh([p for each in threads for p in paths[each] if p not in listed], Depth.REQUESTS)

    @cache
    def bill(path: str) -> Bill:
        depth, price = Depth.FIXED_COST if path in listed else Depth.REQUESTS, partial(_bill, rates)
        with suppress(CtxleftError, OSError):  # `usage` leaves such a file out too.
            return index.derived(path, depth, str(rates.checksum), price, Bill, own_only=True)
        return Bill()

    def billed(row: Summary) -> Summary:
        own = list(map(bill, paths[row.id] or [row.path]))
        theirs = [bill(path) for agent in sorted(agents[row.id]) for path in paths[agent]]
        return replace(
            row,
            compactions=bill(row.path).compactions,
            cost_usd=_total([each.cost for each in own]),
            unpriced_requests=sum(each.unpriced_requests for each in own),
            subagents=len(agents[row.id]),
            subagents_cost_usd=_total([each.cost for each in theirs]),
        )

    return list(map(billed, rows)), warnings


def _absolute(file: RolloutFile) -> str:
    """Making thousands of `Path`s is slow."""
    return file.location if os.path.isabs(file.location) else str(file.path.absolute())  # noqa: PTH117


def _bill(rates: "Rates", record: Record) -> Bill:
    costs = []
    for request in record.own_requests():  # As in `usage`, output is paid for without any input.
        rate, usage = rates.of(request), request.usage
        tokens = usage.input_tokens, usage.cached_input_tokens, usage.output_tokens
        costs.append(rate.cost(*tokens, usage.cache_write_input_tokens) if rate else None)
    return Bill(_total(costs), costs.count(None), len(record.compactions))


def _total(costs: list[float | None]) -> float | None:
    known = [cost for cost in costs if cost is not None]
    return sum(known) if known else None


def _descendants(thread_id: str, children: dict[str, set[str]]) -> set[str]:
    """Damaged files could make a loop of parents."""
    found, waiting = {thread_id}, [thread_id]
    while waiting:
        new = children[waiting.pop()] - found
        found |= new
        waiting += new
    return found - {thread_id}
