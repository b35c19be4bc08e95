"""The report as a file. tests/browser holds what takes a browser."""

import os
import shutil
import webbrowser

import pytest

from ctxleft.index.index import Index
from ctxleft.queries.anonymous import anonymised
from ctxleft.queries.report import read_report
from ctxleft.views.page.summary import verdict

from support.cli import error_of, run
from support.pages import private_session
from support.rollouts import (
    THREAD,
    Rollout,
    message,
    namespace,
    thread_id,
    tool,
    words,
)


def page_of(rollout, *options):
    return run("report", rollout.save(), "-o", "-", *options).stdout


def test_the_overview_gives_codexs_figure_where_it_differs():
    assert "· Codex shows 50%<" in page_of(Rollout().turn(31_200).turn(135_200))


def test_writes_a_file_and_says_where(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "ctxleft-report.html").write_text("An earlier report")
    result = run("report", "--example")
    assert not result.stdout and "Wrote ctxleft-report.html" in result.stderr
    assert (tmp_path / "ctxleft-report.html").read_bytes().startswith(b"<!doctype html>")


@pytest.mark.parametrize("has_browser", [True, False])
def test_open(tmp_path, monkeypatch, has_browser):
    opened = []
    monkeypatch.setattr(webbrowser, "open", lambda address: opened.append(address) or has_browser)
    result = run("report", "--example", "-o", tmp_path / "a page.html", "--open")
    assert opened == [(tmp_path / "a page.html").resolve().as_uri()]
    assert ("Found no browser" in result.stderr) != has_browser


def test_never_writes_over_a_rollout(tmp_path):
    own, other = Rollout().turn(20_000).save(), Rollout(thread_id(2)).save()
    renamed = shutil.copy(other, tmp_path / "copy.html")
    os.link(own, tmp_path / "link.html")
    for target in (own, other, renamed, tmp_path / "link.html"):
        before = target.read_bytes()
        assert "will not write over a rollout" in error_of("report", own, "-o", target)
        assert target.read_bytes() == before


def test_bad_places_to_write(tmp_path):
    path = Rollout().save()
    assert "is a directory" in error_of("report", path, "-o", tmp_path)
    assert "cannot write" in error_of("report", path, "-o", path / "page.html")
    assert "--open needs a file" in error_of("report", path, "-o", "-", "--open")


def test_holds_labels_and_not_the_transcript():
    rollout = Rollout().user(f"Fix the cart {words(20)} okapi").call("cat cart.py").result("okapi")
    page = page_of(rollout.say("okapi").report(20_000, 5))
    assert "read cart.py" in page and "Message 1" in page
    assert "okapi" not in page


def test_an_anonymous_page_holds_none_of_the_names():
    named, anonymous = page_of(private_session()), page_of(private_session(), "--anonymous")
    for name in ("zebra", THREAD, thread_id(9), "2026-01-05"):
        assert name in named and name not in anonymous
    for kept in ("Base instructions", '"update_plan"', "MCP server 1", "Warnings left out"):
        assert kept in anonymous


def test_anonymity_changes_no_figure_and_merges_no_parts():
    report = read_report(Index(), private_session().save())
    hidden = anonymised(report)
    assert "zebra" not in repr(hidden)
    assert len(set(hidden.subjects)) == len(report.subjects)
    assert [(m.reading, m.changes) for m in hidden.moments] == [
        (m.reading, m.changes) for m in report.moments
    ]


def test_an_anonymous_page_keeps_the_names_of_codexs_own_tools():
    rollout = Rollout().tools(namespace("codex_app", tool("read_thread"), tool("zebra")))
    rollout.inject("<tools>\n- mcp__codex_tui\n- mcp__zebra\n</tools>")
    page = page_of(rollout.turn(20_000), "--anonymous")
    for kept in ("codex_app__read_thread", "mcp__codex_tui (deferred)", "MCP server codex_tui"):
        assert kept in page
    assert "zebra" not in page


@pytest.mark.parametrize("model", ["gpt-5.5", "gpt-6.3-astra"])
def test_an_anonymous_page_keeps_what_a_bug_report_needs(model):
    page = page_of(Rollout(model=model).turn(20_000).line("novelty", {}), "--anonymous")
    for kept in (model, "Codex 0.177.3", "Skipped 1 unknown line."):
        assert kept in page


@pytest.mark.parametrize(
    ("session", "phrases"),
    [
        (lambda: Rollout().user(), ["Nothing to show yet"]),
        (lambda: Rollout().turn(20_000), ["100%", "provider overhead took the most", "224,800"]),
        (lambda: Rollout(window=None).turn(20_000), ["20,000 tokens are in use", "no window"]),
        (lambda: Rollout().turn(20_000).user().overflow(), ["0% is left after an", "due now"]),
        (lambda: Rollout().turn(20_000).compact_remotely(message("user", "Hi")), ["About "]),
    ],
)
def test_the_sentence_on_top(session, phrases):
    sentence = verdict(session().read()).replace("<b>", "").replace("</b>", "")
    assert [phrase for phrase in phrases if phrase not in sentence] == []
