"""`advise --apply`, and what `advise` says of a change afterwards."""

import tomllib
from datetime import UTC, datetime

import pytest

from ctxleft.cli.changes import write_all
from ctxleft.setup.change import ConfigFile
from ctxleft.setup.holding import plan_holding
from ctxleft.setup.install import save_receipt
from ctxleft.store.holds import Ending, Hold, note_hold

from support.accounts import Subscriber
from support.advising import (
    at_home,
    project,
    save_sessions,
    save_waiting,
    screen,
    verdicts,
)
from support.cli import error_of, run, run_json
from support.rollouts import thread_id, words


def test_holds_are_counted_and_polls_compared_by_the_minute():
    save_waiting()
    at_home("config.toml").write_text("")
    planned, receipt = plan_holding(ConfigFile.read())
    write_all(planned, lambda: save_receipt(at_home("config.toml"), receipt))
    assert verdicts()["hold-polls"]["verdict"] == "already_set"

    now = datetime.now(UTC)
    save_waiting(1, first=4, start=now, seconds=40)
    assert "It has held nothing, though the model repeated 4 polls" in screen()
    assert "but hold-polls had no effect" in screen() and "Change nothing" not in screen()

    for number in (4, 4, 4, 99):  # The last is of another Codex home.
        note_hold(Hold(now.timestamp() + 50, 30, Ending.TIME_UP, thread_id(number)))
    [compared] = run_json("advise")["applied"]
    assert (compared["times_acted"], compared["held_seconds"]) == (3, 90)
    assert "Polls per minute of waiting: 12.0 before, 1.5 since." in screen()


def test_a_setting_that_could_stop_an_unknown_codex_is_not_written():
    assert "--codex" in error_of("advise", "--apply", "script-wait", "--yes")
    assert not at_home("config.toml").exists()


def test_apply_names_a_trusted_project_that_has_no_session_yet(tmp_path):
    project(tmp_path, "tool_output_token_limit = 9000")

    assert "overrides it" in run("advise", "--apply", "output-limit", "--yes").stderr


def test_sessions_that_a_change_never_reached_are_not_compared(tmp_path):
    cwd = project(tmp_path, "model_auto_compact_token_limit = 250000")
    save_sessions(2, days_ago=20)
    save_sessions(2, days_ago=20, first=3, cwd=cwd)
    run("advise", "--apply", "compact-earlier", "--yes")
    save_sessions(1, days_ago=0, first=5, cwd=cwd)

    [compared] = run_json("advise")["applied"]
    assert (compared["before"]["sessions"], compared["after"]["sessions"]) == (2, 0)


def test_apply_and_undo_leave_the_config_as_it_was():
    save_sessions()
    config, original = at_home("config.toml"), "# Mine\n[features]\ncode_mode = true\n"
    config.write_text(original)

    assert "instead of 0" in run("advise", "--apply", "compact-earlier", "--dry-run").stderr
    assert "--yes" in run("advise", "--apply", "compact-earlier", status=2).stderr
    assert config.read_text() == original
    run("advise", "--apply", "compact-earlier", "--yes")
    run("advise", "--apply", "script-wait", "--yes")
    assert tomllib.loads(config.read_text()) == {
        "model_auto_compact_token_limit": 160_000,
        "features": {"code_mode": {"enabled": True, "default_exec_yield_time_ms": 120_000}},
    }
    run("advise", "--undo", "compact-earlier", "--yes")
    run("advise", "--undo", "script-wait", "--yes")

    assert config.read_text() == original
    assert run_json("advise")["applied"] == []


def save_later(count, *, compacts, first=6, model="gpt-5.5"):
    """Each passes 160,000 tokens, and then compacts or goes on to 239,000."""
    for number in range(first, first + count):
        session = Subscriber(number, datetime.now(UTC), model=model)
        session.turn(100_000).turn(165_000, cached=100_000)
        if compacts:
            session.compact().turn(20_000)
        else:
            session.turn(239_000)
        session.save()


def test_costs_are_compared_once_a_setting_has_taken_effect():
    save_sessions(5, days_ago=20)
    run("advise", "--apply", "compact-earlier", "--yes")
    assert "no session here has called for it" in screen()
    assert run_json("advise", "--until", "1d")["applied"] == []

    save_later(4, compacts=True)
    assert "It took effect: sessions kept to it 4 of 4 times" in screen()
    assert "5 before and 4 after" in screen()

    save_later(1, compacts=True, first=10)
    [compared] = run_json("advise", "--since", "1d")["applied"]
    before, after = (compared[side]["cost_per_step_usd"] for side in ("before", "after"))
    assert compared["cost_change"] == pytest.approx(after / before - 1, abs=1e-4)
    assert f"now costs {compared['cost_change']:.0%} more" in screen()

    at_home("config.toml").write_text("")
    assert "Your config has changed since" in screen()


@pytest.mark.parametrize(
    ("later", "said"),
    [
        ({"compacts": False}, "0 of 5 times. Later sessions still reached 238,995"),
        ({"compacts": True, "model": "gpt-5.6-sol"}, "Your models have changed since"),
    ],
)
def test_costs_are_not_compared_without_an_effect_or_across_models(later, said):
    save_sessions(5, days_ago=20)
    run("advise", "--apply", "compact-earlier", "--yes")
    save_later(5, **later)

    [compared] = run_json("advise")["applied"]

    assert compared["enough_history"] and compared["cost_change"] is None
    assert said in screen() and "now costs" not in screen()


@pytest.mark.parametrize("acts", [True, False])
def test_each_setting_is_checked_by_what_it_should_have_done(acts):
    save_sessions(1)
    at_home("config.toml").write_text("[features]\ncode_mode = true\n")
    for name in ("compact-after-turn", "output-limit", "script-wait"):
        run("advise", "--apply", name, "--yes")
    session, tokens = Subscriber(2, datetime.now(UTC)).user(), 4_500 if acts else 9_500
    session.call("make").report(140_000).result(words(tokens))
    session.script("await slow()").report(140_050 + tokens)
    session.at(2.1 if acts else 0.5).printed(header="Script running with cell ID 1\nOutput:\n")
    session.call({"cell_id": "1"}, "wait").report(140_100 + tokens).printed("Done")
    session.say().report(140_150 + tokens)
    (session.compact().turn(20_000) if acts else session.turn(151_000)).save()

    assert [each["took_effect"] for each in run_json("advise")["applied"]] == [acts] * 3
