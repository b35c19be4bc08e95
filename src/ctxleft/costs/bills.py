"""A listed session is priced as a whole, from the shallow record that listing it has folded."""

from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from ctxleft.codex.catalog import Catalog
from ctxleft.errors import SessionWarning
from ctxleft.index.digest import Digest
from ctxleft.index.index import Index
from ctxleft.index.record import Depth, Record
from ctxleft.index.snapshot import Summary

if TYPE_CHECKING:
    from ctxleft.costs.rates import Rates


class Bill(msgspec.Struct, array_like=True, gc=False):
    """A bill covers a rollout's own requests."""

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
    paths, children = defaultdict(list), defaultdict(set)
    for file in catalog.rollouts():
        paths[file.thread_id].append(file.absolute)
        if file.origin and file.origin.parent_id:
            children[file.origin.parent_id].add(file.thread_id)
    agents = {row.id: _descendants(row.id, children) for row in rows if row.id in children}
    threads = {row.id for row in rows}.union(*agents.values())
    bills = _bills(index, [row.path for row in rows], Depth.FIXED_COST, rates)
    others = [path for each in threads for path in paths[each] if path not in bills]
    bills |= _bills(index, others, Depth.REQUESTS, rates)

    def billed(row: Summary) -> Summary:
        family = sorted(agents.get(row.id, ()))
        own = [bills[path] for path in paths[row.id] or [row.path]]
        theirs = [bills[path].cost for agent in family for path in paths[agent]]
        return replace(
            row,
            compactions=bills[row.path].compactions,
            cost_usd=total_cost(each.cost for each in own),
            unpriced_requests=sum(each.unpriced_requests for each in own),
            subagents=len(family),
            subagents_cost_usd=total_cost(theirs),
        )

    return list(map(billed, rows)), warnings


def _bills(index: Index, paths: list[str], depth: Depth, rates: "Rates") -> dict[str, Bill]:
    """A file that cannot be read costs nothing, as `usage` leaves it out too."""
    key, price = str(rates.checksum), partial(_bill, rates)
    bills, _ = Digest(index, paths, depth, Bill, key).read(
        lambda path, _: index.derived(path, depth, key, price, Bill, own_only=True)
    )
    return dict.fromkeys(paths, Bill()) | bills


def _bill(rates: "Rates", record: Record) -> Bill:
    costs = list(map(rates.cost_of, record.own_requests()))
    return Bill(total_cost(costs), costs.count(None), len(record.compactions))


def total_cost(costs: Iterable[float | None]) -> float | None:
    """Unpriced requests are left out, and with no others there is no total."""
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
