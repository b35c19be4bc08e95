"""Real Codex behind `ctxleft run`, against the scripted backend."""

import json
import re
import shlex
import sys
from pathlib import Path

import msgspec
import pytest

from ctxleft import count_request
from ctxleft.codex.routing import API_URL, CHATGPT_URL, choose_provider, read_arguments
from ctxleft.errors import CtxleftError

from support.cli import CTXLEFT, run_json
from support.probing import enter
from support.replies import HttpError, call_tool, cut_stream, local_compaction, say
from support.running import recorded_turn
from support.tui import Tui

SCHEMA = {"type": "object", "properties": {"answer": {"type": "string"}}}
IDS_AND_TIMES = re.compile(
    r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}|\b1\d{9,12}(\.\d+)?\b|codex-arg0\w+"
)


def turn(codex, *replies, arguments=("Hello",), **options):
    return recorded_turn(codex, arguments, *replies, **options)


def resume(codex, *replies, options=(), **expected):
    return turn(codex, *replies, arguments=[*options, "resume", "--last", "Go on"], **expected)


def shown(codex, *options):
    return run_json("show", codex.rollouts()[-1], *options, env=codex.env)


def baseline_of(backend, request):
    """From what the backend received, where a frame continues the one that it names."""
    body, by_response = request.body, {r.response_id: r.body for r in backend.requests}
    while previous := body.get("previous_response_id"):
        earlier = by_response[previous]
        whole = {"previous_response_id": earlier.get("previous_response_id")}
        body = body | whole | {"input": earlier["input"] + body["input"]}
    return msgspec.to_builtins(count_request(body).context_baseline)


def comparable(requests):
    bodies = [request.body | {"client_metadata": request.metadata} for request in requests]
    return [json.loads(IDS_AND_TIMES.sub("0", json.dumps(body))) for body in bodies]


@pytest.fixture
def with_schema(codex):
    path = codex.home / "schema.json"
    path.write_text(json.dumps(SCHEMA))
    return ["--output-schema", str(path)]


@pytest.mark.parametrize("transport", ["http", "websocket"])
@pytest.mark.parametrize("model", [["-m", "gpt-5.5"], []], ids=["gpt-5.5", "default"])
def test_the_backend_gets_the_same_and_its_baseline_is_recorded(
    codex, backend, transport, model, with_schema
):
    backend.websocket = transport == "websocket"
    options = [*model, *with_schema]
    replies = call_tool("no_such_tool", {}), say(total=21_000)
    codex.exec("Hello", *replies, options=options)
    without = comparable(backend.requests)
    backend.requests.clear()

    turn(codex, *replies, arguments=[*options, "Hello"])
    assert comparable(backend.requests) == without
    assert {request.transport for request in backend.requests} == {transport}
    for number, request in enumerate(backend.scripted_requests, 1):
        recorded = shown(codex, "--request", number)["context_baseline"]
        assert recorded == baseline_of(backend, request)
        assert all(recorded.values())


@pytest.mark.parametrize("websocket", [False, True], ids=["http", "websocket"])
def test_a_baseline_belongs_to_the_request_that_reported(codex, backend, with_schema, websocket):
    backend.websocket = websocket
    codex.configure(model="gpt-5.5")
    turn(codex, cut_stream(), say(total=20_000))
    first = baseline_of(backend, backend.scripted_requests[-1])
    assert shown(codex)["context_baseline"] == first

    resume(codex, HttpError(400), options=with_schema, status=1)
    assert shown(codex)["context_baseline"] == first

    resume(codex, say(total=21_000), options=with_schema)
    assert shown(codex)["context_baseline"] == baseline_of(backend, backend.requests[-1]) != first

    codex.resume("Unrecorded", say(total=22_000))
    assert shown(codex)["context_baseline"] is None


def test_local_compaction_comes_at_the_same_request_and_has_no_baseline(codex, backend):
    codex.use_custom_provider()
    codex.configure(model="gpt-5.5", model_auto_compact_token_limit=50_000)
    replies = [call_tool("no_such_tool", {}, total=total) for total in (20_000, 49_000, 51_000)]
    replies += [local_compaction(total=52_000), HttpError(400)]
    codex.exec("Hello", *replies, check=False)
    without = comparable(backend.requests)
    backend.requests.clear()

    turn(codex, *replies, status=1)
    assert [request.kind for request in backend.requests] == [*["turn"] * 3, "compaction", "turn"]
    assert comparable(backend.requests) == without
    before = baseline_of(backend, backend.requests[2])
    assert shown(codex, "--request", 3)["context_baseline"] == before
    assert shown(codex, "--request", 4)["context_baseline"] is None
    estimate = shown(codex)
    assert (estimate["reading"]["used_basis"], estimate["context_baseline"]) == ("estimated", None)

    resume(codex, say(total=15_000))
    assert shown(codex)["context_baseline"] == baseline_of(backend, backend.requests[-1])


@pytest.mark.parametrize(
    "fault",
    [
        "recorder.measure = lambda body, *_: {}[str(body)]",
        "recorder.Recorder.sent = lambda self, n, *_, sent=recorder.Recorder.sent: "
        "sent(self, n, b'{SECRET', None)",
        "recordings._SCHEMA = ('PRAGMA max_page_count = 1', *recordings._SCHEMA)",
    ],
    ids=["exception", "unreadable body", "full disk"],
)
def test_a_fault_in_measuring_costs_the_recording_and_not_the_turn(codex, fault):
    imports = "from ctxleft import cli; from ctxleft.proxy import recorder"
    source = f"{imports}; from ctxleft.store import recordings; {fault}; cli.main()"
    codex.configure(model="gpt-5.5", developer_instructions="SECRET")
    result = turn(codex, say("All done."), program=[sys.executable, "-c", source])
    assert result.stdout == "All done.\n"
    assert result.stderr.splitlines()[-1].startswith("Warning: A request was not recorded")
    assert "SECRET" not in result.stderr
    assert shown(codex)["context_baseline"] is None


def test_no_credential_or_prompt_text_is_kept(codex, backend):
    (codex.codex_home / "auth.json").write_text('{"OPENAI_API_KEY": "sk-SECRET-key"}')
    (codex.project / "AGENTS.md").write_text("SECRET rules")
    codex.configure(model="gpt-5.5", developer_instructions="SECRET instructions")
    result = turn(codex, say("PRIVATE answer"), arguments=["PRIVATE question"])
    assert backend.requests[-1].headers["authorization"] == "Bearer sk-SECRET-key"
    assert "SECRET" not in result.stdout + result.stderr
    files = [path for path in Path(codex.env["CTXLEFT_HOME"]).rglob("*") if path.is_file()]
    kept = b"".join(path.read_bytes() for path in files)
    assert backend.requests[-1].response_id.encode() in kept
    assert not re.search(b"SECRET|PRIVATE|You are Codex", kept)


def test_the_users_profile_overrides_and_http_proxy_still_lead_through_us(codex, backend):
    provider = '[model_providers.work]\nname = "Work"\nbase_url = "http://provider.invalid"'
    (codex.codex_home / "work.config.toml").write_text(f'model_provider = "work"\n{provider}')
    # Codex ignores a project's choice of provider, so we must not send the key there either.
    (codex.project / ".codex").mkdir()
    (codex.project / ".codex" / "config.toml").write_text('model_provider = "openai"')
    codex.env["HTTP_PROXY"] = "http://gateway.invalid"
    override = f'model_providers.work.base_url="{backend.origin}/work"'
    turn(codex, say(), arguments=["-m", "gpt-5.5", "-p", "work", "-c", override, "Hello"])
    (request,) = backend.requests
    assert request.path == "/work/responses"
    assert shown(codex)["context_baseline"] == baseline_of(backend, request)


@pytest.mark.smoke
def test_a_chatgpt_logins_compressed_request_is_recorded(codex, backend):
    backend.websocket = False
    codex.log_in_with_chatgpt()
    turn(codex, say(), arguments=["-m", "gpt-5.5", "Hello"])
    (request,) = backend.requests
    assert request.headers["content-encoding"] == "zstd"
    assert shown(codex)["context_baseline"] == baseline_of(backend, request)


def test_the_http_proxy_in_codexs_dotenv_is_our_way_out_too(codex, backend):
    codex.use_custom_provider()
    codex.configure(model_providers={"local": {"base_url": "http://provider.invalid/v1"}})
    (codex.codex_home / ".env").write_text(f"HTTP_PROXY={backend.origin}\n")
    turn(codex, say())
    assert backend.requests[-1].headers["host"] == "provider.invalid"
    assert shown(codex)["context_baseline"]


def test_a_provider_whose_name_has_a_dot(codex, backend):
    provider = {"name": "Local", "base_url": backend.base_url}
    codex.configure(
        model="gpt-5.5", model_provider="llama.cpp", model_providers={"llama.cpp": provider}
    )
    turn(codex, say())
    assert shown(codex)["context_baseline"] == baseline_of(backend, backend.requests[-1])


def test_the_tui_is_recorded_and_starts_no_daemon(codex, backend):
    # The harness adds --no-daemon, which is dropped here: adding it is our job.
    wrapper = codex.home / "wrapper"
    # tmux 3.3 can miss its child's exit, so the shell reports it, and then waits.
    wrapper.write_text(f"#!/bin/sh\n{shlex.join(CTXLEFT)} run\necho exited with $?\nread line\n")
    wrapper.chmod(0o700)
    codex.binary = wrapper
    with Tui(codex) as tui:
        tui.take_turn("Hello", say())
        recorded = tui.wait_until(lambda: shown(codex, "--request", 1)["context_baseline"], "it")
        assert recorded == baseline_of(backend, backend.scripted_requests[-1])
        assert not list(codex.codex_home.glob("app-server-*/*"))
        tui.submit("/quit")
        tui.wait_until(lambda: "exited with 0" in tui.screen(), "the exit")


def test_the_default_upstream_follows_the_kind_of_login(codex, monkeypatch):
    """Only the choice is made: no proxy is started."""
    codex.config_path.write_text(re.sub("openai_base_url.*", "", codex.config_path.read_text()))
    enter(codex, monkeypatch)

    def upstream():
        return choose_provider(read_arguments([]), str(codex.binary), None).base_url

    assert upstream() == API_URL
    codex.log_in_with_chatgpt()
    assert upstream() == CHATGPT_URL
    (codex.codex_home / "auth.json").unlink()
    with pytest.raises(CtxleftError, match="--upstream URL"):
        upstream()
