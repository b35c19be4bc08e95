"""The screen of `trim`."""

from rich.text import Text

from ctxleft.analysis.trim.recent_use import Use
from ctxleft.analysis.trim.trimmer import SMALLEST_SAVING, Advice, Trim
from ctxleft.views.terminal.lines import paragraph
from ctxleft.views.text import plain
from ctxleft.views.words import counted, short_path
from ctxleft.window.parts import Basis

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
