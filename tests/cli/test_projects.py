"""A project is a repository, and `usage` is narrowed by project, session, directory and home."""

import csv
import io
import os
import shutil
import sqlite3
import subprocess
import zlib
from contextlib import closing
from pathlib import Path

import pytest

import ctxleft
from ctxleft.codex.home import codex_home, codex_homes, for_codex
from ctxleft.codex.projects import remote_name, short_names
from ctxleft.store.stamps import index_path

from support.cli import error_of, run, run_json
from support.rollouts import Rollout, agents_md, thread_id, words

SINCE = ("--since", "2026-01-01")
SHOP = "git.example/dev/shop"
URL = f"https://{SHOP}.git"


def session(number, cwd, url=None, reads=None):
    """Its one turn takes in a thousand tokens for each of `number`, twice if it reads a file."""
    rollout = Rollout(thread_id(number), cwd=str(cwd), git=url and {"repository_url": url})
    return turn(rollout, number * 1_000, reads)


def turn(rollout, tokens, reads=None):
    rollout.user()
    if reads:
        rollout.call(f"cat {reads}").report(tokens + 1).result(words(200))
    return rollout.say().report(tokens)


def moved(rollout, cwd):
    return rollout.line("turn_context", {"cwd": str(cwd), "model": rollout.model})


def by_project(*filters):
    groups = run_json("usage", *SINCE, "--by", "project", *filters)["groups"]
    return {group["key"]: group["input_tokens"] // 1_000 for group in groups}


def files(cause="tool_results"):
    found = run_json("usage", *SINCE)["consumers"]
    rows = (each for each in found if (each["cause"], each["kind"]) == (cause, "file"))
    return {(each["name"], each["project"]): each["sessions"] for each in rows}


@pytest.fixture
def checkouts(tmp_path):
    """A repository without a remote, and a worktree of it."""
    if not shutil.which("git"):
        pytest.skip("Install git.")
    main, linked = tmp_path.resolve() / "shop", tmp_path.resolve() / "shop-fix"
    (main / "web").mkdir(parents=True)
    (main / "web" / "app.py").touch()
    for command in ("init", "add .", "commit -m start", "worktree add ../shop-fix"):
        git(main, command)
    return main, linked


def git(directory, command):
    who = ["-c", "user.name=dev", "-c", "user.email=dev@example.invalid"]
    subprocess.run(["git", *who, *command.split()], cwd=directory, check=True, capture_output=True)


@pytest.mark.parametrize(
    "url",
    [
        URL,
        "git@git.example:Dev/Shop.git",
        "git.example:/dev/shop",
        "ssh://git@ssh.git.example:443/dev/shop",
        "git://GIT.example/dev/shop.git/",
        "https://dev:hunter2@git.example:8443/dev/shop",
        "https://dev:hun/te@r#2@git.example/dev/shop?token=hunter2",
        "https://git.example/dev/_git/shop",
    ],
)
def test_every_url_of_a_repository_has_one_name(url):
    assert remote_name(url) == SHOP


@pytest.mark.parametrize("url", [None, 7, "", "../shop", "https://h/..git", "https://h/?a@b&key=c"])
def test_what_names_no_repository_is_no_remote(url):
    assert remote_name(url) is None


def test_a_name_grows_only_to_tell_two_apart():
    projects = [SHOP, "git.example/ops/shop", "/srv/till", "C:\\Work\\Docs", "/x/srv/till", "/"]
    names = short_names(projects)
    expected = ["dev/shop", "ops/shop", "/srv/till", "Docs", "x/srv/till", "/"]
    assert [names[each] for each in projects] == expected


def test_deleted_worktrees_are_one_project_and_a_file_is_one_row():
    session(1, "/home/dev/shop", URL, "web/app.py").save()
    session(
        2, "/home/dev/.codex/worktrees/1a2b/shop/web", f"git@{SHOP}".replace("/", ":", 1), "app.py"
    ).save()
    session(3, "/home/dev/.codex/worktrees/9f3c/shop", None, "web/app.py").save()
    session(4, "D:\\src\\Shop\\web", URL, "app.py").save()
    session(5, "/home/dev/shop/.worktrees/fix", URL, "web/app.py").save()
    session(6, "/home/dev/shop/docs", URL, "../web/app.py").save()
    assert list(by_project()) == [SHOP]
    assert files() == {("web/app.py", SHOP): 6}
    assert "\nshop  " in run("usage", *SINCE, "--by", "project").stdout
    assert {row["project"] for row in run_json("sessions", "--all")["sessions"]} == {SHOP}


def test_agents_md_is_a_row_for_each_project_and_the_global_one_is_a_single_row():
    places = [("/a/shop", URL), ("/b/shop", URL), ("/a/till", None)]
    for number, (cwd, url) in enumerate(places, 1):
        rollout = Rollout(thread_id(number), cwd=cwd, git={"repository_url": url})
        text = agents_md(f"{words(50)}\n\n--- project-doc ---\n\n{words(80)}", cwd)
        turn(rollout.inject(text, role="user"), 9_000).save()
    expected = {("AGENTS.md", SHOP): 2, ("AGENTS.md", "/a/till"): 1}
    assert files("fixed") == expected | {("AGENTS.md (global)", None): 3}
    assert "AGENTS.md (shop)" in run("usage", *SINCE, "--all").stdout
    [row] = run_json("usage", *SINCE, "--part", "AGENTS.md (till)")["part"]["rows"]
    assert row["project"] == "/a/till"


def test_case_counts_only_where_the_system_heeds_it():
    places = "C:\\Work\\Shop", "c:\\work\\shop", "/mnt/c/work/shop", "/srv/Till", "/srv/till"
    for number, cwd in enumerate(places, 1):
        session(number, cwd).save()
    assert sorted(by_project().values()) == [4, 5, 6]


def test_without_a_remote_a_project_is_its_main_checkout(checkouts):
    main, linked = checkouts
    session(1, main / "web", reads="app.py").save()
    session(2, linked, reads="web/app.py").save()
    session(3, codex_home() / "worktrees" / "0b2a" / "shop", reads="web/app.py").save()
    assert by_project() == {str(main): 12}
    assert files() == {("web/app.py", str(main)): 3}


def test_the_worktrees_of_a_bare_repository_are_one_project(checkouts, tmp_path):
    git(tmp_path, f"clone --bare {checkouts[0].as_posix()} till.git")
    git(bare := tmp_path / "till.git", "remote remove origin")
    for number, name in enumerate(("one", "two"), 1):
        git(bare, f"worktree add ../{name}")
        session(number, tmp_path / name, reads="app.py").save()
    assert files() == {("app.py", str(bare.resolve())): 2}


def test_a_deleted_worktree_is_not_given_to_one_of_two_namesakes():
    session(1, "/a/shop").save()
    session(2, "/b/shop").save()
    session(3, "/c/.codex/worktrees/1a2b/shop").save()
    session(4, "/c/.codex/worktrees/9f3c/shop").save()
    assert by_project() == {"/a/shop": 1, "/b/shop": 2, "/c/.codex/worktrees/*/shop": 7}


def test_here_takes_in_the_same_folder_of_every_worktree(checkouts, monkeypatch):
    main, linked = checkouts
    git(main, f"remote add origin {URL}")
    session(1, main, URL).save()
    session(2, linked / "web").save()
    session(4, "/gone/.codex/worktrees/1a2b/shop", URL).save()
    session(8, "/gone/shop", "https://git.example/ops/shop").save()
    monkeypatch.chdir(linked)
    assert by_project("--here") == by_project("--project", ".") == {SHOP: 7}
    listed = {each["id"] for each in run_json("sessions")["sessions"]}
    assert listed == {thread_id(1), thread_id(4)}
    monkeypatch.chdir(main / "web")
    assert by_project("--here") == {SHOP: 2}


def test_each_turn_and_its_files_are_charged_where_it_ran():
    rollout = session(2, "/home/dev/shop", URL, "main.py")
    turn(moved(rollout, "/home/dev/shop/web"), 8_000, "main.py")
    turn(moved(rollout, "/home/dev/till"), 16_000, "main.py").save()
    assert by_project() == {SHOP: 20, "/home/dev/till": 32}
    assert set(files()) == {("main.py", SHOP), ("web/main.py", SHOP), ("main.py", "/home/dev/till")}
    assert by_project("--project", "shop") == {SHOP: 20}
    assert by_project("--project", "TILL") == {"/home/dev/till": 32}


@pytest.mark.parametrize(("name", "value"), [("project", "shop"), ("session", thread_id(1))])
def test_a_filter_narrows_every_form_and_is_in_the_heading(name, value):
    session(1, "/a/shop", URL).save()
    session(2, "/a/bakery").save()
    asked = ("usage", *SINCE, f"--{name}", value)
    for form in ([], ["--totals"], ["--by", "day"], ["-o", "-"]):
        output = " ".join(run(*asked, *form).stdout.split())
        assert f"{name} {value}" in output
        assert "1 request" in output
        assert "bakery" not in output
    assert {row["project"] for row in csv.DictReader(io.StringIO(run(*asked, "--csv").stdout))} == {
        SHOP
    }
    assert run_json(*asked)["totals"]["input_tokens"] == 1_000
    assert ctxleft.read_usage(since=SINCE[1], **{name: value}).totals.input_tokens == 1_000
    hidden = run(*asked, "-o", "-", "--anonymous").stdout
    assert not [
        word for word in ("shop", "git.example", value, str(codex_home())) if word in hidden
    ]


def test_a_step_in_the_fixed_cost_is_seen_across_worktrees():
    for number in (5, 9):
        session(number, f"/home/dev/.codex/worktrees/000{number}/shop", URL).save()
    assert [step["tokens"] for step in run_json("sessions", "--all")["steps"]] == [4_000]


def test_a_session_is_taken_whole_however_old():
    session(1, "/a/shop").save()
    assert run_json("usage", "--session", thread_id(1))["totals"]["requests"] == 1


def test_a_name_that_two_projects_have_is_refused():
    session(1, "/a/shop", URL).save()
    session(2, "/b/shop", "git@git.example:ops/shop").save()
    assert "dev/shop, ops/shop" in error_of("usage", *SINCE, "--project", "shop")
    assert by_project("--project", "dev/shop") == by_project("--project", URL) == {SHOP: 1}


def test_a_remotes_password_is_neither_shown_nor_stored():
    session(1, "/a/shop", f"https://dev:hunter2@{SHOP}").save()
    assert by_project() == {SHOP: 1}
    with closing(sqlite3.connect(index_path())) as database:
        values = [value for (value,) in database.execute("SELECT value FROM known") if value]
    stored = b"".join(map(zlib.decompress, values))
    assert SHOP.encode() in stored
    assert b"hunter2" not in stored


def test_several_homes_are_read_together(tmp_path, monkeypatch):
    work, own, missing = (tmp_path / name for name in ("work", "own, old", "missing"))
    for home, numbers in ((work, (1, 2)), (own, (2, 4))):
        monkeypatch.setenv("CODEX_HOME", str(home))
        home.mkdir()
        for number in numbers:
            session(number, "/a/shop").save()
    assert by_project() == {"/a/shop": 6}
    monkeypatch.setenv("CODEX_HOME", f"{missing},{work}, {own},")
    assert codex_homes() == [missing, work, own]
    assert by_project() == {"/a/shop": 7}
    result = run("usage", *SINCE, "--csv")
    homes = {row[1]: row[-1] for row in csv.reader(io.StringIO(result.stdout))}
    assert (homes["session"], homes[thread_id(1)], homes[thread_id(4)]) == (
        "home",
        str(work),
        str(own),
    )
    assert f"Left out {missing}" in result.stderr
    assert len(run_json("sessions", "--all")["sessions"]) == 3
    assert run_json("show", thread_id(4))["session"]["id"] == thread_id(4)
    assert codex_home() == work == Path(for_codex()["CODEX_HOME"])
    assert for_codex(os.environ | {"CODEX_HOME": "a,b"})["CODEX_HOME"] == "a,b"


def test_of_two_homes_copies_the_one_that_went_on_counts(tmp_path, monkeypatch):
    rollout = session(1, "/a/shop")
    for name in ("work", "own"):
        monkeypatch.setenv("CODEX_HOME", str(tmp_path / name))
        rollout.save()
        turn(rollout, 2_000)
    monkeypatch.setenv("CODEX_HOME", f"{tmp_path / 'work'},{tmp_path / 'own'}")
    assert by_project() == {"/a/shop": 3}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--since", "2026-02-01"], "Your last session was on 2026-01-05"),
        (["--since", "2026-02-01", "--project", "shop"], "last matching session was on 2026-01-05"),
        (["--until", "2025-06-01"], "on 2026-01-05"),
        ([*SINCE, "--project", "shpo"], "No project is named shpo. Your latest: shop."),
        ([*SINCE, "--here", "--json"], "No session has run in this directory"),
        ([*SINCE, "--project", "till", "--session", thread_id(1)], "matches project till and"),
    ],
)
def test_an_empty_answer_gives_its_cause(arguments, cause):
    session(1, "/a/shop").save()
    assert cause in run("usage", *arguments).stderr


def test_an_empty_answer_names_the_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", str(home := tmp_path / "typo"))
    assert f"There is no folder {home}" in run("usage").stderr
    home.mkdir()
    assert f"no Codex session to read in {home}" in run("usage").stderr


def test_a_checkout_that_is_gone_still_names_its_project():
    session(1, "/home/dev/shop/src", URL).save()
    session(2, "/home/dev/spike", URL).save()
    session(4, "/home/dev/blog").save()
    assert by_project("--project", "/home/dev/shop/") == {SHOP: 3}
    assert by_project("--project", "/home/dev") == {}


@pytest.mark.parametrize("command", ["usage", "advise", "limits", "sessions"])
def test_an_empty_answer_names_the_missing_folder(command, tmp_path, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", str(tmp_path / "typo"))
    assert f"There is no folder {tmp_path / 'typo'}." in run(command).stderr


def test_advice_on_no_requests_gives_the_date_of_the_last_session():
    session(1, "/home/dev/shop").save()
    assert "try --since 2026-01-05" in run("advise", "--since", "2026-02-01").stderr


def test_advice_on_requests_without_a_price_does_not_deny_that_they_were_made():
    Rollout(model="our-own").turn(9_000).save()
    (warning,) = run("advise", *SINCE, "--project", "shop").stderr.splitlines()
    assert "No price is known" in warning
