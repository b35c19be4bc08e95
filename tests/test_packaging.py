"""The installed package stands on its own, away from the checkout and the network."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from support.rollouts import Rollout
from support.tools import REPOSITORY, require_program

pytestmark = pytest.mark.starts_program

# What a build may read. Copying these tests the work tree, committed or not.
PROJECT_FILES = (".gitignore", "LICENSE", "README.md", "pyproject.toml")

# Python imports this at start-up. It holds where no network namespace can be made.
SITECUSTOMIZE_WITHOUT_NETWORK = """
import sys

def refuse_network(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        raise RuntimeError(f"used the network: {arguments}")

sys.addaudithook(refuse_network)
"""


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, encoding="utf-8", **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def built_wheel(source):
    # `build` makes the wheel from the source distribution, so this covers both.
    run(sys.executable, "-m", "build", "--no-isolation", cwd=source)
    [wheel] = source.glob("dist/*.whl")
    return wheel


def git_url(source):
    git = require_program("git")
    author = ("-c", "user.name=Test", "-c", "user.email=test@example.com")
    run(git, "init", cwd=source)
    run(git, "add", ".", cwd=source)
    run(git, *author, "commit", "--message", "Copy the project", cwd=source)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("requirement_for", [built_wheel, git_url])
def test_an_installed_copy_reads_a_session_offline(requirement_for, tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(REPOSITORY / "src", source / "src")
    for name in PROJECT_FILES:
        shutil.copy(REPOSITORY / name, source)
    # Dependencies come from this environment, as there may be no index to ask.
    offline = ("--no-index", "--no-deps", "--no-build-isolation")
    run(sys.executable, "-m", "pip", "install", *offline, "--target", site, requirement_for(source))
    (site / "sitecustomize.py").write_text(SITECUSTOMIZE_WITHOUT_NETWORK)
    elsewhere = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}
    [command] = site.glob("*/ctxleft.exe" if os.name == "nt" else "bin/ctxleft")

    imported = run(sys.executable, "-c", "import ctxleft; print(ctxleft.__file__)", **elsewhere)
    document = json.loads(run(command, "show", "--example", "--json", **elsewhere))
    rollout = Rollout().turn(20_000).save()
    session = json.loads(run(command, "show", rollout, "--json", **elsewhere))

    assert imported.strip() == str(site / "ctxleft" / "__init__.py")
    assert 0 < document["reading"]["percent_left"] < 100
    assert (site / "ctxleft" / "py.typed").is_file()
    assert {part["category"]: part["tokens"] for part in session["parts"]}["instructions"] == 1000
