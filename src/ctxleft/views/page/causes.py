"""Both pages list the causes of a cost, which `causes.js` adds up from this data."""

from operator import attrgetter

from ctxleft.costs.causes import Cause, ConsumerKind
from ctxleft.queries.usage_report import Slice, UsageReport
from ctxleft.views.finding_words import CAUSE_NAMES, consumer_name, consumer_note
from ctxleft.views.text import plain

_DOLLARS_IN_A_UNIT = 1e-8
_MEANINGS = {
    Cause.WAITING: "only checked on something that was still running",
    Cause.COMPACTION: "summarised the conversation",
    Cause.OUTPUT: "what the model wrote",
    Cause.CACHE_MISS: "the extra for tokens that the provider's cache had lost",
    Cause.FIXED: "instructions and tools, sent with every request",
    Cause.TOOL_RESULTS: "each is sent again with every later request",
    Cause.CONVERSATION: "messages, calls and reasoning, each time that they are sent",
}


def cost_data(report: UsageReport) -> dict[str, object]:
    projects, places = report.usage.project_names, {cause: n for n, cause in enumerate(Cause)}
    causes = [
        {
            "id": f"cause-{cause}",
            "name": CAUSE_NAMES[cause],
            "meaning": _MEANINGS[cause],
            "takesWholeRequests": cause in (Cause.WAITING, Cause.COMPACTION),
        }
        for cause in Cause
    ]
    rows = [
        (
            places[each.cause],
            plain(consumer_name(each, projects)),
            consumer_note(each, with_sessions=False),
            int(each.kind is ConsumerKind.COMMAND),
        )
        for each in report.rows
    ]
    slices = [_slice(each, projects) for each in sorted(report.slices, key=attrgetter("session"))]
    return {"causes": causes, "rows": rows, "slices": slices, "unit": _DOLLARS_IN_A_UNIT}


def _slice(each: Slice, projects: dict[str, str]) -> dict[str, object]:
    """Rows are most of a page, so they go in columns, with tokens only where a price is missing."""
    is_priced = all(use.is_priced and use.cost for use in each.models)
    return {
        "session": plain(each.session),
        "project": plain(projects.get(each.project, each.project)),
        "day": each.day,
        "stretch": each.stretch,
        "models": [use._replace(model=plain(use.model)) for use in each.models],
        "causes": each.causes,
        "rows": [place for place, _, _ in each.rows],
        "units": [round(cost / _DOLLARS_IN_A_UNIT) for _, cost, _ in each.rows],
        "tokens": [] if is_priced else [tokens for _, _, tokens in each.rows],
    }
