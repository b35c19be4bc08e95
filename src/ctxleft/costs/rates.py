"""A request is priced at the API rates of its day and tier, by our table or the user's own."""

import re
import zlib
from datetime import date
from functools import cache, cached_property
from pathlib import Path
from typing import Annotated

import msgspec

from ctxleft.baseline.meter import TokenUsage
from ctxleft.codex.config import explain_misfit, read_table
from ctxleft.codex.toml_text import place_of
from ctxleft.errors import CtxleftError, SessionWarning
from ctxleft.store.files import data_directory
from ctxleft.tokens.models import identify
from ctxleft.window.reading import DAY_SECONDS, Request

BUNDLED_RATES = Path(__file__).with_name("rates.toml")
_MILLION = 1_000_000
_EPOCH = date(1970, 1, 1)
_SNAPSHOT_DATE = re.compile(r"-20\d\d-?\d\d-?\d\d$")
_BEDROCK_PREFIX = re.compile(r"^(?:([a-z-]+)\.)?openai\.")
# Bedrock charges OpenAI's rates under `global.`, and this much of them within a region.
_REGIONAL_MULTIPLIER = 1.1
# The next three are from OpenAI's rate card for plans, as its users quoted it in 2026.
_PLAN_FAST_MULTIPLIER = 2.5
_PLAN_FAST_MODELS = ("gpt-5.5", "gpt-5.6", "gpt-6-astra")
_PLAN_FLAT_MODELS = ("gpt-6-astra",)

_Amount = Annotated[float, msgspec.Meta(ge=0, le=_MILLION)]


class Rate(msgspec.Struct, frozen=True):
    """A rate is in dollars for one token of each kind."""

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

    def cost_of(self, usage: TokenUsage) -> float:
        cached, written = usage.cached_input_tokens, usage.cache_write_input_tokens
        return self.cost(usage.input_tokens, cached, usage.output_tokens, written)


class _Prices(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    """Prices are dollars for a million tokens. Input without its own price costs as any other."""

    input: _Amount
    output: _Amount
    cached: _Amount | None = None
    cache_write: _Amount | None = None

    def per_token(self, multiplier: float, on_plan: bool) -> Rate:
        cached = self.input if self.cached is None else self.cached
        written = self.input if self.cache_write is None or on_plan else self.cache_write
        prices = self.input, cached, written, self.output
        return Rate(*(price * multiplier / _MILLION for price in prices))


class _LongContext(_Prices, kw_only=True):
    above: Annotated[int, msgspec.Meta(gt=0)]


class _Entry(_Prices, kw_only=True):
    since: date = date.min
    """The prices hold from this day in UTC until the model's next entry."""
    long_context: _LongContext | None = None
    fast_multiplier: _Amount = 2
    tiers: dict[str, _Amount] = {}
    """Each multiplies the prices. A tier that Codex does not send for the model has 1."""
    aliases: list[str] = []

    def multiplier(self, tier: str) -> float | None:
        named = {_tier(name): value for name, value in self.tiers.items()}
        return ({"default": 1.0, "flex": 0.5, "fast": self.fast_multiplier} | named).get(tier)


class _Tariff(msgspec.Struct, frozen=True):
    """A tariff is one model's rates on one day and tier."""

    usual: Rate
    long: Rate
    above: int | None


def user_rates_path() -> Path:
    return data_directory() / "rates.toml"


class Rates:
    def __init__(self, *tables: dict[str, list[_Entry]]) -> None:
        """A model in a later table replaces the same model in an earlier one, from its date on."""
        self._entries: dict[str, list[_Entry]] = {}
        self._aliases: dict[str, str] = {}
        for table in tables:
            for name, entries in table.items():
                earlier = [e for e in self._entries.get(name, []) if e.since < entries[0].since]
                self._entries[name] = earlier + entries
                for alias in (alias for entry in entries for alias in entry.aliases):
                    self._aliases.setdefault(identify(alias).name, name)
        self._tariffs: dict[tuple[str, str | None, float, bool], _Tariff | None] = {}

    @cached_property
    def checksum(self) -> int:
        return zlib.crc32(msgspec.msgpack.encode([self._entries, self._aliases]))

    @classmethod
    def load(cls) -> "Rates":
        return cls(_bundled_entries(), _read_entries(user_rates_path()))

    @classmethod
    def load_or_warn(cls) -> tuple["Rates", list[SessionWarning]]:
        """A broken table leaves models unpriced, which suits commands where cost is an aside."""
        try:
            return cls.load(), []
        except CtxleftError as error:
            return cls(), [SessionWarning("unusable_rates", f"No cost is given: {error}")]

    def of(
        self, request: Request, input_tokens: float | None = None, *, on_plan: bool = False
    ) -> Rate | None:
        """Returns the rate for the whole request, or for one like it of another size.

        `on_plan` gives a subscription's weights, which mean something only beside each other.
        """
        tariff = self._tariff(request, on_plan)
        if tariff is None:
            return None
        size = request.usage.input_tokens if input_tokens is None else input_tokens
        return tariff.long if tariff.above and size > tariff.above else tariff.usual

    def cost_of(self, request: Request) -> float | None:
        """There is none without a price, or where a gateway left out the input's count."""
        rate = self.of(request) if request.usage.input_tokens else None
        return rate.cost_of(request.usage) if rate else None

    def long_context_threshold(self, request: Request) -> int | None:
        """A request with more input than this costs more. Some models have no such line."""
        tariff = self._tariff(request, on_plan=False)
        return tariff.above if tariff else None

    def unpriced_tier(self, request: Request) -> str | None:
        """Names the request's tier where that alone leaves it without a price."""
        if self.of(request) or not self.of(msgspec.structs.replace(request, service_tier=None)):
            return None
        return request.service_tier

    def _tariff(self, request: Request, on_plan: bool) -> _Tariff | None:
        key = request.model, request.service_tier, request.seconds // DAY_SECONDS, on_plan
        if key not in self._tariffs:
            self._tariffs[key] = self._look_up(*key)
        return self._tariffs[key]

    def _look_up(self, model: str, tier: str | None, day: float, on_plan: bool) -> _Tariff | None:
        name, tier = identify(model).name, _tier(tier)
        bedrock = None if self._listed_as(name) else _BEDROCK_PREFIX.match(name)
        name = self._listed_as(name[bedrock.end() :] if bedrock else name)
        begun = [each for each in self._entries.get(name, []) if (each.since - _EPOCH).days <= day]
        if not begun:
            return None
        entry = begun[-1]
        # Codex's catalog has no fast mode under Bedrock's names.
        multiplier = 1 if bedrock and tier == "fast" else entry.multiplier(tier)
        if multiplier is None:
            return None
        if on_plan and tier == "fast" and multiplier > 1 and name.startswith(_PLAN_FAST_MODELS):
            multiplier = _PLAN_FAST_MULTIPLIER
        if bedrock and bedrock[1] != "global":
            multiplier *= _REGIONAL_MULTIPLIER
        long = None if on_plan and name in _PLAN_FLAT_MODELS else entry.long_context
        usual, past = (each.per_token(multiplier, on_plan) for each in (entry, long or entry))
        return _Tariff(usual, past, long.above if long else None)

    def _listed_as(self, name: str) -> str:
        for each in name, _SNAPSHOT_DATE.sub("", name):
            if each in self._entries or each in self._aliases:
                return each if each in self._entries else self._aliases[each]
        return ""


def unpriced_name(model: str, tier: str | None) -> str:
    return (model or "an unnamed model") + (f" on the {tier} tier" if tier else "")


def _tier(name: str | None) -> str:
    """Codex records fast mode as `priority`, and its config takes either name."""
    name = (name or "default").lower()
    return {"priority": "fast", "auto": "default"}.get(name, name)


@cache
def _bundled_entries() -> dict[str, list[_Entry]]:
    return _read_entries(BUNDLED_RATES)


def _read_entries(path: Path) -> dict[str, list[_Entry]]:
    entries = {}
    for model, table in read_table(path).items():
        try:
            dated = table if isinstance(table, list) and table else [table]
            found = [msgspec.convert(each, _Entry) for each in dated]
            entries[identify(model).name] = sorted(found, key=lambda each: each.since)
        except msgspec.ValidationError as error:
            # TOML reads [gpt-5.5] as the table 5 within the table gpt-5.
            if isinstance(table, dict) and any(key[:1].isdigit() for key in table):
                cause = 'a name with a dot needs quotes, as in ["gpt-5.5"]'
                fault = f"{place_of(path, (model,))}: {cause}"
            else:
                fault = explain_misfit(path, (model,), error)
            raise CtxleftError(f"cannot use {model!r} in {fault}") from error
    return entries
