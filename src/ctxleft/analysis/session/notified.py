"""The reading that a usage notification gives by itself, with no rollout to read."""

from ctxleft.codex.compaction import CodexPolicy
from ctxleft.codex.config.layers import read_settings
from ctxleft.codex.provenance.labeller import CodexLabeller
from ctxleft.codex.rollout.records import UsageInfo
from ctxleft.codex.rollout.usage import UsageLines
from ctxleft.gauge.baseline import ContextBaseline, approx_token_count
from ctxleft.window import readout
from ctxleft.window.fold import Window
from ctxleft.window.reading import BaselineBasis, Reading, UsedBasis


def notified_reading(
    usage: UsageInfo, previous: UsageInfo | None, baseline: ContextBaseline | None
) -> Reading | None:
    """`previous` tells an overflow from an estimate that follows one."""
    lines = UsageLines()
    window = Window(approx_token_count, CodexLabeller, CodexPolicy(read_settings(None)[0]))
    for each in filter(None, (previous, usage)):
        for event in lines.count(each, inherited=False):
            window.apply(event)
    if baseline:
        window.meter.stage(baseline)
        window.meter.publish(usage.last_token_usage)
    # With no history to count, the window's own fixed cost would be the whole request.
    return readout.reading(window, BaselineBasis.SUBTOTAL)


def is_same_total(recorded: Reading | None, notified: Reading) -> bool:
    """Whether a rollout's reading is about the total that was notified."""
    if recorded is None:
        return False
    if UsedBasis.REPORTED in (recorded.used_basis, notified.used_basis):
        same_basis = recorded.used_basis is notified.used_basis
        return same_basis and recorded.used_tokens == notified.used_tokens
    # Our own count replaces Codex's estimate, which survives only as its percentage.
    return recorded.codex_percent_left == notified.codex_percent_left
