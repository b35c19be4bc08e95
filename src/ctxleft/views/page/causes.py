"""The causes of a cost with their consumers, as markup for both pages."""

from ctxleft.costs.causes import Cause, ConsumerKind
from ctxleft.queries.usage import CauseShare, UsageConsumer, UsageTotals
from ctxleft.queries.usage_report import UsageReport
from ctxleft.views.finding_words import CAUSE_NAMES, consumer_name, consumer_note, percentage
from ctxleft.views.page.markup import folded, label, meter, row, table
from ctxleft.views.words import abbreviated, counted, dollars, joined, short_path

_FIRST_CONSUMERS = 3
_MEANINGS = {
    Cause.WAITING: "only checked on something that was still running",
    Cause.COMPACTION: "summarised the conversation",
    Cause.OUTPUT: "what the model wrote",
    Cause.CACHE_MISS: "the extra for tokens that the provider's cache had lost",
    Cause.FIXED: "instructions and tools, sent with every request",
    Cause.TOOL_RESULTS: "each is sent again with every later request",
    Cause.CONVERSATION: "messages, calls and reasoning, each time that they are sent",
}


def colour_of(cause: Cause) -> str:
    return f"cause-{cause}"


def ranked(causes: list[CauseShare]) -> list[CauseShare]:
    return sorted((each for each in causes if each.share > 0), key=lambda each: -each.share)


def amount(cost: float | None, tokens: int, whole: UsageTotals) -> str:
    """Where nothing has a price, amounts are in tokens."""
    if not whole.cost_usd:
        return abbreviated(tokens)
    return "no price" if cost is None else dollars(cost).replace("<", "&lt;")


def share_cell(share: float) -> str:
    return percentage(share).replace("<", "&lt;")


def headings(name: str, whole: UsageTotals) -> list[str]:
    return [name, "", "Share", "Cost" if whole.cost_usd else "Tokens"]


def causes_table(report: UsageReport) -> str:
    whole, causes, bodies = report.usage.totals, ranked(report.usage.causes), ""

    def line(name: str, each: CauseShare | UsageConsumer, look: str) -> str:
        bar = meter([(colour_of(each.cause), each.share / causes[0].share)])
        figure = amount(each.cost_usd, each.tokens, whole)
        return row(name, bar, share_cell(each.share), figure, look=look)

    for cause in causes:
        name = label(CAUSE_NAMES[cause.cause], _meaning(cause), colour_of(cause.cause))
        consumers = [
            line(label(consumer_name(each), _note(each, report)), each, "consumer")
            for each in report.usage.consumers
            if each.cause is cause.cause and each.kind is not ConsumerKind.PROJECT
        ]
        bodies += folded([line(name, cause, "cause"), *consumers], 1 + _FIRST_CONSUMERS)
    return table(headings("Cause", whole), bodies, "metered")


def _meaning(cause: CauseShare) -> str:
    takes_whole_requests = cause.cause in (Cause.WAITING, Cause.COMPACTION)
    requests = f"{counted(cause.requests, 'request')} " if takes_whole_requests else ""
    return requests + _MEANINGS[cause.cause]


def _note(consumer: UsageConsumer, report: UsageReport) -> str:
    project = consumer.project if len(report.projects) > 1 else None
    how_often = consumer_note(consumer, with_sessions=report.usage.totals.sessions > 1)
    return joined(how_often, project and short_path(project))
