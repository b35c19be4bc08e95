"""Remakes the bundled table of API rates. Run `pip install --upgrade genai-prices` first."""

import json
import re
from datetime import UTC, datetime
from importlib.metadata import version

from genai_prices.data import providers
from genai_prices.types import TieredPrices

from ctxleft.costs.rates import BUNDLED_RATES

HEADER = """\
# OpenAI's API rates on {today}, in dollars for a million tokens, by scripts/make_rates.py.
# Origin: genai-prices {version}, https://github.com/pydantic/genai-prices
# Licence: MIT. Copyright (c) Pydantic Services Inc. 2025 to present.
"""
FIELDS = {
    "input": "input_mtok",
    "cached": "cache_read_mtok",
    "cache_write": "cache_write_mtok",
    "output": "output_mtok",
}
CODEX_RUNS = re.compile(r"gpt-([5-9]|4\.1)|o[34]|codex")
SPECIAL_PURPOSE = re.compile(r"image|search|healthcare|law|rosalind")
# The reader drops a date by itself, and Codex has no use for the chat models.
NEEDLESS_ALIAS = re.compile(r"-20\d\d-|-chat")


def aliases(model):
    clauses = getattr(model.match, "or_", [model.match])
    names = [clause.equals for clause in clauses if hasattr(clause, "equals")]
    return [name for name in names if name != model.id and not NEEDLESS_ALIAS.search(name)]


def entry(model, now):
    current = model.get_prices(now)
    usual, long_context, thresholds = [], [], set()
    for ours, theirs in FIELDS.items():
        low = high = getattr(current, theirs, None)
        if isinstance(low, TieredPrices):
            (tier,) = low.tiers
            low, high = low.base, tier.price
            thresholds.add(tier.start)
        if low is not None:
            usual.append(f"{ours} = {low}")
            long_context.append(f"{ours} = {high}")
    lines = [f'["{model.id}"]', *usual]
    if thresholds:
        (above,) = thresholds
        lines.append(f"long_context = {{ above = {above}, {', '.join(long_context)} }}")
    if names := aliases(model):
        lines.append(f"aliases = {json.dumps(names)}")
    return "\n".join(lines) + "\n"


def main():
    now = datetime.now(UTC)
    (openai,) = (provider for provider in providers if provider.id == "openai")
    entries = [
        entry(model, now)
        for model in openai.models
        if CODEX_RUNS.match(model.id) and not SPECIAL_PURPOSE.search(model.id)
    ]
    header = HEADER.format(today=now.date(), version=version("genai-prices"))
    BUNDLED_RATES.write_text("\n".join([header, *entries]), encoding="utf-8")
    print(f"Wrote {len(entries)} models to {BUNDLED_RATES}")


if __name__ == "__main__":
    main()
