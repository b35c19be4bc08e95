"""`advise --apply hold-polls` beside `install` and `uninstall`, with a stand-in for Codex."""

import json
from datetime import UTC, datetime
from itertools import permutations

import pytest
import tomli

from ctxleft.codex.config import config_path
from ctxleft.setup.holding import holds_since
from ctxleft.setup.install import receipt_path

from support.cli import error_of, run

APPLY = ("advise", "--apply", "hold-polls", "--yes")
UNDO = ("advise", "--undo", "hold-polls", "--yes")
INSTALL, WITH_HOOKS = ("install", "--yes"), ("install", "--hooks", "--yes")
MINE = (
    '[[hooks.PreModelRequest]]\n[[hooks.PreModelRequest.hooks]]\ntype = "command"\ncommand = "a"\n'
)


@pytest.fixture(autouse=True)
def recent_codex(monkeypatch):
    for module in ("ctxleft.cli.holding", "ctxleft.codex.process"):
        monkeypatch.setattr(f"{module}.find_codex", lambda given: given)
        monkeypatch.setattr(f"{module}.codex_version", lambda binary: "0.177.3")
    monkeypatch.setattr("ctxleft.codex.hooks.list_hooks", lambda binary: [])
    config_path().parent.mkdir()


def parsed():
    return tomli.loads(config_path().read_text(encoding="utf-8"))


@pytest.mark.parametrize("undo", [UNDO, ("uninstall", "--yes")])
@pytest.mark.parametrize("text", ["", 'model = "gpt-5.5" # mine\n', MINE])
def test_it_adds_only_its_hook_and_the_server_and_leaves_no_trace(text, undo):
    config_path().write_bytes(text.encode())
    before = datetime.now(UTC)
    assert holds_since() is None
    run(*APPLY)
    since = holds_since()
    assert since >= before
    assert parsed().keys() - {"model"} == {"mcp_servers", "hooks"}
    assert list(parsed()["hooks"]) == ["PreModelRequest"]
    assert parsed()["hooks"]["PreModelRequest"][-1]["hooks"][0]["server"] == "ctxleft"
    assert "already applied" in run(*APPLY).stderr and holds_since() == since
    run(*undo)
    assert config_path().read_bytes() == text.encode()
    assert holds_since() is None and not receipt_path(config_path()).exists()


@pytest.mark.parametrize("order", list(permutations([APPLY, INSTALL, WITH_HOOKS])))
def test_any_order_gives_the_same_and_undoing_keeps_the_rest(order):
    run(*WITH_HOOKS)
    without = parsed()
    run(*APPLY)
    everything = parsed()
    run("uninstall", "--yes")
    for command in order:
        run(*command)
    assert parsed() == everything and holds_since()
    run(*UNDO)
    assert parsed() == without
    run("uninstall", "--yes")
    assert not config_path().exists()


def test_undoing_ends_only_its_own_trust():
    run(*WITH_HOOKS)
    run(*APPLY)
    keys = [f"{config_path()}:{event}:0:0" for event in ("stop", "pre_model_request")]
    with config_path().open("a", encoding="utf-8") as file:
        file.writelines(f'\n[hooks.state.{json.dumps(key)}]\ntrusted_hash = "a"\n' for key in keys)
    run(*UNDO)
    assert list(parsed()["hooks"]["state"]) == keys[:1]


def test_it_joins_the_users_hooks_json():
    path = config_path().with_name("hooks.json")
    text = json.dumps({"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "a"}]}]}})
    path.write_text(text)
    run(*APPLY)
    assert "hooks" not in parsed() and holds_since()
    run(*UNDO)
    assert path.read_text() == text and not config_path().exists()


def test_it_goes_beside_another_programs_footer():
    text = '[tui]\nstatus_line_provider = { server = "other", tool = "line" }\n'
    config_path().write_bytes(text.encode())
    run(*APPLY)
    run(*UNDO)
    assert config_path().read_bytes() == text.encode()


def test_a_lost_receipt_still_leaves_a_time():
    run(*APPLY)
    receipt_path(config_path()).unlink()
    assert holds_since()


def test_it_is_refused_where_it_could_not_work(monkeypatch):
    assert "nothing to undo" in error_of(*UNDO)
    config_path().write_text('[history]\npersistence = "none"\n')
    assert "history.persistence" in error_of(*APPLY)
    config_path().write_text("features.hooks = false\n")
    assert all("features.hooks" in error_of(*each) for each in (APPLY, (*INSTALL, "--hooks")))
    monkeypatch.setattr("ctxleft.cli.holding.codex_version", lambda binary: "0.160.0")
    assert "needs Codex 0.177" in error_of(*APPLY)
    assert holds_since() is None


@pytest.mark.parametrize("command", [APPLY, INSTALL])
def test_uninstall_speaks_of_the_footer_only_where_there_was_one(command):
    run(*command)
    last = run("uninstall", "--yes").stderr.splitlines()[-1]
    assert last.startswith("Uninstalled.") and ("footer" in last) == (command == INSTALL)
