"""Remakes the bundled table of API rates.

Run `pip install --upgrade genai-prices litellm` first, and have the pinned Codex in `.tools`.
"""

import json
import re
import subprocess
from datetime import UTC, date, datetime, time
from importlib.metadata import distribution, version
from pathlib import Path
from tempfile import TemporaryDirectory

from genai_prices.data import providers
from genai_prices.types import TieredPrices

REPOSITORY = Path(__file__).resolve().parents[1]
TABLE = REPOSITORY / "src/ctxleft/costs/rates.toml"
CODEX = REPOSITORY / ".tools/node_modules/.bin/codex"
HEADER = """\
# OpenAI's API rates as known on {today}, in dollars for a million tokens, by scripts/make_rates.py.
# Origin: genai-prices {genai}, https://github.com/pydantic/genai-prices
# Licence: MIT. Copyright (c) Pydantic Services Inc. 2025 to present.
# Origin of the models and tiers that it lacks: LiteLLM {litellm}, https://github.com/BerriAI/litellm
# Licence: MIT. Copyright (c) 2023 Berri AI.
# A tier is 1 where {codex} does not send it, by its bundled catalog (Apache-2.0).
"""
# Each of our fields has a name in genai-prices and one in LiteLLM.
FIELDS = {
    "input": ("input_mtok", "input_cost_per_token"),
    "cached": ("cache_read_mtok", "cache_read_input_token_cost"),
    "cache_write": ("cache_write_mtok", "cache_creation_input_token_cost"),
    "output": ("output_mtok", "output_cost_per_token"),
}
CODEX_RUNS = re.compile(r"gpt-([5-9]|4\.1)|o[34]|codex")
SPECIAL_PURPOSE = re.compile(r"image|search|healthcare|law|rosalind")
# The reader drops a date by itself, and Codex has no use for the chat models.
NEEDLESS_ALIAS = re.compile(r"-20\d\d-|-chat")
# Earlier catalogs had these tiers. The days are those of Codex 0.158 and 0.157, which lack them.
FAST_UNTIL = {"gpt-5.4": date(2026, 9, 28)}
ULTRAFAST_UNTIL = {"gpt-5.6-sol": date(2026, 9, 25)}


def codex(*arguments):
    with TemporaryDirectory() as home:
        return subprocess.check_output(["env", f"CODEX_HOME={home}", CODEX, *arguments], text=True)


def aliases(model):
    clauses = getattr(model.match, "or_", [model.match])
    names = [clause.equals for clause in clauses if hasattr(clause, "equals")]
    return [name for name in names if name != model.id and not NEEDLESS_ALIAS.search(name)]


def start_of(dated):
    return getattr(dated.constraint, "start_date", date.min)


def prices_on(model, day):
    current = model.get_prices(datetime.combine(day, time(), UTC))
    usual, long_context = {}, {}
    for ours, (theirs, _) in FIELDS.items():
        low = high = getattr(current, theirs, None)
        if isinstance(low, TieredPrices):
            (tier,) = low.tiers
            low, high = low.base, tier.price
            long_context["above"] = tier.start
        if low is not None:
            usual[ours], long_context[ours] = low, high
    return usual | ({"long_context": long_context} if "above" in long_context else {})


def multiplier_on(model, tier, day):
    """A tier's earliest known multiplier also stands for the days before it was checked."""
    known = [each for each in model.price_variants or [] if each.when == {"service_tier": tier}]
    if not known:
        return None
    day = max(day, min(map(start_of, known)))
    price = max((each for each in known if start_of(each) <= day), key=start_of).prices.input_mtok
    return getattr(price, "base", price) / prices_on(model, day)["input"]


def tiers_on(model, day, catalog, listed):
    """Codex always sends flex. No bundled catalog now has ultrafast, so a price stands for it."""
    # Codex finds a model in its catalog by the start of its name.
    offered = next((tiers for slug, tiers in catalog.items() if model.id.startswith(slug)), [])
    has_fast = "priority" in offered or day < FAST_UNTIL.get(model.id, date.min)
    ultrafast = listed.get("input_cost_per_token_ultrafast")
    unlisted = None if day < ULTRAFAST_UNTIL.get(model.id, date.min) else 1
    tiers = {
        "flex": multiplier_on(model, "flex", day) or 0.5,
        "fast": (multiplier_on(model, "priority", day) or 2) if has_fast else 1,
        "ultrafast": multiplier_on(model, "ultrafast", day)
        or (ultrafast / listed["input_cost_per_token"] if ultrafast else unlisted),
    }
    return {tier: multiplier for tier, multiplier in tiers.items() if multiplier}


def entries(model, catalog, listed):
    dated = (model.prices if isinstance(model.prices, list) else []) + (model.price_variants or [])
    ends = (until.get(model.id, date.min) for until in (FAST_UNTIL, ULTRAFAST_UNTIL))
    before = None
    for day in sorted({date.min, *ends, *map(start_of, dated)}):
        entry = prices_on(model, day) | {"tiers": tiers_on(model, day, catalog, listed)}
        if entry != before:
            yield {"since": day} | entry if before else entry | {"aliases": aliases(model)}
        before = entry


def litellm_entry(listed, offered):
    usual, long_context = (
        {ours: listed[key + end] * 1e6 for ours, (_, key) in FIELDS.items() if key + end in listed}
        for end in ("", "_above_272k_tokens")
    )
    tiers = {"flex": 0.5, "fast": 2 if "priority" in offered else 1, "ultrafast": 1}
    return usual | {
        "long_context": long_context and long_context | {"above": 272_000},
        "tiers": tiers,
    }


def toml(value):
    match value:
        case dict():
            return f"{{ {', '.join(f'{key} = {toml(each)}' for key, each in value.items())} }}"
        case list():
            return json.dumps(value)
        case date():
            return value.isoformat()
    return f"{float(value):g}"


def main():
    bundled = json.loads(codex("debug", "models", "--bundled"))["models"]
    catalog = {each["slug"]: [tier["id"] for tier in each["service_tiers"]] for each in bundled}
    path = distribution("litellm").locate_file(
        "litellm/model_prices_and_context_window_backup.json"
    )
    litellm = json.loads(path.read_bytes())
    (openai,) = (provider for provider in providers if provider.id == "openai")
    models = {
        model.id: list(entries(model, catalog, litellm.get(model.id, {})))
        for model in openai.models
        if CODEX_RUNS.match(model.id) and not SPECIAL_PURPOSE.search(model.id)
    }
    for slug in sorted(catalog.keys() & litellm.keys() - models.keys()):
        models[slug] = [litellm_entry(litellm[slug], catalog[slug])]
    text = HEADER.format(
        today=datetime.now(UTC).date(),
        genai=version("genai-prices"),
        litellm=version("litellm"),
        codex=codex("--version").strip(),
    )
    for name, dated in models.items():
        for entry in dated:
            text += f'\n[["{name}"]]\n'
            text += "".join(f"{key} = {toml(value)}\n" for key, value in entry.items() if value)
    TABLE.write_text(text, encoding="utf-8")
    print(f"Wrote {len(models)} models to {TABLE}")


if __name__ == "__main__":
    main()
