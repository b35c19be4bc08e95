"""Real Codex, started with the very command that `ctxleft proxy` prints."""

import subprocess
import sys
from urllib.parse import urlsplit

import pytest

from support.canned_server import canned_server
from support.codex import TIMEOUT_SECONDS
from support.owners import USER, give_to_user, owner_of
from support.proxy import proxy_process
from support.replies import say
from support.running import ctxleft, ctxleft_json, recorded_turn

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the command is run with sh")


@pytest.fixture
def gateway():
    """Stands for the user's HTTP proxy. It refuses everything, and notes what it was sent."""
    with canned_server({}) as server:
        server.url = server.base_url.removesuffix("/v1")
        yield server


@pytest.fixture(autouse=True)
def without_retries(codex):
    """A request that goes astray then fails at once. The provider can use either transport."""
    codex.use_custom_provider()
    provider = {"request_max_retries": 0, "stream_max_retries": 0, "supports_websockets": True}
    codex.configure(model_providers={"local": provider})


def take_turn_as_printed(codex, gateway, only_in_codexs_shell=None):
    codex.backend.script(say())
    with proxy_process(codex.backend.base_url, env=codex.env) as (process, base_url):
        command = process.stderr.readline().partition("Start Codex with: ")[2].strip()
        result = subprocess.run(
            f"{command} exec Hello",
            shell=True,
            cwd=codex.project,
            env=codex.env | (only_in_codexs_shell or {}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=TIMEOUT_SECONDS,
        )
        process.terminate()
        process.wait(10)
    assert not [asked for asked in gateway.asked if urlsplit(base_url).netloc in asked]
    assert result.returncode == 0, result.stderr
    assert ctxleft_json(codex, "show")["context_baseline"]


@pytest.mark.parametrize("websocket", [False, True], ids=["http", "websocket"])
@pytest.mark.parametrize(
    ("dotenv", "shell"),
    [
        ("HTTP_PROXY={}", ""),
        ("http_proxy={}\nNO_PROXY='corp.invalid, 127.0.0.1'", ""),
        ("", "HTTP_PROXY={} no_proxy=corp.invalid"),
        ("", "ALL_PROXY={} NO_PROXY=*"),
    ],
)
def test_nothing_meant_for_us_goes_to_an_http_proxy(codex, gateway, dotenv, shell, websocket):
    codex.backend.websocket = websocket
    (codex.codex_home / ".env").write_text(dotenv.format(gateway.url))
    codex.env |= dict(word.split("=") for word in shell.format(gateway.url).split())
    take_turn_as_printed(codex, gateway)


def test_the_shell_that_starts_codex_may_have_a_proxy_that_ours_lacks(codex, gateway):
    codex.configure(model="gpt-5.5", model_provider="openai")
    take_turn_as_printed(codex, gateway, {"HTTP_PROXY": gateway.url})


@pytest.mark.parametrize("hosts", ["localhost", "*", "127.0.0.0/8", "'localhost 127.0.0.1'", ""])
@pytest.mark.parametrize("words", ["proxy", "run -- exec Hello"])
def test_a_dotenv_that_would_undo_the_exemption_is_refused(codex, gateway, words, hosts):
    (codex.codex_home / ".env").write_text(f"HTTP_PROXY={gateway.url}\nNO_PROXY={hosts}")
    result = ctxleft(codex, *words.split(), status=2)
    assert "add 127.0.0.1 to NO_PROXY" in result.stderr
    assert not (result.stdout or gateway.asked)


def test_the_proxy_alone_allows_for_an_http_proxy_in_another_shell(codex):
    (codex.codex_home / ".env").write_text("NO_PROXY=localhost")
    assert "add 127.0.0.1 to NO_PROXY" in ctxleft(codex, "proxy", status=2).stderr


def test_a_session_that_root_runs_is_left_to_the_user(codex):
    give_to_user(codex.home)
    recorded_turn(codex, ["Hello"], say())
    assert codex.rollouts()
    assert {owner_of(path) for path in codex.codex_home.rglob("*")} == {USER}
