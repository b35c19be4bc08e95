"""The command and environment that send Codex's requests to another address. As of 0.177.3."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

from ctxleft.codex.routing.arguments import Arguments
from ctxleft.codex.routing.asking import ask
from ctxleft.codex.routing.provider import BUILT_IN, LOCAL_PORTS, LOCAL_URL_VARIABLE, Provider
from ctxleft.errors import CtxleftError

_WITHOUT_A_SCREEN = {
    *("app-server", "archive", "completion", "debug", "delete", "doctor", "e", "exec"),
    *("exec-server", "features", "help", "login", "logout", "mcp", "mcp-server"),
    *("migrate-nfs-db", "migrate-rollouts", "plugin", "review", "sandbox", "unarchive", "update"),
}
# Their requests are made by a server that we did not start, or that would outlive the proxy.
_SERVED_ELSEWHERE = (
    ["agents"],
    ["queue"],
    ["remote-control"],
    ["app-server", "daemon"],
    ["app-server", "proxy"],
)


@dataclass(frozen=True)
class Launch:
    command: list[str]
    env: dict[str, str]
    """The whole environment."""
    notes: list[str]
    """To be said to the user once."""


def require_own_requests(arguments: Arguments) -> None:
    found = [" ".join(w) for w in _SERVED_ELSEWHERE if arguments.operands[: len(w)] == w]
    found += [option for option in ("--remote", "--cloud") if option in arguments.options]
    if found:
        raise CtxleftError(f"`codex {found[0]}` leaves its requests to another server: none to see")


def redirection(provider: Provider, base_url: str) -> tuple[list[str], dict[str, str]]:
    """The options and the variables that give `provider` another address."""
    if provider.id in LOCAL_PORTS:
        return [], {LOCAL_URL_VARIABLE: base_url}
    if "." in provider.id:  # Codex splits a key at every dot, quoted or not
        table = f"{json.dumps(provider.id)}={{base_url={json.dumps(base_url)}}}"
        return ["-c", f"model_providers={{{table}}}"], {}
    key = (
        "openai_base_url" if provider.id == BUILT_IN else f"model_providers.{provider.id}.base_url"
    )
    # Unquoted, which Codex reads as a string: quotes do not survive npm's launcher on Windows.
    return ["-c", f"{key}={base_url}"], {}


def redirected(
    binary: Path, arguments: Arguments, provider: Provider, base_url: str
) -> tuple[list[str], dict[str, str]]:
    options, variables = redirection(provider, base_url)
    words = list(arguments.words)
    words[arguments.after_overrides : arguments.after_overrides] = options
    if _would_use_daemon(binary, arguments):
        words.insert(0, "--no-daemon")
    return [str(binary), *words], {**os.environ, **variables, **_loopback_exempted()}


def extra_certificates() -> str | None:
    """Python reads Codex's other variable, SSL_CERT_FILE, by itself."""
    return os.environ.get("CODEX_CA_CERTIFICATE")


def _would_use_daemon(binary: Path, arguments: Arguments) -> bool:
    """The shared daemon would keep our address after the proxy has gone."""
    if arguments.first_operand in _WITHOUT_A_SCREEN or "--no-daemon" in arguments.options:
        return False
    return "--no-daemon" in ask(binary, "--help")


def _loopback_exempted() -> dict[str, str]:
    """Codex would send even loopback traffic to the user's HTTP_PROXY."""
    names = ("NO_PROXY", "no_proxy")
    exempted = {}
    for name, other in (names, names[::-1]):
        hosts = os.environ.get(name) or os.environ.get(other)
        exempted[name] = hosts if hosts == "*" else ",".join(filter(None, [hosts, "127.0.0.1"]))
    return exempted
