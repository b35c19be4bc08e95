"""How often the user's recent sessions used something."""

import re
import time
from contextlib import suppress
from itertools import islice, takewhile

import msgspec

from ctxleft.codex.catalog import Catalog, read_meta
from ctxleft.codex.rollout.uses import Uses, read_uses
from ctxleft.errors import CtxleftError

RECENT_DAYS = 30
_MOST_FILES = 200
_FEWEST_SESSIONS = 5


class Use(msgspec.Struct, frozen=True):
    calls: int
    sessions: int
    recent_sessions: int
    enough_history: bool
    """Without it, a count of 0 says nothing."""


class RecentUse:
    """In every project, since a switch in the user's config holds for all. Sub-agents count."""

    def __init__(self) -> None:
        since_ns = (time.time() - RECENT_DAYS * 86_400) * 1e9
        recent = takewhile(lambda file: file.modified_ns >= since_ns, Catalog.at_home().threads())
        self._sessions: list[Uses] = []
        own = 0
        for file in islice(recent, _MOST_FILES):
            with suppress(CtxleftError):
                meta, uses = read_meta(file.path), read_uses(file.path)
                if uses.has_requests or uses.counts:
                    self._sessions.append(uses)
                    own += bool(meta and meta.is_users)
        self.is_enough = own >= _FEWEST_SESSIONS

    def of(self, pattern: str) -> Use:
        matches = re.compile(pattern).fullmatch
        calls = [
            sum(n for name, n in uses.counts.items() if matches(name)) for uses in self._sessions
        ]
        return Use(sum(calls), sum(map(bool, calls)), len(calls), self.is_enough)
