"""When Codex compacts, as seen in 0.177.3."""

import msgspec

from ctxleft.baseline.subtotal import approx_tokens_in
from ctxleft.codex.config import Settings
from ctxleft.codex.home import version_numbers
from ctxleft.tokens.models import identify
from ctxleft.tokens.pieces import Json, list_of, object_of, text_of

# Codex reports 95% of the model's window, and compacts at 90% of it. 0.45 reported all of it.
_REPORTED_PERCENT = 95
_COMPACTION_PERCENT = 90
_FIRST_TO_REPORT_LESS = (0, 47)

_IMAGE_BYTES = 7_373
_REASONING_OVERHEAD_BYTES = 650


class CodexPolicy:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    def limit(self, window: int, codex_version: str, prefix_tokens: int) -> int:
        limit = self._token_limit(window, codex_version, prefix_tokens)
        # A second trigger, which waits for the end of the turn. 0 turns it off.
        percent = self.settings.model_post_turn_compact_threshold_percent
        return min(limit, -(-window * percent // 100)) if percent else limit

    def _token_limit(self, window: int, codex_version: str, prefix_tokens: int) -> int:
        # Builds from source call themselves 0.0.0.
        reports_raw = (0, 1) < version_numbers(codex_version) < _FIRST_TO_REPORT_LESS
        raw = window if reports_raw else -(-window * 100 // _REPORTED_PERCENT)
        default = raw * _COMPACTION_PERCENT // 100
        configured = self.settings.model_auto_compact_token_limit or default
        if self.settings.model_auto_compact_token_limit_scope == "body_after_prefix":
            return min(prefix_tokens + configured, window)
        return min(configured, default)

    def estimate(self, item: Json) -> int:
        size = len(msgspec.json.encode(item))
        for part in list_of(item.get("content")) + list_of(item.get("output")):
            if (url := text_of(object_of(part).get("image_url"))).startswith("data:"):
                size += _IMAGE_BYTES - len(url)
        return approx_tokens_in(size)

    def estimate_reasoning(self, item: Json) -> int:
        encrypted = text_of(item.get("encrypted_content"))
        decoded_bytes = len(encrypted) * 3 // 4 - _REASONING_OVERHEAD_BYTES
        return approx_tokens_in(max(0, decoded_bytes))

    def counts_reasoning(self, model: str) -> bool:
        return identify(model).counts_reasoning
