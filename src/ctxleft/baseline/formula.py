"""The percentage is worked out only here, so every surface shows the same one."""

LEGACY_CONTEXT_BASELINE_TOKENS = 12_000
"""Codex assumes this fixed cost for every request, as does ctxleft when nothing was measured."""


def working_room(total_tokens: int, context_window: int, baseline_tokens: int) -> tuple[int, int]:
    """Returns the tokens still free, and the tokens that the conversation could ever use."""
    room = max(0, context_window - baseline_tokens)
    return min(room, max(0, context_window - total_tokens)), room


def percent_of_context_window_remaining(
    total_tokens: int, context_window: int, baseline_tokens: int
) -> int:
    """Returns how much of the window beyond the baseline is free, 0 to 100. Halves round up."""
    free, room = working_room(total_tokens, context_window, baseline_tokens)
    return (200 * free + room) // (2 * room) if room else 0
