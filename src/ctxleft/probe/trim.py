"""Trim measures what each switch would save, and how often recent sessions used what it ends."""

import re
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from pathlib import Path

import msgspec

from ctxleft.codex.config import config_path, load_config, read_table
from ctxleft.codex.request import Body
from ctxleft.codex.rollout.uses import count_uses, server_use, skill_use
from ctxleft.costs.period import Period
from ctxleft.costs.selection import Selection
from ctxleft.errors import CtxleftError, SessionWarning, warning_fields
from ctxleft.index.index import Index
from ctxleft.local.window_setting import FIT_CODES, WindowSetting
from ctxleft.probe.agents_md import AgentsMd, large_agents_md
from ctxleft.probe.diff import changes_between
from ctxleft.probe.prober import Probe, Prober
from ctxleft.setup.applied import plan_application
from ctxleft.setup.change import ConfigFile
from ctxleft.setup.switches import WINDOW_SWITCH, Switch, overrides, skills_switch, switches
from ctxleft.setup.toml_edit import Edits, assignment, value_at
from ctxleft.tokens.pieces import Json
from ctxleft.tokens.tokenizer import count_tokens
from ctxleft.window.parts import Basis

SMALLEST_SAVING = 100
RECENT_DAYS = 30
# Removing a server is advised beside deferring it only where this much of its saving is extra.
_WORTH_MORE = 0.2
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
        index = Index(needs_settings=False, use_cores=True)
        period = Period.of(index, Selection(datetime.now() - timedelta(RECENT_DAYS)))
        period.keep_newest(_MOST_FILES)
        sessions = [(count_uses(each.uses), each.heading.is_subagent) for each in period.records()]
        self._sessions = [uses for uses, _ in sessions]
        self.is_enough = sum(not is_subagent for _, is_subagent in sessions) >= _FEWEST_SESSIONS
        self.warnings = period.warnings

    def of(self, pattern: str) -> Use:
        matches = re.compile(pattern).fullmatch
        calls = [sum(n for name, n in uses.items() if matches(name)) for uses in self._sessions]
        return Use(sum(calls), sum(map(bool, calls)), len(calls), self.is_enough)


class Advice(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    """`--apply` takes this name."""
    saving_tokens: int
    basis: Basis
    gives_up: str
    use: Use
    toml: str


def easiest_first(advice: Advice) -> tuple[bool, bool, int]:
    """What is in use comes last. An estimate rests on a session or two, so it follows a count."""
    return advice.use.calls > 0, advice.basis is Basis.ESTIMATED, -advice.saving_tokens


class Trim(msgspec.Struct, frozen=True, kw_only=True):
    model: str | None
    codex_version: str | None
    fixed_tokens: int
    config_path: str
    advice: list[Advice]
    """What is in use comes last, and estimates after counts. Savings overlap, so do not add up."""
    negligible: list[str]
    """A negligible switch was measured, and saves next to nothing."""
    agents_md: AgentsMd | None = None
    """The sections are given where AGENTS.md is a large part of the fixed cost."""
    server_window: int | None = None
    window_setting: WindowSetting | None = msgspec.field(default=None, name="cure")
    warnings: list[str]
    warning_codes: list[str] = []


def config_to_edit(profile: str | None) -> Path:
    """A profile outranks the user's file, so its own file is where a change takes effect."""
    return config_path(profile) if config_path(profile).is_file() else config_path()


class Trimmer:
    def __init__(self, prober: Prober, progress: Callable[[str], object]) -> None:
        self._prober = prober
        self._progress = progress
        self.probe, body = prober.probe()
        self._body = body
        self._request_json = msgspec.json.encode(body).decode()
        self._skills = Body.of(body).listed_skills()
        self._agents_md = large_agents_md(Body.of(body), self.probe)
        self._history = RecentUse()
        self.config_path = config_to_edit(prober.options.profile)
        self._own_config = read_table(self.config_path)

    def trim(self) -> Trim:
        candidates = self._switches()
        measured = []
        warnings = list(self._history.warnings)
        for number, switch in enumerate(candidates, 1):
            self._progress(f"Measuring {switch.name} ({number} of {len(candidates)})")
            try:
                measured.append(self.measure(switch))
            except CtxleftError as error:
                message = f"{switch.name} could not be measured: {error}"
                warnings.append(SessionWarning("switch_not_measured", message))
        needless = _needlessly_harsh(candidates, measured)
        measured = [each for each in measured if each.name not in needless]
        measured.sort(key=easiest_first)
        return Trim(
            model=self.probe.model,
            codex_version=self.probe.codex_version,
            fixed_tokens=self.probe.fixed_tokens,
            config_path=str(self.config_path),
            advice=[each for each in measured if each.saving_tokens >= SMALLEST_SAVING],
            negligible=[each.name for each in measured if each.saving_tokens < SMALLEST_SAVING],
            agents_md=self._agents_md,
            server_window=self.probe.server_window,
            window_setting=self.probe.window_setting,
            **warning_fields(
                [*map(SessionWarning, self.probe.warning_codes, self.probe.warnings), *warnings]
            ),
        )

    def switch_named(self, name: str) -> Switch:
        if name.startswith("skill:") and name.removeprefix("skill:") in self._skills:
            return self._single_skill(name.removeprefix("skill:"))
        switches = {switch.name: switch for switch in self._switches()}
        if name not in switches:
            choice = f"choose from {', '.join(switches)}" if switches else "nothing else is on"
            raise CtxleftError(f"{name} is already off, or `trim` cannot turn it off: {choice}")
        return switches[name]

    def require_writable(self, switch: Switch) -> None:
        """Codex does not start where a server is switched off but has no command or URL."""
        profile = self._prober.options.profile if self.config_path != config_path() else None
        server = switch.key[:2]
        if server[0] == "mcp_servers" and value_at(load_config(None, profile), server) is None:
            raise CtxleftError(
                f"{switch.name} is not defined in {self.config_path}: "
                f"add `{assignment(switch.key[-1:], switch.value)}` where it is, "
                "such as the project's .codex/config.toml"
            )

    def measure(self, switch: Switch) -> Advice:
        without, body = self._probe_with(switch.edits)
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

    def joint_saving(self, chosen: list[Switch]) -> int:
        """Savings overlap, so several switches take a probe of their own."""
        named = {switch.name: switch.edits for switch in chosen}
        edits = plan_application(ConfigFile.read(self.config_path), "trim", named).change.edits
        without, _ = self._probe_with(edits)
        return self.probe.fixed_tokens - without.fixed_tokens

    def _probe_again(self, extra_overrides: Sequence[str] = ()) -> tuple[Probe, Json]:
        """Once the model's server stops counting, both sides of a saving must be estimates."""
        result, body = self._prober.probe(extra_overrides)
        if self.probe.counted_by_server and not result.counted_by_server:
            self.probe = self._prober.result_of(self._body)
        return result, body

    def _probe_with(self, edits: Edits) -> tuple[Probe, Json]:
        """A server that fails to start must not pass for a saving."""
        without, body = self._probe_again(overrides(edits))
        turned_off = {key[1] for key in edits if key[0] == "mcp_servers" and key[-1] == "enabled"}
        failed = _running(self.probe) - _running(without) - turned_off
        if failed and not any(key[0] == "plugins" for key in edits):
            raise CtxleftError(f"the MCP server {min(failed)} failed to start that time")
        return without, body

    def probe_now(self) -> tuple[Probe, int]:
        """Returns a fresh probe of the config as it is now, and what it saves."""
        now, _ = self._probe_again()
        return now, self.probe.fixed_tokens - now.fixed_tokens

    def probe_profile(self, profile: str | None) -> Probe:
        """Returns a fresh probe under `profile`, or else under the one that was probed."""
        options = self._prober.options
        options = msgspec.structs.replace(options, profile=profile or options.profile)
        return Prober(options, self._progress, counter=self._prober.counter).probe()[0]

    def setting_to_apply(self) -> WindowSetting:
        """Raises `CtxleftError` where there is none, or only the user can write it."""
        probe, setting = self.probe, self.probe.window_setting
        if setting and setting.obstacle:
            steps = "; ".join(setting.profile_lines)
            raise CtxleftError(
                f"{setting.obstacle}, so make a profile: write `{steps}`, a line each, to "
                f"{setting.config_path}, and use `{setting.start_command}`"
            )
        if setting:
            return setting
        if probe.server_window is None:
            reason = f"no server named the window of {probe.model}; `ctxleft probe` says more"
        elif FIT_CODES.isdisjoint(probe.warning_codes):
            reason = f"Codex already compacts within the server's {probe.server_window:,} tokens"
        else:
            reason = f"the fixed cost leaves no room in the server's {probe.server_window:,} tokens"
        raise CtxleftError(f"{WINDOW_SWITCH} cannot help: {reason}")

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


def _needlessly_harsh(candidates: list[Switch], measured: list[Advice]) -> set[str]:
    """Returns the names of the switches that save hardly more than a gentler one."""
    savings = {each.name: each.saving_tokens for each in measured}
    needless = set()
    for switch in candidates:
        gentle, harsh = savings.get(switch.name, 0), savings.get(switch.instead_of, 0)
        is_as_good = harsh - gentle < max(SMALLEST_SAVING, _WORTH_MORE * harsh)
        if switch.instead_of and gentle >= SMALLEST_SAVING and is_as_good:
            needless.add(switch.instead_of)
    return needless


def _running(probe: Probe) -> set[str]:
    return {server.name for server in probe.servers if server.state != "absent"}
