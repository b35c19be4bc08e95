import os
import time

import pytest

from ctxleft.codex import catalog
from ctxleft.codex.rollout import tail
from ctxleft.index.locate import NoSessionError, locate

from support.cli import error_of, run, run_json
from support.rollouts import THREAD, Rollout, thread_id


@pytest.fixture
def here(tmp_path, monkeypatch):
    (tmp_path / "repo/.git").mkdir(parents=True)
    (tmp_path / "repo/api").mkdir()
    monkeypatch.chdir(tmp_path / "repo/api")
    return tmp_path / "repo/api"


def thread(number, cwd="/elsewhere", **meta):
    path = Rollout(thread_id(number), cwd=str(cwd), **meta).turn(20_000).save()
    os.utime(path, (number, number))
    return path


def chosen(*arguments):
    return run_json("show", *arguments)["session"]["id"]


def test_the_default_is_the_newest_here_else_in_the_repository_else_anywhere(here):
    older, newer, in_repository = thread(1, here), thread(2, here), thread(3, here.parent)
    thread(4, f"{here.parent}-2")
    for number, said, paths in [
        (2, "in this directory.", [older, newer]),
        (3, "in this repository", [in_repository]),
        (4, "anywhere", []),
    ]:
        assert chosen() == thread_id(number)
        assert said in run().stderr
        for path in paths:
            path.unlink()


def test_a_resumed_thread_is_the_newest(here):
    os.utime(thread(1, here))
    thread(2, here)
    assert chosen() == thread_id(1)


@pytest.mark.parametrize(
    "meta",
    [
        {"source": {"subagent": {"other": "guardian"}}},
        {"source": {"subagent": "review"}},
        {"thread_source": "subagent"},
    ],
)
def test_a_sub_agent_is_shown_only_when_asked_for(here, meta):
    thread(1, here)
    thread(2, here, session_id=thread_id(1), **meta)
    assert [chosen(), chosen(thread_id(1)), chosen(thread_id(2))] == [*map(thread_id, (1, 1, 2))]


def test_the_thread_that_runs_us_comes_first(here, monkeypatch):
    thread(1)
    thread(2, here)
    monkeypatch.setenv("CODEX_THREAD_ID", thread_id(1))
    assert [chosen(), chosen(thread_id(2))] == [thread_id(1), thread_id(2)]


@pytest.mark.parametrize("content", [b"", b"junk\n"])
def test_a_broken_newer_file_is_passed_over(here, content):
    thread(1, here)
    thread(2, here).write_bytes(content)
    assert chosen() == thread_id(1)


def test_an_archived_thread_is_found_by_a_prefix_in_either_case():
    Rollout().turn(20_000).save(folder="archived_sessions")
    assert chosen("01a0") == chosen("01A0") == THREAD


def test_a_compressed_twin_is_the_same_thread_and_the_plain_file_wins():
    path = thread(1)
    path.with_name(path.name + ".zst").write_bytes(b"stale")
    assert run_json("01a0")["session"]["path"] == str(path)


def test_a_reverted_thread_s_id_means_its_latest_file():
    original = Rollout().turn(20_000)
    reverted = original.continued(THREAD).save(f"_{thread_id(2)}")
    original.turn(90_000).save()
    assert run_json("01a0")["session"]["path"] == str(reverted)


def test_an_id_must_match_exactly_one_thread():
    thread(1)
    thread(2)
    assert "ambiguous" in error_of("01a0")
    assert "ffff" in error_of("ffff")


def test_with_no_session_it_says_where_it_looked_and_offers_the_example():
    line = error_of()
    assert os.environ["CODEX_HOME"] in line
    assert "ctxleft show --example" in line
    assert "made-up" in run("show", "--example").stdout


@pytest.mark.parametrize("command", ["show", "timeline", "status", "report", "count"])
def test_a_missing_file_is_worded_one_way(command):
    assert error_of(command, "gone.jsonl") == "Error: no such file: gone.jsonl"


def test_the_shell_can_complete_commands_and_options():
    def completions(words):
        env = {"COMP_WORDS": words, "COMP_CWORD": str(words.count(" "))}
        lines = run(env=env | {"_CTXLEFT_COMPLETE": "bash_complete"}).stdout.split()
        return [line.removeprefix("plain,") for line in lines]

    assert completions("ctxleft t") == ["timeline", "trim"]
    assert completions("ctxleft show --b") == ["--baseline"]
    assert completions("ctxleft diff bef") == ["file,bef"]


@pytest.fixture
def settled(monkeypatch):
    """Folders' times are trusted at once, as they are in a home that is a few seconds old."""
    monkeypatch.setattr(catalog, "_SETTLING_NS", -(10**9))
    return lambda: time.sleep(0.03)  # The file system's clock must tick before the next change.


def test_a_second_search_lists_no_folder_and_opens_no_file(here, settled, monkeypatch):
    thread(1), thread(2)
    assert run("status", "--here").stdout == ""
    with monkeypatch.context() as patch:
        patch.setattr(catalog, "read_meta", None)
        patch.setattr(catalog.os, "scandir", None)
        patch.setattr(tail, "read_tail", None)
        with pytest.raises(NoSessionError):
            locate(None, anywhere=False)


def test_a_remembered_search_sees_threads_resumed_started_and_archived(here, settled):
    first, _ = thread(1, here), thread(2, here)
    assert chosen() == thread_id(2)
    os.utime(first, (5, 5))
    assert chosen() == thread_id(1)
    settled()
    latest = Rollout(thread_id(3), cwd=str(here)).turn(20_000).save(folder="sessions/2026/02/01")
    assert locate(None).path == latest
    settled()
    archive = latest.parents[4] / "archived_sessions"
    archive.mkdir()
    archived = latest.rename(archive / latest.name)
    assert locate(None).path == archived


def test_a_file_that_was_still_empty_is_read_again(here, settled):
    thread(1, here)
    thread(2, here).write_bytes(b"")
    assert chosen() == thread_id(1)
    thread(2, here)
    assert chosen() == thread_id(2)
