"""What `probe` and `trim` ask of a model's server, and where they may write its window."""

import json
from pathlib import Path

import pytest

from support.canned_server import canned_server, sending, silent
from support.cli import error_of, run, run_json
from support.probing import enter
from support.replies import say

MODEL = "coder:8b"
LINE = "model_context_window = 32768"
OSS = ("--oss", "--local-provider", "ollama")
APPLY = ("trim", "--apply", "context-window", "--yes")


@pytest.fixture
def ollama(codex, monkeypatch):
    answers = {
        "/api/ps": {"models": [{"name": MODEL, "context_length": 32768}]},
        "/api/tags": {"models": [{"name": MODEL}]},
        "/api/version": {"version": "0.24.0"},
        "/v1/models": {"data": [{"id": MODEL}]},
        "/v1/responses": sending(b"{}", 400),
    }
    with canned_server(answers) as server:
        codex.env["CODEX_OSS_BASE_URL"] = server.base_url
        enter(codex, monkeypatch)
        yield server


@pytest.mark.parametrize("model", [(), ("-m", MODEL), ("-m", "not-there")])
def test_oss_asks_only_for_the_window(ollama, model):
    result = run("probe", *OSS, *model, "--json")
    probe = json.loads(result.stdout)
    assert ollama.asked == ["GET /props", "GET /api/ps"]
    assert probe["model"] == (model[1] if model else "gpt-oss:20b")
    assert ("downloads it" in result.stderr) is not bool(model)
    assert probe["server_window"] == (32768 if MODEL in model else None)
    assert ("model_not_loaded" in probe["warning_codes"]) is (MODEL not in model)
    assert {part["basis"] for part in probe["parts"]} == {"estimated"}


def test_oss_probes_the_request_that_codex_oss_makes(codex, ollama, tmp_path):
    probe = run_json("probe", *OSS, "-m", MODEL)
    codex.run("exec", *OSS, "-m", MODEL, "Hello", check=False)
    body = json.loads(ollama.bodies[ollama.asked.index("POST /v1/responses")])
    body["tools"] = [tool for tool in body["tools"] if tool["type"] == "function"]
    (tmp_path / "request.json").write_text(json.dumps(body))
    parts = run_json("count", tmp_path / "request.json")["parts"]
    assert probe["fixed_tokens"] == sum(part["tokens"] for part in parts if part["fixed"])


def test_trim_with_oss_downloads_nothing(codex, ollama):
    codex.configure(oss_provider="ollama")
    assert "sub-agents" in run_json("trim", "--oss")["negligible"]
    assert ollama.asked == ["GET /props", "GET /api/ps"]


def test_oss_needs_a_provider(ollama):
    assert "--local-provider" in error_of("probe", "--oss")


@pytest.mark.parametrize(
    "options", [("-m", "gpt-5.5", "--ask-remote"), ("-m", MODEL, "--project-only")]
)
def test_nothing_is_asked(ollama, options):
    provider = f'model_providers.own={{name="own",base_url="{ollama.base_url}"}}'
    probe = run_json("probe", "-c", provider, "-c", "model_provider=own", *options)
    assert not ollama.asked
    assert (probe["server_window"], probe["cure"], probe["dropped"]) == (None, None, [])


def test_another_machine_is_asked_only_with_the_flag(codex, ollama, monkeypatch):
    monkeypatch.setattr("ctxleft.local.server._is_loopback", lambda _host: False)
    assert "server_not_asked" in run_json("probe", *OSS, "-m", MODEL)["warning_codes"]
    assert not ollama.asked
    assert run_json("probe", *OSS, "-m", MODEL, "--ask-remote")["server_window"] == 32768


def test_a_silent_server_is_waited_for_once(ollama):
    ollama.answers["/props"] = silent
    trim = run_json("trim", *OSS, "-m", MODEL)
    assert ollama.asked == ["GET /props"]
    assert {advice["basis"] for advice in trim["advice"]} == {"estimated"}
    assert "server_unanswered" in trim["warning_codes"]


def test_the_profile_that_probe_suggests_works(codex, ollama):
    cure = run_json("probe", *OSS, "-m", MODEL)["cure"]
    Path(cure["config_path"]).write_text("\n".join(cure["profile_lines"]))
    probe = run_json("probe", "-p", cure["new_profile"])
    assert (probe["model"], probe["server_window"], probe["cure"]) == (MODEL, 32768, None)


def test_the_window_goes_to_the_profile_alone(codex, ollama):
    before, profile = codex.config_path.read_bytes(), codex.codex_home / "mine.config.toml"
    profile.write_text(f'model = "{MODEL}"\nmodel_provider = "ollama"\n')
    run(*APPLY, "-p", "mine")
    assert LINE in profile.read_text()
    assert codex.config_path.read_bytes() == before
    run("trim", "--undo", "context-window", "--yes")
    assert LINE not in profile.read_text()


def reading_of(codex, *options):
    codex.exec("Hello", say("Hi"), options=[*options, "-c", "model_provider=openai"])
    reading = run_json("show", codex.rollouts()[-1])["reading"]
    return reading["window"], reading["compacts_at"]


def test_the_window_reaches_only_the_local_model(codex, ollama):
    codex.configure(model=MODEL, model_provider="ollama")
    before = codex.config_path.read_bytes()
    assert "Start it with `codex -p local`" in run(*APPLY).stdout
    assert codex.config_path.read_bytes() == before
    assert reading_of(codex, "-m", "gpt-5.5") == (258_400, 244_800)
    assert reading_of(codex, "-p", "local") == (31_129, 29_491)

    assert "To use the window in" in run("probe").stdout
    assert "Start it with `codex -p local`" in run(*APPLY).stdout
    run("trim", "--undo", "context-window", "--yes")
    assert not list(codex.codex_home.glob("*.config.toml"))


def test_no_profile_of_the_users_is_taken_over(codex, ollama):
    theirs = f'model = "{MODEL}"\nmodel_provider = "ollama"\napproval_policy = "never"\n'
    (codex.codex_home / "local.config.toml").write_text(theirs)
    (codex.codex_home / "local2.config.toml").write_text("not TOML")
    codex.configure(profiles={"local3": {"model": "gpt-5.5"}})
    before = codex.config_path.read_bytes()
    assert "`codex -p local4`" in run(*APPLY, "--apply", "skill-list", *OSS, "-m", MODEL).stdout
    assert (codex.codex_home / "local.config.toml").read_text() == theirs
    run("trim", "--undo", "context-window", "--undo", "skill-list", "--yes")
    assert codex.config_path.read_bytes() == before


def test_an_address_that_only_the_command_line_gives_is_left_to_the_user(codex, ollama):
    provider = f'model_providers.own={{name="own",base_url="{ollama.base_url}"}}'
    error = error_of(*APPLY, "-c", provider, "-c", "model_provider=own", "-m", MODEL)
    assert "address" in error and "local.config.toml" in error
    assert not list(codex.codex_home.glob("*.config.toml"))


def write_the_window_for_every_model(codex):
    """The last release wrote this line, and this record of it."""
    codex.config_path.write_text(f"{LINE}\n{codex.config_path.read_text()}")
    change = {
        "made_by": "trim",
        "name": "context-window",
        "config_path": str(codex.config_path.resolve()),
        "time": "2026-12-01T10:00:00Z",
        "keys": [{"key": ["model_context_window"], "before": None, "after": "32768"}],
    }
    record = Path(codex.env["CTXLEFT_HOME"], "applied.json")
    record.parent.mkdir(exist_ok=True)
    record.write_text(json.dumps({"format_version": 1, "changes": [change]}))


def test_a_line_that_was_written_for_every_model_is_moved(codex, ollama):
    codex.configure(model=MODEL, model_provider="ollama")
    before = codex.config_path.read_bytes()
    write_the_window_for_every_model(codex)
    assert "holds for every model" in run("probe").stdout
    assert "window_reaches_every_model" in run_json("probe", "-m", "gpt-5.5")["warning_codes"]
    assert f"- {LINE}" in run(*APPLY, "--dry-run").stdout
    assert reading_of(codex, "-m", "gpt-5.5") == (31_129, 29_491)

    assert "will now compact" in run(*APPLY).stdout
    assert codex.config_path.read_bytes() == before
    assert reading_of(codex, "-m", "gpt-5.5") == (258_400, 244_800)
    assert reading_of(codex, "-p", "local") == (31_129, 29_491)


def test_a_line_that_the_user_has_changed_since_stays(codex, ollama):
    write_the_window_for_every_model(codex)
    codex.configure(model=MODEL, model_provider="ollama", model_context_window=30_000)
    assert "already compacts" in error_of(*APPLY)
