"""The page of `usage` as a file. tests/browser holds what takes a browser."""

import re
import webbrowser

import pytest

from support.cli import error_of, run
from support.pages import private_session
from support.rollouts import THREAD, Rollout, thread_id

SINCE = ("--since", "2026-01-02")


def page_of(*options):
    return run("usage", *SINCE, "-o", "-", *options).stdout


def test_open_has_a_file_of_its_own(tmp_path, monkeypatch):
    opened = []
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(webbrowser, "open", lambda address: opened.append(address) or True)
    result = run("usage", "--example", "--open")
    assert not result.stdout and "Wrote ctxleft-usage.html" in result.stderr
    assert opened == [(tmp_path / "ctxleft-usage.html").resolve().as_uri()]


@pytest.mark.parametrize(
    ("options", "says"),
    [
        (["--json", "--anonymous"], "--anonymous is only for the page"),
        (["--json", "-o", "-"], "either --json or a page"),
        (["--csv", "--open"], "either --csv or a page"),
        (["--by", "day", "-o", "-"], "either --by or a page"),
        (["-o", "week.csv"], "--csv > week.csv"),
        (["-o", "-", "--open"], "--open needs a file"),
    ],
)
def test_options_that_do_not_go_together(options, says):
    assert says in error_of("usage", *options)


def test_never_writes_over_a_rollout():
    path = Rollout().turn(20_000).save()
    before = path.read_bytes()
    assert "will not write over a rollout" in error_of("usage", "-o", path)
    assert path.read_bytes() == before


def test_an_anonymous_page_holds_no_name_and_every_figure():
    private_session().save()
    other = Rollout(thread_id(2), cwd="/zebra").user().call("cat zebra.py").report(20_000, 20)
    other.result("stripes").turn(21_000).save()
    named, anonymous = page_of(), page_of("--anonymous")
    for name in ("zebra", THREAD[:8], "2026-01"):
        assert name in named and name not in anonymous
    for kept in ("Base instructions", "update_plan", "MCP server 1", "Project 1", "Day 1"):
        assert kept in anonymous
    figures = [re.findall(r"<td>(.*?)</td>", page) for page in (named, anonymous)]
    assert figures[0] == figures[1] != []


def test_many_warnings_are_folded():
    for number in range(2, 7):
        path = Rollout(thread_id(number)).turn(20_000).save()
        path.write_bytes(path.read_bytes() + b"{damaged\n")
    assert "<summary>5 warnings</summary>" in page_of()
