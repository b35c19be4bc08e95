"""Both pages list the causes of a cost, which `causes.js` adds up from this data."""

from msgspec.structs import replace

from ctxleft.costs.causes import Cause, ConsumerKind
from ctxleft.queries.usage_report import UsageReport
from ctxleft.views.finding_words import CAUSE_NAMES, consumer_name, consumer_note
from ctxleft.views.text import plain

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
        {
            "cause": places[each.cause],
            "name": plain(consumer_name(each, projects)),
            "times": consumer_note(each, with_sessions=False),
            "isCommand": each.kind is ConsumerKind.COMMAND,
        }
        for each in report.rows
    ]
    slices = [
        replace(
            each,
            session=plain(each.session),
            project=plain(projects.get(each.project, each.project)),
            models=[use._replace(model=plain(use.model)) for use in each.models],
        )
        for each in report.slices
    ]
    return {"causes": causes, "rows": rows, "slices": slices}
