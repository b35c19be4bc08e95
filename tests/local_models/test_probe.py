"""`probe` and `trim` with real Codex, against what a real llama-server then reports."""

import json

import pytest

from support.canned_server import canned_server, sending
from support.cli import error_of, run, run_json
from support.mcp_servers import server_with_tools
from support.model_servers import count_text, fetch
from support.probing import enter
from support.schema import validate

PROMPT = "Say hello to the team"


@pytest.fixture(autouse=True)
def inside(codex, monkeypatch):
    (codex.project / "AGENTS.md").write_text("# Rules\nKeep commits small.\n")
    enter(codex, monkeypatch)


def first_request(codex):
    codex.exec(PROMPT)
    return codex.backend.counted[-1][1]


def test_a_probe_is_the_first_request_less_the_users_message(codex, backend):
    codex.configure(mcp_servers={"many": server_with_tools(30)})
    probe = run_json("probe")
    validate(probe, "ProbeDocument")
    assert not backend.requests
    assert set(backend.asked) == {"/props", "/apply-template", "/tokenize"}
    assert (probe["server_window"], probe["counted_by_server"]) == (16_384, True)
    assert {part["basis"] for part in probe["parts"]} == {"counted"}
    assert {"web_search", "mcp__many"} <= set(probe["dropped"])
    assert probe["servers"][0]["state"] == "dropped"
    assert probe["warning_codes"] == ["parts_dropped"]

    codex.configure(mcp_optional_startup_grace_ms=0)
    message = count_text(backend.server_origin, PROMPT)
    assert probe["fixed_tokens"] == first_request(codex) - message


def test_a_saving_arrives_and_what_the_server_drops_is_no_saving(codex):
    trim = run_json("trim")
    validate(trim, "TrimDocument")
    assert {"web-search", "sub-agents"} <= set(trim["negligible"])
    best, before = trim["advice"][0], first_request(codex)
    assert best["basis"] == "counted"
    assert "Measured again" in run("trim", "--apply", best["name"], "--yes").stdout
    assert before - first_request(codex) == pytest.approx(best["saving_tokens"], rel=0.02)


def test_a_count_is_never_compared_with_an_estimate(codex, backend):
    def passed_on(handler):
        if len(failing.asked) > 4:  # The first probe is over.
            return sending(b"", 500)(handler)
        body = failing.bodies[-1]
        answer = fetch(backend.server_origin + handler.path, json.loads(body) if body else None)
        return sending(json.dumps(answer).encode())(handler)

    with canned_server({"*": passed_on}) as failing:
        codex.configure(model_providers={"local": {"base_url": failing.base_url}})
        trim = run_json("trim")
    assert len(failing.asked) == 5
    assert {advice["basis"] for advice in trim["advice"]} == {"estimated"}
    assert "server_unanswered" in trim["warning_codes"]
    assert {"web-search", "sub-agents"} <= set(trim["negligible"])


def test_the_cure_is_printed_applied_and_undone(codex):
    before = codex.config_path.read_bytes()
    assert "  model_context_window = 16384" in run("probe").stdout.splitlines()
    assert "will now compact" in run("trim", "--apply", "context-window", "--yes").stdout
    assert run_json("probe", "-p", "local")["cure"] is None
    assert "already compacts" in error_of("trim", "-p", "local", "--apply", "context-window", "-y")
    codex.exec(PROMPT, options=["-p", "local"])
    assert f'"model_context_window":{16_384 * 95 // 100}' in codex.rollouts()[-1].read_text()
    run("trim", "--undo", "context-window", "--yes")
    assert codex.config_path.read_bytes() == before


@pytest.mark.parametrize("window", [2048])
def test_a_fixed_cost_that_does_not_fit_is_said_plainly():
    result = run("probe")
    assert "The fixed cost alone does not fit the server's window" in result.stderr
    assert "model_context_window" not in result.stdout
    assert "no room" in error_of("trim", "--apply", "context-window", "--yes")
