"""Counts a probe's request with the help of the model's own server, where we may ask it."""

from collections.abc import Iterator

import msgspec
from msgspec.structs import replace

from ctxleft.codex.config import Table
from ctxleft.codex.request import Body
from ctxleft.codex.routing import configured_url, provider_id, provider_key
from ctxleft.codex.tools import tool_source
from ctxleft.errors import SessionWarning
from ctxleft.local.server import LLAMA_CPP, OLLAMA, LocalServer, ServerFacts, UnansweredError
from ctxleft.local.server_count import count_on_server, tool_name
from ctxleft.naming.request_count import count_request
from ctxleft.tokens.models import identify
from ctxleft.tokens.pieces import Json
from ctxleft.window.parts import Account, Basis, Category, Part
from ctxleft.window.warnings import about_dropped_parts

_NOT_ASKED, _UNANSWERED, _NO_COUNT = "server_not_asked", "server_unanswered", "server_cannot_count"
ESTIMATE_CODES = frozenset({_NOT_ASKED, _UNANSWERED, _NO_COUNT})
"""A warning with one of these codes says why the figures are not the server's."""


class ProbeCount(msgspec.Struct, frozen=True):
    parts: list[Part]
    warnings: list[SessionWarning]
    dropped: list[Part] = []
    is_exact: bool = False
    """The server made this count, so it is exact."""
    window: int | None = None


def own_count(body: Json) -> ProbeCount:
    count = count_request(body)
    return ProbeCount(count.parts, list(map(SessionWarning, count.warning_codes, count.warnings)))


class ServerCounter:
    """One counter serves a whole command, so that a failing server is waited for only once."""

    def __init__(self, *, allow_remote: bool) -> None:
        self._allow_remote = allow_remote
        self._servers: dict[tuple[str, str], LocalServer | None] = {}
        self._failures: dict[str, UnansweredError] = {}

    def count(self, body: Json, config: Table) -> ProbeCount:
        model, provider = Body.of(body).model or "", provider_id(config)
        url = configured_url(provider, config)
        if identify(model).is_openais or not url:
            return own_count(body)
        if (url, model) not in self._servers:
            key = provider_key(provider, config)
            asked = LocalServer.to_ask(url, model, key, allow_remote=self._allow_remote)
            self._servers[url, model] = asked
        if server := self._servers[url, model]:
            return self._asked(server, url, body)
        message = (
            f"These are estimates: the provider {provider} is not on this machine, so it was not "
            "asked for its window or its count. --ask-remote allows that."
        )
        return _estimate(body, None, [SessionWarning(_NOT_ASKED, message)])

    def _asked(self, server: LocalServer, url: str, body: Json) -> ProbeCount:
        if url not in self._failures:
            try:
                return self._answer(server, body)
            except UnansweredError as error:
                self._failures[url] = error
        message = f"These are estimates: the model's server {self._failures[url]}."
        return _estimate(body, server.known_facts, [SessionWarning(_UNANSWERED, message)])

    def _answer(self, server: LocalServer, body: Json) -> ProbeCount:
        facts = server.known_facts or server.facts()
        if facts.software != LLAMA_CPP or facts.window is None:
            return _estimate(body, facts, list(_limits_of(facts, server.model)))
        count = count_on_server(server, body)
        warnings = list(_about_dropped(count.dropped))
        return ProbeCount(count.parts, warnings, count.dropped, is_exact=True, window=facts.window)


def tools_shown(tools: list[Json], facts: ServerFacts | None) -> list[Json]:
    """llama.cpp and Ollama show the model only the tools that are plain functions."""
    if facts and facts.software in (LLAMA_CPP, OLLAMA):
        return [tool for tool in tools if tool.get("type") == "function"]
    return tools


def _estimate(body: Json, facts: ServerFacts | None, warnings: list[SessionWarning]) -> ProbeCount:
    tools = Body.of(body).tools or []
    shown = tools_shown(tools, facts)
    names = (tool_name(tool) for tool in tools if tool not in shown)
    accounts = (Account(tool_source(Category.TOOLS, name), Basis.COUNTED) for name in names)
    dropped = [account.empty_part({}) for account in accounts]
    own = own_count(body | {"tools": shown})
    return ProbeCount(
        [replace(part, basis=Basis.ESTIMATED) for part in own.parts],
        [*own.warnings, *warnings, *_about_dropped(dropped)],
        dropped,
        window=facts.window if facts else None,
    )


def _limits_of(facts: ServerFacts, model: str) -> Iterator[SessionWarning]:
    yield SessionWarning(
        _NO_COUNT, f"These are estimates: ctxleft gets no count from {facts.software}."
    )
    if facts.window is None:
        message = (
            f"{facts.software} names a window only for a model that is loaded: "
            f"load {model}, and run this again."
        )
        yield SessionWarning("model_not_loaded", message)


def _about_dropped(dropped: list[Part]) -> Iterator[SessionWarning]:
    return about_dropped_parts([part.name for part in dropped])
