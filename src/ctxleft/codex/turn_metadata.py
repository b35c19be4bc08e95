"""Whose request this is, and what for (0.118 to 0.177.3)."""

import msgspec

from ctxleft.pricing.fields import object_of, text_of
from ctxleft.pricing.piece import Json

HEADER = "x-codex-turn-metadata"


class TurnMetadata(msgspec.Struct):
    thread_id: str = ""
    session_id: str = ""
    """A sub-agent's is its parent's. Old versions give only this, and then it is the thread's."""
    request_kind: str = "turn"
    thread_source: str = "user"

    @property
    def is_conversation(self) -> bool:
        """Not a prewarm, nor the hidden thread that thinks of a title."""
        return self.request_kind != "prewarm" and self.thread_source != "thread_title"


def turn_metadata(body: Json, header: str | None) -> TurnMetadata:
    """The body knows best: a WebSocket's headers are those of its first request."""
    stated = text_of(object_of(body.get("client_metadata")).get(HEADER)) or header
    metadata = msgspec.json.decode(stated or "{}", type=TurnMetadata)
    metadata.thread_id = (
        metadata.thread_id or metadata.session_id or text_of(body.get("prompt_cache_key"))
    )
    if body.get("generate") is False:
        metadata.request_kind = "prewarm"
    return metadata
