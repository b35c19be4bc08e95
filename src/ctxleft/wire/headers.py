"""Which headers cross the proxy, and which requests it will not take."""

from collections.abc import Mapping

_HOP_BY_HOP = frozenset(
    {
        "connection",
        "expect",
        "host",
        "keep-alive",
        "proxy-authenticate",
        "proxy-authorization",
        "proxy-connection",
        "sec-websocket-accept",
        "sec-websocket-extensions",
        "sec-websocket-key",
        "sec-websocket-protocol",
        "sec-websocket-version",
        "te",
        "trailer",
        "transfer-encoding",
        "upgrade",
    }
)
_OWN_NAMES = ("127.0.0.1", "localhost")


def end_to_end(headers: Mapping[str, str]) -> list[tuple[str, str]]:
    dropped = _HOP_BY_HOP | {name.lower() for name in listed(headers.get("Connection", ""))}
    return [(name, value) for name, value in headers.items() if name.lower() not in dropped]


def listed(value: str) -> list[str]:
    return [entry.strip() for entry in value.split(",") if entry.strip()]


def is_from_web_page(headers: Mapping[str, str]) -> bool:
    """A browser says where a request is from, and DNS rebinding leaves the page's own Host."""
    host = headers.get("Host", "").partition(":")[0].lower()
    return "Origin" in headers or "Sec-Fetch-Site" in headers or host not in _OWN_NAMES
