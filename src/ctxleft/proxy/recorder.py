"""The recorder measures each request on the wire, and records it with its own usage alone."""

from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Self, TypeVar

import msgspec

from ctxleft.baseline.meter import Meter, TokenUsage
from ctxleft.baseline.subtotal import ContextBaseline
from ctxleft.codex.request import Body, TurnMetadata, turn_metadata
from ctxleft.errors import CtxleftError
from ctxleft.local.recording import ServerAnswer, ServerFor, ServerMeasurer
from ctxleft.naming.request_count import measure
from ctxleft.store.recordings import Recording, RecordingWriter
from ctxleft.tokens.pieces import Json
from ctxleft.tokens.tokenizer import load_tokenizer
from ctxleft.window.events import Measurement

K = TypeVar("K")
V = TypeVar("V")

_RESPONSES_KEPT = 256
_CHAIN_LOST = (
    "it continues a response that ctxleft did not see. "
    "Recording starts again when Codex reconnects or compacts."
)


class _Exchange(msgspec.Struct):
    """Each request in flight has a meter, as one thread can have several at once."""

    metadata: TurnMetadata
    meter: Meter = msgspec.field(default_factory=Meter)
    previous_response_id: str | None = None
    setup_items: list[Json] | None = None
    measurement: Measurement | None = None
    answer: ServerAnswer | None = None


class Recorder:
    """The recorder is the tap's `Observer`. A fault in it costs a recording, and one warning."""

    def __init__(self, warn: Callable[[str], object] = lambda _: None) -> None:
        self._warn = warn
        self._warned: set[str] = set()
        self._store = RecordingWriter()
        self._measurer = ServerMeasurer(lambda _model: None, self._warn_once)
        self._in_flight: dict[int, _Exchange] = {}
        self._setup_after: OrderedDict[str, list[Json]] = OrderedDict()
        self._published: OrderedDict[tuple[str, int, int], ContextBaseline | None] = OrderedDict()

    def __enter__(self) -> Self:
        with self._harmless():
            load_tokenizer()  # Loading holds up every thread, so it comes before any request.
        return self

    def __exit__(self, *_: object) -> None:
        with self._harmless():
            self._store.close()

    def ask(self, server_for: ServerFor) -> None:
        """From now on, ask the model's own server about each request."""
        self._measurer = ServerMeasurer(server_for, self._warn_once)

    def sent(self, exchange: int, body: bytes, turn_metadata: str | None) -> None:
        with self._harmless():
            self._stage(exchange, msgspec.json.decode(body, type=Json), turn_metadata)

    def completed(self, exchange: int, response: Json) -> None:
        with self._harmless():
            if request := self._in_flight.get(exchange):
                self._publish(request, response)
        self._in_flight.pop(exchange, None)

    def failed(self, exchange: int, response_id: str | None = None) -> None:
        if (request := self._in_flight.pop(exchange, None)) and response_id:
            self._extend_chain(request, response_id)

    def missed(self, cause: str) -> None:
        self._warn_once(f"A request was not recorded: {cause}")

    def baseline_for(self, thread_id: str, last: TokenUsage) -> tuple[bool, ContextBaseline | None]:
        """Returns whether the request with that usage has been dealt with, and its baseline."""
        key = thread_id, last.input_tokens, last.output_tokens
        return key in self._published, self._published.get(key)

    def is_measuring(self, thread_id: str) -> bool:
        return any(r.metadata.thread_id == thread_id for r in list(self._in_flight.values()))

    def _warn_once(self, warning: str) -> None:
        if warning not in self._warned:
            self._warned.add(warning)
            self._warn(warning)

    def _stage(self, exchange: int, body: Json, header: str | None) -> None:
        self._in_flight[exchange] = request = _Exchange(turn_metadata(body, header))
        # A WebSocket frame holds only what is new since the response that it names.
        previous = request.previous_response_id = body.get("previous_response_id")
        earlier = self._setup_after.get(str(previous)) if previous else []
        if earlier is None:
            self.missed(_CHAIN_LOST)
            return
        new = Body.of(body if earlier else body | {"previous_response_id": None}).setup_items()
        request.setup_items = earlier + new if new else earlier
        if request.metadata.is_conversation:
            request.measurement = measure(body, request.setup_items)
            request.meter.stage(request.measurement.baseline)
            request.answer = self._measurer.about_request(body, request.metadata)

    def _publish(self, request: _Exchange, response: Json) -> None:
        response_id, thread_id = str(response.get("id")), request.metadata.thread_id
        self._extend_chain(request, response_id)
        if not (request.metadata.is_conversation and response.get("usage")):
            return
        usage = msgspec.convert(response["usage"], TokenUsage)
        baseline = request.meter.publish(usage).context_baseline
        counts = usage.input_tokens, usage.output_tokens
        with self._harmless():
            if baseline and (measurement := request.measurement) and thread_id:
                if answer := request.answer:
                    measurement = self._measurer.completed(
                        answer, measurement, thread_id, counts[0]
                    )
                self._store.add(Recording(thread_id, response_id, *counts, measurement))
        _remember(self._published, (thread_id, *counts), baseline)

    def _extend_chain(self, request: _Exchange, response_id: str) -> None:
        if request.setup_items is None:
            return
        items = self._shared(request.setup_items)
        # A continued response is forgotten first, so busy sub-agents cannot end an idle chain.
        if (previous := request.previous_response_id) and previous in self._setup_after:
            self._setup_after.move_to_end(previous, last=False)
        _remember(self._setup_after, response_id, items)

    def _shared(self, items: list[Json]) -> list[Json]:
        """One copy serves every response with the same set-up, so memory stays flat."""
        latest = next(reversed(self._setup_after.values()), items)
        return latest if latest == items else items

    @contextmanager
    def _harmless(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            # Only our own errors are known not to quote the request.
            self.missed(str(error) if isinstance(error, CtxleftError) else type(error).__name__)


def _remember(recent: OrderedDict[K, V], key: K, value: V) -> None:
    recent[key] = value
    recent.move_to_end(key)
    if len(recent) > _RESPONSES_KEPT:
        recent.popitem(last=False)
