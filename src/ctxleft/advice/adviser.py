"""The adviser replays the sessions under each change, and makes a plan of those worth making."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from enum import StrEnum
from functools import cached_property

import msgspec

from ctxleft.advice import changes
from ctxleft.advice.changes import AgentsLine, Proposal
from ctxleft.advice.comparison import Comparison, count_sessions
from ctxleft.advice.floods import floods
from ctxleft.advice.history import History, lets_hold
from ctxleft.advice.replay import Outcome, Scenario, real_cost, replay
from ctxleft.advice.work import Work, sole_project
from ctxleft.costs.rates import Rates, unpriced_name, user_rates_path
from ctxleft.errors import SessionWarning, warning_fields
from ctxleft.setup.toml_edit import Edits, assignment, dotted
from ctxleft.window.reading import Request

SMALLEST_SAVING = 0.02
FEWEST_SESSIONS = 3
FEWEST_REQUESTS = 100
_NOTABLE_FIXED_SHARE = 0.15

Range = tuple[float, float]
_Ends = list[list[Outcome]]
"""The cautious end and the hopeful one each have an outcome for every session."""


class Verdict(StrEnum):
    ADVISED = "advised"
    LITTLE_GAIN = "little_gain"
    MAY_COST_MORE = "may_cost_more"
    ALREADY_SET = "already_set"
    NEEDS_NEWER_CODEX = "needs_newer_codex"
    REPLACED = "replaced"


class Suggestion(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    title: str
    verdict: Verdict
    """The verdict goes by `added_saving`."""
    is_trade: bool
    """A trade can lose details of the task, so it is no part of the plan."""
    saving: Range
    """Alone, the change saves this least and most, as estimated shares of the cost."""
    added_saving: Range
    """The change saves this after the advice before it. Below 0 it costs more."""
    added_points: Range | None
    """`added_saving` comes to this many of the sessions' `used_points`."""
    added_seconds: Range
    """The sessions would have taken this much longer. Only holds are timed."""
    assumes: str
    costs: str
    command: str | None
    """The command makes the change, unless its lines go in AGENTS.md."""
    config: str | None
    agents_md: str | None
    agents_lines: list[AgentsLine]
    rests_on_model: bool
    """The change saves nothing unless the model follows an instruction."""
    first_version: str | None
    """The change takes this version of Codex or a later one."""
    overridden_by: list[str]
    """Files that outrank the user's config. The saving counts nothing where they apply."""


class Suggestions(msgspec.Struct, frozen=True, kw_only=True):
    since: datetime | None
    until: datetime | None
    codex_version: str | None
    """The advice is for the installed Codex, or else for that of the newest session."""
    sessions: int
    requests: int
    cost_usd: float
    """What the replayed requests really cost, at API rates."""
    used_points: float | None
    """About how many points of a subscriber's weekly limit the replayed requests took."""
    enough_history: bool
    """Without it, nothing is advised."""
    advice: list[Suggestion]
    """The plan comes first, in order, and then the trades."""
    plan_saving: Range | None
    plan_points: Range | None
    together: Range | None
    """Two or more pieces of advice save this at once, trades included."""
    passed_over: list[Suggestion]
    fixed_share: float
    """The fixed cost took about this share of the cost."""
    suggests_trim: bool
    applied: list[Comparison]
    warnings: list[str]
    warning_codes: list[str]


class Adviser:
    def __init__(self, history: History, rates: Rates) -> None:
        self._history, self._rates = history, rates
        self._sessions = [work for work in history.sessions if any(map(rates.of, work.requests))]
        self._requests = [request for work in self._sessions for request in work.requests]
        self._points = list(map(history.points_of, self._sessions))
        thresholds = filter(None, map(rates.long_context_threshold, self._requests))
        threshold = min(thresholds, default=changes.USUAL_LONG_CONTEXT_TOKENS)
        self.settings = changes.settings(history.config, threshold)
        self._replays: dict[frozenset[str], _Ends] = {}

    def suggestions(self, applied: Sequence[Comparison] = ()) -> Suggestions:
        history, enough = self._history, self.has_enough_history()
        made: list[Proposal] = []
        found = []
        for change in self._in_order(trades=False) + self._in_order(trades=True):
            found.append(self.assess(change, after=made))
            made += [change] if found[-1].verdict is Verdict.ADVISED else []
        plan = [change for change in made if not change.is_trade]
        cost = sum(real_cost(request, self._rates) for request in self._requests)
        fixed_share = sum(map(self._fixed_cost, self._requests)) / cost if cost else 0
        return Suggestions(
            since=history.since,
            until=history.until,
            codex_version=history.codex_version,
            sessions=count_sessions(self._sessions),
            requests=len(self._requests),
            cost_usd=round(cost, 4),
            used_points=round(sum(self._points), 2) or None,
            enough_history=enough,
            advice=[each for each in found if each.verdict is Verdict.ADVISED],
            plan_saving=self._saving([], plan) if plan else None,
            plan_points=self._points_saved([], plan) if plan else None,
            together=self._saving([], made) if len(made) > 1 else None,
            passed_over=[each for each in found if each.verdict is not Verdict.ADVISED],
            fixed_share=round(fixed_share, 4),
            suggests_trim=enough and fixed_share >= _NOTABLE_FIXED_SHARE,
            applied=list(applied),
            **warning_fields([*history.warnings, *self._unpriced_warnings()]),
        )

    def first_change(self) -> Suggestion | None:
        """The plan begins with this change. No trade is replayed to find it."""
        found = map(self.assess, self._in_order(trades=False))
        return next((each for each in found if each.verdict is Verdict.ADVISED), None)

    def has_enough_history(self) -> bool:
        sessions, requests = count_sessions(self._sessions), len(self._requests)
        is_enough = sessions >= FEWEST_SESSIONS and requests >= FEWEST_REQUESTS
        return is_enough or self._history.is_example

    def assess(self, change: Proposal, after: Sequence[Proposal] = ()) -> Suggestion:
        made = [*after, change]
        added = self._saving(after, made)
        without, with_it = self._totals(after), self._totals(made)
        delays = [b.added_seconds - a.added_seconds for a, b in zip(without, with_it, strict=True)]
        return Suggestion(
            name=change.name,
            title=change.title,
            verdict=_verdict(change, added, self._history),
            is_trade=change.is_trade,
            saving=self._saving([], [change]),
            added_saving=added,
            added_points=self._points_saved(after, made),
            added_seconds=(round(min(delays)), round(max(delays))),
            assumes=change.assumes,
            costs=change.costs(without, with_it),
            command=None if change.lines else f"ctxleft advise --apply {change.name}",
            config=_toml(change.edits) or None,
            agents_md="\n".join(line.text for line in change.lines) or None,
            agents_lines=list(change.lines),
            rests_on_model=bool(change.lines),
            first_version=change.first_version,
            overridden_by=self._history.files_against_holds()
            if change.name == changes.HOLD_POLLS
            else self._history.files_overriding(change.edits),
        )

    def _in_order(self, *, trades: bool) -> list[Proposal]:
        """What needs no obedience leads the plan, and the fewest compactions lead the trades."""
        chosen = [change for change in self._relevant_changes if change.is_trade == trades]
        chosen.sort(key=lambda each: (bool(each.lines), -sum(self._saving([], [each]))))
        if trades:
            chosen.sort(key=lambda each: self._totals([each])[0].compactions)
        return chosen

    @cached_property
    def _relevant_changes(self) -> list[Proposal]:
        if not self.has_enough_history():
            return []
        instructions = self._history.instructions
        found = [changes.poll_less(instructions, sole_project(self._sessions))]
        found += filter(None, [floods(self._sessions, instructions)])
        if any(self._history.holds_in()):
            found.append(changes.hold_polls(is_installed=bool(self._history.holds_since)))
        # No plan is known to have the API's higher price for a long context.
        billed = (each for work in self._sessions if not work.on_plan for each in work.requests)
        paid_more = any(self._rates.of(each) != self._rates.of(each, 0) for each in billed)
        return found + [s for s in self.settings if paid_more or s.name != changes.LONG_CONTEXT]

    def _ends(self, made: Sequence[Proposal]) -> _Ends:
        """Of two compaction limits the stricter is set last, since `--apply` loosens none."""
        made = [change for change in made if not change.is_followed]
        made.sort(key=lambda change: -change.scenario.get("compact_at", 0))
        if (names := frozenset(change.name for change in made)) not in self._replays:
            pairs = [(work, self._scenarios(work, made)) for work in self._sessions]
            self._replays[names] = [
                [replay(work, both[end], self._rates) for work, both in pairs] for end in (0, 1)
            ]
        return self._replays[names]

    def _totals(self, made: Sequence[Proposal]) -> list[Outcome]:
        figures = ([vars(outcome).values() for outcome in end] for end in self._ends(made))
        return [Outcome(*map(sum, zip(*end, strict=True))) for end in figures]

    def _scenarios(self, work: Work, made: Sequence[Proposal]) -> tuple[Scenario, Scenario]:
        """Returns the cautious and the hopeful one, under the settings of the session's project."""
        project = self._history.project_of(work)
        hopeful = changes.as_configured(project.config, self._history.supports)
        hopeful = replace(hopeful, on_plan=work.on_plan, holds=bool(self._history.holds_since))
        cautious = replace(hopeful, **changes.CAUTIOUS)
        for change in made:
            if not project.files_overriding(change.edits):
                cautious = replace(cautious, **change.scenario | change.cautious)
                hopeful = replace(hopeful, **change.scenario)
        if not lets_hold(project.config):
            return replace(cautious, holds=False), replace(hopeful, holds=False)
        return cautious, hopeful

    def _saving(self, before: Sequence[Proposal], after: Sequence[Proposal]) -> Range:
        """Every saving is a share of today's cost, so that those of a plan add up."""
        ends = zip(*map(self._totals, ([], before, after)), strict=True)
        least, most = sorted(
            round((old.cost - new.cost) / today.cost, 4) if today.cost else 0.0
            for today, old, new in ends
        )
        return least, most

    def _points_saved(self, before: Sequence[Proposal], after: Sequence[Proposal]) -> Range | None:
        """A session gives back its own points, so one on credits or an API key gives none."""
        if not any(self._points):
            return None
        least, most = sorted(
            sum(
                points * (old.cost - new.cost) / today.cost
                for points, today, old, new in zip(self._points, *end, strict=True)
                if today.cost
            )
            for end in zip(*map(self._ends, ([], before, after)), strict=True)
        )
        return round(least, 2), round(most, 2)

    def _fixed_cost(self, request: Request) -> float:
        """The fixed part comes first in a request, so it is the first to be cached."""
        rate = self._rates.of(request)
        return rate.cost(request.fixed_tokens, request.usage.cached_input_tokens) if rate else 0

    def _unpriced_warnings(self) -> list[SessionWarning]:
        requests = (request for work in self._history.sessions for request in work.requests)
        unpriced = (each for each in requests if not self._rates.of(each))
        names = {unpriced_name(each.model, self._rates.unpriced_tier(each)) for each in unpriced}
        message = f"No price is known for {', '.join(sorted(names))}, so that use is left out. "
        message += f"Add one to {user_rates_path()}."
        return [SessionWarning("model_unpriced", message)] if names else []


def _verdict(change: Proposal, saving: Range, history: History) -> Verdict:
    if not history.supports(change.first_version):
        return Verdict.NEEDS_NEWER_CODEX
    if change.is_followed:
        return Verdict.ALREADY_SET
    if change.name == changes.POLL_LESS and history.can_hold():
        return Verdict.REPLACED
    if saving[0] < 0 and saving[1] >= SMALLEST_SAVING:
        return Verdict.MAY_COST_MORE
    return Verdict.ADVISED if sum(saving) / 2 >= SMALLEST_SAVING else Verdict.LITTLE_GAIN


def _toml(edits: Edits) -> str:
    lines = []
    for key, value in edits.items():
        lines += [f"[{dotted(key[:-1])}]"] if len(key) > 1 else []
        lines.append(assignment(key[-1:], value))
    return "\n".join(lines)
