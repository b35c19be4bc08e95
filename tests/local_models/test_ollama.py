"""Ollama refuses nothing: when its window is full, it drops the oldest messages."""

import pytest

from support.cli import run_json
from support.llama import ModelServerBackend
from support.model_servers import MODEL, ollama_server
from support.probing import enter
from support.replies import call_tool, say
from support.running import ctxleft_json, recorded_turn

WINDOW = 8_192
# Codex has Ollama download a model unless -m names one of its own, tag included.
OSS = ["--oss", "--local-provider", "ollama", "-m", f"{MODEL}:latest"]


@pytest.fixture
def backend(tmp_path_factory):
    with (
        ollama_server(tmp_path_factory.mktemp("server"), WINDOW) as origin,
        ModelServerBackend(origin) as running,
    ):
        yield running


def test_dropped_messages_are_noticed_and_run_learns_the_window(codex, backend):
    codex.env["CODEX_OSS_BASE_URL"] = backend.base_url
    (codex.project / "AGENTS.md").write_text("Keep each function short, and test it.\n" * 20)
    calls = [call_tool("exec_command", {"cmd": f"seq {n}00 {n + 2}50"}) for n in (1, 4)]

    recorded_turn(codex, [*OSS, "Count."], *calls, say())

    first, fitting, cut = (count for _, count in backend.counted)
    assert first < fitting < WINDOW < 2 * fitting - first
    assert cut < WINDOW
    assert not backend.refusals
    assert "/api/pull" not in backend.asked
    before, after = (ctxleft_json(codex, "show", "--request", number) for number in (2, 3))
    assert before["reading"]["window"] == after["reading"]["window"] == WINDOW
    assert "messages_dropped" not in before["warning_codes"]
    assert "messages_dropped" in after["warning_codes"]
    assert after["reading"]["percent_left"] == 0
    tools = [part for part in before["parts"] if part["name"] == "exec_command"]
    assert [tool["basis"] for tool in tools] == ["estimated"]


def test_a_probe_loads_no_model_and_learns_the_window_of_a_loaded_one(codex, backend, monkeypatch):
    codex.env["CODEX_OSS_BASE_URL"] = backend.base_url
    enter(codex, monkeypatch)
    for _ in range(2):
        assert "model_not_loaded" in run_json("probe", *OSS)["warning_codes"]
    assert set(backend.asked) == {"/props", "/api/ps"}

    codex.exec("Hello", options=OSS)
    probe = run_json("probe", *OSS)
    assert probe["server_window"] == probe["cure"]["window"] == WINDOW
    assert not probe["counted_by_server"]
