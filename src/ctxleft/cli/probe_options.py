"""The options of every command that runs a probe."""

import functools
import math
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import click

from ctxleft.analysis.probe import DEFAULT_TIMEOUT_SECONDS, ProbeOptions
from ctxleft.cli.common import codex_option


def probe_options(command: Callable[..., None]) -> Callable[..., None]:
    """Gives `command` a `ProbeOptions`, as its argument `options`."""

    @click.option("--model", "-m", metavar="NAME", help="Use this model instead of your default.")
    @click.option("--profile", "-p", metavar="NAME", help="Use this Codex profile.")
    @click.option(
        "--config",
        "-c",
        "overrides",
        metavar="KEY=VALUE",
        multiple=True,
        help="Override a key of Codex's config. Repeatable.",
    )
    @codex_option
    @click.option(
        "--timeout",
        type=float,
        metavar="SECONDS",
        default=DEFAULT_TIMEOUT_SECONDS,
        help=f"How long to wait for each run of Codex. Default: {DEFAULT_TIMEOUT_SECONDS:g}.",
    )
    @functools.wraps(command)
    def with_options(
        model: str | None,
        profile: str | None,
        overrides: tuple[str, ...],
        codex: str | None,
        timeout: float,
        **others: Any,
    ) -> None:
        from ctxleft.codex.binary import find_codex

        if not 0 < timeout < math.inf:
            raise click.UsageError("--timeout takes a number of seconds above 0")
        binary = find_codex(codex)
        with _signals_unwind():
            command(options=ProbeOptions(binary, model, profile, overrides, timeout), **others)

    return with_options


@contextmanager
def _signals_unwind() -> Iterator[None]:
    """Codex runs in a session of its own, so only we can end it. Status 1 is a budget's."""

    def leave(number: int, _frame: object) -> None:
        raise SystemExit(128 + number)

    previous = {}
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) != signal.SIG_IGN:
            with suppress(ValueError):  # not the main thread
                previous[number] = signal.signal(number, leave)
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
