import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from support.tools import require_codex

# The same few examples on every run, however busy the machine.
settings.register_profile(
    "repeatable",
    derandomize=True,
    max_examples=50,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("repeatable")

FIXTURES_WITH_A_PROGRAM = {"browser", "codex", "firefox", "server_for"}


@pytest.hookimpl(tryfirst=True)  # The markers must be there before `-m` selects by them.
def pytest_collection_modifyitems(items):
    for item in items:
        if FIXTURES_WITH_A_PROGRAM & set(item.fixturenames):
            item.add_marker("starts_program")
        elif not item.get_closest_marker("starts_program"):
            item.add_marker("in_process")


@pytest.fixture(autouse=True)
def scratch_home(tmp_path_factory, monkeypatch):
    """Keep every test away from the developer's own sessions, even when Codex runs the tests."""
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("USERPROFILE", str(home))
    monkeypatch.setenv("CODEX_HOME", str(home / ".codex"))
    monkeypatch.setenv("CTXLEFT_HOME", str(home / ".ctxleft"))
    monkeypatch.delenv("CODEX_THREAD_ID", raising=False)
    return home


@pytest.fixture(scope="session", autouse=True)
def no_own_codex(tmp_path_factory):
    """Advice and edits depend on the Codex on PATH, so the developer's own is taken off it."""
    folders = [Path(each) for each in os.get_exec_path()]
    for place, folder in enumerate(folders):
        if shutil.which("codex", path=folder) and os.name != "nt":
            folders[place] = tmp_path_factory.mktemp("bin")
            for program in set(folder.iterdir()) - {folder / "codex"}:
                (folders[place] / program.name).symlink_to(program)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", os.pathsep.join(map(str, folders)))
        yield


@pytest.fixture
def backend():
    # Imported here so that a run of unit tests does not wait for aiohttp.
    from support.backend import Backend

    with Backend() as running:
        yield running


@pytest.fixture
def codex(backend, tmp_path_factory):
    from support.codex import Codex

    return Codex(require_codex(), backend, tmp_path_factory.mktemp("codex"))
