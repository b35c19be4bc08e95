"""Choosing the upstream and Codex's arguments. Nothing here connects to anything."""

import os
import shlex
import sys
from pathlib import Path

import pytest

from ctxleft.codex import routing
from ctxleft.codex.home import codex_home
from ctxleft.codex.routing import API_URL, CHATGPT_URL, Provider, choose_provider, read_arguments
from ctxleft.errors import CtxleftError

OURS = "http://127.0.0.1:1/v1"
REDIRECT = f"-c openai_base_url={OURS}"
CONFIG = """
openai_base_url = "http://built-in.invalid"
[model_providers.a]
base_url = "http://a.invalid"
[profiles.old]
model_provider = "a"
"""


@pytest.fixture(autouse=True)
def isolated(monkeypatch, tmp_path):
    for name in ("CODEX_API_KEY", "CODEX_OSS_BASE_URL", "CODEX_OSS_PORT", "NO_PROXY", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("ctxleft.codex.config.SYSTEM_FOLDER", tmp_path / "absent")
    monkeypatch.setattr(routing, "find_codex", lambda _: Path("codex"))
    answers = {"status": "Logged in using ChatGPT", "--help": "--no-daemon"}
    monkeypatch.setattr(routing, "ask", lambda *words: answers[words[-1]])
    codex_home().mkdir()
    (codex_home() / "config.toml").write_text(CONFIG)
    (codex_home() / "work.config.toml").write_text('model_provider = "a"')


def chosen(line, upstream=None):
    return choose_provider(read_arguments(shlex.split(line)), None, upstream)


def launched(line, provider_id="openai"):
    arguments = read_arguments(shlex.split(line))
    made = routing.redirected(Path("codex"), arguments, Provider(provider_id, ""), OURS)
    command, env = made.command, made.env
    return " ".join(command[1:]), env


@pytest.mark.parametrize(
    ("line", "name", "url"),
    [
        ("", "openai", "http://built-in.invalid"),
        ("exec -- -cmodel_provider=a", "openai", "http://built-in.invalid"),
        ("exec -cmodel_provider=a", "a", "http://a.invalid"),
        ("""--config='openai_base_url="http://b.invalid"'""", "openai", "http://b.invalid"),
        ("resume -p work", "a", "http://a.invalid"),
        ("--profile=old", "a", "http://a.invalid"),
        ("-p work -c model_providers.a.base_url=http://c.invalid", "a", "http://c.invalid"),
        ("-p work -c model_provider=openai", "openai", "http://built-in.invalid"),
        ("--oss --local-provider lmstudio", "lmstudio", "http://localhost:1234/v1"),
        ("--oss -c oss_provider=ollama", "ollama", "http://localhost:11434/v1"),
        ("exec --ignore-user-config", "openai", CHATGPT_URL),
    ],
)
def test_the_users_provider_is_kept(line, name, url):
    assert chosen(line) == Provider(name, url)
    assert chosen(line, "http://given.invalid") == Provider(name, "http://given.invalid")


def test_a_key_in_the_environment_outranks_the_login_only_in_exec(monkeypatch):
    monkeypatch.setenv("CODEX_API_KEY", "key")
    (codex_home() / "config.toml").unlink()
    assert [chosen(line).base_url for line in ("exec", "resume")] == [API_URL, CHATGPT_URL]


@pytest.mark.parametrize(
    ("line", "option"), [("--oss", "--local-provider"), ("-c model_provider=b", "--upstream")]
)
def test_where_nothing_settles_it_the_option_is_named(line, option):
    with pytest.raises(CtxleftError, match=option):
        chosen(line)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("", f"--no-daemon {REDIRECT}"),
        ("-m exec hello", f"--no-daemon {REDIRECT} -m exec hello"),
        ("resume --last", f"--no-daemon {REDIRECT} resume --last"),
        ("resume --no-daemon", f"{REDIRECT} resume --no-daemon"),
        ("app-server", f"{REDIRECT} app-server"),
        ("-c a=1 exec -c b=2 -- -c", f"-c a=1 exec -c b=2 {REDIRECT} -- -c"),
    ],
)
def test_our_override_comes_last_and_the_daemon_stays_out(line, expected):
    assert launched(line)[0] == expected


def test_a_codex_without_a_daemon_is_not_told_to_avoid_it(monkeypatch):
    monkeypatch.setattr(routing, "ask", lambda *_: "Usage: codex")
    assert launched("")[0] == REDIRECT


def test_other_providers_are_redirected_in_their_own_way():
    assert launched("exec", "a")[0] == f"-c model_providers.a.base_url={OURS} exec"
    line, env = launched("exec --oss", "ollama")
    assert (line, env["CODEX_OSS_BASE_URL"]) == ("exec --oss", OURS)


def test_azure_stays_azure_behind_our_address():
    options, _ = routing.redirection(Provider("a", "https://mine.openai.azure.com/openai/v1"), OURS)
    assert options[-2:] == ["-c", "model_providers.a.name=azure"]


def test_loopback_joins_the_users_no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "corp.invalid")
    env = launched("exec")[1]
    assert env["NO_PROXY"] == "corp.invalid,127.0.0.1"
    # On Windows the two names are one variable.
    assert env.get("no_proxy") == (None if sys.platform == "win32" else env["NO_PROXY"])
    assert env["PATH"] == os.environ["PATH"]


def test_a_star_stays_alone_for_the_programs_that_need_it_so(monkeypatch):
    monkeypatch.setenv("NO_PROXY", "*")
    env = launched("exec")[1]
    assert env["NO_PROXY"] == "*,127.0.0.1"
    assert sys.platform == "win32" or env["no_proxy"] == "*"


@pytest.mark.parametrize(
    ("platform", "command"),
    [
        (
            "linux",
            "NO_PROXY='a;b,127.0.0.1' no_proxy='a;b,127.0.0.1' codex --no-daemon " + REDIRECT,
        ),
        (
            "win32",
            f"$env:NO_PROXY='a;b,127.0.0.1'; codex --no-daemon '-c' 'openai_base_url={OURS}'",
        ),
    ],
)
def test_the_command_to_type_is_quoted_for_the_systems_shell(monkeypatch, platform, command):
    monkeypatch.setenv("NO_PROXY", "a;b")
    monkeypatch.setattr(sys, "platform", platform)
    assert routing.command_to_type(Provider("openai", ""), OURS) == command


@pytest.mark.parametrize("line", ["agents", "app-server daemon start", "resume --remote unix://"])
def test_commands_that_use_another_server_are_refused(line):
    with pytest.raises(CtxleftError, match="another server"):
        routing.require_own_requests(read_arguments(line.split()))
