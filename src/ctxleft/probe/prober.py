"""A probe measures a fresh session's fixed cost, by catching a real Codex's first request."""

import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property
from pathlib import Path

import msgspec
from msgspec.structs import replace

from ctxleft.baseline.subtotal import ContextBaseline
from ctxleft.codex.config import load_config
from ctxleft.codex.dry_run import Survey, config_options, dry_run, survey
from ctxleft.codex.process import Child, find_codex, started
from ctxleft.codex.request import Body, turn_metadata
from ctxleft.codex.routing import OSS_DEFAULT_MODELS, oss_provider
from ctxleft.errors import CtxleftError, warning_fields
from ctxleft.index.snapshot import Snapshot
from ctxleft.local.count import ProbeCount, ServerCounter, own_count
from ctxleft.local.window_setting import (
    WindowSetting,
    about_fit,
    about_shared_window,
    needed_setting,
)
from ctxleft.probe.findings import (
    SERVER_ADDITIONS,
    ServerCost,
    Unseen,
    absent_servers,
    estimate_unseen,
    recent_first_requests,
    server_costs,
    unsent_agents_md,
)
from ctxleft.probe.stand_in import StandIn
from ctxleft.tokens.pieces import Json
from ctxleft.tokens.tokenizer import load_tokenizer
from ctxleft.window.parts import Part, total

_POLL_SECONDS = 0.05
_PROGRESS_SECONDS = 5.0
# Codex gets this long to tidy up once it is refused. With MCP servers it would idle for 2 s.
_EXIT_SECONDS = 0.2


class ProbeOptions(msgspec.Struct, frozen=True):
    timeout: float
    """Each run of Codex may take this many seconds."""
    codex: str | None = None
    model: str | None = None
    profile: str | None = None
    overrides: tuple[str, ...] = ()
    """Each is KEY=VALUE, as for Codex's -c."""

    def with_oss(self, local_provider: str | None) -> "ProbeOptions":
        """Chooses as `--oss` does. Codex is not given that flag, which has it download models."""
        provider = oss_provider(load_config(None, self.profile, self.overrides), local_provider)
        model = self.model or OSS_DEFAULT_MODELS.get(provider)
        return replace(self, model=model, overrides=(*self.overrides, f"model_provider={provider}"))


class Probe(msgspec.Struct, frozen=True, kw_only=True):
    model: str | None
    codex_version: str
    cwd: str
    fixed_tokens: int
    context_baseline: ContextBaseline
    parts: list[Part]
    """The parts add up to `fixed_tokens`: the probe's own message is left out."""
    servers: list[ServerCost] = []
    unseen: list[Unseen] = []
    server_window: int | None = None
    """The model's own server named this window. OpenAI's are never asked."""
    counted_by_server: bool = False
    dropped: list[str] = []
    """Codex sends these, but the server or its template keeps them from the model."""
    window_setting: WindowSetting | None = msgspec.field(default=None, name="cure")
    """A setting is given where Codex would not compact before the server's window is full."""
    warnings: list[str] = []
    warning_codes: list[str] = []


class Prober:
    """A prober probes the current directory, one run at a time."""

    def __init__(
        self,
        options: ProbeOptions,
        progress: Callable[[str], object],
        rewrite: Callable[[Json], None] | None = None,
        counter: ServerCounter | None = None,
        announce: Callable[[str], object] = lambda _: None,
    ) -> None:
        """`rewrite` may change a request before it is counted. Only a `counter` asks a server.

        `announce` is told which MCP servers will start, which a user must learn even in a pipe.
        """
        self.counter = counter
        self._rewrite = rewrite
        self.options = options
        self._progress = progress
        self._announce = announce
        self._announced = False
        self._added_later: dict[str | None, list[Unseen]] = {}

    @property
    def servers(self) -> list[str]:
        """A probe will start these MCP servers."""
        return self._survey.servers

    def capture(self, extra_overrides: Sequence[str] = ()) -> Json:
        """Returns the body of a fresh session's first request."""
        options = config_options(self.options.profile, [*self.options.overrides, *extra_overrides])
        if self.options.model:
            options.append(f"--model={self.options.model}")
        version = self._survey.version
        with tempfile.TemporaryDirectory() as scratch, StandIn(_is_a_turn) as stand_in:
            launch = dry_run(self._binary, version, options, stand_in.base_url, Path(scratch))
            if self.servers and not self._announced:
                self._announced = True
                self._announce(f"Starting Codex and your MCP servers: {', '.join(self.servers)}")
            with started(launch.command, launch.env) as codex:
                _ = self._first_requests  # Loading any sooner would hold up the start.
                self._await_request(codex, stand_in)
                codex.ends_within(_EXIT_SECONDS)
                if stand_in.body is None:
                    raise CtxleftError("Codex sent a request that is not JSON, plain or in zstd")
                return stand_in.body

    def probe(self, extra_overrides: Sequence[str] = ()) -> tuple[Probe, Json]:
        """Returns the result, and the body that it came from."""
        body = self.capture(extra_overrides)
        if self._rewrite:
            self._rewrite(body)
        return self.result_of(body, extra_overrides), body

    def result_of(self, body: Json, extra_overrides: Sequence[str] = ()) -> Probe:
        """Counts a body that was captured with `extra_overrides`."""
        options, request = self.options, Body.of(body)
        config = load_config(None, options.profile, options.overrides)
        count = self.counter.count(body, config) if self.counter else own_count(body)
        parts = [part for part in count.parts if part.fixed]
        servers = server_costs(self.servers, parts, count.dropped)
        version = self._survey.version
        # A further override may be there to switch a server off.
        missing = [] if extra_overrides else absent_servers(servers, version)
        misfit = about_fit(total(parts), count)
        setting = None
        if count.window and not misfit:
            setting = needed_setting(
                count.window, request.model or "", options.profile, options.overrides
            )
        warnings = [*count.warnings, *missing, *unsent_agents_md(parts, Path.cwd()), *misfit]
        return Probe(
            model=request.model,
            codex_version=version,
            cwd=str(Path.cwd()),
            fixed_tokens=total(parts),
            context_baseline=request.context_baseline(),
            parts=parts,
            servers=servers,
            unseen=self._unseen(request.model, count, as_usual=not extra_overrides),
            server_window=count.window,
            counted_by_server=count.is_exact,
            dropped=[part.name for part in count.dropped],
            window_setting=setting,
            **warning_fields([*warnings, *about_shared_window(setting)]),
        )

    def _unseen(self, model: str | None, count: ProbeCount, *, as_usual: bool) -> list[Unseen]:
        if model not in self._added_later:
            as_usual = as_usual and not (self.options.overrides or self.options.profile)
            usual_parts = [part for part in count.parts if part.fixed] if as_usual else None
            self._added_later[model] = estimate_unseen(
                self._first_requests.result(), model, self._survey.version, usual_parts
            )
        unseen = self._added_later[model]
        return [each for each in unseen if not (count.is_exact and each.label == SERVER_ADDITIONS)]

    @cached_property
    def _binary(self) -> Path:
        return find_codex(self.options.codex)

    @cached_property
    def _survey(self) -> Survey:
        options = config_options(self.options.profile, self.options.overrides)
        return survey(self._binary, options, self.options.timeout)

    @cached_property
    def _first_requests(self) -> Future[list[Snapshot]]:
        """The history and the tokenizer load while Codex starts."""
        pool = ThreadPoolExecutor(1)
        pool.submit(load_tokenizer)
        snapshots = pool.submit(list, recent_first_requests())
        pool.shutdown(wait=False)
        return snapshots

    def _await_request(self, codex: Child, stand_in: StandIn) -> None:
        began, reports = time.monotonic(), 1
        while not stand_in.arrived.wait(_POLL_SECONDS):
            waited = time.monotonic() - began
            if codex.ends_within(0) and not stand_in.arrived.is_set():
                raise CtxleftError(f"Codex ended before its first request: {codex.reason()}")
            if waited >= self.options.timeout:
                raise CtxleftError(self._timed_out())
            if waited >= reports * _PROGRESS_SECONDS:
                reports *= 2
                subject = "Codex and its MCP servers" if self.servers else "Codex"
                self._progress(f"Waiting for {subject}: {waited:.0f} s of {self.options.timeout:g}")

    def _timed_out(self) -> str:
        message = f"Codex made no request in {self.options.timeout:g} s"
        if not self.servers:
            return f"{message}: raise --timeout"
        return (
            f"{message}; an MCP server may be hanging ({', '.join(self.servers)}): "
            "raise --timeout, or leave it out with -c mcp_servers.NAME.enabled=false"
        )


def _is_a_turn(body: Json) -> bool:
    metadata = turn_metadata(body, None)
    return metadata.is_conversation and metadata.request_kind == "turn"
