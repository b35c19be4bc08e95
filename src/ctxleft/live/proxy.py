"""Puts the proxy between Codex and the provider that it would have used."""

import os
import shlex
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from ctxleft.codex.binary import find_codex
from ctxleft.codex.routing.arguments import read_arguments
from ctxleft.codex.routing.launch import Launch, redirected, redirection, require_own_requests
from ctxleft.codex.routing.network import dotenv_variables, extra_certificates
from ctxleft.codex.routing.provider import CHATGPT_URL, Provider, choose_provider
from ctxleft.errors import CtxleftError
from ctxleft.wire.observer import Observer
from ctxleft.wire.server import serving
from ctxleft.wire.upstream import Upstream

REGIONAL_ROUTING_NOTE = "Behind the proxy, Codex bypasses ChatGPT's regional routing."


@asynccontextmanager
async def behind_proxy(
    codex_arguments: Sequence[str],
    observer: Observer,
    *,
    codex: str | None,
    upstream: str | None = None,
    port: int = 0,
) -> AsyncIterator[Launch]:
    """Yields how to launch Codex through a running proxy. On exit the observer has seen all.

    `codex` and `upstream` are the values of --codex and --upstream.
    """
    binary = find_codex(codex)
    arguments = read_arguments(codex_arguments)
    require_own_requests(arguments)
    provider = choose_provider(arguments, codex, upstream)
    async with serving(_upstream_of(provider, port), observer, port) as base_url:
        command, env = redirected(binary, arguments, provider, base_url)
        yield Launch(command, env, _notes_on(provider))


@asynccontextmanager
async def proxy_alone(
    observer: Observer, *, codex: str | None, upstream: str | None, port: int
) -> AsyncIterator[tuple[str, list[str]]]:
    """Yields the proxy's base URL, and what to tell a user who will start Codex themselves."""
    provider = choose_provider(read_arguments([]), codex, upstream)
    target = _upstream_of(provider, port)
    async with serving(target, observer, port) as base_url:
        options, variables = redirection(provider, base_url)
        assignments = [f"{name}={value}" for name, value in variables.items()]
        command = " ".join([*assignments, "codex", "--no-daemon", shlex.join(options)]).rstrip()
        advice = f"Forwarding to {target.base.origin()}. Start Codex with: {command}"
        yield base_url, [advice, *_notes_on(provider)]


def _upstream_of(provider: Provider, port: int) -> Upstream:
    os.environ.update(dotenv_variables())  # we go out in Codex's place, so by the same way
    upstream = Upstream.at(provider.base_url, extra_certificates())
    if upstream.is_loopback and upstream.base.port == port:
        raise CtxleftError("the proxy would forward to itself: name the provider with --upstream")
    return upstream


def _notes_on(provider: Provider) -> list[str]:
    return [REGIONAL_ROUTING_NOTE] if provider.base_url.rstrip("/") == CHATGPT_URL else []
