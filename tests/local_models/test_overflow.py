"""One script that outgrows the server's window: as Codex comes, and after the cure."""

import shlex

import pytest

from support.cli import CTXLEFT
from support.replies import call_tool, say
from support.running import ctxleft, ctxleft_json, recorded_turn
from support.tui import Tui


@pytest.fixture
def window():
    return 12_288


def script():
    """Each result is about 1,100 tokens, and the fixed cost about 6,000."""
    ranges = [f"{start} {start + 199}" for start in range(1_000, 9_000, 1_000)]
    return [*(call_tool("exec_command", {"cmd": f"seq {each}"}) for each in ranges), say()]


def test_under_run_the_real_footer_knows_the_window_before_it_is_full(codex, window):
    ctxleft(codex, "install", "--yes")
    codex.binary = codex.home / "through-ctxleft"
    codex.binary.write_text(f'#!/bin/sh\nexec {shlex.join(CTXLEFT)} run -- "$@"\n')
    codex.binary.chmod(0o700)

    with Tui(codex) as tui:
        tui.take_turn("Count.", script()[0], say())
        tui.wait_for_footer(rf"^[78]\d% left .*not compact in time.*_window = {window}")


def test_after_a_refusal_the_real_footer_shows_none_left_of_the_true_window(codex, backend, window):
    ctxleft(codex, "install", "--yes")
    backend.script(*script())
    with Tui(codex) as tui:
        tui.take_turn("Count.", may_stop_early=True)
        tui.wait_for_footer(r"^0% left(?! \(Codex)")
        footer = tui.footer()

    assert [refusal["n_ctx"] for refusal in backend.refusals] == [window]
    assert backend.unused_replies
    assert f"window {window:,}" in footer
    reading = ctxleft_json(codex, "show")["reading"]
    assert (reading["window"], reading["percent_left"]) == (window, 0)
    assert reading["codex_percent_left"] > 90


def test_after_the_cure_codex_compacts_and_finishes(codex, backend, window):
    ctxleft(codex, "trim", "--apply", "context-window", "--yes")

    recorded_turn(codex, ["-p", "local", "Count."], *script())

    assert not backend.refusals
    assert "compaction" in [request.kind for request, _ in backend.counted]
    shown = ctxleft_json(codex, "show")
    assert shown["warning_codes"] == ["parts_dropped"]
    assert {part["basis"] for part in shown["parts"]} == {"counted", "derived"}
    assert "unexplained" not in [part["category"] for part in shown["parts"]]
