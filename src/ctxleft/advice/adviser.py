"""The adviser replays the sessions under each change, and ranks those that are worth making."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from enum import StrEnum

import msgspec

from ctxleft.advice import changes
from ctxleft.advice.changes import Proposal
from ctxleft.advice.comparison import Comparison, count_sessions
from ctxleft.advice.floods import floods
from ctxleft.advice.history import History
from ctxleft.advice.replay import Outcome, Scenario, real_cost, replay
from ctxleft.advice.work import Work
from ctxleft.costs.rates import Rates, unpriced_name, user_rates_path
from ctxleft.errors import SessionWarning, warning_fields
from ctxleft.setup.toml_edit import Edits, assignment, dotted
from ctxleft.window.reading import Request

SMALLEST_SAVING = 0.02
FEWEST_SESSIONS = 3
FEWEST_REQUESTS = 100
_NOTABLE_FIXED_SHARE = 0.15

Range = tuple[float, float]


class Verdict(StrEnum):
    ADVISED = "advised"
    LITTLE_GAIN = "little_gain"
    MAY_COST_MORE = "may_cost_more"
    ALREADY_SET = "already_set"
    NEEDS_NEWER_CODEX = "needs_newer_codex"


class Suggestion(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    """`--apply` takes this name, where there is a `config`."""
    title: str
    verdict: Verdict
    saving: Range
    """This is the estimated least and most, as shares of the cost. Below 0 it costs more."""
    assumes: str
    costs: str
    config: str | None
    agents_md: str | None
    rests_on_model: bool
    """It saves nothing unless the model follows an instruction."""
    first_version: str | None
    """The `config` takes this version of Codex or a later one."""
    overridden_by: list[str]
    """These files outrank the user's config, so the saving has nothing from where they hold."""


class Suggestions(msgspec.Struct, frozen=True, kw_only=True):
    since: datetime | None
    codex_version: str | None
    """The advice is for the installed Codex, or else for that of the newest session."""
    sessions: int
    requests: int
    cost_usd: float
    """This is what those requests really came to, at API rates."""
    enough_history: bool
    """Without it, nothing is advised."""
    advice: list[Suggestion]
    """The largest saving comes first."""
    together: Range | None
    """Savings overlap, so two or more pieces of advice are also replayed at once."""
    passed_over: list[Suggestion]
    fixed_share: float
    """This is the fixed cost's estimated share of the cost."""
    suggests_trim: bool
    applied: list[Comparison]
    warnings: list[str]
    warning_codes: list[str]


class Adviser:
    def __init__(self, history: History, rates: Rates) -> None:
        self._history, self._rates = history, rates
        requests = [request for work in history.sessions for request in work.requests]
        self._unpriced = {
            unpriced_name(each.model, rates.unpriced_tier(each))
            for each in requests
            if not rates.of(each)
        }
        self._sessions = [work for work in history.sessions if any(map(rates.of, work.requests))]
        self._baselines = self._outcomes([])
        thresholds = filter(None, map(rates.long_context_threshold, requests))
        self._threshold = min(thresholds, default=changes.USUAL_LONG_CONTEXT_TOKENS)

    def suggestions(self) -> Suggestions:
        history = self._history
        requests = [request for work in self._sessions for request in work.requests]
        enough = self.has_enough_history()
        tried = self._relevant_changes() if enough else []
        ranked = sorted(map(self.assess, tried), key=lambda each: -sum(each.saving))
        advice = [each for each in ranked if each.verdict is Verdict.ADVISED]
        advised = [change for change in tried if change.name in {each.name for each in advice}]
        cost = sum(real_cost(request, self._rates) for request in requests)
        fixed_share = sum(map(self._fixed_cost, requests)) / cost if cost else 0
        return Suggestions(
            since=history.since,
            codex_version=history.codex_version,
            sessions=count_sessions(self._sessions),
            requests=len(requests),
            cost_usd=round(cost, 4),
            enough_history=enough,
            advice=advice,
            together=self._saving(self._outcomes(advised)) if len(advised) > 1 else None,
            passed_over=[each for each in ranked if each.verdict is not Verdict.ADVISED],
            fixed_share=round(fixed_share, 4),
            suggests_trim=enough and fixed_share >= _NOTABLE_FIXED_SHARE,
            applied=list(history.applied),
            **warning_fields([*history.warnings, *self._unpriced_warnings()]),
        )

    def settings(self) -> list[Proposal]:
        return changes.settings(self._history.config, self._threshold)

    def has_enough_history(self) -> bool:
        requests = sum(len(work.requests) for work in self._sessions)
        is_enough = (
            count_sessions(self._sessions) >= FEWEST_SESSIONS and requests >= FEWEST_REQUESTS
        )
        return is_enough or self._history.is_example

    def assess(self, change: Proposal) -> Suggestion:
        outcomes = self._baselines if change.is_followed else self._outcomes([change])
        saving = self._saving(outcomes)
        # What the change costs is told for the end of the range where it does most.
        before, after = max(
            zip(self._baselines, outcomes, strict=True),
            key=lambda pair: (pair[1].dropped_polls, pair[1].compactions),
        )
        return Suggestion(
            name=change.name,
            title=change.title,
            verdict=_verdict(change, saving, self._history),
            saving=saving,
            assumes=change.assumes,
            costs=change.costs(before, after),
            config=_toml(change.edits) or None,
            agents_md=change.agents_md,
            rests_on_model=change.agents_md is not None,
            first_version=change.first_version,
            overridden_by=self._history.files_overriding(change.edits),
        )

    def _relevant_changes(self) -> list[Proposal]:
        instructions = self._history.instructions
        found = [changes.poll_less(instructions), floods(self._sessions, instructions)]
        # No plan is known to have the API's higher price for a long context.
        billed = (each for work in self._sessions if not work.on_plan for each in work.requests)
        paid_more = any(self._rates.of(each) != self._rates.of(each, 0) for each in billed)
        settings = (
            each for each in self.settings() if paid_more or each.name != changes.LONG_CONTEXT
        )
        return [*filter(None, found), *settings]

    def _outcomes(self, made: Sequence[Proposal]) -> list[Outcome]:
        ends = [(each, self._scenarios(each, made)) for each in self._sessions]
        return [replay(((each, both[end]) for each, both in ends), self._rates) for end in (0, 1)]

    def _scenarios(self, work: Work, made: Sequence[Proposal]) -> tuple[Scenario, Scenario]:
        """Returns the cautious and the hopeful one, under the settings of the session's project."""
        project = self._history.project_of(work)
        knows_post_turn = self._history.supports(changes.FIRST_WITH_POST_TURN)
        hopeful = changes.as_configured(project.config, knows_post_turn=knows_post_turn)
        hopeful = replace(hopeful, on_plan=work.on_plan)
        cautious = replace(hopeful, reread_tokens=changes.MOST_REREAD_TOKENS)
        for change in made:
            if not project.files_overriding(change.edits):
                cautious = replace(cautious, **change.cautious)
                hopeful = replace(hopeful, **change.hopeful)
        return cautious, hopeful

    def _saving(self, outcomes: Sequence[Outcome]) -> Range:
        least, most = sorted(
            round(1 - after.cost / before.cost, 4) if before.cost else 0.0
            for before, after in zip(self._baselines, outcomes, strict=True)
        )
        return least, most

    def _fixed_cost(self, request: Request) -> float:
        """The fixed part comes first in a request, so it is the first to be cached."""
        rate = self._rates.of(request)
        return rate.cost(request.fixed_tokens, request.usage.cached_input_tokens) if rate else 0

    def _unpriced_warnings(self) -> list[SessionWarning]:
        names = ", ".join(sorted(self._unpriced))
        message = f"No price is known for {names}, so that use is left out. Add one to "
        message += f"{user_rates_path()}."
        return [SessionWarning("model_unpriced", message)] if names else []


def _verdict(change: Proposal, saving: Range, history: History) -> Verdict:
    if not history.supports(change.first_version):
        return Verdict.NEEDS_NEWER_CODEX
    if change.is_followed:
        return Verdict.ALREADY_SET
    if saving[0] < 0 and saving[1] >= SMALLEST_SAVING:
        return Verdict.MAY_COST_MORE
    return Verdict.ADVISED if sum(saving) / 2 >= SMALLEST_SAVING else Verdict.LITTLE_GAIN


def _toml(edits: Edits) -> str:
    lines = []
    for key, value in edits.items():
        lines += [f"[{dotted(key[:-1])}]"] if len(key) > 1 else []
        lines.append(assignment(key[-1:], value))
    return "\n".join(lines)
