"""When Codex compacts, as seen in 0.177.3."""

import re

# Codex reports 95% of the model's window, and compacts at 90% of it. 0.45 reported all of it.
_REPORTED_PERCENT = 95
_COMPACTION_PERCENT = 90
_FIRST_TO_REPORT_LESS = (0, 47)


def version_numbers(codex_version: str) -> tuple[int, ...]:
    return tuple(int(number) for number in re.findall(r"\d{1,9}", codex_version)[:3])


class CodexPolicy:
    def limit(self, window: int, codex_version: str) -> int:
        # Builds from source call themselves 0.0.0.
        reports_raw = (0, 1) < version_numbers(codex_version) < _FIRST_TO_REPORT_LESS
        raw = window if reports_raw else -(-window * 100 // _REPORTED_PERCENT)
        return raw * _COMPACTION_PERCENT // 100
