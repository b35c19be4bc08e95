"""Codex's footer: our reading first, then the items that the user configured there.

The result is a tree in the grammar of Codex 0.177.3. A narrow terminal cuts it from the right.
"""

import platform
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ctxleft.codex.home import repository_root
from ctxleft.codex.statusline import State
from ctxleft.views import status
from ctxleft.views.text import plain
from ctxleft.views.words import abbreviated, short_path
from ctxleft.window.reading import Reading, UsedBasis

Tree = dict[str, Any]

# Codex refuses a tree with over 256 nodes or 16 KiB of text.
_MOST_ITEMS = 24
_MOST_CHARACTERS = 120
_DAY_MINUTES = 24 * 60


def footer(state: State, reading: Reading | None, branch: str | None = None) -> Tree:
    """Without a reading it shows Codex's own figure, and says so."""
    fields = _ours(reading) if reading else _codexs(state)
    for name in state.config.statusline_items[:_MOST_ITEMS]:
        if name == "git-branch" and branch:
            fields.append(_text(branch, "status-branch"))
        elif name in _ITEMS and (value := _ITEMS[name][1](state)):
            fields.append(_text(value, _ITEMS[name][0]))
    children = [part for field in fields for part in (" · ", field)][1:]
    return {"type": "text", "props": {"maxLines": 1}, "children": children}


def _ours(reading: Reading) -> list[Tree]:
    alert = status.alert(reading)
    color = "red" if reading.used_basis is UsedBasis.OVERFLOW else "yellow"
    fields = [_text(status.figure(reading), color if alert else "status-usage")]
    if alert:
        fields.append(_text(alert, color))
    if counts := status.counts(reading):
        fields.append(_text(counts, "status-usage"))
    return fields


def _codexs(state: State) -> list[Tree]:
    context = state.thread.usage.context
    if context.used_percentage is None or not context.used_tokens:
        return [_text(status.NO_READING, "status-usage")]
    return [_text(f"{100 - context.used_percentage:.0f}% left (Codex's)", "status-usage")]


def _text(value: str, color: str) -> Tree:
    return {
        "type": "text",
        "props": {"color": color},
        "children": [plain(value[:_MOST_CHARACTERS])],
    }


def _rate_limit(state: State, *, weekly: bool) -> str | None:
    """Written without "left", so that the line holds one such percentage."""
    limits = sorted(state.account.rate_limits, key=lambda limit: limit.limit_id != "codex")
    for limit in limits[:1]:
        for window, usually_weekly in ((limit.primary_limit, False), (limit.secondary_limit, True)):
            minutes = window and window.window_minutes
            if window and weekly == (minutes > _DAY_MINUTES if minutes else usually_weekly):
                name = "weekly" if weekly else f"{(minutes or 300) / 60:.3g}h"
                return f"{name} {max(0.0, 100 - window.used_percent):.0f}%"
    return None


def _project(state: State) -> str | None:
    cwd = state.thread.workspace.cwd
    return cwd and (repository_root(Path(cwd)) or Path(cwd)).name


def _model(state: State) -> str:
    return state.thread.model.display_name or state.thread.model.id or ""


def _spent(state: State) -> int:
    total = state.thread.usage.total
    return total.total_input_tokens - total.cache_read_input_tokens + total.output_tokens


def _tokens(count: int | None, noun: str) -> str | None:
    return f"{abbreviated(count)} {noun}" if count else None


def _amount(template: str, amount: float | None) -> str | None:
    return None if amount is None else template.format(amount)


# The two context items are left out, since the line opens with ours. So is what the snapshot
# lacks: pull-request-number, branch-changes and task-progress.
_ITEMS: dict[str, tuple[str, Callable[[State], str | None]]] = {
    "model": ("status-model", _model),
    "model-with-reasoning": (
        "status-model",
        lambda s: f"{_model(s)} {s.thread.model.reasoning_level or 'default'}",
    ),
    "reasoning": ("status-model", lambda s: s.thread.model.reasoning_level),
    "provider": ("status-model", lambda s: s.thread.model.provider),
    "fast-mode": ("status-mode", lambda s: s.thread.model.service_tier_display_name),
    "current-dir": ("status-path", lambda s: short_path(s.thread.workspace.cwd or "")),
    "project-name": ("status-path", _project),
    "hostname": ("status-metadata", lambda _: platform.node()),
    "run-state": ("status-state", lambda s: (s.thread.agent.state or "").capitalize()),
    "permissions": ("status-mode", lambda s: s.thread.permissions.display_name),
    "approval-mode": ("status-mode", lambda s: s.thread.approval.policy),
    "raw-output": ("status-mode", lambda s: "raw output" * (s.app.display_mode == "raw")),
    "profile": ("status-metadata", lambda s: s.config.profile),
    "five-hour-limit": ("status-limit", lambda s: _rate_limit(s, weekly=False)),
    "weekly-limit": ("status-limit", lambda s: _rate_limit(s, weekly=True)),
    "codex-version": ("status-metadata", lambda s: s.app.cli_version),
    "context-window-size": (
        "status-usage",
        lambda s: _tokens(s.thread.usage.context.context_window_size, "window"),
    ),
    "used-tokens": ("status-usage", lambda s: _tokens(_spent(s), "spent")),
    "total-input-tokens": (
        "status-usage",
        lambda s: _tokens(s.thread.usage.total.total_input_tokens, "in"),
    ),
    "total-output-tokens": (
        "status-usage",
        lambda s: _tokens(s.thread.usage.total.output_tokens, "out"),
    ),
    "thread-credits": (
        "status-usage",
        lambda s: _amount("{:,.1f} credits", s.thread.usage.cost.total_credits),
    ),
    "estimated-thread-cost": (
        "status-usage",
        lambda s: _amount("~${:,.2f}", s.thread.usage.cost.total_cost_usd),
    ),
    "thread-id": ("status-metadata", lambda s: s.thread.id),
    "thread-name": ("status-thread", lambda s: s.thread.name),
    "thread-title": ("status-thread", lambda s: s.thread.name),
    "workspace-headline": ("status-metadata", lambda s: s.account.workspace.headline),
}
