"""A reading is of the window that Codex names, the one that the server names, or none."""

import msgspec

from ctxleft.window.events import Configured, Reported, WindowSized
from ctxleft.window.forecast import CompactionPolicy
from ctxleft.window.reading import WindowSource


class Sizing(msgspec.Struct):
    codex: WindowSized = WindowSized()
    server_window: int | None = None

    def hear_codex(self, size: WindowSized) -> None:
        """A user who sets another window may have resized the server too."""
        before, self.codex = self.codex, size
        if before.window and (before.window, before.provider) != (size.window, size.provider):
            self.server_window = None

    def hear_report(self, report: Reported) -> None:
        if report.measurement and report.measurement.server_window:
            self.server_window = report.measurement.server_window
        if self.server_window and report.usage.input_tokens > self.server_window:
            self.server_window = None  # The server has been restarted with more.

    def window(
        self, policy: CompactionPolicy, setup: Configured, *, is_full: bool
    ) -> tuple[int | None, WindowSource | None]:
        """The smaller of two facts holds, except that a full window is the server's."""
        codex, server = self.codex.window, self.server_window
        is_guess = policy.is_fallback(self.codex, setup)
        if server and (is_full or is_guess or not codex or server < codex):
            return server, WindowSource.SERVER
        if is_guess:
            return None, WindowSource.FALLBACK
        return codex, WindowSource.CODEX if codex else None
