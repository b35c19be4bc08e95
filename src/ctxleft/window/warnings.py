"""Says when the provider's counts, or ours, deserve less trust than usual."""

from collections.abc import Collection, Iterator

from ctxleft.errors import SessionWarning
from ctxleft.tokens.models import identify
from ctxleft.window.events import ServerCounts
from ctxleft.window.reading import Request

RECENT_PREDICTIONS = 8
SEARCH_IN_FIRST_REQUEST = SessionWarning(
    "search_in_first_request",
    "The fixed cost is not known yet: the first request searched the web, and the provider "
    "counted the results with it.",
)
_NO_INPUT_COUNT = SessionWarning(
    "no_input_count",
    "The provider reports no input tokens, so this is ctxleft's own count, and Codex will not "
    "compact in time.",
)
_ONLY_A_TOTAL = SessionWarning(
    "only_a_total", "The provider reports only a total, so the breakdown is ctxleft's own count."
)


def lacks_input_count(request: Request) -> bool:
    """A total that exceeds the output includes the input, though it does not name it."""
    usage = request.usage
    return not usage.input_tokens and usage.total_tokens <= usage.output_tokens


def about_request(request: Request, counts: ServerCounts | None) -> Iterator[SessionWarning]:
    usage, model = request.usage, request.model
    if not usage.input_tokens:
        yield _NO_INPUT_COUNT if lacks_input_count(request) else _ONLY_A_TOTAL
    if counts:
        yield from about_dropped_parts(counts.dropped)
    elif model and not identify(model).is_known:
        message = f"The breakdown is an estimate: ctxleft does not know how {model} counts tokens."
        yield SessionWarning("unknown_tokenizer", message)


def about_dropped_parts(names: Collection[str]) -> Iterator[SessionWarning]:
    if listed := ", ".join(names):
        message = f"The model's server drops these, so the model never sees them: {listed}."
        yield SessionWarning("parts_dropped", message)


def about_drops(tokens: int) -> Iterator[SessionWarning]:
    if tokens:
        message = (
            f"The server is dropping messages: it counted about {tokens:,} tokens fewer than "
            "Codex sent, so the model may have lost AGENTS.md and early turns. Give the server a "
            "larger window, and set model_context_window to it in this model's profile."
        )
        yield SessionWarning("messages_dropped", message)


def about_predictions(recent_gaps: Collection[int]) -> Iterator[SessionWarning]:
    """A few misses are normal. When most predictions miss, the rules have changed."""
    misses = sorted(abs(gap) for gap in recent_gaps if gap)
    if len(misses) >= 0.75 * RECENT_PREDICTIONS:
        typical = misses[len(misses) // 2]
        message = (
            f"ctxleft's count differed from the provider's in {len(misses)} of the last "
            f"{len(recent_gaps)} requests, typically by {typical:,} "
            f"{'token' if typical == 1 else 'tokens'}. The total is still the provider's, but the "
            "breakdown is less sure."
        )
        yield SessionWarning("predictions_missed", message)
