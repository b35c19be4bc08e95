"""Measures what each switch would save, and how often recent sessions used what it gives up."""

import re
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import islice, takewhile
from pathlib import Path

import msgspec

from ctxleft.analysis.diff import changes_between
from ctxleft.analysis.probe import Probe, Prober
from ctxleft.codex.catalog import Catalog, read_meta
from ctxleft.codex.config import config_path, load_config, read_table
from ctxleft.codex.request import Body
from ctxleft.codex.rollout.uses import Uses, read_uses, server_use, skill_use
from ctxleft.errors import Caution, CtxleftError, warning_fields
from ctxleft.setup.switches import Switch, skills_switch, switches
from ctxleft.setup.toml_edit import value_at
from ctxleft.tokens.tokenizer import count_tokens
from ctxleft.window.parts import Basis

SMALLEST_SAVING = 100
RECENT_DAYS = 30
_MOST_FILES = 200
_FEWEST_SESSIONS = 5
# Each skill takes a probe, and only a long description makes a single one worth that.
_MOST_SINGLE_SKILLS = 8


class Use(msgspec.Struct, frozen=True):
    calls: int
    sessions: int
    recent_sessions: int
    enough_history: bool
    """Without it, a count of 0 says nothing."""


class RecentUse:
    """Counts uses in every project, sub-agents' too, since the user's config holds for all."""

    def __init__(self) -> None:
        since_ns = (time.time() - RECENT_DAYS * 86_400) * 1e9
        recent = takewhile(lambda file: file.modified_ns >= since_ns, Catalog.at_home().threads())
        self._sessions: list[Uses] = []
        own = 0
        for file in islice(recent, _MOST_FILES):
            with suppress(CtxleftError):
                meta, uses = read_meta(file.path), read_uses(file.path)
                if uses.has_requests or uses.counts:
                    self._sessions.append(uses)
                    own += bool(meta and meta.is_users)
        self.is_enough = own >= _FEWEST_SESSIONS

    def of(self, pattern: str) -> Use:
        matches = re.compile(pattern).fullmatch
        calls = [
            sum(n for name, n in uses.counts.items() if matches(name)) for uses in self._sessions
        ]
        return Use(sum(calls), sum(map(bool, calls)), len(calls), self.is_enough)


class Advice(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    """`--apply` takes this name."""
    saving_tokens: int
    basis: Basis
    gives_up: str
    use: Use
    toml: str


def surest_first(advice: Advice) -> tuple[bool, int]:
    """What the server writes itself is sized from a session or two, so it never leads the list."""
    return advice.basis is Basis.ESTIMATED, -advice.saving_tokens


class Trim(msgspec.Struct, frozen=True, kw_only=True):
    model: str | None
    codex_version: str | None
    fixed_tokens: int
    config_path: str
    advice: list[Advice]
    """Counted savings come before estimates, each by size. They overlap, so they do not add up."""
    negligible: list[str]
    """These switches were measured, and save next to nothing."""
    warnings: list[str]
    warning_codes: list[str] = []


class Trimmer:
    def __init__(self, prober: Prober, progress: Callable[[str], object]) -> None:
        self._prober = prober
        self._progress = progress
        self.probe, body = prober.probe()
        self._request_json = msgspec.json.encode(body).decode()
        self._skills = Body.of(body).listed_skills()
        self._history = RecentUse()
        # A profile outranks the user's file, so its own file is where a change takes effect.
        own_file = config_path(prober.options.profile)
        self.config_path = own_file if own_file.is_file() else config_path()
        self._own_config = read_table(self.config_path)

    def trim(self) -> Trim:
        candidates = self._switches()
        measured = []
        cautions = list(map(Caution, self.probe.warning_codes, self.probe.warnings))
        for number, switch in enumerate(candidates, 1):
            self._progress(f"Measuring {switch.name} ({number} of {len(candidates)})")
            try:
                measured.append(self.measure(switch))
            except CtxleftError as error:
                message = f"{switch.name} could not be measured: {error}"
                cautions.append(Caution("switch_not_measured", message))
        measured.sort(key=surest_first)
        return Trim(
            model=self.probe.model,
            codex_version=self.probe.codex_version,
            fixed_tokens=self.probe.fixed_tokens,
            config_path=str(self.config_path),
            advice=[each for each in measured if each.saving_tokens >= SMALLEST_SAVING],
            negligible=[each.name for each in measured if each.saving_tokens < SMALLEST_SAVING],
            **warning_fields(cautions),
        )

    def switch_named(self, name: str) -> Switch:
        if name.startswith("skill:") and name.removeprefix("skill:") in self._skills:
            return self._single_skill(name.removeprefix("skill:"))
        switches = {switch.name: switch for switch in self._switches()}
        if name not in switches:
            known = ", ".join(switches) or "nothing"
            raise CtxleftError(f"{name} is not on, or is no switch; what is on here: {known}")
        return switches[name]

    def require_writable(self, switch: Switch) -> None:
        """Codex does not start where a server is switched off but has no command or URL."""
        profile = self._prober.options.profile if self.config_path != config_path() else None
        server = switch.key[:2]
        if server[0] == "mcp_servers" and value_at(load_config(None, profile), server) is None:
            raise CtxleftError(
                f"{switch.name} is not defined in {self.config_path}: "
                "add `enabled = false` where it is, such as the project's .codex/config.toml"
            )

    def measure(self, switch: Switch) -> Advice:
        without, body = self._prober.probe((switch.override(),))
        failed = _running(self.probe) - _running(without) - set(switch.key)
        if failed and switch.key[0] != "plugins":  # or its absence would pass for a saving
            raise CtxleftError(f"the MCP server {min(failed)} failed to start that time")
        changes = changes_between(self.probe.parts, without.parts)
        # A use of any server or skill that goes with the switch is a use of it.
        gone = {part.server for part in self.probe.parts} - {part.server for part in without.parts}
        uses = [server_use(server) for server in gone if server]
        uses += map(skill_use, self._skills.keys() - Body.of(body).listed_skills().keys())
        estimated = any(change.basis is Basis.ESTIMATED for change in changes)
        return Advice(
            name=switch.name,
            saving_tokens=self.probe.fixed_tokens - without.fixed_tokens,
            basis=Basis.ESTIMATED if estimated else Basis.COUNTED,
            gives_up=switch.gives_up,
            use=self._history.of("|".join([switch.use, *map(re.escape, uses)])),
            toml=switch.to_paste(),
        )

    def saving_so_far(self) -> int:
        """Takes a fresh probe of the config as it is now."""
        return self.probe.fixed_tokens - self._prober.probe()[0].fixed_tokens

    def _switches(self) -> list[Switch]:
        options = self._prober.options
        config = load_config(Path.cwd(), options.profile, options.overrides)
        found = list(switches(config, self._request_json))
        sizes = {name: count_tokens(line) for name, line in self._skills.items()}
        largest = sorted(sizes, key=lambda name: -sizes[name])[:_MOST_SINGLE_SKILLS]
        found += [self._single_skill(name) for name in largest if sizes[name] >= SMALLEST_SAVING]
        quiet = [name for name in sizes if not self._history.of(re.escape(skill_use(name))).calls]
        if self._history.is_enough and 1 < len(quiet) < len(sizes):
            gives_up = f"the {len(quiet)} skills that no recent session opened"
            found.append(skills_switch("quiet-skills", gives_up, quiet, self._own_config))
        return found

    def _single_skill(self, name: str) -> Switch:
        return skills_switch(f"skill:{name}", f"the skill {name}", [name], self._own_config)


def _running(probe: Probe) -> set[str]:
    return {server.name for server in probe.servers if server.state != "absent"}
