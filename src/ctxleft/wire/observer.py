"""What the proxy tells whoever measures the traffic."""

from typing import Any, Protocol


class Observer(Protocol):
    """Called in order, on one worker thread, and never on the forwarding path.

    An exception costs only that measurement. Exactly one of `completed` and `failed` follows
    each `sent`, even a `sent` that raised.
    """

    def sent(self, exchange: int, body: bytes, turn_metadata: str | None) -> None:
        """One POST to `…/responses`, with zstd decoded, or one `response.create` frame.

        `turn_metadata` is the x-codex-turn-metadata header, and None on a WebSocket.
        """

    def completed(self, exchange: int, response: dict[str, Any]) -> None:
        """The `response` of a `response.completed`, queued before that event is forwarded."""

    def failed(self, exchange: int) -> None:
        """Any other end."""
