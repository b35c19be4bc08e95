"""Each of these homes holds one request that tools like ours have priced wrongly."""

import pytest

from support.cli import run_json
from support.shared_data import shared_files

DOLLARS = {
    "tier-flex": 0.0515,
    "tier-fast-by-model": 0.2575,
    "tier-not-sent": 0.01545,
    "bedrock-names": 0.103 * 1.1,
    "price-at-the-time": 0.0206,
}


@pytest.mark.parametrize(
    "home", [home for name in DOLLARS for home in shared_files(f"faults/usage/{name}")]
)
def test_every_command_gives_the_right_price(home, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", str(home))
    (rollout,) = home.rglob("*.jsonl")

    totals = run_json("usage", "--since", "2026-07", "--until", "2026-12")["totals"]
    (request,) = run_json("timeline", rollout)["requests"]

    assert totals["cost_usd"] == pytest.approx(DOLLARS[home.name]) == request["cost_usd"]
