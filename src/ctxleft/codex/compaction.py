"""Codex compacts at a limit, and has its own size for what no report covers."""

import math

import msgspec

from ctxleft.baseline.subtotal import approx_tokens_in
from ctxleft.codex.config import CatalogModel, Settings
from ctxleft.codex.home import version_numbers
from ctxleft.tokens.images import read_size
from ctxleft.tokens.models import identify
from ctxleft.tokens.pieces import Json, list_of, object_of, text_of
from ctxleft.window.events import DEFAULT_OUTPUT_LIMIT, Configured, WindowSized

COMPACTION_PERCENT = 90
_FALLBACK_WINDOW = 272_000
_FIRST_TO_REPORT_LESS = (0, 47)
_FIRST_TO_SIZE_CONTENT = (0, 156)
_FIRST_TO_STATE_REASONING = (0, 166)
_BUNDLED_AUDIO_MODELS = ("gpt-6.3-astra",)  # The list is from 0.177.3.

_BYTES_PER_TOKEN = 4
_IMAGE_BYTES = 7_373
_PATCH_SIDE = 32
_MOST_PATCHES = 10_000
_REASONING_OVERHEAD_BYTES = 650
# Codex counts 10 tokens a second. We do not decode audio, and take a second to be 32 kB of it.
_AUDIO_CHARACTERS_PER_TOKEN = 4_267


class CodexPolicy:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    @property
    def output_limit(self) -> int:
        limit = self.settings.tool_output_token_limit
        return DEFAULT_OUTPUT_LIMIT if limit is None else limit

    def limit(self, window: int, setup: Configured, prefix_tokens: int) -> int:
        settings, model = self.settings, self._catalog_entry(setup)
        ceiling = self._raw_window(window, model, setup) * COMPACTION_PERCENT // 100
        limit = settings.model_auto_compact_token_limit
        if limit is None:
            listed = model.auto_compact_token_limit
            limit = ceiling if listed is None else min(listed, ceiling)
        if settings.model_auto_compact_token_limit_scope == "body_after_prefix":
            limit += prefix_tokens
        else:
            limit = min(limit, ceiling)
        # A second trigger waits for the end of the turn. 0 leaves only that of a full window.
        percent = settings.model_post_turn_compact_threshold_percent or 100
        return max(0, min(limit, -(-window * percent // 100)))

    def assumed_window(self, setup: Configured) -> int:
        """Codex takes this for the whole window of a model that it does not bundle."""
        listed = self._catalog_entry(setup).context_window
        return self.settings.model_context_window or listed or _FALLBACK_WINDOW

    def is_fallback(self, size: WindowSized, setup: Configured) -> bool:
        """A rollout does not say, but a window of any other size is one that somebody chose."""
        if size.provider in ("", "openai") or not setup.model or identify(setup.model).is_openais:
            return False
        model = self._catalog_entry(setup)
        chosen = self.settings.model_context_window or model.context_window or 0
        is_usual = size.window == _FALLBACK_WINDOW * model.effective_context_window_percent // 100
        # A smaller setting in today's config is not the one that this session ran with.
        return is_usual and chosen < _FALLBACK_WINDOW

    def estimate(self, item: Json, setup: Configured) -> int:
        if item.get("type") in ("reasoning", "compaction", "context_compaction"):
            return self.estimate_reasoning(item)
        is_old = _is_before(_FIRST_TO_SIZE_CONTENT, setup)
        return approx_tokens_in(_json_bytes(item) if is_old else _content_bytes(item))

    def estimate_reasoning(self, item: Json) -> int:
        encrypted = text_of(item.get("encrypted_content"))
        decoded_bytes = len(encrypted) * 3 // 4 - _REASONING_OVERHEAD_BYTES
        return approx_tokens_in(max(0, decoded_bytes))

    def counts_reasoning(self, setup: Configured) -> bool:
        is_old = _is_before(_FIRST_TO_STATE_REASONING, setup)
        return not is_old and identify(setup.model).counts_reasoning

    def input_modalities(self, setup: Configured) -> tuple[str, ...]:
        if (listed := self._catalog_entry(setup).input_modalities) is not None:
            return listed
        takes_audio = setup.model.rpartition("/")[2].startswith(_BUNDLED_AUDIO_MODELS)
        return ("text", "image", "audio") if takes_audio else ("text", "image")

    def _catalog_entry(self, setup: Configured) -> CatalogModel:
        """Codex takes the longest slug that starts the name, with or without a gateway's prefix."""
        catalog = self.settings.catalog
        if catalog.client_version in (None, setup.codex_version.partition("-")[0]):
            for name in (setup.model, setup.model.partition("/")[2]):
                if matches := [model for model in catalog.models if name.startswith(model.slug)]:
                    return max(matches, key=lambda model: len(model.slug))
        return CatalogModel(setup.model)

    def _raw_window(self, window: int, model: CatalogModel, setup: Configured) -> int:
        """A rollout gives only a share of the model's window, rounded down."""
        if _is_before(_FIRST_TO_REPORT_LESS, setup):
            return window
        percent = model.effective_context_window_percent
        for raw in (self.settings.model_context_window, model.context_window):
            if raw and raw * percent // 100 == window:
                return raw
        return -(-window * 100 // percent)


def _is_before(release: tuple[int, int], setup: Configured) -> bool:
    return (0, 1) < version_numbers(setup.codex_version) < release  # A local build is 0.0.0.


def _json_bytes(item: Json) -> int:
    """Older versions measure the item's JSON, with their own size in place of inline media."""
    size = len(msgspec.json.encode(item))
    for part in _parts(item):
        url = text_of(part.get("image_url") or part.get("audio_url"))
        if url.startswith("data:"):
            size += _part_bytes(part) - len(url.partition(",")[2])
    return size


def _content_bytes(item: Json) -> int:
    """Today's Codex measures what the model sees, with no envelope and no escapes."""
    match item.get("type"):
        case "function_call" | "custom_tool_call":
            namespace = item.get("namespace") or "functions"
            return _utf8(namespace, item.get("name"), item.get("arguments"), item.get("input"))
        case "additional_tools" | "tool_search_output":
            return len(msgspec.json.encode(item.get("tools")))
        case "tool_search_call" | "local_shell_call" | "web_search_call":
            payload = item.get("arguments", item.get("action"))
            return 0 if payload is None else len(msgspec.json.encode(payload))
        case "image_generation_call":
            return _utf8(item.get("revised_prompt")) + (_IMAGE_BYTES if item.get("result") else 0)
    fields = ("author", "recipient", "call_id", "name", "namespace", "output")
    return _utf8(*map(item.get, fields)) + sum(map(_part_bytes, _parts(item)))


def _parts(item: Json) -> list[Json]:
    return [*map(object_of, list_of(item.get("content")) + list_of(item.get("output")))]


def _part_bytes(part: Json) -> int:
    match part.get("type"):
        case "input_image":
            return _image_bytes(part)
        case "input_audio":
            tokens = math.ceil(len(text_of(part.get("audio_url"))) / _AUDIO_CHARACTERS_PER_TOKEN)
            return tokens * _BYTES_PER_TOKEN
        case "encrypted_content":
            return math.ceil(len(text_of(part.get("encrypted_content"))) * 9 / 16)
    return _utf8(part.get("text"))


def _image_bytes(part: Json) -> int:
    if part.get("detail") != "original":
        return _IMAGE_BYTES
    if part.get("file_id"):
        return _MOST_PATCHES * _BYTES_PER_TOKEN
    if size := read_size(text_of(part.get("image_url"))):
        patches = math.prod(math.ceil(side / _PATCH_SIDE) for side in size)
        return min(patches, _MOST_PATCHES) * _BYTES_PER_TOKEN
    return _IMAGE_BYTES


def _utf8(*values: object) -> int:
    return sum(len(text_of(value).encode(errors="replace")) for value in values)
