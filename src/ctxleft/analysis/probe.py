"""Measures the fixed cost of a fresh session, by catching the first request of a real Codex."""

import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property
from pathlib import Path

import msgspec

from ctxleft.analysis.count import count_request
from ctxleft.analysis.probe_findings import (
    ServerCost,
    Unseen,
    absent_servers,
    estimate_unseen,
    recent_first_requests,
    server_costs,
    unsent_agents_md,
)
from ctxleft.baseline.subtotal import ContextBaseline
from ctxleft.codex.dry_run import Survey, config_options, dry_run, survey
from ctxleft.codex.process import Child, find_codex, started
from ctxleft.codex.request import turn_metadata
from ctxleft.errors import Caution, CtxleftError, warning_fields
from ctxleft.session.snapshot import Snapshot
from ctxleft.tokens.pieces import Json
from ctxleft.tokens.tokenizer import load_tokenizer
from ctxleft.window.parts import Part, total
from ctxleft.wire.stand_in import StandIn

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


class Probe(msgspec.Struct, frozen=True, kw_only=True):
    model: str | None
    codex_version: str
    cwd: str
    fixed_tokens: int
    context_baseline: ContextBaseline
    parts: list[Part]
    """They add up to `fixed_tokens`: the probe's own message is left out."""
    servers: list[ServerCost] = []
    unseen: list[Unseen] = []
    warnings: list[str] = []
    warning_codes: list[str] = []


class Prober:
    """Probes the current directory, one run at a time."""

    def __init__(
        self,
        options: ProbeOptions,
        progress: Callable[[str], object],
        rewrite: Callable[[Json], None] | None = None,
    ) -> None:
        """`rewrite` may change a request before it is counted."""
        self._rewrite = rewrite
        self.options = options
        self._progress = progress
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
                self._progress(f"Starting Codex and your MCP servers: {', '.join(self.servers)}")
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
        recent = self._first_requests.result()
        count = count_request(body)
        parts = [part for part in count.parts if part.fixed]
        version = self._survey.version
        if count.model not in self._added_later:
            as_usual = not (extra_overrides or self.options.overrides or self.options.profile)
            usual_parts = parts if as_usual else None
            self._added_later[count.model] = estimate_unseen(
                recent, count.model, version, usual_parts
            )
        servers = server_costs(self.servers, parts)
        # A further override may be there to switch a server off.
        missing = [] if extra_overrides else absent_servers(servers, version)
        result = Probe(
            model=count.model,
            codex_version=version,
            cwd=str(Path.cwd()),
            fixed_tokens=total(parts),
            context_baseline=count.context_baseline,
            parts=parts,
            servers=servers,
            unseen=self._added_later[count.model],
            **warning_fields(
                [
                    *map(Caution, count.warning_codes, count.warnings),
                    *missing,
                    *unsent_agents_md(parts, Path.cwd()),
                ]
            ),
        )
        return result, body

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
