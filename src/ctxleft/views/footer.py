"""Codex's footer has our reading first, and then the items that the user configured there.

The result is a tree in the grammar of Codex 0.177.3. A narrow terminal cuts it from the right.
"""

import platform
from pathlib import Path
from typing import Any

from ctxleft.codex.home import repository_root
from ctxleft.codex.statusline import State
from ctxleft.quota.alert import LimitAlert
from ctxleft.views import status
from ctxleft.views.limit_words import running_out
from ctxleft.views.text import plain
from ctxleft.views.words import abbreviated, short_path
from ctxleft.window.reading import Reading

Tree = dict[str, Any]

# Codex refuses a tree with over 256 nodes or 16 KiB of text.
_MOST_ITEMS = 24
_MOST_CHARACTERS = 120
_DAY_MINUTES = 24 * 60


def footer(
    state: State,
    reading: Reading | None,
    branch: str | None = None,
    limit: LimitAlert | None = None,
) -> Tree:
    """Without a reading, the footer shows Codex's own figure, and says so."""
    fields = _our_figures(reading) if reading else _codex_figure(state)
    items = _items(state, branch)
    for name in state.config.statusline_items[:_MOST_ITEMS]:
        if name in items and (value := items[name][1]):
            fields.append(_text(value, f"status-{items[name][0]}"))
    if reading and (remedy := status.remedy(reading)):
        # A window that is only unknown does not push the user's own items off the line.
        place = len(_our_figures(reading)) if status.alert(reading) else len(fields)
        fields.insert(place, _text(remedy, "status-usage"))
    if limit:
        # The warning follows the first figure, where a narrow terminal does not cut it off.
        fields.insert(1, _text(running_out(limit), "yellow"))
    children = [part for field in fields for part in (" · ", field)][1:]
    return {"type": "text", "props": {"maxLines": 1}, "children": children}


def _our_figures(reading: Reading) -> list[Tree]:
    figure, alert = status.figure(reading), status.alert(reading)
    color = "red" if status.is_urgent(reading) else "yellow"
    fields = [_text(figure, color if alert else "status-usage")]
    if alert and alert != figure:
        fields.append(_text(alert, color))
    if counts := status.counts(reading):
        fields.append(_text(counts, "status-usage"))
    return fields


def _codex_figure(state: State) -> list[Tree]:
    context = state.thread.usage.context
    if context.used_percentage is None or not context.used_tokens:
        return [_text(status.NO_READING, "status-usage")]
    return [_text(f"{100 - context.used_percentage:.0f}% left (Codex's)", "status-usage")]


def _text(value: str, color: str) -> Tree:
    text = plain(value[:_MOST_CHARACTERS])
    return {"type": "text", "props": {"color": color}, "children": [text]}


def _rate_limit(state: State, *, weekly: bool) -> str | None:
    """A limit is written without "left", so that the line holds one such percentage."""
    limits = sorted(state.account.rate_limits, key=lambda limit: limit.limit_id != "codex")
    for limit in limits[:1]:
        for window, usually_weekly in ((limit.primary_limit, False), (limit.secondary_limit, True)):
            minutes = window and window.window_minutes
            if window and weekly == (minutes > _DAY_MINUTES if minutes else usually_weekly):
                name = "weekly" if weekly else f"{(minutes or 300) / 60:.3g}h"
                return f"{name} {max(0.0, 100 - window.used_percent):.0f}%"
    return None


def _project(cwd: str | None) -> str | None:
    return cwd and (repository_root(Path(cwd)) or Path(cwd)).name


def _tokens(count: int | None, noun: str) -> str | None:
    return f"{abbreviated(count)} {noun}" if count else None


def _amount(template: str, amount: float | None) -> str | None:
    return None if amount is None else template.format(amount)


def _items(state: State, branch: str | None) -> dict[str, tuple[str, str | None]]:
    """Returns the colour and the text of each item that a user can configure.

    The two context items are left out, since the line opens with ours. So is what Codex does not
    tell us: pull-request-number, branch-changes and task-progress.
    """
    thread, model, usage = state.thread, state.thread.model, state.thread.usage
    name, cwd, total = model.display_name or model.id or "", thread.workspace.cwd, usage.total
    wanted = state.config.statusline_items
    spent = total.total_input_tokens - total.cache_read_input_tokens + total.output_tokens
    return {
        "model": ("model", name),
        "model-with-reasoning": ("model", f"{name} {model.reasoning_level or 'default'}"),
        "reasoning": ("model", model.reasoning_level),
        "provider": ("model", model.provider),
        "fast-mode": ("mode", model.service_tier_display_name),
        "current-dir": ("path", short_path(cwd or "")),
        "project-name": ("path", _project(cwd) if "project-name" in wanted else None),
        "git-branch": ("branch", branch),
        "hostname": ("metadata", platform.node()),
        "run-state": ("state", (thread.agent.state or "").capitalize()),
        "permissions": ("mode", thread.permissions.display_name),
        "approval-mode": ("mode", thread.approval.policy),
        "raw-output": ("mode", "raw output" if state.app.display_mode == "raw" else None),
        "profile": ("metadata", state.config.profile),
        "five-hour-limit": ("limit", _rate_limit(state, weekly=False)),
        "weekly-limit": ("limit", _rate_limit(state, weekly=True)),
        "codex-version": ("metadata", state.app.cli_version),
        "context-window-size": ("usage", _tokens(usage.context.context_window_size, "window")),
        "used-tokens": ("usage", _tokens(spent, "spent")),
        "total-input-tokens": ("usage", _tokens(total.total_input_tokens, "in")),
        "total-output-tokens": ("usage", _tokens(total.output_tokens, "out")),
        "thread-credits": ("usage", _amount("{:,.1f} credits", usage.cost.total_credits)),
        "estimated-thread-cost": ("usage", _amount("~${:,.2f}", usage.cost.total_cost_usd)),
        "thread-id": ("metadata", thread.id),
        "thread-name": ("thread", thread.name),
        "thread-title": ("thread", thread.name),
        "workspace-headline": ("metadata", state.account.workspace.headline),
    }
