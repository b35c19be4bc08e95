"""A probe reaches no model, changes nothing, and leaves nothing running."""

import json
import os
import shlex
import signal
import socket
import subprocess
import time

import pytest
import tomlkit
from click.testing import CliRunner

from ctxleft.cli.group import ctxleft

from support.app_server import AppServerClient
from support.cli import CTXLEFT, error_of, run, run_json
from support.mcp_servers import hanging_server, real_servers
from support.probing import enter, has_ended
from support.replies import say

posix_only = pytest.mark.skipif(os.name == "nt", reason="needs a POSIX shell and signals")


@pytest.fixture(autouse=True)
def _inside(codex, monkeypatch):
    enter(codex, monkeypatch)


@pytest.fixture
def endpoint():
    """The URL of the user's model. The test fails if anything so much as connects to it."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
        with pytest.raises(BlockingIOError):
            listener.accept()


def provider_at(url, **more):
    definition = {"name": "Mine", "base_url": url, "wire_api": "responses"}
    return {"model_provider": "mine", "model_providers": {"mine": definition | more}}


def has_web_tool(probe):
    """Only the built-in provider gets it."""
    return "web__run" in [part["label"] for part in probe["parts"]]


def test_an_older_codex_is_not_left_to_trust_the_project(codex):
    from codex_cli_bin import bundled_codex_path  # the SDK's, which lags behind our pin

    config = tomlkit.parse(codex.config_path.read_text())
    del config["projects"]
    before = 'sandbox_mode = "workspace-write"\n' + config.as_string()
    codex.config_path.write_text(before)
    for binary in (codex.binary, bundled_codex_path()):
        run("probe", "--codex", binary, "-c", "sandbox_mode=read-only")
        CliRunner().invoke(ctxleft, ["probe", "--codex", str(binary)])  # measured or refused
        assert codex.config_path.read_text() == before


def test_codexs_dotenv_cannot_send_the_request_to_an_http_proxy(codex, endpoint):
    dotenv, gateway = codex.codex_home / ".env", endpoint.removesuffix("/v1")
    dotenv.write_text(f"export HTTP_PROXY={gateway}\nNO_PROXY='localhost' # mine\n")
    for command in ("probe", "run"):
        assert "add 127.0.0.1 to NO_PROXY" in error_of(command)
    dotenv.write_text(f"HTTP_PROXY={gateway}\nNO_PROXY=localhost,127.0.0.1\n")
    assert run_json("probe")["fixed_tokens"]


def test_the_users_files_are_byte_for_byte_as_before(codex, endpoint):
    codex.exec("Hello", say())
    codex.configure(
        openai_base_url=endpoint, features={"memories": True}, mcp_servers=real_servers(codex)
    )
    home = codex.codex_home
    (home / "memories").mkdir(exist_ok=True)
    (home / "memories" / "memory_summary.md").write_text("v1\nThe user likes tea.\n")
    models = json.loads(codex.run("debug", "models", "--bundled").stdout)
    stamp = {"fetched_at": "2020-01-01T00:00:00Z", "client_version": "0.177.3"}
    (home / "models_cache.json").write_text(json.dumps(models | stamp))

    def contents():
        patterns = ("*.toml", "*.json", "*.jsonl", "memories/**/*", "sessions/**/*")
        paths = [path for pattern in patterns for path in home.glob(pattern)]
        return {path: path.is_file() and path.read_bytes() for path in paths}

    before = contents()
    assert "Memories" in [part["label"] for part in run_json("probe")["parts"]]
    assert contents() == before
    assert [path.name for path in codex.project.iterdir()] == [".git"]


@pytest.mark.parametrize("login", ["none", "chatgpt"])
def test_the_built_in_provider_under_any_login(codex, endpoint, login):
    codex.configure(openai_base_url=endpoint)
    if login == "chatgpt":
        codex.log_in_with_chatgpt()
    else:
        (codex.codex_home / "auth.json").unlink()
    assert run_json("probe", "-c", f"openai_base_url={endpoint}")["fixed_tokens"] > 8_000
    assert not codex.backend.requests


@pytest.mark.parametrize("chosen_in", ["config", "profile", "override", "inline table"])
def test_a_custom_provider_receives_nothing(codex, endpoint, chosen_in):
    settings = provider_at(endpoint, env_key="A_KEY_THAT_IS_NOT_SET", supports_websockets=True)
    (codex.codex_home / "auth.json").unlink()
    options = []
    if chosen_in == "config":
        codex.configure(**settings)
    elif chosen_in == "profile":
        (codex.codex_home / "work.config.toml").write_text(tomlkit.dumps(settings))
        options = ["--profile", "work"]
    elif chosen_in == "override":
        codex.configure(model_providers=settings["model_providers"])
        options = ["-c", 'model_provider="mine"', "-c", f"model_providers.mine.base_url={endpoint}"]
    else:
        table = f'model_providers={{mine={{name="Mine",base_url="{endpoint}"}}}}'
        options = ["-c", table, "-c", "model_provider=mine"]
    assert not has_web_tool(run_json("probe", *options))
    assert not codex.backend.requests


def test_a_providers_own_list_of_models_is_not_fetched(codex, endpoint):
    models = f"{endpoint}/models"
    codex.configure(**provider_at(endpoint, requires_openai_auth=True, model_catalog_url=models))
    codex.log_in_with_chatgpt()
    run("probe", "-m", "gpt-5.5")
    assert not (codex.codex_home / "models_cache.json").exists()


def test_a_local_provider_receives_nothing(codex, endpoint, monkeypatch):
    monkeypatch.setenv("CODEX_OSS_BASE_URL", endpoint)
    assert not has_web_tool(run_json("probe", "-c", "model_provider=ollama"))


def test_a_project_cannot_send_the_probe_elsewhere(codex, endpoint):
    settings = provider_at(endpoint) | {"openai_base_url": endpoint, "model": "gpt-5.5"}
    (codex.project / ".codex").mkdir()
    (codex.project / ".codex" / "config.toml").write_text(tomlkit.dumps(settings))
    assert run_json("probe")["model"] == "gpt-5.5"


def test_a_proxy_variable_does_not_divert_the_request(codex, endpoint, monkeypatch):
    # Without plugins Codex has nothing else to fetch through the proxy.
    codex.configure(features={"plugins": False})
    for name in ("HTTP_PROXY", "http_proxy", "ALL_PROXY"):
        monkeypatch.setenv(name, endpoint.removesuffix("/v1"))
    monkeypatch.setenv("NO_PROXY", "intranet")
    assert has_web_tool(run_json("probe"))


@pytest.mark.parametrize(
    ("file", "text", "complaint"),
    [
        ("managed_config.toml", 'openai_base_url = "http://127.0.0.1:9"', "may reach a model"),
        ("requirements.toml", 'model_provider = "mine"', "may reach a model"),
        ("managed_config.toml", 'notify = ["true"]', "notifier"),
        ("requirements.toml", "[features]\nhooks = true", "hook"),
    ],
)
def test_settings_that_outrank_ours_are_refused(codex, monkeypatch, file, text, complaint):
    monkeypatch.setattr("ctxleft.codex.config.SYSTEM_FOLDER", codex.codex_home)
    (codex.codex_home / file).write_text(text)
    assert complaint in error_of("probe")


@posix_only
def test_no_hook_or_notifier_fires(codex):
    hooked, notified = codex.home / "hooked", codex.home / "notified"
    hook = [{"hooks": [{"type": "command", "command": f"touch {shlex.quote(str(hooked))}"}]}]
    events = ("SessionStart", "UserPromptSubmit", "PreModelRequest", "Stop")
    (codex.codex_home / "hooks.json").write_text(json.dumps({"hooks": dict.fromkeys(events, hook)}))
    with AppServerClient([codex.binary, "app-server"], codex) as client:
        client.call("initialize", clientInfo={"name": "tests", "version": "1"})
        listed = client.call("hooks/list", cwds=[str(codex.project)])["data"][0]["hooks"]
    codex.configure(
        hooks={"state": {each["key"]: {"trusted_hash": each["currentHash"]} for each in listed}},
        notify=["sh", "-c", 'touch "$0"', str(notified)],
    )
    run("probe", "-c", "features.hooks=true", "-c", "features.codex_hooks=true")
    assert not hooked.exists() and not notified.exists()
    codex.exec("Hello", say())
    assert hooked.exists() and appears(notified)


def appears(path):
    deadline = time.monotonic() + 30
    while not path.exists() and time.monotonic() < deadline:
        time.sleep(0.02)
    return path.exists()


@posix_only
def test_a_server_that_hangs_is_named_and_ended(codex):
    pid_file = codex.home / "pid"
    codex.configure(mcp_servers={"stuck": hanging_server(pid_file)})
    result = run("probe", "--timeout", 4, status=2)
    first, last = result.stderr.splitlines()
    assert first == "Starting Codex and your MCP servers: stuck"
    assert "no request in 4 s; an MCP server may be hanging (stuck)" in last
    assert has_ended(pid_file)


@posix_only
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["Ctrl-C", "SIGTERM"])
def test_an_interruption_leaves_no_process(codex, number):
    pid_file = codex.home / "pid"
    codex.configure(mcp_servers={"stuck": hanging_server(pid_file)})
    with subprocess.Popen(
        [*CTXLEFT, "probe"],
        stderr=subprocess.PIPE,
        # A shell's background job, as a test run may be, would inherit an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as probe:
        assert appears(pid_file)
        probe.send_signal(number)
        assert b"Traceback" not in probe.communicate(timeout=20)[1]
    assert probe.returncode == 128 + number
    assert has_ended(pid_file)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["-c", "no_such_key=1"], "unknown configuration field `no_such_key`"),
        (["-c", "model"], "KEY=VALUE"),
        (["-p", "nobody"], "no profile nobody"),
        (["-c", "model_provider=nobody"], "nobody"),
        (["-c", "model_provider=amazon-bedrock"], "cannot be sure"),
    ],
)
def test_bad_settings_get_one_line(options, complaint):
    assert complaint in error_of("probe", *options)


def test_a_damaged_config_is_named_but_not_quoted(codex):
    codex.config_path.write_text('token = "sk-secret\n')
    line = error_of("probe")
    assert "config.toml" in line and "sk-secret" not in line
