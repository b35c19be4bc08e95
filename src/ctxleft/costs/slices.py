"""A rollout's cost is cut into slices, so that a page can add up any day, window or project."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Container
from datetime import date
from math import inf, nextafter

import msgspec
from msgspec.structs import replace

from ctxleft.costs.causes import Costs, costs_of
from ctxleft.costs.rates import Rates
from ctxleft.index.record import Record


class Slices(msgspec.Struct, array_like=True):
    costs: list[tuple[float, Costs]]
    """Each comes with the moment of its first request."""


def slices_of(
    record: Record, rates: Rates, cuts: list[float], left_out: Container[str | None]
) -> Slices:
    """A slice's requests share a day and a directory, and none of the `cuts` falls among them."""
    moments: dict[tuple[str | None, date, int], list[float]] = defaultdict(list)
    for request in record.own_requests():
        at = request.seconds
        moments[request.cwd, date.fromtimestamp(at), bisect_right(cuts, at)].append(at)
    directories, slices = {cwd for cwd, _, _ in moments}, []
    for (cwd, _, _), own in moments.items():
        if cwd not in left_out:
            costs = costs_of(record, rates, min(own), nextafter(max(own), inf), directories - {cwd})
            slices.append((min(own), replace(costs, quota=[])))
    return Slices(slices)
