"""The layers of Codex's config, and their order."""

import base64
import plistlib
import runpy
import sys

import platformdirs.windows
import pytest

from ctxleft.codex import config
from ctxleft.codex.config import (
    config_files,
    config_path,
    load_config,
    managed_layers,
    read_settings,
)


@pytest.fixture
def system(tmp_path, monkeypatch):
    monkeypatch.setattr("ctxleft.codex.config.SYSTEM_FOLDER", tmp_path / "etc")
    monkeypatch.setattr("ctxleft.codex.config._MAC_PREFERENCES", tmp_path / "preferences")
    return tmp_path


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def test_each_layer_outranks_those_before_it(system):
    project = system / "shop"
    trust = [f"projects={{'{project}'={{trust_level='trusted'}}}}"]
    systems, users, *managed, _cache, projects, _marker = config_files(str(project))
    files = [systems, users, config_path("work"), projects]
    for number, path in enumerate(files):
        write(path, f"[t]\nwinner = {number}\nlayer{number} = true")
        assert load_config(project, "work", trust)["t"]["winner"] == number
    assert load_config(project, "work")["t"]["winner"] == 2  # The project is not trusted.
    assert load_config(None, "work", ignore_user=True)["t"]["winner"] == 0
    assert load_config(project, "work", [*trust, "t.winner=flag"])["t"]["winner"] == "flag"
    if sys.platform != "win32":  # Windows has no managed config.
        write(*managed, "t.winner = 9")
        kept = {f"layer{number}": True for number in range(4)}
        assert load_config(project, "work", [*trust, "t.winner=flag"])["t"] == {"winner": 9, **kept}


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no managed config")
def test_a_macs_managed_config_is_a_layer_and_its_requirements_are_not(system):
    texts = {"config": b"model_auto_compact_token_limit = 7", "requirements": b"notify = ['x']"}
    entries = {f"{key}_toml_base64": base64.b64encode(text).decode() for key, text in texts.items()}
    path = system / "preferences" / "com.openai.codex.plist"
    write(path, plistlib.dumps(entries).decode())
    assert path in config_files(None)
    assert read_settings(None)[0].model_auto_compact_token_limit == 7
    assert "notify" not in load_config()
    assert (str(path), {"notify": ["x"]}) in managed_layers()


def test_on_windows_the_system_files_are_in_program_data_and_none_in_the_home(
    tmp_path, monkeypatch
):
    """Windows is simulated: the module is loaded again, and we answer for the system."""
    folders = {"CSIDL_COMMON_APPDATA": str(tmp_path)}
    monkeypatch.setattr(platformdirs.windows, "get_win_folder", folders.get)
    monkeypatch.setattr(platformdirs, "PlatformDirs", platformdirs.windows.Windows)
    monkeypatch.setenv("PROGRAMDATA", str(tmp_path / "stale"))
    folder = tmp_path / "OpenAI" / "Codex"
    write(folder / "config.toml", "openai_base_url = 'http://system.invalid'")
    write(folder / "requirements.toml", "model_provider = 'required'")
    for name in ("managed_config.toml", "requirements.toml"):
        write(config_path().with_name(name), "openai_base_url = 'http://ignored.invalid'")
    monkeypatch.setattr(sys, "platform", "win32")
    on_windows = runpy.run_path(config.__file__)
    assert on_windows["load_config"]() == {"openai_base_url": "http://system.invalid"}
    required = str(folder / "requirements.toml"), {"model_provider": "required"}
    assert on_windows["managed_layers"]() == [required]
