"""The real Codex resumes a thread in another directory."""

from support.cli import run, run_json
from support.replies import say


def test_a_thread_is_found_where_codex_resumed_it(codex, tmp_path, monkeypatch):
    codex.exec("Hello", say(total=30_000))
    monkeypatch.setenv("CODEX_HOME", str(codex.codex_home))
    monkeypatch.chdir(codex.project)
    thread_id = run_json("status", "--here")["session"]["id"]

    (elsewhere := tmp_path.resolve() / "elsewhere").mkdir()
    codex.backend.script(say(total=40_000))
    # Without --cd, Codex goes back to the directory that the thread was last in.
    codex.run("exec", "--skip-git-repo-check", "--cd", elsewhere, "resume", thread_id, "Go on")

    assert run("status", "--here").stdout == ""
    monkeypatch.chdir(elsewhere)
    status = run_json("status", "--here")
    assert (status["session"]["cwd"], status["reading"]["used_tokens"]) == (str(elsewhere), 40_000)
    assert [row["cwd"] for row in run_json("sessions")["sessions"]] == [str(elsewhere)]
