"""Advice is asked for here: a selection's whole plan, or a period's first change."""

import time
from dataclasses import replace
from datetime import UTC, datetime

from msgspec import structs

from ctxleft.advice.adviser import Adviser, Suggestion, Suggestions
from ctxleft.advice.comparison import LOOK_BACK, Comparison, compare_holds, compare_setting
from ctxleft.advice.history import MADE_BY, History, read_history
from ctxleft.costs.period import Period
from ctxleft.costs.rates import Rates
from ctxleft.costs.selection import Selection
from ctxleft.index.index import Index
from ctxleft.index.locate import EXAMPLE
from ctxleft.queries.limits import Quota
from ctxleft.queries.times import usage_period
from ctxleft.setup.applied import applied_changes
from ctxleft.setup.loading import users_codex_version

ADVICE_DAYS = 30


def over_a_month(selection: Selection, dashes: str = "") -> Selection:
    """Fills in the start. An error puts `dashes` before each end's name."""
    start, _ = usage_period(selection.since, selection.until, dashes, ADVICE_DAYS)
    return structs.replace(selection, since=start)


def read_advice(
    index: Index, selection: Selection, rates: Rates, codex: str | None = None
) -> Suggestions:
    """`codex` is the value of --codex."""
    history = _history(Period.of(index, selection), rates, codex)
    history = replace(history, since=selection.since, until=selection.until)
    applied = _comparisons(index, selection, history.holds_since, rates)
    return Adviser(history, rates).suggestions(applied)


def example_advice(index: Index, rates: Rates) -> Suggestions:
    return Adviser(_history(Period.of_session(index, EXAMPLE), rates), rates).suggestions()


def first_change(period: Period, rates: Rates) -> Suggestion | None:
    """Returns the start of the period's plan, if any. Codex is run once, for its version."""
    return Adviser(_history(period, rates), rates).first_change()


def _history(period: Period, rates: Rates, codex: str | None = None) -> History:
    history = read_history(period)
    if history.is_example:
        return replace(history, points=Quota.of_example(period.index).weekly_points(rates))
    history = replace(history, codex_version=users_codex_version(codex))
    if starts := [work.requests[0].seconds for work in history.sessions if work.on_plan]:
        # Sessions outside the selection shared in each rise, so the quota reads them too.
        end = min(period.end, time.time())
        since, at = (datetime.fromtimestamp(max(0, each), UTC) for each in (min(*starts, end), end))
        return replace(history, points=Quota.read(period.index, at, since).weekly_points(rates))
    return history


def _comparisons(
    index: Index, selection: Selection, holds_since: datetime | None, rates: Rates
) -> list[Comparison]:
    """A change is compared with the month before it, which may lie outside the selection."""
    applied = applied_changes(MADE_BY)
    if not (times := [*(change.time for change in applied), *filter(None, [holds_since])]):
        return []
    since = min(times) - LOOK_BACK
    history = read_history(Period.of(index, structs.replace(selection, since=since)))
    holds = [compare_holds(holds_since, history, rates)] if holds_since else []
    found = holds + [compare_setting(change, history, rates) for change in applied]
    return [each for each in found if not selection.until or each.applied_at < selection.until]
