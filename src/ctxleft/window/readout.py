"""Reads a window's state off as a reading and its parts."""

from ctxleft.baseline.formula import (
    LEGACY_CONTEXT_BASELINE_TOKENS,
    percent_of_context_window_remaining,
)
from ctxleft.baseline.subtotal import ContextBaseline, context_baseline_tokens
from ctxleft.window.fold import Window
from ctxleft.window.parts import Basis, Category, Part, total
from ctxleft.window.reading import BaselineBasis, Mark, Reading, UsedBasis
from ctxleft.window.sources import UNEXPLAINED


def context_baseline(window: Window) -> ContextBaseline | None:
    return window.meter.info.context_baseline if window.meter.info else None


def reading(window: Window, cap: BaselineBasis = BaselineBasis.COMPLETE) -> Reading | None:
    """None before any usage: nothing is known then, which is not the same as 100%."""
    if window.used_basis is None:
        return None
    size = window.limits.window
    basis, baseline = _baseline(window, cap)
    used = _used_tokens(window, basis)
    codex_used = used if window.codex_total is None else window.codex_total
    earlier_reasoning = 0 if window.counts_reasoning else window.history.earlier_reasoning()
    limit = until = None
    if size:
        prefix = window.first_input_tokens or codex_used
        limit = window.policy.limit(size, window.setup.codex_version, prefix)
        compared = codex_used + window.history.pending_estimate() + earlier_reasoning
        until = 0 if window.used_basis is UsedBasis.OVERFLOW else max(0, limit - compared)
    return Reading(
        window=size,
        used_tokens=used,
        used_basis=window.used_basis,
        pending_tokens=window.history.pending_tokens,
        baseline_tokens=baseline,
        baseline_basis=basis,
        percent_left=_percent(used, size, baseline),
        codex_percent_left=_percent(codex_used, size, LEGACY_CONTEXT_BASELINE_TOKENS),
        compacts_at=limit,
        tokens_until_compaction=until,
        turns_until_compaction=window.pace.turns_to_use(until) if until else None,
        earlier_reasoning_tokens=earlier_reasoning,
    )


def parts(window: Window, cap: BaselineBasis = BaselineBasis.COMPLETE) -> list[Part]:
    """They add up to the reading's `used_tokens`; what they lack is `unexplained`."""
    if window.used_basis is None:
        return []
    left_out = {Category.UNEXPLAINED, *(() if window.is_anchored else (Category.HIDDEN,))}
    known = [part for part in window.history.ledger.parts() if part.category not in left_out]
    rest = _used_tokens(window, _baseline(window, cap)[0]) - total(known)
    overflowed = window.used_basis is UsedBasis.OVERFLOW
    label = "Overflow, never counted" if overflowed else UNEXPLAINED.label
    unexplained = Part(Category.UNEXPLAINED, label, rest, False, Basis.DERIVED)
    return [*known, unexplained] if rest else known


def drift_warning(window: Window) -> list[str]:
    """A few misses are normal. When most predictions miss, the rules have changed."""
    gaps = window.recent_gaps
    misses = sorted(abs(gap) for gap in gaps if gap)
    if len(misses) < 0.75 * (gaps.maxlen or 0):
        return []
    typical = misses[len(misses) // 2]
    return [
        f"Our predictions missed {len(misses)} of the last {len(gaps)} requests, typically by "
        f"{typical:,} token{'s' * (typical > 1)}. Codex or the server may count differently now: "
        "the total is still the provider's, but the parts are less sure."
    ]


def _baseline(window: Window, cap: BaselineBasis) -> tuple[BaselineBasis, int]:
    fixed = window.history.ledger.fixed_total
    reported = window.request if window.used_basis is UsedBasis.REPORTED else None
    toolless = reported and Mark.WROTE_SUMMARY in reported.marks
    if cap is BaselineBasis.COMPLETE and window.is_anchored and fixed >= 0 and not toolless:
        return cap, fixed
    if cap is not BaselineBasis.CONSTANT and (measured := context_baseline(window)):
        return BaselineBasis.SUBTOTAL, context_baseline_tokens(measured)
    return BaselineBasis.CONSTANT, LEGACY_CONTEXT_BASELINE_TOKENS


def _used_tokens(window: Window, basis: BaselineBasis) -> int:
    if window.used_basis is UsedBasis.OVERFLOW and window.limits.window:
        return window.limits.window
    ours = window.used_basis is UsedBasis.ESTIMATED and basis is BaselineBasis.COMPLETE
    if ours or window.codex_total is None:
        return max(0, window.history.ledger.total)
    return window.codex_total


def _percent(used: int, size: int | None, baseline: int) -> int | None:
    return None if size is None else percent_of_context_window_remaining(used, size, baseline)
