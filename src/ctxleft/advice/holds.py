"""The rule says how long to hold the request that follows a poll.

The hook and the replay both run it.
"""

from dataclasses import dataclass

LONGEST_HOLD_SECONDS = 30.0
# A hold is time lost where the model would have turned from the job, so the first one is short.
HOLD_PER_SECOND_POLLED = 2.0
# The prompt cache of some models lasts only five minutes from one request to the next.
_LONGEST_GAP_SECONDS = 270.0


@dataclass(frozen=True, kw_only=True)
class Wait:
    """A model's last responses only polled one job, and the job still runs."""

    since_first_poll: float
    """The seconds since the first of those responses made its call, holds included."""
    since_last_poll: float
    """The seconds since the last of them made its call."""


def hold_seconds(wait: Wait) -> float:
    """Zero is no hold. The job's end cuts a hold short."""
    earned = HOLD_PER_SECOND_POLLED * wait.since_first_poll
    cache_left = _LONGEST_GAP_SECONDS - wait.since_last_poll
    return max(0.0, min(earned, LONGEST_HOLD_SECONDS, cache_left))
