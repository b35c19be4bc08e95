"""The page of `usage` as a file. tests/browser holds what takes a browser."""

import webbrowser

import pytest

from ctxleft.advice import adviser
from ctxleft.codex.home import codex_home
from ctxleft.queries import usage_report
from ctxleft.views.terminal.advise import percent_range

from support.accounts import Subscriber
from support.cli import error_of, run, run_json
from support.pages import private_session
from support.rollouts import THREAD, Rollout, thread_id, words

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


def test_an_anonymous_page_holds_no_name_or_date():
    private_session().save()
    other = Subscriber(2, cwd="/zebra").user().call("cat zebra.py").report(20_000, 20)
    other.result("stripes").asks(9, 100, limit_id="zebra", limit_name="zebra week").save()
    named, anonymous = page_of(), page_of("--anonymous")
    for name in ("zebra", THREAD[:8], "2026-01", "5 Jan"):
        assert name in named and name not in anonymous
    for kept in ("Base instructions", "update_plan", "MCP server 1", "Project 1", "ran out within"):
        assert kept in anonymous


def test_the_heading_names_every_filter():
    private_session().save()
    filters = "--project", "zebra", "--session", THREAD
    assert f"Since 2026-01-02 00:00 · project zebra · session {THREAD}" in page_of(*filters)
    assert "one project · one session" in page_of(*filters, "--anonymous")


def test_a_message_is_quoted_only_on_request():
    private_session().save()
    assert "Feed the" not in page_of() and "Feed the" in page_of("--messages")


def save_floods():
    for number in range(2, 6):
        rollout = Rollout(thread_id(number), cwd="/zebra").user()
        for request in range(30):
            sent = 20_000 + 6_040 * request
            rollout.call("zebra --stripes").report(sent, 20, cached=sent - 6_000)
            rollout.result(words(6_000))
        rollout.save()


def test_the_first_change_is_the_plans_and_an_anonymous_page_leaves_out_its_names():
    save_floods()
    first, anonymous = run_json("advise", *SINCE)["advice"][0], page_of("--anonymous")
    assert "zebra" in first["agents_md"] and first["agents_md"].splitlines()[0] in page_of()
    assert first["title"] in anonymous and "zebra" not in anonymous
    assert f"<b>{percent_range(first['added_saving'])}</b>" in anonymous


def test_a_long_periods_change_rests_on_its_newest_sessions(monkeypatch):
    save_floods()
    Rollout(thread_id(9)).turn(20_000).save()
    monkeypatch.setattr(usage_report, "MOST_REPLAYED_REQUESTS", 120)
    monkeypatch.setattr(adviser, "FEWEST_REQUESTS", 50)
    page = page_of()
    assert "in the newest 4 sessions" in page and "121 requests came to" in page


def test_the_page_comes_although_advice_fails():
    save_floods()
    (codex_home() / "config.toml").write_text("model = ")
    page = page_of()
    assert "120 requests came to" in page and "The page has no advice: " in page


def test_many_warnings_are_folded():
    for number in range(2, 7):
        path = Rollout(thread_id(number)).turn(20_000).save()
        path.write_bytes(path.read_bytes() + b"{damaged\n")
    assert "<summary>5 warnings</summary>" in page_of()
