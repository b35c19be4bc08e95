"""Builds the command that sends the requests of Codex 0.177.3 to another address."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path

from ctxleft.codex.arguments import Arguments
from ctxleft.codex.process import ask, command_for
from ctxleft.codex.provider import (
    BUILT_IN,
    LOCAL_PORTS,
    LOCAL_URL_VARIABLE,
    Provider,
    loopback_exempted,
)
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
# Codex treats Azure specially, and knows it by one of these in its URL, or else by its name.
_AZURE = re.compile(
    r"(openai|cognitiveservices|aoai)\.azure\.|azure-api\.|azurefd\.|windows\.net/openai", re.I
)


@dataclass(frozen=True)
class Launch:
    command: list[str]
    env: dict[str, str]
    """This is the whole environment, not only what we add."""


def require_own_requests(arguments: Arguments) -> None:
    found = [" ".join(w) for w in _SERVED_ELSEWHERE if arguments.operands[: len(w)] == w]
    found += [option for option in ("--remote", "--cloud") if option in arguments.options]
    if found:
        raise CtxleftError(f"`codex {found[0]}` leaves its requests to another server: none to see")


def redirection(provider: Provider, base_url: str) -> tuple[list[str], dict[str, str]]:
    """Returns the options and the variables that give `provider` another address."""
    if provider.id in LOCAL_PORTS:
        return [], {LOCAL_URL_VARIABLE: base_url}
    # Codex reads a bare value as a string, and quotes do not survive npm's launcher on Windows.
    if provider.id == BUILT_IN:
        return ["-c", f"openai_base_url={base_url}"], {}
    fields = {"base_url": base_url}
    if _AZURE.search(provider.base_url):
        fields["name"] = "azure"
    if "." in provider.id:  # Codex splits a key at every dot, quoted or not
        table = ",".join(f"{name}={json.dumps(value)}" for name, value in fields.items())
        return ["-c", f"model_providers={{{json.dumps(provider.id)}={{{table}}}}}"], {}
    settings = (f"model_providers.{provider.id}.{name}={value}" for name, value in fields.items())
    return [word for setting in settings for word in ("-c", setting)], {}


def redirected(binary: Path, arguments: Arguments, provider: Provider, base_url: str) -> Launch:
    options, variables = redirection(provider, base_url)
    words = list(arguments.words)
    words[arguments.after_overrides : arguments.after_overrides] = options
    if _would_use_daemon(binary, arguments):
        words.insert(0, "--no-daemon")
    return Launch(command_for(binary, words), {**os.environ, **variables, **loopback_exempted()})


def _would_use_daemon(binary: Path, arguments: Arguments) -> bool:
    """The shared daemon would keep our address after the proxy has gone."""
    if arguments.first_operand in _WITHOUT_A_SCREEN or "--no-daemon" in arguments.options:
        return False
    return "--no-daemon" in ask(binary, "--help")
