"""Outside programs that tests need. A missing one fails the test in CI, and skips it elsewhere."""

import os
import shutil
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parents[2]
TOOLS = REPOSITORY / ".tools"
NODE_MODULES = TOOLS / "node_modules"
NPM_PACKAGES = REPOSITORY / "scripts" / "npm-packages.txt"


def require_program(name):
    """A program on PATH, such as git, tmux or chromium."""
    return _require(shutil.which(name), name, "install it with your system's package manager")


def require_codex():
    """The pinned Codex's native binary: npm's launcher would outlive a time-out's kill."""
    return require_from_npm(_codex_in(NODE_MODULES), "Codex")


def require_old_codex():
    """Codex 0.147.0, which npm keeps under its alias, apart from the pinned one."""
    return require_from_npm(_codex_in(NODE_MODULES / "old-codex" / "node_modules"), "Old Codex")


def _codex_in(modules):
    name = "codex.exe" if os.name == "nt" else "codex"
    return next(modules.glob(f"@openai/codex-*/vendor/*/bin/{name}"), None)


def require_tsc():
    """The pinned TypeScript compiler."""
    return require_from_npm(shutil.which("tsc", path=NODE_MODULES / ".bin"), "tsc")


def require_firefox():
    """Returns Firefox and the driver that Selenium needs for it."""
    firefox = shutil.which("firefox-esr") or require_program("firefox")
    driver = shutil.which("geckodriver", path=TOOLS / "geckodriver" / "bin")
    return Path(firefox), driver or require_program("geckodriver")


def require_for_local_models(relative_path):
    """A model server or the tiny model, by its path under .tools."""
    path = TOOLS / relative_path
    remedy = "with micromamba on PATH, run `scripts/install_model_servers.sh`"
    return _require(path if path.exists() else None, path.name, remedy)


def require_from_npm(path, name):
    packages = " ".join(NPM_PACKAGES.read_text().split())
    return _require(path, name, f"run `npm install --prefix .tools {packages}`")


def _require(path, name, remedy):
    if path is None:
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"{name} is missing: {remedy}")
    return Path(path)
