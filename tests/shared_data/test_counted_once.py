"""Homes in which a request could be counted twice, or not at all."""

import pytest

from support.cli import run_json
from support.shared_data import shared_files

# Each home's input tokens, and the requests that each of its sessions made and inherited.
HOMES = {
    "migrated-fork": (125_000, [(2, 0), (1, 2), (1, 2)]),
    "old-turn-ids": (145_000, [(5, 0), (1, 5)]),
    "empty-twin": (63_000, [(3, 0)]),
    "two-counters": (142_000, [(4, 0)]),
    "imported-session": (20_000, [(0, 0), (1, 0)]),
}
PERIOD = "--since", "2025-01-01", "--until", "2026-12-30"


def made_and_inherited(id):
    session, steps = run_json("show", id)["session"], run_json("timeline", id)["requests"]
    inherited = session["inherited_requests"]
    assert (len(steps), sum(step["inherited"] for step in steps)) == (
        session["requests"],
        inherited,
    )
    return session["requests"] - inherited, inherited


@pytest.mark.parametrize("usage", [("usage",), ("usage", "--totals")])
@pytest.mark.parametrize(
    "home", [each for name in HOMES for each in shared_files(f"faults/usage/{name}")]
)
def test_every_command_counts_each_request_once(home, usage, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", str(home))
    input_tokens, sessions = HOMES[home.name]
    report = run_json(*usage, *PERIOD)
    assert report["totals"]["requests"] == sum(made for made, _ in sessions)
    assert report["totals"]["input_tokens"] == input_tokens
    assert report["unpriced_models"] == report["warnings"] == []
    ids = sorted(each["id"] for each in run_json("sessions", "--all", "--subagents")["sessions"])
    assert list(map(made_and_inherited, ids)) == sessions
