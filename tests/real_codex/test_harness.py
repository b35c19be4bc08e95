"""The scripted backend is understood by the real Codex, over both transports."""

import http.client
import json

import pytest

from support.backend import zstd
from support.replies import HttpError, call_tool, cut_stream, say


@pytest.fixture(params=["websocket", "http"])
def transport(request, backend):
    backend.websocket = request.param == "websocket"
    return request.param


def test_a_turn_follows_the_script(codex, backend, transport):
    result = codex.exec("Hello", call_tool("exec", "text(6 * 7)"), say("Scripted answer"))

    assert result.stdout.strip() == "Scripted answer"
    first, second = backend.scripted_requests
    assert first.transport == second.transport == transport
    assert first.headers["authorization"] == "Bearer dummy"
    assert second.body["input"][-1]["output"][-1]["text"] == "42"
    assert len(codex.rollouts()) == 1


def test_a_prewarm_is_recorded_and_takes_no_reply(codex, backend):
    codex.exec("Hello", say())

    assert [request.kind for request in backend.requests] == ["prewarm", "turn"]


@pytest.mark.parametrize("failure", [HttpError(500), cut_stream()], ids=["500", "cut stream"])
def test_a_passing_failure_is_retried(codex, transport, failure):
    result = codex.exec("Hello", failure, say("Second try"))

    assert result.stdout.strip() == "Second try"


def test_a_bad_request_ends_the_turn(codex, backend, transport):
    result = codex.exec("Hello", HttpError(400, "scripted refusal"), check=False)

    assert result.returncode == 1
    assert "scripted refusal" in result.stderr
    assert len(backend.scripted_requests) == 1


def test_a_compressed_body_is_recorded_as_sent_and_as_decoded(backend):
    # Codex compresses only under a ChatGPT login, so this request is made by hand.
    body = {"input": []}
    raw = zstd.compress(json.dumps(body).encode())
    backend.script(say())

    connection = http.client.HTTPConnection(backend.origin.removeprefix("http://"))
    connection.request("POST", "/v1/responses", raw, {"Content-Encoding": "zstd"})
    stream = connection.getresponse().read()
    connection.close()

    assert b"response.completed" in stream
    assert [(request.raw, request.body) for request in backend.requests] == [(raw, body)]
