"""A budget that gives a whole team the same answer."""

import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
import tomlkit

from support.cli import run, run_json
from support.codex import Codex
from support.mcp_servers import server_with_tools
from support.probing import enter
from support.schema import validate
from support.tools import REPOSITORY

SKILL = "---\nname: {}\ndescription: Does a job.\n---\nSteps.\n"
PROJECT = {
    "AGENTS.md": "Run the tests first.\n",
    "web/AGENTS.md": "Keep each page small.\n" * 500,
    ".agents/skills/release/SKILL.md": SKILL.format("release"),
    ".codex/config.toml": 'developer_instructions = "Answer briefly."\n',
}


@pytest.fixture(autouse=True)
def _inside(codex, monkeypatch):
    write(codex.project, PROJECT)
    enter(codex, monkeypatch)


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize("options", [[], ["-m", "gpt-5.5"]], ids=["default", "gpt-5.5"])
def test_two_users_get_the_same_figure(codex, monkeypatch, tmp_path, options):
    first = run_json("probe", "--project-only", *options)

    other = Codex(codex.binary, codex.backend, tmp_path / "R&D's much longer" / "path é")
    write(other.project, PROJECT)
    own = {".codex/AGENTS.md": "Be kind.\n", ".agents/skills/mine/SKILL.md": SKILL.format("mine")}
    write(other.home, own)
    other.configure(model="gpt-5.4", mcp_servers={"mine": server_with_tools(3)})
    other.env["TZ"] = "America/Argentina/Buenos_Aires"
    enter(other, monkeypatch)
    before = contents(other.home), contents(other.project)
    second = run_json("probe", "--project-only", *options)

    assert second["parts"] == first["parts"]
    assert second["fixed_tokens"] == first["fixed_tokens"]
    assert (contents(other.home), contents(other.project)) == before


@pytest.mark.parametrize(
    "name", ["AGENTS.md", ".agents/skills/release/SKILL.md", ".codex/config.toml"]
)
def test_the_projects_own_files_count(codex, name):
    whole = run_json("probe", "--project-only")["fixed_tokens"]
    (codex.project / name).unlink()
    assert run_json("probe", "--project-only")["fixed_tokens"] < whole


def test_a_projects_servers_start_only_when_asked(codex, tmp_path):
    mark = tmp_path / "ran"
    server = {"command": sys.executable, "args": ["-c", f"open({str(mark)!r}, 'w')"]}
    config = {"mcp_servers": {"marker": server, "with.dot": server}}
    write(codex.project, {".codex/config.toml": tomlkit.dumps(config)})

    for options in ([], ["-c", "mcp_servers.marker.startup_timeout_sec=5"]):
        probe = run_json("probe", "--project-only", *options)
        assert probe["warning_codes"] == ["servers_not_started"]
    assert not mark.exists()
    assert "marker" in run("probe", "--project-only", "--start-servers").stderr
    assert mark.exists()


@pytest.mark.parametrize("options", [[], ["--project-only"]])
def test_each_directory_has_its_own_verdict(codex, options):
    write(codex.project, {".gitignore": "vendor\n", "vendor/AGENTS.md": "Not ours.\n"})
    budget = run_json("probe", *options)["fixed_tokens"] + 100
    result = run_json("probe", *options, "--each-directory", "--budget", budget, status=1)

    validate(result, "ProbeEachDirectoryDocument")
    rows = result["directories"]
    assert [(row["directory"], row["over_budget"]) for row in rows] == [(".", False), ("web", True)]
    assert any("web/AGENTS.md" in part["label"] for part in rows[1]["probe"]["parts"])


def test_without_git_every_directory_is_found(codex):
    (codex.project / ".git").rename(codex.home / "moved")
    screen = run("probe", "--project-only", "--each-directory").stdout
    assert [line.split()[0] for line in screen.splitlines()[-2:]] == [".", "web"]


def test_the_pre_commit_hook(codex, tmp_path):
    hooks = tmp_path / "ctxleft"
    shutil.copytree(REPOSITORY / "src", hooks / "src", ignore=shutil.ignore_patterns("*.pyc"))
    for name in (".pre-commit-hooks.yaml", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(REPOSITORY / name, hooks)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for words in (["init"], ["add", "."], [*author, "commit", "-m", "Add the hook"]):
        subprocess.run(["git", *words], cwd=hooks, check=True, capture_output=True)
    write(codex.project, {"web/AGENTS.md": "1 2 3 4 5 6 7 8\n" * 1_800})
    subprocess.run(["git", "add", "."], check=True)
    # With no network, pip builds ctxleft with the packages that the tests already have.
    packages = sysconfig.get_path("purelib")
    packages = next(p for p in (packages, *sys.path) if Path(p, "hatchling").is_dir())
    offline = {"PIP_NO_INDEX": "1", "PIP_NO_DEPS": "1", "PIP_NO_BUILD_ISOLATION": "0"}
    result = subprocess.run(
        [sys.executable, "-m", "pre_commit", "try-repo", hooks],
        env=codex.env | offline | {"PYTHONPATH": packages},
        capture_output=True,
        encoding="utf-8",
    )
    assert result.returncode == 1, result.stdout
    assert "Over the budget of 20,000: 1 of 2." in result.stdout
