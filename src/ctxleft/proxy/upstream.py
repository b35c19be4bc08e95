"""Says how the proxy reaches the one server that it forwards to, and what may be sent."""

import ssl
import urllib.request
from collections.abc import Mapping
from dataclasses import dataclass
from ipaddress import ip_address, ip_network
from typing import Self

import truststore
from yarl import URL

from ctxleft.errors import CtxleftError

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
_LOOPBACK_NAMES = ("127.0.0.1", "localhost", "::1")
_CONVENTIONAL_PATH = "/v1"


@dataclass(frozen=True)
class Upstream:
    base: URL
    via: URL | None
    """Requests go by way of the user's own HTTP proxy."""
    certificates: str | None
    """The file holds authorities to trust beside the system's."""

    @classmethod
    def at(cls, base_url: str, certificates: str | None = None) -> Self:
        base = _http_url(base_url)
        # The URL is not quoted, since it may hold a key.
        if base is None:
            raise CtxleftError("the upstream must be an http:// or https:// URL")
        if base.raw_query_string or base.raw_user or base.raw_password:
            raise CtxleftError(
                "the upstream's URL can have no query or password: "
                "use the provider's query_params or http_headers"
            )
        return cls(base, _users_proxy(base), certificates)

    @property
    def path(self) -> str:
        return self.base.raw_path.rstrip("/")

    @property
    def is_loopback(self) -> bool:
        return self.base.host in _LOOPBACK_NAMES

    def trust(self) -> ssl.SSLContext:
        """Trusts what the system does, like Codex. Python alone misses the macOS Keychain."""
        context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        try:
            if self.certificates:
                context.load_verify_locations(self.certificates)
        except OSError as error:
            raise CtxleftError(f"cannot read certificates from {self.certificates}") from error
        return context

    def url_of(self, path: str, query: str) -> URL:
        """A path is kept, except that `/v1` also stands for the upstream's own base."""
        if not _is_under(path, self.path) and _is_under(path, _CONVENTIONAL_PATH):
            path = self.path + path.removeprefix(_CONVENTIONAL_PATH)
        # Built from parts, so that nothing in a request can name another host.
        return URL.build(
            scheme=self.base.scheme,
            authority=self.base.raw_authority,
            path=path,
            query_string=query,
            encoded=True,
        )


def end_to_end(headers: Mapping[str, str]) -> list[tuple[str, str]]:
    dropped = _HOP_BY_HOP | {name.lower() for name in listed(headers.get("Connection", ""))}
    return [(name, value) for name, value in headers.items() if name.lower() not in dropped]


def listed(value: str) -> list[str]:
    return [entry.strip() for entry in value.split(",") if entry.strip()]


def is_from_web_page(headers: Mapping[str, str]) -> bool:
    """A browser says where a request is from, and DNS rebinding leaves the page's own Host."""
    host = headers.get("Host", "").partition(":")[0].lower()
    return "Origin" in headers or "Sec-Fetch-Site" in headers or host not in _LOOPBACK_NAMES


def _is_under(path: str, prefix: str) -> bool:
    return f"{path}/".startswith(f"{prefix}/")


def _http_url(text: str) -> URL | None:
    try:
        url = URL(text.strip())
        return url if url.scheme in ("http", "https") and url.host and url.port else None
    except ValueError:
        return None


def _users_proxy(base: URL) -> URL | None:
    """aiohttp's `trust_env` would read netrc, and ignore HTTPS_PROXY for a WebSocket."""
    proxies = urllib.request.getproxies()
    address = proxies.get(base.scheme) or proxies.get("all")
    if not address or _is_exempt(base, proxies.get("no", "")):
        return None
    via = _http_url(address if "://" in address else f"http://{address}")
    if via is None:
        raise CtxleftError(
            f"only an HTTP proxy can be used, not SOCKS: set {base.scheme.upper()}_PROXY to one"
        )
    return via


def _is_exempt(base: URL, no_proxy: str) -> bool:
    if base.host in _LOOPBACK_NAMES or urllib.request.proxy_bypass(f"{base.host}:{base.port}"):
        return True
    return any(_in_network(base.host or "", entry.strip()) for entry in no_proxy.split(","))


def _in_network(host: str, network: str) -> bool:
    """Codex accepts 10.0.0.0/8 in NO_PROXY, and urllib does not."""
    try:
        return ip_address(host) in ip_network(network, strict=False)
    except ValueError:
        return False
