"""`ctxleft install` and `ctxleft uninstall`, with a stand-in for Codex."""

import os
import stat
import sys

import pytest
import tomli

from ctxleft.codex.config import config_path
from ctxleft.store.files import data_directory

from support.cli import error_of, run

posix_only = pytest.mark.skipif(os.name == "nt", reason="needs file modes and symlinks")

PROVIDER = {"server": "ctxleft", "tool": "statusline"}
CONFIGS = {
    "empty": "",
    "no last line end": 'model = "gpt-5.5" # mine',
    "Windows": '\ufeff# Mine\r\nmodel = "gpt-5.5"\r\n\r\n[tui]\r\ntheme = "dark"\r\n',
    "empty tables": "[features]\n\n[tui]\n\n[mcp_servers]\n",
    "feature off": "[features]\ntui_extensions_statusline = false # for now\n",
    "feature on": "[features]\ntui_extensions_statusline = true\n",
    "dotted": 'features.apps = false\ntui.theme = "x"\nmcp_servers.a.command = "s3cret"\nx = 1\n',
    "inline": 'tui = {theme = "dark"}\nmcp_servers = {a = {env = {KEY = "s3cret"}}}\n',
    "spaced inline": 'features = { apps = false }\nmcp_servers = { a = { command = "s3cret" } }\n',
    "TOML 1.1": '[mcp_servers.a]\nenv = {\n  KEY = "s3cret", # why\n}\n',
    "out of order": (
        '[mcp_servers.a]\ncommand = "a"\n\n[tui.keymap]\nx = 1\n\n'
        '# Keys\n[mcp_servers.a.env]\nKEY = "s3cret"\n# The end\n'
    ),
}


def pretend_codex(monkeypatch, version):
    monkeypatch.setattr("ctxleft.codex.process.find_codex", lambda given: given)
    monkeypatch.setattr("ctxleft.codex.process.codex_version", lambda binary: version)


@pytest.fixture(autouse=True)
def recent_codex(monkeypatch):
    pretend_codex(monkeypatch, "0.177.3")


@pytest.fixture
def terminal(monkeypatch):
    monkeypatch.setattr("ctxleft.cli.changes._can_ask", lambda: True)


def write(text):
    config_path().parent.mkdir(exist_ok=True)
    config_path().write_bytes(text.encode())


def read():
    return config_path().read_bytes().decode()


def parsed():
    return tomli.loads(read().removeprefix("\ufeff"))


def run_as(monkeypatch, directory):
    script = directory / ("ctxleft.exe" if os.name == "nt" else "ctxleft")
    directory.mkdir(parents=True)
    script.touch(0o755)
    monkeypatch.setattr(sys, "argv", [str(script)])
    return str(script)


@pytest.mark.parametrize("original", CONFIGS.values(), ids=CONFIGS)
def test_there_and_back_twice(original):
    write(original)

    shown = run("install", "--yes").output
    installed = read()

    assert parsed()["features"]["tui_extensions_statusline"] is True
    assert parsed()["tui"]["status_line_provider"] == PROVIDER
    assert parsed()["mcp_servers"]["ctxleft"] == {
        "command": sys.executable,
        "args": ["-P", "-m", "ctxleft", "statusline"],
        "env_vars": ["CODEX_HOME", "CTXLEFT_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME"],
    }
    assert "experimental" in shown
    assert "already" in run("install").stderr
    assert read() == installed

    shown += run("uninstall", "--yes").output

    assert read() == original
    assert "not installed in Codex" in run("uninstall").stderr
    assert read() == original
    assert "s3cret" not in shown


def test_a_config_that_we_made_is_removed():
    run("install", "--yes")
    assert config_path().exists()
    run("uninstall", "--yes")
    assert not config_path().exists()


def test_only_what_changes_is_shown():
    write('[features]\napps = false\ntui_extensions_statusline = false\n[tui]\ntheme = "dark"\n')
    assert run("install", "--yes").stdout.splitlines()[2:8] == [
        "  [features]",
        "- tui_extensions_statusline = false",
        "+ tui_extensions_statusline = true",
        "  [tui]",
        '+ status_line_provider = { server = "ctxleft", tool = "statusline" }',
        "+ [mcp_servers.ctxleft]",
    ]
    write(read() + 'env = { KEY = "s3cret" }\n')
    assert run("uninstall", "--dry-run").stdout.splitlines()[2:-1] == [
        "  [features]",
        "- tui_extensions_statusline = true",
        "+ tui_extensions_statusline = false",
        "- [tui.status_line_provider]  (the whole table)",
        "- [mcp_servers.ctxleft]  (the whole table)",
    ]


def test_later_edits_stay():
    write(CONFIGS["feature off"])
    run("install", "--yes")
    write(read().replace("[tui]\n", '[tui]\ntheme = "dark"\n') + "\n# New\n[agents]\nx = 1\n")

    run("uninstall", "--yes")

    assert read() == CONFIGS["feature off"] + '\n[tui]\ntheme = "dark"\n\n# New\n[agents]\nx = 1\n'


def test_a_provider_chosen_later_stays_with_its_feature():
    run("install", "--yes")
    write(read().replace('server = "ctxleft"', 'server = "other"'))

    run("uninstall", "--yes")

    assert parsed() == {
        "features": {"tui_extensions_statusline": True},
        "tui": {"status_line_provider": PROVIDER | {"server": "other"}},
    }


def test_a_reinstall_moves_the_command_and_remembers_the_first_config(monkeypatch, tmp_path):
    write(CONFIGS["feature off"])
    run("install", "--yes")
    write(read().replace('"CODEX_HOME"', '"MINE"') + "enabled = false\n")
    script = run_as(monkeypatch, tmp_path / "new place")

    run("install", "--yes")

    server = parsed()["mcp_servers"]["ctxleft"]
    assert (server["command"], server["args"], server["enabled"]) == (script, ["statusline"], True)
    assert {"MINE", "CODEX_HOME"} <= set(server["env_vars"])
    run("uninstall", "--yes")
    assert read() == CONFIGS["feature off"]


@pytest.mark.parametrize("lose", [os.remove, lambda path: path.write_text("{")])
def test_uninstall_does_without_its_receipt(lose):
    write(CONFIGS["Windows"])
    run("install", "--yes")
    lose(*data_directory().glob("installs/*"))

    assert "no record" in run("uninstall", "--yes").stderr
    assert read() == CONFIGS["Windows"]


def test_without_a_backup_our_headers_are_told_from_the_users_by_their_place():
    original = "[features]\n[features.a]\nx = 1\n\n[tui.keymap]\nx = 1\n"
    write(original)
    run("install", "--yes")
    next(data_directory().glob("backups/*")).unlink()
    run("uninstall", "--yes")
    assert read() == original


def test_a_receipt_from_a_newer_version_is_not_guessed_at():
    run("install", "--yes")
    [receipt] = data_directory().glob("installs/*")
    receipt.write_text('{"format_version": 2, "had_tables": 3}')
    assert "newer ctxleft" in error_of("uninstall", "--yes")


@posix_only
def test_a_symlink_and_its_mode_survive_and_the_backup_is_private(tmp_path):
    target = tmp_path / "dotfiles.toml"
    target.write_text("x = 1\n")
    target.chmod(0o664)
    config_path().parent.mkdir()
    config_path().symlink_to(target)

    run("install", "--yes")

    [backup] = data_directory().glob("backups/*")
    assert config_path().is_symlink()
    assert "ctxleft" in target.read_text()
    assert backup.read_text() == "x = 1\n"
    assert [stat.S_IMODE(path.stat().st_mode) for path in (target, backup)] == [0o664, 0o600]


@pytest.mark.parametrize("options", [["--dry-run"], ["--dry-run", "--yes"], []])
def test_a_dry_run_or_a_no_writes_nothing(terminal, options):
    assert "+ [mcp_servers.ctxleft]" in run("install", *options, input="n\n").stdout
    assert not config_path().exists()
    assert not data_directory().exists()


def test_a_yes_at_the_question_installs(terminal):
    run("install", input="y\n")
    assert parsed()["tui"]["status_line_provider"] == PROVIDER


def test_without_a_terminal_it_takes_yes():
    assert "--yes" in run("install", status=2).stderr
    assert not config_path().exists()


def test_a_config_that_changed_during_the_question_is_left_alone(terminal, monkeypatch):
    write("x = 1\n")
    monkeypatch.setattr("click.confirm", lambda *_, **__: write("x = 2\n") or True)
    assert "has just changed" in run("install", status=2).stderr
    assert read() == "x = 2\n"


def test_a_read_only_config_is_left_alone(monkeypatch):
    write("x = 1\n")
    monkeypatch.setattr("os.access", lambda *_: False)  # root may write whatever the mode
    assert "read-only" in run("install", "--yes", status=2).stderr
    assert read() == "x = 1\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("model = ", "not valid TOML"),
        ("tui = 3", "tui is not a table"),
        ('tui.status_line_provider = { server = "x", tool = "y" }', "ctxleft status"),
        ('mcp_servers.ctxleft.command = "other"', "another server"),
    ],
)
def test_a_config_that_has_no_place_for_us_is_refused(text, message):
    write(text)
    assert message in error_of("install", "--yes")
    assert read() == text


def test_an_old_codex_is_refused(monkeypatch):
    pretend_codex(monkeypatch, "0.169.0")
    assert "ctxleft status" in error_of("install", "--yes")
    assert not config_path().exists()


@pytest.mark.parametrize("version", ["0.172.0", "1.0.0", "0.0.0"])
def test_a_recent_codex_or_one_built_from_source_is_accepted(monkeypatch, version):
    pretend_codex(monkeypatch, version)
    assert "Installed" in run("install", "--yes").stderr


@pytest.mark.parametrize(
    "cache", ["anywhere/archive-v0/x", ".cache/pipx/x", ".local/pipx/.cache/x", "Caches/pipx/x"]
)
def test_a_temporary_copy_is_refused(monkeypatch, tmp_path, cache):
    run_as(monkeypatch, tmp_path / cache / "bin")
    assert "uv tool install" in error_of("install", "--yes")
    assert not config_path().exists()


def test_the_cost_of_a_first_server_is_mentioned_only_to_those_who_pay_it():
    assert "first MCP server" in run("install", "--dry-run").stderr
    write(CONFIGS["out of order"])
    assert "first MCP server" not in run("install", "--dry-run").stderr
