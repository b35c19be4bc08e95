"""Where the fixed cost of a project's fresh sessions stepped up or down."""

from itertools import groupby, pairwise

import msgspec

from ctxleft.analysis.overview.summary import Summary

SMALLEST_STEP = 500


class StepSide(msgspec.Struct, frozen=True):
    id: str
    model: str | None
    codex_version: str | None
    fixed_tokens: int


class CostStep(msgspec.Struct, frozen=True):
    cwd: str | None
    at: str | None
    tokens: int
    before: StepSide
    after: StepSide


def cost_steps(sessions: list[Summary]) -> list[CostStep]:
    """Newest first. A fork's first request is its parent's, and a sub-agent has other tools."""
    fresh = [s for s in sessions if s.first_fixed_tokens and not (s.is_fork or s.is_subagent)]
    fresh.sort(key=lambda s: (s.cwd or "", s.started_at or "", s.id))
    steps = []
    for cwd, project in groupby(fresh, key=lambda s: s.cwd):
        for earlier, later in pairwise(project):
            before, after = _side(earlier), _side(later)
            tokens = after.fixed_tokens - before.fixed_tokens
            if abs(tokens) >= SMALLEST_STEP:
                steps.append(CostStep(cwd, later.started_at, tokens, before, after))
    return sorted(steps, key=lambda step: (step.at or "", step.after.id), reverse=True)


def _side(session: Summary) -> StepSide:
    fixed = session.first_fixed_tokens or 0
    return StepSide(session.id, session.first_model, session.codex_version, fixed)
