"""When Codex will compact."""

from typing import Protocol


class CompactionPolicy(Protocol):
    def limit(self, window: int, codex_version: str) -> int:
        """The figure at which Codex compacts."""
