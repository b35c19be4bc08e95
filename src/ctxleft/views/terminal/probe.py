"""The screen of `probe`."""

from rich.text import Text

from ctxleft.analysis.probe import Probe
from ctxleft.analysis.probe_findings import ServerCost, ServerState, Unseen
from ctxleft.analysis.trim import SMALLEST_SAVING, Advice, Trim, Use
from ctxleft.baseline.formula import LEGACY_CONTEXT_BASELINE_TOKENS
from ctxleft.views.breakdown import Row, breakdown, folded
from ctxleft.views.terminal.lines import FIXED_STYLE, fitted, paragraph
from ctxleft.views.text import plain
from ctxleft.views.words import counted, short_path
from ctxleft.window.parts import Basis, Category, Part

_FIGURE_WIDTH = 11
_NOTE_WIDTH = len("   estimated from 8 sessions")
_MOST_SERVERS = 6


def probe_screen(probe: Probe, width: int, height: int | None) -> list[Text]:
    place = f"{probe.model} · Codex {probe.codex_version} · {short_path(probe.cwd)}"
    head = [
        Text(fitted(place, width), "dim"),
        Text(),
        Text.assemble(
            (f"{counted(probe.fixed_tokens, 'token')} before your first word", "bold"),
            (f"   Codex assumes {LEGACY_CONTEXT_BASELINE_TOKENS:,}", "dim"),
        ),
        Text(),
    ]
    foot = [*_servers(probe.servers, width, height is None), *_unseen(probe.unseen, width)]
    room = None if height is None else height - len(head) - len(foot)
    return [*head, *_parts(probe.parts, width, room), *foot]


def _parts(parts: list[Part], width: int, height: int | None) -> list[Text]:
    rows = [row for half in breakdown(parts) for row in half.children]
    if height is not None:
        # Every AGENTS.md is named, however small: the one cut short may be the smallest.
        files = {row.label: row for row in rows if row.parts[0].category is Category.AGENTS_MD}
        others = [part for part in parts if part.category is not Category.AGENTS_MD]
        room = height + 1 - sum(1 + len(row.children) for row in files.values())
        rows = [row for half in folded(breakdown(others), room) for row in half.children]
        rows = sorted([*rows, *files.values()], key=lambda row: -row.tokens)
    return [line for row in rows for line in _tree(row, 0, width)]


def _tree(row: Row, depth: int, width: int) -> list[Text]:
    note = "" if row.basis == Basis.COUNTED else row.basis
    line = _line("  " * depth + row.label, f"{row.tokens:,}", note, width, "dim" if depth else "")
    return [line, *(each for child in row.children for each in _tree(child, depth + 1, width))]


def _servers(servers: list[ServerCost], width: int, unfolded: bool) -> list[Text]:
    if not servers:
        return []
    shown = servers if unfolded or len(servers) <= _MOST_SERVERS else servers[: _MOST_SERVERS - 1]
    lines = [_line(f"  {each.name}", f"{each.tokens:,}", _state(each), width) for each in shown]
    if rest := servers[len(shown) :]:
        tokens = sum(server.tokens for server in rest)
        lines.append(_line(f"  {counted(len(rest), 'other')}", f"{tokens:,}", "", width))
    return [Text(), Text("MCP servers, counted under Tools", f"bold {FIXED_STYLE}"), *lines]


def _state(server: ServerCost) -> str:
    if server.state is ServerState.LOADED:
        return f"loaded, {counted(server.tools, 'tool')}"
    return "deferred until needed" if server.state is ServerState.DEFERRED else "absent"


def _unseen(unseen: list[Unseen], width: int) -> list[Text]:
    lines = [Text(), Text("Not counted, as a probe cannot see it", f"bold {FIXED_STYLE}")]
    for each in unseen:
        if each.estimated_tokens is None:
            figure, note = "?", "no recent session tells"
        else:
            figure = f"{each.estimated_tokens:,}"
            note = f"estimated from {counted(each.sessions, 'session')}"
        lines.append(_line(f"  {each.label}", figure, note, width))
    return lines


def _line(label: str, figure: str, note: str, width: int, style: str = "") -> Text:
    label = fitted(plain(label), max(20, width - _FIGURE_WIDTH - _NOTE_WIDTH))
    return Text.assemble((f"{label}{figure:>{_FIGURE_WIDTH}}", style), (f"   {note}", "dim"))


_INDENT = " " * 9
_FOLDED_TOML_LINES = 6


def trim_screen(trim: Trim, width: int, unfolded: bool) -> list[Text]:
    opening = f"A fresh session on {trim.model} costs {counted(trim.fixed_tokens, 'fixed token')}."
    verdict = "Each saving was measured alone; some overlap." if trim.advice else "Nothing can go."
    lines = paragraph(f"{opening} {verdict}", width, "bold")
    for advice in trim.advice:
        lines += [Text(), *_advice(advice, width, unfolded)]
    lines.append(Text())
    if trim.negligible:
        names = ", ".join(trim.negligible)
        lines += paragraph(f"Saves under {SMALLEST_SAVING} tokens: {names}.", width, "dim")
    if trim.advice:
        path = short_path(trim.config_path)
        lines += paragraph(f"Paste into {path}, or run `ctxleft trim --apply NAME`.", width)
    return lines


def _advice(advice: Advice, width: int, unfolded: bool) -> list[Text]:
    estimated = "   estimated" * (advice.basis is Basis.ESTIMATED)
    lines = [
        Text.assemble(
            (f"{advice.saving_tokens:>7,}  {plain(advice.name)}", "bold"), (estimated, "dim")
        )
    ]
    for sentence in (f"You give up {advice.gives_up}.", use_sentence(advice.use)):
        lines += [Text(_INDENT) + line for line in paragraph(sentence, width - len(_INDENT))]
    toml = advice.toml.split("\n")
    if len(toml) > _FOLDED_TOML_LINES and not unfolded:
        toml[_FOLDED_TOML_LINES:] = ["# and more: --all shows them"]
    return lines + [Text(_INDENT + plain(line), "cyan") for line in toml]


def use_sentence(use: Use) -> str:
    recent = counted(use.recent_sessions, "recent session")
    if use.calls:
        return f"In use: {counted(use.calls, 'time')}, in {use.sessions:,} of your {recent}."
    if use.enough_history:
        return f"No use seen in your {recent}."
    return f"Too little history to tell whether you use it ({recent})."


def outcome(promised: int, saved: int) -> str:
    if saved >= 0.98 * promised:
        return f"Measured again: it saves {counted(saved, 'token')}."
    return (
        f"The saving did not arrive: {saved:,} of the {promised:,} tokens expected. "
        "A project's .codex/config.toml, a profile or a -c option may override this setting."
    )
