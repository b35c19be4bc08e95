"""The real Codex compacts when we said it was due, and not a token sooner."""

import json
import shutil
import struct
import subprocess
import zlib

import pytest

from ctxleft import read_session

from support.app_server import AppServerClient
from support.replies import call_tool, remote_compaction, say

DEFAULT_LIMIT = 244_800
AFTER_PREFIX = {
    "model_auto_compact_token_limit": 50_000,
    "model_auto_compact_token_limit_scope": "body_after_prefix",
}


@pytest.fixture(autouse=True)
def same_config(codex, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", str(codex.codex_home))


def reading(codex):
    return read_session(codex.rollouts()[-1]).reading


def kinds(codex):
    return [request.kind for request in codex.backend.scripted_requests]


def walk_up_to(total, codex):
    """Stop one token short of `total`, then reach it."""
    codex.resume("Nearly", say(total=total - 1))
    assert reading(codex).tokens_until_compaction == 1
    codex.resume("There", say(total=total))
    assert reading(codex).tokens_until_compaction == 0
    assert "compaction" not in kinds(codex)
    codex.resume("Beyond", remote_compaction(total=total), say(total=21_000))
    assert kinds(codex)[-2:] == ["compaction", "turn"]


def test_a_configured_limit(codex):
    codex.configure(model_auto_compact_token_limit=60_000)
    codex.exec("Hello", say(total=20_000))

    walk_up_to(60_000, codex)


def test_a_threshold_for_the_end_of_a_turn(codex):
    codex.configure(model_post_turn_compact_threshold_percent=50)
    codex.exec("Nearly", say(total=129_199))
    assert reading(codex).tokens_until_compaction == 1

    codex.resume("There", say(total=129_200), remote_compaction(total=129_200))

    assert kinds(codex) == ["turn", "turn", "compaction"]


def test_reasoning_that_the_server_counted_is_not_added(codex):
    codex.exec("Think hard", say(total=60_000, reasoning=30_000))

    walk_up_to(DEFAULT_LIMIT, codex)


def test_earlier_reasoning_brings_it_forward(codex):
    codex.configure(model="gpt-5.5")
    codex.exec("Think hard", say(total=60_000, reasoning=30_000))
    codex.resume("Thanks", say(total=61_000))
    due_at = 61_000 + reading(codex).tokens_until_compaction

    assert due_at < DEFAULT_LIMIT - 20_000
    walk_up_to(due_at, codex)


def assert_edge(limit, codex, **where):
    """We name `limit`, Codex goes on one token short of it, and compacts at it."""
    codex.exec("Nearly", say(total=limit - 1), **where)
    assert reading(codex).compacts_at == limit
    codex.resume("There", say(total=limit), **where)
    codex.resume("Beyond", remote_compaction(total=limit), say(total=21_000), **where)
    assert kinds(codex) == ["turn", "turn", "compaction", "turn"]


def bundled_models(codex):
    return json.loads(codex.run("debug", "models", "--bundled").stdout)["models"]


def write_limit(path, limit):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"model_auto_compact_token_limit = {limit}")


def test_no_bundled_model_departs_from_the_default_rule(codex):
    rules = {
        (model.get("auto_compact_token_limit"), model["effective_context_window_percent"])
        for model in bundled_models(codex)
    }

    assert rules == {(None, 95)}


@pytest.mark.parametrize(
    ("entry", "settings", "limit"),
    [
        ({"auto_compact_token_limit": 70_000}, {}, 70_000),
        ({"auto_compact_token_limit": 70_000}, {"model_auto_compact_token_limit": 80_000}, 80_000),
        ({"auto_compact_token_limit": 70_000}, {"model": "gateway/gpt-6.3-astra-next"}, 70_000),
        ({"effective_context_window_percent": 100}, {}, DEFAULT_LIMIT),
        ({"effective_context_window_percent": 80}, {}, 217_600),
    ],
)
def test_a_catalogue_of_the_users(codex, entry, settings, limit):
    models = [model | entry for model in bundled_models(codex)]
    (codex.codex_home / "mine.json").write_text(json.dumps({"models": models}))
    codex.configure(model_catalog_json="mine.json", **settings)

    assert_edge(limit, codex)


def test_the_catalogue_that_codex_fetched(codex):
    codex.backend.models = [m | {"auto_compact_token_limit": 70_000} for m in bundled_models(codex)]
    url = codex.backend.base_url
    provider = {"name": "OpenAI", "base_url": url, "model_catalog_url": f"{url}/models"}
    provider["requires_openai_auth"] = True
    codex.configure(model_provider="mine", model_providers={"mine": provider})
    codex.configure(features={"api_key_model_discovery": True})

    assert_edge(70_000, codex)


def test_a_resume_by_exec_starts_a_new_prefix(codex):
    codex.configure(**AFTER_PREFIX)
    codex.exec("Hello", call_tool("exec", "text(1)", total=20_005), say(total=30_000))
    pending = 70_000 - 20_005 - until_due_after_the_result(codex)

    def calls(*totals):
        return [call_tool("exec", "text(1)", total=total) for total in totals]

    codex.resume("Nearly", *calls(40_005, 89_999 - pending), say(total=41_000))
    assert reading(codex).compacts_at == 90_000
    assert "compaction" not in kinds(codex)
    codex.resume("There", *calls(42_005, 92_000 - pending), remote_compaction(), say())
    assert kinds(codex)[-2:] == ["compaction", "turn"]


def test_a_resume_that_leaves_no_trace_shows_once_the_old_limit_has_passed(codex):
    codex.configure(**AFTER_PREFIX)
    codex.exec("Hello", say(total=20_005))
    thread = read_session(codex.rollouts()[-1]).session.id
    with AppServerClient([codex.binary, "app-server"], codex) as server:
        server.open_thread("thread/resume", threadId=thread)
        for total in (40_005, 80_000, 89_999):
            server.turn(say(total=total))
        assert reading(codex).tokens_until_compaction == 1
        server.turn(say(total=90_000))
        server.turn(remote_compaction(), say())

    assert kinds(codex) == ["turn"] * 5 + ["compaction", "turn"]


def test_a_limit_of_nothing_compacts_before_every_turn(codex):
    codex.configure(model_auto_compact_token_limit=0)

    codex.exec("Hello", remote_compaction(), say())

    assert kinds(codex) == ["compaction", "turn"]
    assert (reading(codex).compacts_at, reading(codex).tokens_until_compaction) == (0, 0)


@pytest.mark.parametrize(("markers", "limit"), [([".top"], 70_000), ([], 244_800)])
def test_root_markers_say_where_the_project_ends(codex, markers, limit):
    inner = codex.project / "inner"
    shutil.copytree(codex.project / ".git", inner / ".git")
    (codex.project / ".top").touch()
    write_limit(codex.project / ".codex" / "config.toml", 70_000)
    trust = {str(inner): {"trust_level": "trusted"}}
    codex.configure(project_root_markers=markers, projects=trust)

    assert_edge(limit, codex, cwd=inner)


@pytest.mark.parametrize(
    ("root", "subfolder", "configured", "limit"),
    [
        ("untrusted", "trusted", ".", DEFAULT_LIMIT),
        ("untrusted", "trusted", "sub", 70_000),
        ("trusted", "untrusted", ".", 70_000),
        ("trusted", "untrusted", "sub", DEFAULT_LIMIT),
    ],
)
def test_each_folder_is_trusted_by_itself(codex, root, subfolder, configured, limit):
    (sub := codex.project / "sub").mkdir()
    levels = {codex.project: root, sub: subfolder}
    codex.configure(projects={str(path): {"trust_level": each} for path, each in levels.items()})
    write_limit(codex.project / configured / ".codex" / "config.toml", 70_000)

    assert_edge(limit, codex, cwd=sub)


@pytest.mark.parametrize(
    ("name", "users", "limit"),
    [
        ("config.toml", {}, 70_000),
        ("config.toml", {"model_auto_compact_token_limit": 80_000}, 80_000),
        ("managed_config.toml", {"model_auto_compact_token_limit": 60_000}, 70_000),
    ],
)
def test_an_administrators_limit(codex, tmp_path, monkeypatch, name, users, limit):
    write_limit(tmp_path / "codex" / name, 70_000)
    monkeypatch.setattr("ctxleft.codex.config.SYSTEM_FOLDER", tmp_path / "codex")
    codex.configure(**users)
    # This Codex alone sees the scratch folder as /etc.
    private = f'unshare -rm sh -c \'mount --bind "$0" /etc && exec "$@"\' "{tmp_path}"'
    if subprocess.run(f"{private} true", shell=True, check=False).returncode:
        pytest.skip("needs Linux with private mount namespaces, to stand in for /etc/codex")
    launcher = tmp_path / "launch"
    launcher.write_text(f'#!/bin/sh\nexec {private} "{codex.binary}" "$@"\n')
    launcher.chmod(0o755)
    codex.binary = launcher

    assert_edge(limit, codex)


def black_png(width, height):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = b"IHDR" + struct.pack(">II5B", width, height, 8, 0, 0, 0, 0)
    pixels = b"IDAT" + zlib.compress(bytes((width + 1) * height))
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, (header, pixels, b"IEND")))


def until_due_after_the_result(codex):
    """Reads the newest rollout as it stood when its first tool result was pending."""
    lines = codex.rollouts()[-1].read_bytes().splitlines(keepends=True)
    end = next(n for n, line in enumerate(lines) if b'"custom_tool_call_output"' in line)
    (cut := codex.home / "cut.jsonl").write_bytes(b"".join(lines[: end + 1]))
    return read_session(cut).reading.tokens_until_compaction


@pytest.mark.parametrize(
    "script",
    [
        'text(JSON.stringify(Array.from({length: 2000}, () => ({k: "é"}))))',
        'image(await tools.view_image({path: "wide.png", detail: "original"}))',
        'image(await tools.view_image({path: "wide.png", detail: "high"}))',
        'text("word ".repeat(40000))',
    ],
    ids=["json", "original image", "image", "too long"],
)
def test_a_pending_result(codex, script):
    (codex.project / "wide.png").write_bytes(black_png(3_000, 2_000))
    options = ["--sandbox", "danger-full-access"]
    codex.exec("Measure", call_tool("exec", script, total=20_000), say(), options=options)
    due_at = 20_000 + until_due_after_the_result(codex)
    assert due_at < DEFAULT_LIMIT - 1_000

    codex.exec("Nearly", call_tool("exec", script, total=due_at - 1), say(), options=options)
    assert "compaction" not in kinds(codex)
    replies = call_tool("exec", script, total=due_at), remote_compaction(), say()
    codex.exec("There", *replies, options=options)
    assert kinds(codex)[-2:] == ["compaction", "turn"]
