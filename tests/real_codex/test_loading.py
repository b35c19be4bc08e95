"""Nothing is advised or written that the user's own Codex, old or new, would not load."""

import pytest

from ctxleft.cli.changes import apply_named, undo_named
from ctxleft.errors import CtxleftError
from ctxleft.setup.applied import applied_changes

from support.cli import error_of, run, run_json
from support.codex import Codex
from support.probing import enter
from support.replies import say
from support.tools import require_codex, require_old_codex

pytestmark = pytest.mark.starts_program

SCRIPT_WAIT = {("features", "code_mode", "default_exec_yield_time_ms"): 120_000}


@pytest.fixture
def old(backend, tmp_path, monkeypatch):
    codex = Codex(require_old_codex(), backend, tmp_path)
    enter(codex, monkeypatch)
    return codex


def apply(edits, **options):
    return apply_named("trim", {"x": edits}, yes=True, dry_run=False, **options)


def test_the_installed_codex_outranks_that_of_the_sessions(old):
    old.exec("Hello", say("Hi"))

    assert run_json("advise")["codex_version"] == "0.147.0"
    assert run_json("advise", "--codex", require_codex())["codex_version"] != "0.147.0"


def test_an_old_codex_gets_only_the_advice_that_it_knows_and_still_starts(old):
    original = old.config_path.read_bytes()
    for name, version in (("script-wait", "0.148"), ("compact-after-turn", "0.156")):
        refusal = error_of("advise", "--apply", name, "--yes")
        assert f"needs Codex {version} or later, and yours is 0.147.0" in refusal
    assert old.config_path.read_bytes() == original

    for name in ("long-context", "compact-earlier", "output-limit"):
        assert "Applied" in run("advise", "--apply", name, "--yes").stderr
    old.exec("Hello", say("Hi"))


@pytest.mark.parametrize("name", ["config.toml", "fast.config.toml"])
def test_any_edit_that_codex_would_refuse_is_neither_written_nor_recorded(old, name):
    path = old.codex_home / name
    path.touch()
    original = path.read_bytes()

    with pytest.raises(CtxleftError, match=r"would not start.*features\.code_mode"):
        apply(SCRIPT_WAIT, path=path)

    assert path.read_bytes() == original and not applied_changes()
    assert not old.backend.requests


def test_a_config_that_is_broken_already_can_be_undone_step_by_step(old):
    names = ["output-limit", "compact-earlier", "script-wait"]
    for name in names:
        run("advise", "--apply", name, "--yes", "--codex", require_codex())
    assert old.run("features", "list", check=False).returncode

    run("advise", "--undo", "output-limit", "--yes")
    assert "mend it first" in error_of("advise", "--apply", "output-limit", "--yes")
    run("advise", "--undo", "script-wait", "--yes")
    old.exec("Hello", say("Hi"))


def test_an_undoing_that_would_stop_codex_is_refused(codex, monkeypatch):
    enter(codex, monkeypatch)
    apply({("mcp_servers", "docs", "command"): "true"})
    codex.configure(mcp_servers={"docs": {"enabled": False}})

    with pytest.raises(CtxleftError, match="would not start"):
        undo_named("x", yes=True, dry_run=False)


def test_install_writes_nothing_that_the_named_codex_does_not_load(codex, monkeypatch):
    enter(codex, monkeypatch)
    monkeypatch.setenv("PATH", "")
    codex.configure(model_provider="missing")
    original = codex.config_path.read_bytes()

    assert "`missing` not found" in error_of("install", "--yes", "--codex", codex.binary)
    assert codex.config_path.read_bytes() == original


def test_a_config_is_tried_with_its_files_and_its_profile_but_starts_nothing(codex, monkeypatch):
    enter(codex, monkeypatch)
    (codex.home / "prompt.md").write_text("Be brief.")
    (codex.codex_home / "reviewer.toml").write_text('developer_instructions = "Review."')
    codex.configure(
        model_instructions_file="../prompt.md",
        agents={"reviewer": {"description": "Reviews", "config_file": "reviewer.toml"}},
        mcp_servers={"docs": {"command": "touch", "args": [str(codex.home / "started")]}},
    )

    assert apply({("tool_output_token_limit",): 4_000})
    assert apply(
        {("mcp_servers", "docs", "enabled"): False}, path=codex.codex_home / "a.config.toml"
    )
    assert not (codex.home / "started").exists() and not codex.backend.requests


def test_a_project_hides_no_fault_that_would_stop_codex_elsewhere(codex, monkeypatch):
    enter(codex, monkeypatch)
    (codex.project / ".codex").mkdir()
    (codex.project / ".codex" / "config.toml").write_text('mcp_servers.docs.command = "true"')

    with pytest.raises(CtxleftError, match="would not start"):
        apply({("mcp_servers", "docs", "enabled"): False})
