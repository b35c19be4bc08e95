"""The cache changes how soon an answer comes, and nothing else."""

import functools
import json
import os
import pickle
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from ctxleft import ContextBaseline, read_session, version
from ctxleft.codex.rollout.translator import Translator
from ctxleft.index.checkpoint import _unpickled, snapshot_of
from ctxleft.index.session import Session
from ctxleft.store import cache
from ctxleft.store.files import cache_directory
from ctxleft.store.recordings import Recording, RecordingWriter
from ctxleft.window.events import Measurement
from ctxleft.window.reading import BaselineBasis

from support.cli import CTXLEFT, run_json
from support.rollouts import THREAD, Rollout, message, tool
from support.shared_data import shared_files

LATER = "01a00000-0000-7000-8000-000000000002"


def cached(path, cap=BaselineBasis.COMPLETE):
    return snapshot_of(path, cap)


def entries():
    return [path for path in cache_directory().rglob("*") if path.is_file()]


@pytest.fixture
def reads(monkeypatch):
    """How often a rollout was read rather than remembered."""
    made, catch_up = [], Session.catch_up
    monkeypatch.setattr(Session, "catch_up", lambda self: made.append(1) or catch_up(self))
    return made


@pytest.fixture
def rollout():
    rollout = Rollout().turn(31_200, "launch codes").compact(message("user", "launch codes"))
    return rollout.turn(40_000, "open sesame")


@pytest.mark.parametrize(
    "path", shared_files("**/rollout-2026*") + shared_files("*sessions/rollout-*")
)
def test_real_rollouts_come_back_the_same(path, reads):
    assert cached(path) == cached(path)
    assert len(reads) == 1


def test_no_text_of_any_kind_is_stored():
    rollout = Rollout(instructions="Obey the zebra.").tools(tool("read", "Reads a zebra."))
    rollout.inject("Mind the zebra.").turn(20_000, "Find the zebra").user("And a second zebra")
    rollout.think("zebra" * 400).say("One zebra", "commentary").call("echo 'a zebra'")
    cached(rollout.report(21_000, 50, 20).result("Here is the zebra").user("Zebra zebra").save())
    assert entries() and not any(b"zebra" in entry.read_bytes() for entry in entries())


def test_a_grown_file_costs_only_its_new_lines(rollout, monkeypatch):
    cached(rollout.save())
    before, translated, translate = len(rollout.lines), [], Translator.translate
    monkeypatch.setattr(Translator, "translate", lambda *a: translated.append(1) or translate(*a))
    snapshot = cached(rollout.turn(50_000, "one more").save())
    assert len(translated) == len(rollout.lines) - before
    assert snapshot == read_session(rollout.save())


def test_a_recording_of_another_thread_leaves_the_checkpoint_in_use(rollout, monkeypatch):
    path = rollout.save()
    expected = cached(path)
    with closing(RecordingWriter()) as store:
        store.add(Recording(LATER, "resp_1", 100, 5, Measurement(ContextBaseline(tool_count=1))))
    monkeypatch.setattr(Translator, "translate", None)
    assert cached(path) == expected


def test_a_checkpoint_cannot_name_a_function_to_call(tmp_path):
    class Remover:
        def __reduce__(self):
            return os.remove, (str(tmp_path / "kept"),)

    (tmp_path / "kept").touch()
    assert _unpickled(pickle.dumps(Remover())) is None
    assert (tmp_path / "kept").exists()


def test_messages_are_shown_but_never_stored(rollout, reads):
    path = rollout.save()
    cached(path)
    labels = {part.label for part in cached(path).parts}
    assert len(reads) == 1
    assert {"“launch codes”", "“open sesame”"} <= labels
    (entry,) = entries()
    assert b"launch codes" not in entry.read_bytes() and b"sesame" not in entry.read_bytes()
    assert os.name == "nt" or entry.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    "change",
    [
        lambda rollout: rollout.turn(90_000).save(),
        lambda _: Rollout().turn(31_200).save(),
        lambda rollout: Rollout(instructions="Be long. " * 2_000).turn(50_000).save(),
        lambda rollout: rollout.save().write_bytes(rollout.bytes().replace(b"40000", b"50000")),
        lambda _: Path(os.environ["CODEX_HOME"], "config.toml").write_text(
            "model_auto_compact_token_limit = 100000"
        ),
    ],
    ids=[
        "grows",
        "shrinks",
        "is replaced by a longer one",
        "is replaced at the same size",
        "gets another limit",
    ],
)
def test_a_change_is_seen(rollout, change):
    path = rollout.save()
    os.utime(path, (1, 1))
    before = cached(path)
    change(rollout)
    assert before != cached(path) == read_session(path)


def test_a_parent_that_goes_or_returns_is_seen():
    parent = Rollout().turn(31_200)
    base = {"thread_id": THREAD, "end_byte_offset": len(parent.bytes())}
    fork = Rollout(LATER, history_base=base).turn(40_000).save()
    assert cached(fork).warnings
    path = parent.save()
    assert not cached(fork).warnings
    path.unlink()
    assert cached(fork).warnings


def test_each_basis_and_each_release_has_its_own_entry(rollout, reads, monkeypatch):
    path = rollout.save()
    assert cached(path) != cached(path, BaselineBasis.CONSTANT)
    monkeypatch.setattr(version, "__version__", "99")
    cached(path)
    assert len(reads) == 3


def test_changed_code_reads_again_though_the_version_is_the_same(
    rollout, reads, monkeypatch, tmp_path
):
    monkeypatch.setattr(cache, "_OWN_CODE", tmp_path)
    look_at_code = cache._code_checksum.__wrapped__
    path = rollout.save()
    for source in ("old", "newer"):
        (tmp_path / "counter.py").write_text(source)
        monkeypatch.setattr(cache, "_code_checksum", functools.cache(look_at_code))
        cached(path)
        cached(path)
    assert len(reads) == 2


def test_a_cache_that_cannot_be_written_is_done_without(rollout):
    cache_directory().parent.touch()  # unlike a file mode, this stops root too
    path = rollout.save()
    assert cached(path) == cached(path) == read_session(path)


def test_processes_that_share_the_cache_agree(rollout):
    path = rollout.save()
    command = [*CTXLEFT, "show", path, "--json"]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(4)]
    (output,) = {process.communicate()[0] for process in processes}
    assert json.loads(output) == run_json("show", path)
    assert len(entries()) == 2  # They are the checkpoint and the folders' listings, and no draft.


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-9], lambda data: data.replace(b"gpt", b"xyz")]
)
def test_a_corrupt_entry_is_a_miss(rollout, damage):
    path = rollout.save()
    expected = cached(path)
    (entry,) = entries()
    entry.write_bytes(damage(entry.read_bytes()))
    assert cached(path) == expected


def test_the_first_releases_entries_are_removed(rollout):
    old = cache_directory() / "results" / "0a1b2c3d"
    old.parent.mkdir(parents=True)
    old.write_bytes(b"git config hunter2")
    run_json("show", rollout.save())
    assert entries() and not old.parent.exists()


def test_a_section_keeps_to_its_own_limit_and_seldom_lists_its_folder(monkeypatch):
    cache.save("kept", {}, 7)
    section, listings, scandir = cache.Section("many", 40), [], os.scandir
    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", lambda path: listings.append(path) or scandir(path))
        for number in range(100):
            section.save(str(number), {}, number)
        assert section.load("99", int) == 99
    assert len(listings) < 10
    assert section.load("0", int) is None
    assert 30 < len(entries()) <= 41
    assert cache.load("kept", int) == 7
