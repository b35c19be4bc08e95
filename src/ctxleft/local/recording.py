"""Adds to a request's measurement what only the model's own server knows."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import msgspec
from msgspec.structs import replace

from ctxleft.codex.request import Body, TurnMetadata
from ctxleft.local.count import tools_shown
from ctxleft.local.server import LLAMA_CPP, LocalServer, ServerFacts, UnansweredError
from ctxleft.local.server_count import FIXED_TEMPLATE, ServerCount, count_on_server
from ctxleft.naming.request_count import measure
from ctxleft.tokens.chat import TOOLS, Address
from ctxleft.tokens.pieces import Json, list_of, text_of
from ctxleft.window.events import ItemCounts, Measurement, RecordedParts, ServerCounts
from ctxleft.window.ledger import Ledger
from ctxleft.window.parts import BASE_INSTRUCTIONS, Basis, parts_of, total

ServerFor = Callable[[str], LocalServer | None]
"""Gives the server to ask about a model, or None where we may not ask."""

_REST_SECONDS = 60


class ServerAnswer(msgspec.Struct):
    """The server has said this of one request."""

    server: LocalServer
    body: Json
    facts: ServerFacts | None = None
    count: ServerCount | None = None


class ServerMeasurer:
    """After a server has failed to answer, it is left alone for a minute."""

    def __init__(self, server_for: ServerFor, warn: Callable[[str], object]) -> None:
        self._server_for = server_for
        self._warn = warn
        self._rests_until = 0.0
        self._latest: tuple[str, ItemCounts] = "", {}

    def about_request(self, body: Json, metadata: TurnMetadata) -> ServerAnswer | None:
        """The server is asked while it writes its response, so that the recording is not late."""
        is_resting = time.monotonic() < self._rests_until
        server = None if is_resting else self._server_for(text_of(body.get("model")))
        if server is None:
            return None
        answer = ServerAnswer(server, body)
        # A request for a summary has no tools, and its history is about to go.
        is_whole_turn = metadata.request_kind == "turn" and not body.get("previous_response_id")
        with self._resting_on_failure():
            answer.facts = server.facts()
            if answer.facts.software == LLAMA_CPP and is_whole_turn:
                answer.count = count_on_server(server, body)
        return answer

    def completed(
        self, answer: ServerAnswer, measurement: Measurement, thread_id: str, input_tokens: int
    ) -> Measurement:
        if answer.facts is None:
            return measurement
        if answer.facts.window is None:
            with self._resting_on_failure():  # The request has loaded the model by now.
                answer.facts = answer.server.facts()
        measurement = replace(measurement, server_window=answer.facts.window)
        if (count := answer.count) and count.input_tokens == input_tokens:
            counts = _counts(count, Body.of(answer.body).items())
            counts = replace(counts, items=self._unless_recorded(thread_id, counts.items))
            return replace(measurement, parts=_counted_tools(count), server_counts=counts)
        if count:
            self._warn("The model's server gave two counts of one request, so ctxleft estimates.")
        return replace(measurement, parts=_estimated_tools(answer))

    def _unless_recorded(self, thread_id: str, items: ItemCounts) -> ItemCounts:
        """While a history only grows, each recording holds just what is new or has changed."""
        (latest_thread, known), self._latest = self._latest, (thread_id, items)
        if latest_thread != thread_id or not known.keys() <= items.keys():
            return items
        return {key: slots for key, slots in items.items() if known.get(key) != slots}

    @contextmanager
    def _resting_on_failure(self) -> Iterator[None]:
        try:
            yield
        except UnansweredError as error:
            self._rests_until = time.monotonic() + _REST_SECONDS
            self._warn(f"The model's server {error}, so ctxleft estimates.")


def _estimated_tools(answer: ServerAnswer) -> RecordedParts:
    tools = tools_shown(Body.of(answer.body).tools or [], answer.facts)
    parts = measure(answer.body | {"tools": tools}, []).parts.in_fields
    return RecordedParts(tuple(replace(part, basis=Basis.ESTIMATED) for part in parts))


def _counted_tools(count: ServerCount) -> RecordedParts:
    tools = Ledger()
    tools.add(e for address, found in count.entries.items() if address.item == TOOLS for e in found)
    return RecordedParts(in_fields=tuple(parts_of(tools.balances, {})))


def _counts(count: ServerCount, items: list[Json]) -> ServerCounts:
    def slots(number: int, item: Json) -> list[list[int]]:
        texts = list_of(item.get("content")) or list_of(item.get("output"))
        found = (count.entries.get(Address(number, n), []) for n in range(len(texts) or 1))
        return [[entry.tokens for entry in entries] for entries in found]

    entries = [entry for found in count.entries.values() for entry in found]
    template = total(part for part in count.parts if part.name == FIXED_TEMPLATE.name)
    return ServerCounts(
        instructions=sum(entry.tokens for entry in entries if entry.source == BASE_INSTRUCTIONS),
        template=template,
        between_messages=count.input_tokens - template - sum(entry.tokens for entry in entries),
        items={item["id"]: slots(n, item) for n, item in enumerate(items) if item.get("id")},
        dropped=[part.name for part in count.dropped if part.fixed],
    )
