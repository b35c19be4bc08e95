"""Both pages list the causes of a cost, each with its consumers."""

from dataclasses import dataclass

from ctxleft.costs.causes import Cause, ConsumerKind
from ctxleft.queries.consumers import UsageConsumer
from ctxleft.queries.usage import CauseShare, UsageTotals
from ctxleft.queries.usage_report import UsageReport
from ctxleft.views.finding_words import CAUSE_NAMES, consumer_name, consumer_note, percentage
from ctxleft.views.words import abbreviated, counted, dollars, joined

_MEANINGS = {
    Cause.WAITING: "only checked on something that was still running",
    Cause.COMPACTION: "summarised the conversation",
    Cause.OUTPUT: "what the model wrote",
    Cause.CACHE_MISS: "the extra for tokens that the provider's cache had lost",
    Cause.FIXED: "instructions and tools, sent with every request",
    Cause.TOOL_RESULTS: "each is sent again with every later request",
    Cause.CONVERSATION: "messages, calls and reasoning, each time that they are sent",
}


@dataclass(frozen=True)
class CostLine:
    """A line is one row of a table of costs."""

    name: str
    aside: str
    bar: list[tuple[str, float]]
    """Each colour has its share of the bar's width."""
    share: str
    amount: str
    look: str = ""
    colour: str | None = None


def colour_of(cause: Cause) -> str:
    return f"cause-{cause}"


def ranked(causes: list[CauseShare]) -> list[CauseShare]:
    return sorted((each for each in causes if each.share > 0), key=lambda each: -each.share)


def amount(cost: float | None, tokens: int, whole: UsageTotals) -> str:
    """Where nothing has a price, amounts are in tokens."""
    if not whole.cost_usd:
        return abbreviated(tokens)
    return "no price" if cost is None else dollars(cost)


def unit(whole: UsageTotals) -> str:
    return "Cost" if whole.cost_usd else "Tokens"


def cause_lines(report: UsageReport) -> list[list[CostLine]]:
    """Returns each cause's line followed by those of its consumers, the largest cause first."""
    usage, causes = report.usage, ranked(report.usage.causes)

    def line(each: CauseShare | UsageConsumer) -> CostLine:
        colour = colour_of(each.cause)
        bar = [(colour, each.share / causes[0].share)] if each.share > 0 else []
        figures = bar, percentage(each.share), amount(each.cost_usd, each.tokens, usage.totals)
        if isinstance(each, CauseShare):
            return CostLine(CAUSE_NAMES[each.cause], _meaning(each), *figures, "cause", colour)
        return CostLine(consumer_name(each, {}), _note(each, report), *figures, "consumer")

    consumers = [each for each in usage.consumers if each.kind is not ConsumerKind.PROJECT]
    return [
        [line(cause), *(line(each) for each in consumers if each.cause is cause.cause)]
        for cause in causes
    ]


def _meaning(cause: CauseShare) -> str:
    takes_whole_requests = cause.cause in (Cause.WAITING, Cause.COMPACTION)
    requests = f"{counted(cause.requests, 'request')} " if takes_whole_requests else ""
    return requests + _MEANINGS[cause.cause]


def _note(consumer: UsageConsumer, report: UsageReport) -> str:
    project = consumer.project if len(report.projects) > 1 else None
    how_often = consumer_note(consumer, with_sessions=report.usage.totals.sessions > 1)
    return joined(how_often, project and report.usage.project_names.get(project, project))
