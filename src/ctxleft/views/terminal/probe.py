"""`probe` shows a new session's fixed cost, and `trim` what could go from it."""

from functools import partial

from rich.text import Text

from ctxleft.baseline.formula import LEGACY_CONTEXT_BASELINE_TOKENS
from ctxleft.local.window_setting import WindowSetting
from ctxleft.probe.agents_md import AgentsMd
from ctxleft.probe.findings import ServerCost, ServerState
from ctxleft.probe.prober import Probe
from ctxleft.probe.project import DirectoryProbes
from ctxleft.probe.trim import SMALLEST_SAVING, Advice, Trim, Use
from ctxleft.setup.switches import WINDOW_SWITCH
from ctxleft.views.breakdown import breakdown, folded
from ctxleft.views.terminal.lines import (
    FIXED_STYLE,
    WIDTH_FOR_NOTES,
    basis_note,
    fact_lines,
    led_by,
    paragraph,
    parts_key,
    table_row,
    tree_lines,
    within,
    wrapped,
)
from ctxleft.views.text import plain
from ctxleft.views.words import counted, short_path
from ctxleft.window.parts import Basis, Category, Part

_NOTE_WIDTH = len("   estimated from 8 sessions")
_SHORT_NOTE_WIDTH = len("   est.")
_MOST_SERVERS = 6
_INDENT = " " * 9
_FOLDED_TOML_LINES = 6
_FOLDED_SECTIONS = 5
_EACH_SAVING = "Turning each of these off saves the tokens shown. Some savings overlap."
_MAY_OVERRIDE = (
    "A project's .codex/config.toml, a profile or a -c option may override this setting."
)


def probe_screen(probe: Probe, width: int, height: int | None) -> list[Text]:
    place = probe.model, f"Codex {probe.codex_version}", short_path(probe.cwd)
    about = "About " if all(part.basis is Basis.ESTIMATED for part in probe.parts) else ""
    verdict = f"{about}{counted(probe.fixed_tokens, 'token')} before your first word"
    unfolded = height is None
    beside = _comparison(probe, unfolded)
    head = [*fact_lines(place, width, "dim"), Text()]
    if len(verdict + beside) + 3 <= width:
        head += [Text.assemble((verdict, "bold"), (f"   {beside}", "dim")), Text()]
    else:
        head += [*paragraph(verdict, width, "bold"), *paragraph(beside, width, "dim"), Text()]
    foot = _servers(probe.servers, width, unfolded) + _not_counted(probe, width, unfolded)
    if unfolded and (key := parts_key(probe.parts, width)):
        foot += [Text(), *key]
    foot += _window_setting(probe.window_setting, width)
    draw = partial(_parts, probe.parts, width)
    table = draw(None) if height is None else within(height - len(head) - len(foot), draw)
    return [*head, *table, *foot]


def _comparison(probe: Probe, unfolded: bool) -> str:
    if window := probe.server_window:
        return f"{probe.fixed_tokens / window:.0%} of the server's {window:,}"
    assumed = LEGACY_CONTEXT_BASELINE_TOKENS
    is_far_off = abs(probe.fixed_tokens - assumed) >= assumed / 10
    return f"Codex assumes {assumed:,}" if unfolded or is_far_off else ""


def _noted(label: str, figure: int | str, note: str, width: int, style: str = "") -> list[Text]:
    """On a narrow screen the note stands under its row."""
    if width >= WIDTH_FOR_NOTES:
        return table_row(f"  {label}", figure, note, width - _NOTE_WIDTH, style)
    row = table_row(f"  {label}", figure, "", width - _SHORT_NOTE_WIDTH, style)
    return [*row, Text(f"    {note}", "dim")] if note else row


def directories_screen(result: DirectoryProbes, width: int) -> list[Text]:
    probes = [row.probe for row in result.directories]
    models = ", ".join(dict.fromkeys(str(probe.model) for probe in probes))
    lines = [
        *fact_lines([models, f"Codex {probes[0].codex_version}"], width, "dim"),
        Text(),
        Text("Tokens before your first word", "bold"),
    ]
    for row in result.directories:
        tokens, note = row.probe.fixed_tokens, ""
        if result.budget is not None:
            gap = abs(result.budget - tokens)
            note = f"over by {gap:,}" if row.over_budget else f"{gap:,} to spare"
        style = "red" if row.over_budget else ""
        lines += _noted(row.directory, tokens, note, width, style)
    return lines


def _parts(parts: list[Part], width: int, height: int | None) -> list[Text]:
    rows = [row for half in breakdown(parts) for row in half.children]
    if height is not None:
        # Every AGENTS.md is named, however small: the one cut short may be the smallest.
        files = {row.label: row for row in rows if row.parts[0].category is Category.AGENTS_MD}
        others = [part for part in parts if part.category is not Category.AGENTS_MD]
        room = height + 1 - sum(1 + len(row.children) for row in files.values())
        rows = [row for half in folded(breakdown(others), room) for row in half.children]
        rows = sorted([*rows, *files.values()], key=lambda row: -row.tokens)
    is_narrow = width < WIDTH_FOR_NOTES
    note_of = partial(basis_note, unfolded=height is None, is_short=is_narrow)
    width -= _SHORT_NOTE_WIDTH if is_narrow else _NOTE_WIDTH
    return list(tree_lines(rows, width, note_of))


def _servers(servers: list[ServerCost], width: int, unfolded: bool) -> list[Text]:
    if not servers:
        return []
    shown = servers if unfolded or len(servers) <= _MOST_SERVERS else servers[: _MOST_SERVERS - 1]
    lines = [line for each in shown for line in _noted(each.name, each.tokens, _state(each), width)]
    if rest := servers[len(shown) :]:
        tokens = sum(server.tokens for server in rest)
        lines += _noted(counted(len(rest), "other"), tokens, "", width)
    return [Text(), Text("MCP servers, counted under Tools", f"bold {FIXED_STYLE}"), *lines]


def _state(server: ServerCost) -> str:
    if server.state is ServerState.LOADED:
        return f"loaded, {counted(server.tools, 'tool')}"
    if server.state is ServerState.DROPPED:
        return "never reaches the model"
    return "loaded only on demand" if server.state is ServerState.DEFERRED else "adds nothing"


def _not_counted(probe: Probe, width: int, unfolded: bool) -> list[Text]:
    lines = []
    for each in probe.unseen:
        if each.estimated_tokens is None:
            lines += _noted(each.label, "?", "no session to judge by", width)
        elif each.estimated_tokens or unfolded:
            note = f"estimated from {counted(each.sessions, 'session')}"
            lines += _noted(each.label, each.estimated_tokens, note, width)
    title = Text("Not counted: a real session may add", f"bold {FIXED_STYLE}")
    return [Text(), title, *lines] if lines else []


def _window_setting(setting: WindowSetting | None, width: int) -> list[Text]:
    if setting is None:
        return []
    problem = (
        f"Codex will not compact in time: it assumes a window of {setting.assumed_window:,} "
        f"tokens, and the server has {setting.window:,}."
    )
    if setting.assumed_window <= setting.window:
        problem = "The window that ctxleft wrote to config.toml holds for every model."
    path, start = short_path(setting.config_path), f"start Codex with `{setting.start_command}`"
    toml = setting.profile_lines
    command = f"`ctxleft trim --apply {WINDOW_SWITCH}` (with the same options)"
    if setting.obstacle:
        step = f"Since {setting.obstacle}, put this in {path}, and {start}:"
    elif setting.moves_line:
        step = f"Run {command} to move the window to {path}, and {start}:"
    elif setting.is_written:
        step = f"To use the window in {path}, {start}." if setting.new_profile else _MAY_OVERRIDE
        toml = []
    else:
        step = f"Run {command}, or put this at the top of {path}, and {start}:"
    lines = [Text(), *paragraph(problem, width, "bold"), *paragraph(step, width)]
    return lines + [Text(f"  {plain(line)}", "cyan") for line in toml]


def setting_outcome(setting: WindowSetting, now: Probe) -> str:
    if now.window_setting is None:
        start = f"Start it with `{plain(setting.start_command)}`."
        return f"Codex will now compact before the server's window is full. {start}"
    assumed = now.window_setting.assumed_window
    return f"Codex still assumes a window of {assumed:,} tokens. {_MAY_OVERRIDE}"


def trim_screen(trim: Trim, width: int, unfolded: bool) -> list[Text]:
    opening = f"A new session on {trim.model} starts with {counted(trim.fixed_tokens, 'token')}."
    verdict = _EACH_SAVING if trim.advice else "No setting would save much."
    lines = paragraph(f"{opening} {verdict}", width, "bold")
    if trim.agents_md:
        lines += [Text(), *_agents_md(trim.agents_md, width, unfolded)]
    for advice in trim.advice:
        lines += [Text(), *_advice(advice, width, unfolded)]
    lines.append(Text())
    if trim.negligible:
        names = ", ".join(trim.negligible)
        lines += paragraph(f"Saves under {SMALLEST_SAVING} tokens: {names}.", width, "dim")
    if trim.advice:
        path = short_path(trim.config_path)
        lines += paragraph(f"Paste into {path}, or run `ctxleft trim --apply NAME`.", width)
    return lines + _window_setting(trim.window_setting, width)


def _agents_md(agents_md: AgentsMd, width: int, unfolded: bool) -> list[Text]:
    title = f"{agents_md.tokens:>7,}  AGENTS.md, {agents_md.share:.0%} of the fixed cost"
    hint = (
        "Only you can shorten it: move what few tasks need to a skill, or to a file that it "
        "names. Its largest sections:"
    )
    lines = [Text(title, "bold")]
    lines += [Text(_INDENT) + line for line in paragraph(hint, width - len(_INDENT))]
    shown = agents_md.sections if unfolded else agents_md.sections[:_FOLDED_SECTIONS]
    has_one_file = len({section.file for section in agents_md.sections}) == 1
    for section in shown:
        heading = section.heading or "(under no heading)"
        is_obvious = has_one_file and section.file == "AGENTS.md"
        label = heading if is_obvious else f"{section.file}: {heading}"
        figure = f"{_INDENT}{section.tokens:>6,}  "
        lines += led_by(Text(figure), wrapped(label, width - len(figure)))
    if rest := agents_md.sections[len(shown) :]:
        tokens = sum(section.tokens for section in rest)
        lines.append(Text(f"{_INDENT}{tokens:>6,}  {len(rest):,} more: --all shows them", "dim"))
    return lines


def _advice(advice: Advice, width: int, unfolded: bool) -> list[Text]:
    lines = [Text.assemble((f"{advice.saving_tokens:>7,}  {plain(advice.name)}", "bold"))]
    if advice.basis is Basis.ESTIMATED:
        lines[0].append("   rough estimate", "dim")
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


def outcome(promised: int, saved: int, changes: int = 1) -> str:
    if saved >= 0.98 * promised:
        subject = "it saves" if changes == 1 else "together they save"
        return f"Measured again: {subject} {counted(saved, 'token')}."
    return f"It saved only {saved:,} of the {promised:,} tokens expected. {_MAY_OVERRIDE}"
