"""A recorded tier changes the price only where the real Codex sends it."""

import pytest

from ctxleft import read_timeline

from support.replies import say


@pytest.mark.parametrize(
    ("model", "tier", "sent", "dollars"),
    [
        ("gpt-6.3-astra", "fast", "priority", 0.32),
        ("gpt-5.4-mini", "fast", None, 0.015),
        ("gpt-5.4-mini", "flex", "flex", 0.0075),
    ],
)
def test_the_price_follows_the_wire(codex, model, tier, sent, dollars):
    codex.configure(model=model, service_tier=tier)
    codex.exec("Hello", say(total=20_000))

    (request,) = read_timeline(codex.rollouts()[0]).requests

    assert codex.backend.scripted_requests[-1].body.get("service_tier") == sent
    assert request.cost_usd == pytest.approx(dollars, rel=0.01)
