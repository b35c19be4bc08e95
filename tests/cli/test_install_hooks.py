"""`ctxleft install --hooks` and its undoing, with a stand-in for Codex."""

import hashlib
import json
import os
from pathlib import Path

import pytest
import tomli

from ctxleft.codex.config import config_path
from ctxleft.codex.hooks import ListedHook
from ctxleft.store.files import data_directory

from support.cli import error_of, run

RELEASED = Path(__file__).parents[1] / "released" / "de60754"
MINE = {"hooks": [{"type": "command", "command": "notify --key s3cret é"}]}
MINE_IN_TOML = (
    '\n# Mine\n[[hooks.Stop]]\n[[hooks.Stop.hooks]]\ntype = "command" # why\ncommand = "s3cret"\n'
)


@pytest.fixture(autouse=True)
def recent_codex(monkeypatch):
    monkeypatch.setattr("ctxleft.codex.process.find_codex", lambda given: given)
    monkeypatch.setattr("ctxleft.codex.process.codex_version", lambda binary: "0.177.3")
    monkeypatch.setattr("ctxleft.codex.hooks.list_hooks", lambda binary: [])
    config_path().parent.mkdir()


@pytest.fixture
def hooks_json():
    return config_path().with_name("hooks.json")


def parsed():
    return tomli.loads(config_path().read_text(encoding="utf-8-sig"))


def append(text):
    config_path().write_bytes(config_path().read_bytes() + text.encode())


def test_plain_install_adds_no_hook_and_mentions_the_option():
    assert "install --hooks" in run("install", "--yes").stderr
    assert "hooks" not in parsed()


@pytest.mark.parametrize(
    "text",
    [
        "",
        'model = "gpt-5.5"',
        "[hooks]\n",
        MINE_IN_TOML,
        "\ufeff" + MINE_IN_TOML.replace("\n", "\r\n"),
        '[hooks]\nStop = [{ hooks = [{ type = "command", command = "s3cret" }] }]\n',
    ],
)
def test_ours_go_last_in_the_config_and_leave_no_trace(text, hooks_json):
    config_path().write_bytes(text.encode())
    shown = run("install", "--hooks", "--yes").output
    assert parsed()["hooks"]["Stop"][-1]["hooks"][0]["server"] == "ctxleft"
    assert "state" not in parsed()["hooks"] and not hooks_json.exists()
    installed = config_path().read_bytes()
    run("install", "--hooks", "--yes")
    assert config_path().read_bytes() == installed
    assert "s3cret" not in shown + run("uninstall", "--yes").output
    assert config_path().read_bytes() == text.encode()


@pytest.mark.parametrize(("indent", "ending"), [(None, ""), (2, "\n"), ("\t", "\r\n")])
def test_ours_join_hooks_json_and_leave_no_trace(hooks_json, indent, ending):
    text = json.dumps({"hooks": {"Stop": [MINE]}}, indent=indent, ensure_ascii=False)
    original = (text.replace("\n", ending) + ending).encode()
    hooks_json.write_bytes(original)
    shown = run("install", "--hooks", "--yes").output
    mine, ours = json.loads(hooks_json.read_bytes())["hooks"]["Stop"]
    assert mine == MINE and ours["hooks"][0]["server"] == "ctxleft" and "hooks" not in parsed()
    assert "s3cret" not in shown + run("uninstall", "--yes").output
    assert hooks_json.read_bytes() == original and not config_path().exists()


@pytest.mark.parametrize("indent", [None, 2, "\t"])
def test_an_edited_hooks_json_keeps_the_edit_and_its_indentation(hooks_json, indent):
    text = json.dumps({"hooks": {"Stop": [MINE]}}, indent=indent, ensure_ascii=False) + "\n"
    hooks_json.write_bytes(text.encode())
    run("install", "--hooks", "--yes")
    hooks_json.write_bytes(hooks_json.read_bytes().replace(b"notify", b"ring"))
    run("uninstall", "--yes")
    assert hooks_json.read_bytes() == text.replace("notify", "ring").encode()


def test_a_later_hook_keeps_its_place_its_layout_and_its_trust():
    run("install", "--hooks", "--yes")
    ours, mine = (f"{config_path()}:stop:{group}:0" for group in (0, 1))
    append(MINE_IN_TOML)
    for key in (ours, mine):
        append(f'\n[hooks.state.{json.dumps(key)}]\ntrusted_hash = "sha256:1"\n')
    assert "s3cret" not in run("uninstall", "--yes").output
    assert MINE_IN_TOML in config_path().read_text(encoding="utf-8")
    assert parsed()["hooks"].keys() == {"Stop", "state"}
    assert parsed()["hooks"]["Stop"][0] == {"hooks": []}
    assert list(parsed()["hooks"]["state"]) == [mine]


def test_a_hook_added_to_our_own_group_is_kept(hooks_json):
    hooks_json.write_text(json.dumps({"hooks": {"SessionEnd": [MINE]}}))
    run("install", "--hooks", "--yes")
    document = json.loads(hooks_json.read_bytes())
    document["hooks"]["Stop"][0]["hooks"] += MINE["hooks"]
    hooks_json.write_text(json.dumps(document))
    assert "ask about it again" in run("uninstall", "--yes").stderr
    assert json.loads(hooks_json.read_bytes())["hooks"] == {"SessionEnd": [MINE], "Stop": [MINE]}


@pytest.mark.parametrize("text", ["{", "[]", '{"hooks": []}', '{"hooks": {"Stop": {}}}'])
def test_a_broken_hooks_file_is_named_and_nothing_is_written(hooks_json, text):
    hooks_json.write_text(text)
    assert str(hooks_json) in error_of("install", "--hooks", "--yes")
    assert hooks_json.read_text() == text
    assert not config_path().exists() and not data_directory().exists()
    run("install", "--yes")  # The footer alone has no need of that file.
    run("uninstall", "--yes")


def test_uninstall_stops_at_a_broken_file_that_holds_our_hooks(hooks_json):
    hooks_json.write_text(json.dumps({"hooks": {"Stop": [MINE]}}))
    run("install", "--hooks", "--yes")
    hooks_json.write_bytes(hooks_json.read_bytes()[:-1])
    assert str(hooks_json) in error_of("uninstall", "--yes")
    assert "ctxleft" in parsed()["mcp_servers"]


def test_an_older_codex_gets_no_hooks(monkeypatch):
    monkeypatch.setattr("ctxleft.codex.process.codex_version", lambda binary: "0.172.0")
    assert "leave out --hooks" in error_of("install", "--hooks", "--yes")


def test_install_says_which_hooks_codex_will_not_run(monkeypatch):
    run("install", "--hooks", "--yes")
    listed = [ListedHook(f"{config_path()}:stop:0:0", "trusted", enabled=False)]
    monkeypatch.setattr("ctxleft.codex.hooks.list_hooks", lambda binary: listed)
    report = run("install").stderr
    assert report.count("turned off") == 1 and report.count("does not load it") == 2


def test_an_install_of_the_first_release_is_upgraded_and_removed():
    config_path().write_bytes((RELEASED / "config-installed.toml").read_bytes())
    name = hashlib.sha256(os.fsencode(config_path().resolve())).hexdigest()[:16]
    record = data_directory() / "installs" / f"{name}.json"
    record.parent.mkdir(parents=True)
    record.write_bytes((RELEASED / "install.json").read_bytes())
    run("install", "--hooks", "--yes")
    assert len(parsed()["hooks"]) == 3
    run("uninstall", "--yes")
    assert config_path().read_bytes() == (RELEASED / "config-before.toml").read_bytes()
