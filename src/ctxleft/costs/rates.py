"""A request is priced at API rates by our dated table, or by the user's own."""

import re
import zlib
from functools import cached_property
from pathlib import Path
from typing import Annotated

import msgspec

from ctxleft.codex.config import explain_misfit, read_table
from ctxleft.codex.toml_text import place_of
from ctxleft.errors import CtxleftError, SessionWarning
from ctxleft.store.files import data_directory
from ctxleft.tokens.models import identify
from ctxleft.window.reading import Request

BUNDLED_RATES = Path(__file__).with_name("rates.toml")
# Codex sends the first of these names, and its config takes either.
FAST_TIERS = ("priority", "fast")
_MILLION = 1_000_000
_SNAPSHOT_DATE = re.compile(r"-20\d\d-?\d\d-?\d\d$")

_Amount = Annotated[float, msgspec.Meta(ge=0, le=_MILLION)]


class Rate(msgspec.Struct, frozen=True):
    """These are dollars for one token of each kind."""

    input: float
    cached: float
    cache_write: float
    output: float

    def cost(
        self,
        input_tokens: float,
        cached_tokens: float = 0,
        output_tokens: float = 0,
        cache_write_tokens: float = 0,
    ) -> float:
        """Returns one request's dollars. Its input includes what was cached or written to cache."""
        cached = min(cached_tokens, input_tokens)
        written = min(cache_write_tokens, input_tokens - cached)
        return (
            (input_tokens - cached - written) * self.input
            + cached * self.cached
            + written * self.cache_write
            + output_tokens * self.output
        )


class _Prices(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    """These are dollars for a million tokens. Input without its own price costs as any other."""

    input: _Amount
    output: _Amount
    cached: _Amount | None = None
    cache_write: _Amount | None = None

    def per_token(self, multiplier: float) -> Rate:
        cached = self.input if self.cached is None else self.cached
        written = self.input if self.cache_write is None else self.cache_write
        prices = self.input, cached, written, self.output
        return Rate(*(price * multiplier / _MILLION for price in prices))


class _LongContext(_Prices, kw_only=True):
    above: Annotated[int, msgspec.Meta(gt=0)]


class _Entry(_Prices, kw_only=True):
    long_context: _LongContext | None = None
    fast_multiplier: _Amount = 2
    aliases: list[str] = []


def user_rates_path() -> Path:
    return data_directory() / "rates.toml"


class Rates:
    def __init__(self, *tables: dict[str, _Entry]) -> None:
        """A model in a later table replaces the same model in an earlier one."""
        self._entries = {name: entry for table in tables for name, entry in table.items()}
        for table in tables:
            for name, entry in table.items():
                for alias in entry.aliases:
                    self._entries.setdefault(identify(alias).name, self._entries[name])
        self._known: dict[tuple[str, bool, bool], Rate] = {}
        self._by_given_name: dict[str, _Entry | None] = {}

    @cached_property
    def checksum(self) -> int:
        return zlib.crc32(msgspec.msgpack.encode(self._entries))

    @classmethod
    def load(cls) -> "Rates":
        return cls(_read_entries(BUNDLED_RATES), _read_entries(user_rates_path()))

    @classmethod
    def load_or_warn(cls) -> tuple["Rates", list[SessionWarning]]:
        """This suits commands in which cost is an aside: a broken table leaves models unpriced."""
        try:
            return cls.load(), []
        except CtxleftError as error:
            return cls(), [SessionWarning("unusable_rates", f"No cost is given: {error}")]

    def of(self, model: str, input_tokens: float, service_tier: str | None = None) -> Rate | None:
        """Returns the rate for the whole of a request of that size. An unpriced model has none."""
        entry = self._entry(model)
        if entry is None:
            return None
        tier = entry.long_context
        prices = tier if tier and input_tokens > tier.above else entry
        is_fast = service_tier in FAST_TIERS
        key = model, prices is tier, is_fast
        if key not in self._known:
            self._known[key] = prices.per_token(entry.fast_multiplier if is_fast else 1)
        return self._known[key]

    def cost_of(self, request: Request) -> float | None:
        """There is none for an unpriced model, or where a gateway left out the input's count."""
        usage = request.usage
        rate = self.of(request.model, usage.input_tokens, request.service_tier)
        if rate is None or not usage.input_tokens:
            return None
        cached, written = usage.cached_input_tokens, usage.cache_write_input_tokens
        return rate.cost(usage.input_tokens, cached, usage.output_tokens, written)

    def long_context_threshold(self, model: str) -> int | None:
        """A request with more input than this costs more. Some models have no such line."""
        entry = self._entry(model)
        return entry.long_context.above if entry and entry.long_context else None

    def _entry(self, model: str) -> _Entry | None:
        if model not in self._by_given_name:
            name = identify(model).name
            undated = _SNAPSHOT_DATE.sub("", name)
            self._by_given_name[model] = self._entries.get(name) or self._entries.get(undated)
        return self._by_given_name[model]


def _read_entries(path: Path) -> dict[str, _Entry]:
    entries = {}
    for model, table in read_table(path).items():
        try:
            entries[identify(model).name] = msgspec.convert(table, _Entry)
        except msgspec.ValidationError as error:
            # TOML reads [gpt-5.5] as the table 5 within the table gpt-5.
            if isinstance(table, dict) and any(key[:1].isdigit() for key in table):
                cause = 'a name with a dot needs quotes, as in ["gpt-5.5"]'
                fault = f"{place_of(path, (model,))}: {cause}"
            else:
                fault = explain_misfit(path, (model,), error)
            raise CtxleftError(f"cannot use {model!r} in {fault}") from error
    return entries
