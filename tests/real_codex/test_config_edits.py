"""Our edits leave real Codex a config that it can read, in a home that is still its user's."""

import json
import shutil
import subprocess

import pytest

from ctxleft.cli.changes import apply_named, undo_named

from support.app_server import AppServerClient
from support.cli import CTXLEFT
from support.owners import USER, give_to_user, owner_of
from support.probing import enter
from support.replies import say

ABOVE = """\
features = {
  apps = false, # why
}
tui = { animations = false, }
skills.config = [
  { name = "a", enabled = false } # why
]
"""
BELOW = """
[mcp_servers]
[mcp_servers.off]
command = "true"
enabled = false

[hooks]
PostToolUse = []
Stop = [
  { hooks = [{ type = "command", command = "true" }] }, # why
]"""


def ctxleft(codex, *arguments):
    result = subprocess.run([*CTXLEFT, *arguments, "--yes"], env=codex.env, capture_output=True)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("model", [None, "gpt-5.5"])
def test_codex_reads_our_edits_among_trailing_commas_and_empty_tables(codex, monkeypatch, model):
    enter(codex, monkeypatch)
    if model:
        codex.configure(model=model)
    text = ABOVE + codex.config_path.read_text(encoding="utf-8") + BELOW
    original = text.replace("\n", "\r\n").encode()
    codex.config_path.write_bytes(original)
    rules = [{"name": name, "enabled": False} for name in "ab"]
    edits = {("skills", "config"): rules, ("features", "goals"): False}

    ctxleft(codex, "install", "--hooks")
    apply_named("trim", {"mine": edits}, yes=True, dry_run=False)

    with AppServerClient([codex.binary, "app-server"], codex) as client:
        client.call("initialize", clientInfo={"name": "tests", "version": "1"})
        config = client.call("config/read")["config"]
        [listed] = client.call("hooks/list")["data"]
    assert (config["skills"]["config"], config["features"]["goals"]) == (rules, False)
    assert len(listed["hooks"]) == 4 and not listed["warnings"] and not listed["errors"]
    assert "ctxleft" in {s["name"] for s in json.loads(codex.run("mcp", "list", "--json").stdout)}
    codex.exec("Hello", say())

    undo_named("mine", yes=True, dry_run=False)
    ctxleft(codex, "uninstall")
    assert codex.config_path.read_bytes() == original


def not_the_users(home):
    return {path for path in home.rglob("*") if owner_of(path) != USER}


def test_root_leaves_what_codex_makes_to_the_user_and_keeps_its_own(codex):
    del codex.env["CTXLEFT_HOME"]
    give_to_user(codex.home)
    roots_own = codex.codex_home / "locked.md"
    roots_own.touch()
    # The second install asks Codex for its hooks, and trim probes it.
    for command in ("install --hooks", "install", "trim --apply web-search", "uninstall"):
        ctxleft(codex, *command.split())
        assert not_the_users(codex.home) == {roots_own}, command


def test_root_leaves_a_home_that_codex_makes_to_the_user(codex):
    shutil.rmtree(codex.codex_home)
    del codex.env["CODEX_HOME"]
    give_to_user(codex.home)
    ctxleft(codex, "install")
    assert codex.config_path.exists() and not not_the_users(codex.home)
