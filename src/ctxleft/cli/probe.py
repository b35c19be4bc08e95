"""`ctxleft probe` shares its options with every command that runs a probe."""

import functools
import math
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

import click

from ctxleft.cli import common

if TYPE_CHECKING:
    from ctxleft.probe.prober import Probe, ProbeOptions, Prober
    from ctxleft.probe.project import DirectoryProbes

DEFAULT_TIMEOUT_SECONDS = 60.0


def probe_options(command: Callable[..., None]) -> Callable[..., None]:
    """Gives `command` a `Prober` that is set up by these options, as its argument `prober`."""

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
    @click.option("--oss", is_flag=True, help="Use Ollama or LM Studio, as `codex --oss` does.")
    @click.option("--local-provider", metavar="NAME", help="With --oss: ollama or lmstudio.")
    @common.ask_remote_option
    @common.codex_option
    @click.option(
        "--timeout",
        type=float,
        metavar="SECONDS",
        default=DEFAULT_TIMEOUT_SECONDS,
        help=f"How long to wait for each run of Codex. Default: {DEFAULT_TIMEOUT_SECONDS:g}.",
    )
    @functools.wraps(command)
    def with_options(
        timeout: float, oss: bool, local_provider: str | None, ask_remote: bool, **given: Any
    ) -> None:
        from ctxleft.local.count import ServerCounter
        from ctxleft.probe.prober import ProbeOptions, Prober

        if not 0 < timeout < math.inf:
            raise click.UsageError("--timeout takes a number of seconds above 0")
        options = ProbeOptions(timeout, *map(given.pop, ("codex", "model", "profile", "overrides")))
        if local_provider and not oss:
            raise click.UsageError("--local-provider goes with --oss")
        if oss:
            named, options = options.model, options.with_oss(local_provider)
            if options.model != named:
                common.note(
                    f"Without -m, `codex --oss` uses {options.model}, and downloads it if it is "
                    "missing. ctxleft downloads nothing."
                )
        with _signals_unwind():
            counter, progress = ServerCounter(allow_remote=ask_remote), common.progress_when_slow()
            prober = Prober(options, progress, counter=counter, announce=common.note)
            command(prober=prober, **given)

    return with_options


@click.command()
@probe_options
@click.option(
    "--budget",
    type=click.IntRange(min=0),
    metavar="N",
    help="Exit with 1 if the fixed cost is over N tokens.",
)
@click.option(
    "--project-only", is_flag=True, help="Leave out your own config, and start no MCP server."
)
@click.option(
    "--start-servers", is_flag=True, help="With --project-only, run the project's MCP servers."
)
@click.option("--each-directory", is_flag=True, help="Check each directory with an AGENTS.md.")
@common.all_option
@common.json_option
def probe(
    prober: "Prober",
    budget: int | None,
    project_only: bool,
    start_servers: bool,
    each_directory: bool,
    unfolded: bool,
    as_json: bool,
) -> None:
    """What a new session here uses before your first message.

    It starts Codex with your config, and catches the first request on this machine. Nothing is
    sent to a model and no hook fires, but your MCP servers really start. A local model's server
    is asked for its window size and token count.
    """
    from ctxleft.probe.prober import Prober
    from ctxleft.probe.project import probe_directories, probe_project

    if start_servers and not project_only:
        raise click.UsageError("--start-servers goes with --project-only")
    if project_only and prober.options.profile:
        raise click.UsageError("--project-only leaves out your profiles: use -m or -c")

    def probe_here(options: "ProbeOptions") -> "Probe":
        progress = common.progress_when_slow()
        if project_only:
            return probe_project(options, progress, common.note, start_servers=start_servers)
        return Prober(options, progress, counter=prober.counter, announce=common.note).probe()[0]

    if each_directory:
        _print_directories(probe_directories(probe_here, prober.options, budget), as_json)
    else:
        _print_probe(probe_here(prober.options), budget, unfolded, as_json)


def _print_directories(result: "DirectoryProbes", as_json: bool) -> None:
    rows = result.directories
    if as_json:
        common.print_json(result)
    else:
        from ctxleft.views.terminal.probe import directories_screen

        common.print_screen(lambda width: directories_screen(result, width))
    common.warn(dict.fromkeys(warning for row in rows for warning in row.probe.warnings))
    if over := sum(row.over_budget for row in rows):
        common.note(f"Over the budget of {result.budget:,}: {over:,} of {len(rows):,}.")
        raise click.exceptions.Exit(1)


def _print_probe(result: "Probe", budget: int | None, unfolded: bool, as_json: bool) -> None:
    if as_json:
        common.print_json(result)
    else:
        from ctxleft.views.terminal.lines import SCREEN_HEIGHT
        from ctxleft.views.terminal.probe import probe_screen

        height = None if unfolded else SCREEN_HEIGHT
        common.print_screen(lambda width: probe_screen(result, width, height))
    common.warn(result.warnings)
    if budget is not None:
        spare = budget - result.fixed_tokens
        common.note(
            f"{'Over' if spare < 0 else 'Within'} the budget of {budget:,} by {abs(spare):,}."
        )
        if spare < 0:
            raise click.exceptions.Exit(1)


@contextmanager
def _signals_unwind() -> Iterator[None]:
    """Codex runs in a session of its own, so only we can end it. Status 1 is a budget's."""

    def leave(number: int, _frame: object) -> None:
        raise SystemExit(128 + number)

    previous = {}
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) != signal.SIG_IGN:
            with suppress(ValueError):  # Only the main thread may set a handler.
                previous[number] = signal.signal(number, leave)
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
