"""A replay takes one rollout's work in a period: its requests, and the results that they held."""

import math
from bisect import bisect_left
from collections.abc import Container, Iterable
from dataclasses import dataclass, field

from ctxleft.index.record import PollResult, Record
from ctxleft.window.parts import WEB_SEARCH, Category, Source
from ctxleft.window.reading import Request


@dataclass(frozen=True, slots=True)
class Result:
    source: Source
    tokens: int
    first_sent: int
    """The number of the first request that carried the result."""
    times_sent: int


@dataclass(frozen=True, kw_only=True)
class Work:
    session_id: str
    cwd: str | None
    project: str | None = None
    is_subagent: bool = False
    on_plan: bool = False
    requests: list[Request]
    results: list[Result]
    """A web search is left out, since the server adds its results and no setting cuts them."""
    polls: dict[int, PollResult] = field(default_factory=dict)
    """The result of each polling request's last poll, by the request's number."""


def work_of(
    record: Record, since: float, until: float = math.inf, left_out: Container[str | None] = ()
) -> Work | None:
    """There is none where the rollout paid for no request then, outside the `left_out` folders.

    A request whose input a gateway did not count has no size to replay, and no price.
    """
    timely = (request for request in record.own_requests() if since <= request.seconds < until)
    requests = [each for each in timely if each.cwd not in left_out and each.usage.input_tokens]
    if not requests:
        return None
    by_call, polls = {each.call: each for each in record.poll_results}, {}
    results, numbers = [], sorted(request.index for request in requests if request.index)
    for item in record.items:
        if item.is_new and item.place in by_call:
            polls[item.arrived] = by_call[item.place]
        source = record.labels[item.label].source
        if item.is_new and source.category is Category.TOOL_RESULTS and source != WEB_SEARCH:
            first = bisect_left(numbers, item.first_sent)
            if (sent := bisect_left(numbers, item.left or math.inf) - first) > 0:
                results.append(Result(source, item.tokens, numbers[first], sent))
    heading = record.heading
    return Work(
        session_id=heading.session.id,
        cwd=requests[-1].cwd or heading.session.cwd,
        is_subagent=heading.is_subagent,
        on_plan=record.names_plan or bool(record.quota),
        requests=requests,
        results=results,
        polls=polls,
    )


def sole_project(sessions: Iterable[Work]) -> str | None:
    projects = {work.project for work in sessions}
    return projects.pop() if len(projects) == 1 else None
