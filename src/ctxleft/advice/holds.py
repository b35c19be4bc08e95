"""The rule says how long to hold the request that follows a poll.

The hook and the replay both run it. The hook's server loads it, so it imports nothing of ours.
"""

from dataclasses import dataclass

LONGEST_HOLD_SECONDS = 120.0
# The prompt cache of some models lasts only five minutes from one request to the next.
_LONGEST_GAP_SECONDS = 270.0


@dataclass(frozen=True, kw_only=True)
class Wait:
    """A model's last response only polled a job, and the job still runs."""

    polls: int
    """So many responses in a row have only polled the job, the last one included."""
    waited_seconds: float
    """The last response that did anything else ended this long ago."""
    poll_seconds: float
    """The last response ended this long ago, so its poll took this long."""
    has_new_output: bool
    """The last poll brought output from the job, besides Codex's own header."""


def hold_seconds(wait: Wait) -> float:
    """Zero is no hold. The job's end cuts a hold short."""
    length = min(30.0 * wait.polls, LONGEST_HOLD_SECONDS)
    return max(0.0, min(length, _LONGEST_GAP_SECONDS - wait.poll_seconds))
