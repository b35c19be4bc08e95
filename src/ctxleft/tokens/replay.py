"""A response's reasoning is sized here, where the next request pays more than was reported."""

import msgspec

from ctxleft.tokens.models import Rules

# A reply costs this much more as input than it did as output.
_CALL_FRAMING = 1
_MESSAGE_FRAMING = 2
MOST_FRAMING = 8
"""A larger difference between a reply's output and its replay is more than framing."""

# The figures of split reasoning were seen on gpt-5.6.
_FULL_STRETCH = 515
_LOST_FROM_SHORT_STRETCH = 5
_REPLAYED_STRETCH = 511


class Response(msgspec.Struct, frozen=True, kw_only=True):
    output_tokens: int
    reasoning_tokens: int
    """Both counts are as the server reported them."""
    counted_tokens: int
    """The response's items cost so much as input, apart from the text of their reasoning."""
    reasoning_items: int
    calls: int


class Surplus(msgspec.Struct, frozen=True):
    """Replayed reasoning costs `tokens` more than was reported, and at most `most` more."""

    tokens: int = 0
    most: int = 0


def reasoning_surplus(response: Response, rules: Rules) -> Surplus:
    reported, items = response.reasoning_tokens, response.reasoning_items
    if not items:
        return Surplus()
    unseen = response.output_tokens - reported - response.counted_tokens
    saved = (response.calls - 1) * rules.saved_per_parallel_call
    missing = unseen + (_CALL_FRAMING - saved if response.calls else _MESSAGE_FRAMING)
    if not reported and missing > MOST_FRAMING:
        # A gateway may count reasoning only as output.
        return Surplus(missing, max(missing, rules.reasoning_step) + MOST_FRAMING)
    if rules.reasoning_step and reported % rules.reasoning_step == 0:
        # `output_tokens` is rounded with it, so only the next request tells the rest.
        return Surplus(0, rules.reasoning_step + MOST_FRAMING)
    if rules.splits_reasoning and items > 1:
        most = _FULL_STRETCH * (items - 1) + MOST_FRAMING
        return Surplus(_split_surplus(response, unseen, rules) if missing else 0, most)
    return Surplus()


def _split_surplus(response: Response, unseen: int, rules: Rules) -> int:
    """Long reasoning comes in stretches. The report has the last twice, and lacks the first."""
    first = unseen + response.reasoning_tokens // 2
    if response.reasoning_items == 2 and first < _FULL_STRETCH:
        return max(0, first - _LOST_FROM_SHORT_STRETCH)
    # A message can part two items too, so the counts say how many were full stretches.
    stretches = min(response.reasoning_items, round(2 * first / _FULL_STRETCH)) - 1
    if stretches < 1:
        return 0
    return _REPLAYED_STRETCH * stretches + rules.reasoning * (response.reasoning_items - 2)
