"""What the release de60754 stored still opens whole, and what it offered is still there.

That release wrote the samples, from a made-up session. They are never to be made again or edited:
a later format gets a folder of its own. `surface.txt` lists only what the docs promise.
`rollout.jsonl` is the session that was recorded and shown.
Each `probe-MODEL.json` is its probe of `made_up_codex.py`.
"""

import hashlib
import json
import os
import shlex
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest
from msgspec.structs import replace

from ctxleft.codex.config import config_path
from ctxleft.store.files import recordings_path
from ctxleft.store.recordings import RecordingWriter, read_recordings

from support.cli import run, run_json
from support.surface import public_surface

SAMPLES = Path(__file__).parent / "de60754"
ROLLOUT = SAMPLES / "rollout.jsonl"
REWORDED = {
    "List of deferred tools": "List of on-demand tools",
    "Request framing": "Overhead of a request",
    "Tool wrapper": "Text around the tools",
    "Tools and server additions": "Tools and provider overhead",
}


def saved(name):
    """Returns a sample, with the labels that have been reworded since."""
    text = (SAMPLES / name).read_text(encoding="utf-8")
    for old, new in REWORDED.items():
        text = text.replace(old, new)
    return json.loads(text)


def place(name, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(SAMPLES / name, path)


def assert_same_rows(rows, released):
    """A row may have gained fields since."""
    assert [{field: row[field] for field in released[0]} for row in rows] == released


def without_framing(parts):
    """The release counted the last reply's framing too early, and showed -2 as unexplained."""
    *kept, unexplained = parts
    assert (unexplained["category"], unexplained["tokens"]) == ("unexplained", -2)
    return [p | {"tokens": p["tokens"] - 2} if p["category"] == "assistant" else p for p in kept]


@pytest.fixture
def recordings():
    place("recordings.sqlite3", Path(os.environ["CTXLEFT_HOME"], "recordings.sqlite3"))


@pytest.mark.parametrize(("number", "name"), [(1, "show-first-request.json"), (2, "show.json")])
def test_recordings_give_the_same_parts(recordings, number, name):
    """Between them they hold a server's tools, a deferred server, a stale tool and a schema."""
    now, then = run_json("show", ROLLOUT, "--request", number), saved(name)
    assert_same_rows(now["parts"], without_framing(then["parts"]))
    assert now["context_baseline"] == then["context_baseline"]


def test_recordings_give_the_same_parts_after_their_migration(recordings):
    before = run_json("show", ROLLOUT, "--request", 2)
    [recording, *_] = read_recordings([before["session"]["id"]]).values()
    with closing(RecordingWriter()) as writer:
        writer.add(replace(recording, thread_id="another"))
    with closing(sqlite3.connect(recordings_path())) as db:
        assert db.execute("PRAGMA user_version").fetchone() == (2,)
        assert db.execute("SELECT * FROM server_answers").fetchall() == []
    assert run_json("show", ROLLOUT, "--request", 2) == before


def test_a_saved_show_matches_its_session_part_for_part(recordings):
    assert run_json("diff", SAMPLES / "show-first-request.json", ROLLOUT)["changes"] == []


def test_a_saved_probe_and_show_differ_as_they_did():
    now, then = run_json("diff", SAMPLES / "probe.json", SAMPLES / "show.json"), saved("diff.json")
    assert_same_rows(now["changes"], then["changes"])
    for side in ("before", "after"):
        del then[side]["source"]
        assert_same_rows([now[side]], [then[side]])


@pytest.mark.skipif(os.name == "nt", reason="needs a POSIX shell")
@pytest.mark.parametrize("model", ["gpt-5.5", "gpt-6.3-astra"])
def test_a_saved_probe_matches_a_new_one_however_its_rows_are_worded(model, tmp_path, monkeypatch):
    codex, old, new = tmp_path / "codex", SAMPLES / f"probe-{model}.json", tmp_path / "new.json"
    script = shlex.join([sys.executable, str(SAMPLES.parent / "made_up_codex.py")])
    codex.write_text(f'#!/bin/sh\nexec {script} "$@"\n')
    codex.chmod(0o755)
    monkeypatch.chdir(tmp_path)
    probe = "probe", "--codex", codex, "--model", model
    new.write_text(run(*probe, "--json").stdout, encoding="utf-8")

    assert "Tool wrapper" in old.read_text(encoding="utf-8")
    assert "Tool wrapper" not in new.read_text(encoding="utf-8")
    assert run_json("diff", old, new)["changes"] == []
    assert "the same, part for part" in run("diff", new, old, "--all").stdout


def test_the_record_of_an_install_puts_the_config_back():
    place("config-installed.toml", config_path())
    name = hashlib.sha256(os.fsencode(config_path().resolve())).hexdigest()[:16]
    place("install.json", Path(os.environ["CTXLEFT_HOME"], "installs", f"{name}.json"))
    run("uninstall", "--yes")
    assert config_path().read_bytes() == (SAMPLES / "config-before.toml").read_bytes()


def test_every_flag_json_field_and_library_name_is_still_there():
    surface = public_surface()
    for line in (SAMPLES / "surface.txt").read_text(encoding="utf-8").splitlines():
        subject, _, listed = line.partition(":")
        names = listed.split()
        assert set(names) <= set(surface[subject]), subject
        if subject.startswith("arguments"):  # A program may pass them by position.
            assert surface[subject][: len(names)] == names, subject
