"""A legacy fork or sub-agent opens with a copy of its parent's lines, and never marks its end.

Only the file itself is asked, since the parent's may be gone. A copied turn is older than the
thread. Where a turn does not give its age, the pace tells: a copy is written all at once, and a
request takes time.
"""

import msgspec

from ctxleft.codex.catalog import TIME_ORDERED_ID
from ctxleft.codex.rollout.records import Heading, seconds_of

# The slowest real copy that we have seen left an eighth of a second between two lines.
_PAUSE_SECONDS = 0.5
# A turn's start is in whole seconds, and a file may be written just after its first turn began.
_LEEWAY_SECONDS = 2


class Copy(msgspec.Struct):
    newer_than: str
    """The thread's own turns have ids after this one."""
    made_at: float
    written_to: float
    """The copy's latest line has this time."""
    in_older_turn: bool = True
    """What comes before the first turn is taken for the parent's too."""

    @classmethod
    def after(cls, newest_id: str, timestamp: str | None) -> "Copy":
        made_at = seconds_of(timestamp) or 0.0
        return cls(newest_id, made_at, made_at)

    def ends_at(self, timestamp: str | None, turn: Heading | None) -> bool:
        """Takes each line's time, and the line itself if that starts a turn."""
        before, self.written_to = self.written_to, max(self.written_to, seconds_of(timestamp) or 0)
        turn_id = (turn and turn.turn_id) or ""
        if TIME_ORDERED_ID.match(turn_id) and TIME_ORDERED_ID.match(self.newer_than):
            self.in_older_turn = turn_id <= self.newer_than
            return not self.in_older_turn
        if turn:
            # A later start proves nothing, since a migration makes one up from the line's time.
            began = turn.started_at
            self.in_older_turn = (
                isinstance(began, int | float) and began + _LEEWAY_SECONDS < self.made_at
            )
        return not self.in_older_turn and self.written_to - before >= _PAUSE_SECONDS
