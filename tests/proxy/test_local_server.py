"""Asking for a window. The answers are in the shapes that each server's manual gives."""

import socket
import time

import pytest

from ctxleft.local import server as local_server
from ctxleft.local.server import LocalServer, ServerFacts, UnansweredError

from support.canned_server import canned_server, dripping, sending, silent

SHORT_PATIENCE = 0.4
PROPS = {"default_generation_settings": {"n_ctx": 8192}, "total_slots": 4}
ROUTER = {"role": "router", "default_generation_settings": {"params": None, "n_ctx": 0}}
OLLAMA = {
    "models": [
        {"name": "other:8b", "model": "other:8b", "context_length": 2048},
        {"name": "coder:latest", "model": "coder:latest", "size": 1, "context_length": 4096},
    ]
}
VLLM = {
    "object": "list",
    "data": [
        {"id": "other", "object": "model", "owned_by": "vllm", "max_model_len": 2048},
        {"id": "coder", "object": "model", "owned_by": "vllm", "max_model_len": 32768},
    ],
}


def lm_studio(*windows):
    instances = [{"id": f"coder:{n}", "config": {"context_length": n}} for n in windows]
    model = {"type": "llm", "key": "coder", "max_context_length": 262144}
    return {
        "/api/v1/models": {"models": [model | {"loaded_instances": instances}]},
        "*": {"error": "Unexpected endpoint or method. Returning 200 anyway"},
    }


@pytest.fixture(autouse=True)
def patience_for_a_busy_machine(monkeypatch):
    monkeypatch.setattr(local_server, "PATIENCE_SECONDS", 60)


@pytest.mark.parametrize(
    ("answers", "software", "window"),
    [
        ({"/props": PROPS}, "llama.cpp", 8192),
        ({"/props": ROUTER, "/props?model=coder&autoload=false": PROPS}, "llama.cpp", 8192),
        (
            {"/props": ROUTER, "/props?model=coder&autoload=false": sending(b"", 400)},
            "llama.cpp",
            None,
        ),
        ({"/api/ps": OLLAMA}, "Ollama", 4096),
        ({"/api/ps": {"models": []}}, "Ollama", None),
        ({"/v1/models": VLLM}, "vLLM", 32768),
        (lm_studio(16384, 12000), "LM Studio", 12000),
        (lm_studio(), "LM Studio", None),
    ],
)
def test_the_window_is_that_of_the_loaded_model(answers, software, window):
    with canned_server(answers) as server:
        assert LocalServer(server.base_url, "coder").facts() == ServerFacts(software, window)
    assert all(asked.startswith("GET ") for asked in server.asked)


def test_a_path_before_v1_and_the_providers_key_are_kept():
    with canned_server({"/llm/props": PROPS}) as server:
        url = server.base_url.replace("/v1", "/llm/v1/")
        assert LocalServer(url, "coder", "secret").facts().window == 8192
    assert server.headers[0]["Authorization"] == "Bearer secret"


def slowly_refusing(handler):
    time.sleep(SHORT_PATIENCE / 2)
    sending(b"", 404)(handler)


@pytest.mark.parametrize(
    "answer",
    [
        silent,
        slowly_refusing,
        dripping(b"HTTP/1.1 200 OK\r\nSlow: "),
        dripping(b"HTTP/1.1 200 OK\r\n\r\n"),
    ],
)
def test_a_slow_server_is_given_up_on_for_good(answer, monkeypatch):
    monkeypatch.setattr(local_server, "PATIENCE_SECONDS", SHORT_PATIENCE)
    with canned_server({"*": answer}) as server:
        asked = LocalServer(server.base_url, "coder")
        for _ in range(20):
            with pytest.raises(UnansweredError, match="did not answer in"):
                asked.facts()
    assert len(server.asked) <= 2


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (sending(b" " * 20_000_000), "too large"),
        (lambda handler: handler.wfile.write(b"\x00 no HTTP\r\n"), "cannot read"),
        (sending(b"<html>\xff"), "does not answer as"),
        (sending(b'{"a":' + b"[" * 100_000), "does not answer as"),
        ({"default_generation_settings": {"n_ctx": -1}}, "does not answer as"),
        ({"data": [{"id": "coder", "max_model_len": 10**30}]}, "does not answer as"),
    ],
)
def test_a_nonsensical_answer_is_named_so(answer, reason):
    with canned_server({"*": answer}) as server, pytest.raises(UnansweredError, match=reason):
        LocalServer(server.base_url, "coder").facts()


def test_a_server_that_is_down_is_named_so():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(UnansweredError, match=r"cannot be reached|did not answer"):
            LocalServer(f"http://127.0.0.1:{unused.getsockname()[1]}/v1", "coder").facts()


def test_neither_a_redirect_nor_a_proxy_leads_elsewhere(monkeypatch):
    with canned_server({"*": PROPS}) as other:
        for name in ("http_proxy", "HTTP_PROXY", "ALL_PROXY"):
            monkeypatch.setenv(name, other.base_url.removesuffix("/v1"))
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        redirecting = {"*": sending(b"", 307, Location=other.base_url)}
        with canned_server(redirecting) as server, pytest.raises(UnansweredError):
            LocalServer(server.base_url, "coder").facts()
    assert server.asked
    assert not other.asked


@pytest.mark.parametrize(
    ("url", "model", "by_default", "if_allowed"),
    [
        ("http://localhost:1/v1", "gpt-oss:20b", True, True),
        ("http://[::1]:1/v1", "coder", True, True),
        ("http://localhost.invalid/v1", "coder", False, True),
        ("http://127.0.0.1@host.invalid/v1", "coder", False, True),
        ("http://localhost:1/v1", "gpt-5.5", False, False),
        ("http://localhost:1/v1", "openai/gpt-4", False, False),
        ("http://[broken/v1", "coder", False, False),
    ],
)
def test_who_may_be_asked(url, model, by_default, if_allowed):
    """Deciding this connects to nothing."""
    assert bool(LocalServer.to_ask(url, model)) is by_default
    assert bool(LocalServer.to_ask(url, model, allow_remote=True)) is if_allowed
