"""What a probe measures."""

import json

import pytest

from ctxleft import count_request
from ctxleft.probe.prober import ProbeOptions, Prober
from ctxleft.tokens.tokenizer import count_tokens

from support.cli import run, run_json
from support.mcp_servers import real_servers, server_with_tools
from support.probing import enter
from support.replies import say

UNKNOWN_MODEL = "a-model-that-codex-does-not-know"


@pytest.fixture(autouse=True)
def _inside(codex, monkeypatch):
    enter(codex, monkeypatch)


def servers_of(probe):
    return {server["name"]: server for server in probe["servers"]}


def real_first_request(codex, *options, total=20_000):
    codex.backend.websocket = False
    waiting = ["-c", "mcp_optional_startup_grace_ms=0"]
    codex.exec("Hello", say(total=total), options=[*options, *waiting])
    return count_request(codex.backend.scripted_requests[-1].body)


def fixed_tokens(count):
    return count.input_tokens - sum(p.tokens for p in count.parts if p.label == "“Hello”")


@pytest.mark.parametrize("model", [None, "gpt-5.5", UNKNOWN_MODEL])
def test_the_total_is_that_of_a_real_turn(codex, model):
    codex.configure(mcp_servers=real_servers(codex))
    (codex.project / "AGENTS.md").write_text("Run the tests first.\n" * 200)
    options = ["-m", model] if model else []
    probe = run_json("probe", *options)
    real = real_first_request(codex, *options)

    assert probe["model"] == real.model
    assert probe["fixed_tokens"] == pytest.approx(fixed_tokens(real), rel=0.01)
    assert probe["fixed_tokens"] == sum(part["tokens"] for part in probe["parts"])
    assert all(part["fixed"] for part in probe["parts"])
    assert probe["context_baseline"]["tool_count"] == real.context_baseline.tool_count
    memory, filesystem = (servers_of(probe)[name] for name in ("memory", "filesystem"))
    if model == UNKNOWN_MODEL:
        assert (memory["state"], memory["tools"], filesystem["tools"]) == ("loaded", 9, 14)
        assert memory["tokens"] + filesystem["tokens"] > 1_500
    else:
        assert memory["state"] == filesystem["state"] == "deferred"
        assert 0 < memory["tokens"] + filesystem["tokens"] < 100


def test_deferred_tools_are_not_charged_as_loaded(codex):
    codex.configure(mcp_servers={"many-tools": server_with_tools(48)})
    said = []
    prober = Prober(ProbeOptions(timeout=60), print, announce=said.append)
    on, _ = prober.probe()
    off, _ = prober.probe(["mcp_servers.many-tools.enabled=false"])
    assert 0 < on.fixed_tokens - off.fixed_tokens < 100
    assert [server.state for server in on.servers + off.servers] == ["deferred", "absent"]
    assert not off.warnings
    assert [line for line in said if "many-tools" in line] == [said[0]]


def test_a_servers_parts_add_up_to_what_switching_it_off_saves(codex):
    codex.configure(mcp_servers={"big": server_with_tools(60), "small": server_with_tools(1)})
    prober = Prober(ProbeOptions(timeout=60, model=UNKNOWN_MODEL), print)
    on, body = prober.probe()
    off, _ = prober.probe(["mcp_servers.big.enabled=false"])
    assert (on.servers[0].name, on.servers[0].tools) == ("big", 60)
    assert on.servers[0].tokens == pytest.approx(on.fixed_tokens - off.fixed_tokens, rel=0.01)
    assert "drawer 59" in json.dumps(body)


def test_each_agents_md_is_named_and_counted_as_sent(codex, monkeypatch):
    root, nested = "Keep it simple.\n" * 1_875, "Mind the prices!!!!\n" * 500
    deepest = codex.project / "api" / "cart"
    deepest.mkdir(parents=True)
    (codex.codex_home / "AGENTS.md").write_text("Be brief.")
    (codex.project / "AGENTS.md").write_bytes(root.encode())
    (deepest.parent / "AGENTS.md").write_bytes(nested.encode())
    (deepest / "AGENTS.md").write_text("Never sent.")
    monkeypatch.chdir(deepest)

    parts = run_json("probe")["parts"]
    files = {part["label"]: part["tokens"] for part in parts if part["category"] == "agents_md"}
    assert set(files) == {"AGENTS.md (global)", "AGENTS.md", "api/AGENTS.md (cut short)"}
    assert files["AGENTS.md"] == count_tokens(root)
    assert files["api/AGENTS.md (cut short)"] == count_tokens(nested[: 32_768 - len(root)])
    screen = run("probe")
    assert all(f"  {label} " in screen.stdout for label in files)
    assert "cuts api/AGENTS.md short" in screen.stderr
    assert "leaves out api/cart/AGENTS.md" in screen.stderr


def test_the_screen_fits_and_the_budget_decides_the_status(codex):
    servers = {f"server{number}": server_with_tools(2) for number in range(7)}
    codex.configure(mcp_servers=servers | {"broken": {"command": "no-such-program"}})
    over = run("probe", "--budget", 1_000, status=1, env={"COLUMNS": "80"})
    lines = over.stdout.splitlines()
    assert len(lines) <= 28 and max(map(len, lines)) <= 80
    assert "Over the budget of 1,000" in over.stderr
    assert "MCP server broken adds nothing" in over.stderr
    cost = next(line for line in lines if "first word" in line).split()[0].replace(",", "")
    assert "broken" in run("probe", "--all", "--budget", cost).stdout


def test_a_profile_and_overrides_reach_codex(codex):
    (codex.codex_home / "old.config.toml").write_text(
        'model = "gpt-5.5"\n[mcp_servers.extra]\ncommand = "no-such-program"\n'
    )
    probe = run_json("probe", "-p", "old", "-c", "developer_instructions=Speak plainly.")
    assert probe["model"] == "gpt-5.5"
    assert list(servers_of(probe)) == ["extra"]
    assert "Developer instructions" in [part["label"] for part in probe["parts"]]


@pytest.mark.parametrize("options", [[], ["-m", "gpt-5.5"]], ids=["default", "gpt-5.5"])
def test_what_the_server_adds_is_sized_from_sessions_and_kept_apart(codex, options):
    before = run_json("probe", *options)
    assert [each["estimated_tokens"] for each in before["unseen"]] == [None, None]
    real_first_request(codex, *options, total=before["fixed_tokens"] + 3_000)
    after = run_json("probe", *options)
    additions, hooks = after["unseen"]
    prompt = sum(part["tokens"] for part in run_json("show")["parts"] if part["category"] == "user")
    sent = run_json("timeline")["requests"][0]["input_tokens"]
    assert additions["estimated_tokens"] == sent - prompt - before["fixed_tokens"]
    assert (additions["sessions"], hooks["estimated_tokens"]) == (1, 0)
    assert after["fixed_tokens"] == before["fixed_tokens"]


def test_the_models_that_codex_last_fetched_are_used(codex):
    models = json.loads(codex.run("debug", "models", "--bundled").stdout)["models"]
    fetched = next(model for model in models if model["slug"] == "gpt-5.5") | {"slug": "newer"}
    cache = codex.codex_home / "models_cache.json"
    version = codex.run("--version").stdout.split()[1]
    cache.write_text(json.dumps({"client_version": version, "models": [fetched]}))
    assert run_json("probe")["model"] == "newer"
    cache.write_text("damaged")
    assert run_json("probe")["model"] != "newer"
