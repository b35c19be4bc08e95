"""The terminal, the footer and the page share this wording and these figures."""

from datetime import UTC, datetime
from pathlib import Path

from ctxleft.baseline.formula import LEGACY_CONTEXT_BASELINE_TOKENS, working_room
from ctxleft.costs.misses import MissReason
from ctxleft.index.snapshot import SessionInfo
from ctxleft.window.parts import Category
from ctxleft.window.reading import BaselineBasis, Mark, Reading, UsedBasis, WindowSource

CATEGORY_NAMES = {
    Category.INSTRUCTIONS: "Instructions",
    Category.TOOLS: "Tools",
    Category.OUTPUT_SCHEMA: "Output schema",
    Category.AGENTS_MD: "AGENTS.md files",
    Category.SKILLS: "Skills",
    Category.PLUGINS: "Plugins and apps",
    Category.ENVIRONMENT: "Environment",
    Category.HIDDEN: "Tools and provider overhead",
    Category.USER: "Your messages",
    Category.INJECTED: "Added by Codex and hooks",
    Category.ASSISTANT: "Assistant messages",
    Category.REASONING: "Reasoning",
    Category.TOOL_CALLS: "Tool calls",
    Category.TOOL_RESULTS: "Tool results",
    Category.LOADED_TOOLS: "Loaded tools",
    Category.IMAGES: "Images",
    Category.SUMMARY: "Compaction summary",
    Category.UNEXPLAINED: "Unexplained",
}
# A call has the label of its result, so a list that mixes categories adds this note.
CATEGORY_NOTES = {Category.TOOL_CALLS: "the call"}
# A declared tool keeps its own name in JSON. A screen explains one that says nothing to a user.
TOOL_NAMES = {"web__run": "Web search tool"}
MARK_NAMES = {
    Mark.COMPACTION: "compaction",
    Mark.ROLLBACK: "rollback",
    Mark.OVERFLOW: "overflow",
    Mark.MODEL_SWITCH: "model switch",
    Mark.TOOL_CHANGE: "tools changed",
    Mark.WEB_SEARCH: "web search",
    Mark.WROTE_SUMMARY: "wrote the summary",
}
MISS_REASONS = {
    MissReason.IDLE: "likely after a pause",
    MissReason.MODEL_CHANGE: "likely from a change of model",
    MissReason.EFFORT_CHANGE: "likely from a change of effort",
    MissReason.UNKNOWN: "no known reason",
}
# The bar's stretches end at `bar_edges`.
BAR_NAMES = ("fixed", "conversation", "free", "past the compaction limit")
MOST_ADDED = "Added the most tokens"
MOST_SENT = "Sent the most tokens, over all requests"
NO_USAGE = "Nothing to show yet: the provider has not reported any token counts."

NOTABLE_SHARE = 0.005
_TELLING_POINTS = 2  # Nobody acts otherwise for one point of the window.
_AGE_UNITS = (("day", 86_400), ("hour", 3_600), ("min", 60))


def is_notable(tokens: int, whole: int) -> bool:
    """A figure that rounds to 0% of the whole changes no decision."""
    return tokens != 0 and abs(tokens) >= NOTABLE_SHARE * whole


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def cached_share(cached: int, sent: int) -> str:
    """Only a whole is called 100%."""
    return f"{min(cached / max(1, sent), 1 if cached >= sent else 0.99):.0%}"


def joined(*facts: str | None) -> str:
    return " · ".join(filter(None, facts))


def requests_made(session: SessionInfo) -> str:
    requests, inherited = counted(session.requests, "request"), session.inherited_requests
    return f"{requests} ({inherited:,} inherited)" if inherited else requests


def not_counting(compactions: int) -> str | None:
    return f"not counting {counted(compactions, 'compaction')}" if compactions else None


def turns(fewest: int, most: int) -> str:
    return f"{fewest:,} to {most:,} turns" if fewest < most else counted(most, "turn")


def free_and_room(reading: Reading) -> tuple[int, int]:
    free, room = working_room(reading.used_tokens, reading.window or 0, reading.baseline_tokens)
    return 0 if reading.dropped_tokens else free, room


def bar_edges(reading: Reading, window: int) -> tuple[int, int, int, int]:
    """Returns where the fixed cost, the conversation, the free room and the window end."""
    used = reading.used_tokens
    free_until = max(used, min(window, reading.compacts_at or 0))
    return min(reading.baseline_tokens, used), used, free_until, window


def until_early_limit(reading: Reading) -> str | None:
    """Returns what a screen leads with in place of the percentage, if anything."""
    until = reading.tokens_until_early_limit
    if until is None:
        return None
    about = "about " if reading.used_basis is UsedBasis.ESTIMATED else ""
    return f"{about}{counted(until, 'token')} until compaction" if until else "compaction due now"


def forecast(reading: Reading) -> str:
    if reading.compacts_at is None:
        return "Codex reports no window size, so there is no telling when it compacts"
    if reading.lacks_input_count:
        return "Codex will not compact in time: the provider gives it no count to go by"
    if reading.compacts_too_late:
        return f"Codex will not compact in time: it waits for {reading.compacts_at:,} tokens"
    if reading.dropped_tokens and reading.tokens_until_compaction:
        return f"Compacts at {reading.compacts_at:,}, but the server is dropping messages now"
    if not reading.tokens_until_compaction:
        return f"Compacts at {reading.compacts_at:,}: due now"
    sentence = f"Compacts at {reading.compacts_at:,}: in {reading.tokens_until_compaction:,} tokens"
    span = reading.turns_until_compaction
    return f"{sentence}, about {turns(*span)}" if span else sentence


def explanations(reading: Reading, *, unfolded: bool = False) -> list[str]:
    """Explains whatever about a reading may surprise. Each sentence fits a line of 80 columns.

    Figures too small to change a decision are mentioned only when `unfolded`.
    """
    scale = 0 if unfolded else reading.window or reading.used_tokens
    reasoning = reading.earlier_reasoning_tokens
    sentences = _about_window(reading)
    if reading.used_basis is UsedBasis.OVERFLOW and reading.tokens_until_compaction:
        sentences.append("The server refused the last request. Enlarge its window, or start /new.")
    elif reading.used_basis is UsedBasis.OVERFLOW:
        sentences.append("The last request overflowed the window. Run /compact, or start /new.")
    elif reading.used_basis is UsedBasis.ESTIMATED:
        sentences.append("This is an estimate: the provider has not counted what the window holds.")
        sentences += [] if reading.compacts_too_late else _about_low_estimate(reading, scale)
    if reading.percent_left is not None:
        sentences += _about_fixed_cost(reading, scale, is_alone=not sentences)
    compacts = reading.compacts_at and not reading.compacts_too_late
    if compacts and reasoning and 100 * reasoning >= _TELLING_POINTS * scale:
        early = counted(reasoning, "token")
        sentences.append(f"Compaction comes about {early} early: Codex still counts old reasoning.")
    if is_notable(reading.pending_tokens, scale):
        sentences.append(f"The next request will add {counted(reading.pending_tokens, 'token')}.")
    return sentences


def counted_by_codex(reading: Reading) -> int | None:
    """Codex holds this figure against its limit, and it is not always what the window holds."""
    if reading.compacts_at is None or reading.tokens_until_compaction is None:
        return None
    if not reading.tokens_until_compaction:
        return max(reading.used_tokens, reading.compacts_at)
    return reading.compacts_at - reading.tokens_until_compaction


def _about_low_estimate(reading: Reading, scale: int) -> list[str]:
    """Says why more seems to be left until compaction than the window has room for."""
    theirs, used = counted_by_codex(reading), reading.used_tokens
    if theirs is None or theirs >= used or not is_notable(used - theirs, scale):
        return []
    return [
        f"Until the next request, Codex goes by its own lower estimate: {theirs:,} tokens.",
        f"After it, expect about {max(0, (reading.compacts_at or 0) - used):,} until compaction.",
    ]


def _about_fixed_cost(reading: Reading, scale: int, *, is_alone: bool) -> list[str]:
    """The fixed cost is blamed for a gap to Codex's percentage only where nothing else may be."""
    fixed, theirs = reading.baseline_tokens, reading.codex_percent_left
    if reading.baseline_basis is BaselineBasis.CONSTANT:
        return [f"The percentage assumes a fixed cost of {fixed:,} tokens, as Codex does."]
    if reading.baseline_basis is BaselineBasis.SUBTOTAL:
        return [f"The percentage uses a rough estimate of the fixed cost: {fixed:,}."]
    gap = 0 if theirs is None else abs(theirs - (reading.percent_left or 0))
    differs = is_alone and gap >= (_TELLING_POINTS if scale else 1)
    if differs and is_notable(fixed - LEGACY_CONTEXT_BASELINE_TOKENS, scale):
        assumed = f"a fixed cost of {LEGACY_CONTEXT_BASELINE_TOKENS:,} tokens"
        return [f"Codex's {theirs}% assumes {assumed}; this session's is {fixed:,}."]
    return []


def window_setting(reading: Reading) -> str:
    """Returns the line of a profile that makes Codex compact before the server's window fills."""
    return f"model_context_window = {reading.window}"


def _about_window(reading: Reading) -> list[str]:
    if reading.window_source is WindowSource.FALLBACK:
        return ["For a percentage, tell Codex the window: `ctxleft probe` says how."]
    if reading.window_source is not WindowSource.SERVER:
        return []
    sentences = [f"The server's window is {reading.window:,} tokens."]
    if reading.codex_window:
        sentences[0] += f" Codex assumes {reading.codex_window:,}."
    if reading.baseline_basis is BaselineBasis.COMPLETE and not free_and_room(reading)[1]:
        sentences.append(f"The fixed cost alone, {reading.baseline_tokens:,}, does not fit in it.")
    elif reading.needs_window_setting:
        sentences.append(f"To fix that, put `{window_setting(reading)}` in this model's profile.")
    return sentences


def abbreviated(tokens: int) -> str:
    """Writes a count as Codex does where room is short."""
    if tokens < 1_000:
        return str(tokens)
    scaled, unit = (tokens / 1e6, "M") if tokens >= 999_500 else (tokens / 1e3, "K")
    return f"{scaled:.3g}{unit}" if scaled < 999.5 else f"{scaled:,.0f}{unit}"


def dollars(amount: float) -> str:
    """A cost that would round to nothing is not shown as free."""
    if amount < 0:
        return f"-{dollars(-amount)}"
    if 0 < amount < 0.005:
        return "<$0.01"
    return f"${amount:,.2f}" if amount < 100 else f"${amount:,.0f}"


def short_path(path: str) -> str:
    home = Path.home()
    return str("~" / Path(path).relative_to(home)) if Path(path).is_relative_to(home) else path


def clock(timestamp: str | None, layout: str = "%H:%M") -> str:
    """Gives the local time of day, or nothing where the time is not known."""
    try:
        return datetime.fromisoformat(timestamp or "").astimezone().strftime(layout)
    except (ValueError, OverflowError, OSError):
        return ""


def age(timestamp: str | None) -> str | None:
    try:
        then = datetime.fromisoformat(timestamp or "").astimezone(UTC)
    except (ValueError, OverflowError):
        return None
    seconds = (datetime.now(UTC) - then).total_seconds()
    for unit, length in _AGE_UNITS:
        if seconds >= length:
            number = int(seconds // length)
            return f"{number} min ago" if unit == "min" else f"{counted(number, unit)} ago"
    return "just now"
