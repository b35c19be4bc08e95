"""The CSV has a row for each session, day, model and cause, whose figures can be summed."""

import csv
import io
from collections.abc import Iterator

from ctxleft.costs.causes import Cause, DailyCost
from ctxleft.views.text import plain

_COLUMNS = """day session project model cause requests input_tokens cached_input_tokens
    output_tokens cost_usd home""".split()
# Each request is counted on one row alone.
_COUNTS_REQUESTS = (Cause.WAITING, Cause.COMPACTION, Cause.OUTPUT)
_FORMULA_OPENINGS = tuple("=+-@")


def usage_csv(days: list[DailyCost]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(_COLUMNS)
    writer.writerows(row for daily in days for row in _rows(daily))
    return text.getvalue()


def _rows(daily: DailyCost) -> Iterator[list[object]]:
    names = [_as_text(name) for name in (daily.session_id, daily.project, daily.model)]
    cached_so_far = 0.0
    for cause, amount in daily.amounts():
        # Rounding the running sum keeps the rows' total exact.
        cached = round(cached_so_far + amount.cached_tokens) - round(cached_so_far)
        cached_so_far += amount.cached_tokens
        requests = amount.requests if cause in _COUNTS_REQUESTS else 0
        if requests or amount.input_tokens or amount.cost:
            tokens = amount.input_tokens, cached, amount.output_tokens
            cost = f"{amount.cost:.8f}" if daily.is_priced else ""
            yield [daily.day, *names, cause, requests, *tokens, cost, _as_text(daily.home)]


def _as_text(name: str | None) -> str:
    """A spreadsheet would run a cell that opens as a formula does."""
    text = plain(name or "")
    return f"'{text}" if text.lstrip().startswith(_FORMULA_OPENINGS) else text
