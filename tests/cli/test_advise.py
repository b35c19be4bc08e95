import os
import tomllib
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from ctxleft.views.terminal.advise import percent_range

from support.cli import error_of, run, run_json
from support.rollouts import Rollout, thread_id
from support.schema import validate


def save_sessions(count=3, *, step=5_000, days_ago=2, first=1, limits=None, **session):
    """Each has 45 turns, and grows by `step` in each."""
    at = (datetime.now(UTC) - timedelta(days=days_ago)).isoformat()
    for number in range(first, first + count):
        rollout = Rollout(thread_id(number), **session)
        for turn in range(45):
            size = 10_000 + turn * step
            rollout.turn(size, cached=size - step - 5 if turn else 0)
            rollout.lines[-1]["payload"]["rate_limits"] = limits
        for line in rollout.lines:
            line["timestamp"] = at
        rollout.save()


def at_home(name):
    path = Path(os.environ["CODEX_HOME"], name)
    path.parent.mkdir(exist_ok=True)
    return path


def advised(*arguments):
    document = run_json("advise", *arguments)
    validate(document, "AdviseDocument")
    return {each["name"]: each for each in document["advice"]}


def screen(*arguments):
    return " ".join(run("advise", *arguments).stdout.split())


def test_advice_is_ranked_and_says_what_it_assumes_and_costs():
    advice = advised("--example")

    middles = [sum(each["saving"]) for each in advice.values()]
    assert middles == sorted(middles, reverse=True)
    assert advice["poll-less"]["rests_on_model"] and advice["poll-less"]["config"] is None
    assert "`pytest`" in advice["floods"]["agents_md"]
    setting = advice["compact-after-turn"]
    assert not setting["rests_on_model"] and "instead of 1" in setting["costs"]
    assert tomllib.loads(setting["config"]) == {"model_post_turn_compact_threshold_percent": 50}


def test_without_sessions_it_offers_the_example():
    assert "Change nothing: this is too little history" in screen()
    assert "--example" in screen()


def test_two_sessions_are_too_few_and_old_ones_need_since():
    save_sessions(2)
    save_sessions(1, days_ago=40, first=3)

    assert advised() == {}
    assert "compact-after-turn" in advised("--since", "60d")


def test_short_sessions_need_no_change_but_point_to_trim():
    save_sessions(step=50)

    assert "Change nothing: no further change" in screen()
    assert "`ctxleft trim`" in screen()


def test_the_long_context_price_is_advised_against_only_where_it_was_paid():
    save_sessions(window=475_000)
    assert "long-context" not in screen()

    save_sessions(step=9_000, window=475_000)
    assert advised()["long-context"]["config"] == "model_auto_compact_token_limit = 240000"


@pytest.mark.parametrize("limits", [{"plan_type": "pro"}, {"primary": {"used_percent": 4}}])
def test_a_subscriber_is_not_advised_against_a_price_of_the_api(limits):
    sessions = {"step": 9_000, "window": 475_000, "model": "gpt-6-astra"}
    save_sessions(limits={"limit_id": "codex", "plan_type": None}, **sessions)
    with_key = advised()

    save_sessions(limits=limits, **sessions)
    on_plan = advised()

    assert "long-context" in with_key and "long-context" not in on_plan
    assert on_plan["compact-earlier"]["saving"][1] < with_key["compact-earlier"]["saving"][1]


def test_an_unpriced_model_is_named_and_never_advised_on():
    save_sessions(model="llama-local")

    document = run_json("advise")

    assert document["advice"] == [] and document["warning_codes"] == ["model_unpriced"]
    assert "llama-local" in document["warnings"][0]


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("compact-earlier", "model_auto_compact_token_limit = 150000"),
        ("long-context", "model_auto_compact_token_limit = 200000"),
        ("compact-after-turn", "model_post_turn_compact_threshold_percent = 40"),
        ("output-limit", "tool_output_token_limit = 2000"),
        ("script-wait", "features.code_mode.default_exec_yield_time_ms = 5000"),
    ],
)
def test_a_limit_that_the_user_set_is_never_loosened(name, line):
    save_sessions(step=9_000, window=475_000)
    at_home("config.toml").write_text(line)

    verdicts = {each["name"]: each["verdict"] for each in run_json("advise")["passed_over"]}
    run("advise", "--apply", name, "--yes")

    assert verdicts[name] == "already_set"
    assert at_home("config.toml").read_text() == line


def test_a_saving_is_counted_from_the_limits_of_today():
    save_sessions()
    alone = advised()["compact-earlier"]["saving"]
    at_home("config.toml").write_text("model_post_turn_compact_threshold_percent = 50")

    assert alone[1] > 0.02 and "compact-earlier" not in advised()


def verdicts():
    document = run_json("advise")
    validate(document, "AdviseDocument")
    return {each["name"]: each for each in document["advice"] + document["passed_over"]}


def project(path, setting, trust="trusted"):
    (path / ".codex").mkdir(parents=True)
    (path / ".codex" / "config.toml").write_text(setting)
    with at_home("config.toml").open("a") as config:
        config.write(f"[projects.'{path}']\ntrust_level = '{trust}'\n")
    return str(path)


def test_with_no_codex_to_ask_the_newest_session_says_what_it_supports():
    save_sessions(days_ago=3)
    save_sessions(1, first=4, cli_version="0.150.0")

    assert verdicts()["compact-after-turn"]["verdict"] == "needs_newer_codex"
    assert verdicts()["script-wait"]["verdict"] == "little_gain"
    assert "Codex 0.156 brings compact-after-turn (" in screen()
    assert "yours is 0.150.0" in error_of("advise", "--apply", "compact-after-turn", "--yes")

    save_sessions(1, first=5, days_ago=1, cli_version="0.156.0")
    assert "compact-after-turn" in advised()


def test_a_setting_that_could_stop_an_unknown_codex_is_not_written():
    assert "--codex" in error_of("advise", "--apply", "script-wait", "--yes")
    assert not at_home("config.toml").exists()


def test_a_setting_that_codex_ignores_takes_nothing_from_another_saving():
    save_sessions(cli_version="0.147.0")
    alone = advised()["compact-earlier"]["saving"]
    at_home("config.toml").write_text("model_post_turn_compact_threshold_percent = 50")

    assert advised()["compact-earlier"]["saving"] == alone


@pytest.mark.parametrize(
    ("name", "setting"),
    [
        ("compact-earlier", "model_auto_compact_token_limit = 100000"),
        ("compact-earlier", "model_auto_compact_token_limit = 220000"),
        ("compact-after-turn", "model_post_turn_compact_threshold_percent = 30"),
        ("compact-after-turn", "model_post_turn_compact_threshold_percent = 0"),
        ("output-limit", "tool_output_token_limit = 9000"),
        ("script-wait", "features.code_mode.default_exec_yield_time_ms = 5000"),
    ],
)
def test_nothing_is_promised_where_a_project_overrides_it(tmp_path, name, setting):
    save_sessions(cwd=project(tmp_path, setting))
    file = tmp_path / ".codex" / "config.toml"

    assert verdicts()[name]["saving"] == [0, 0]
    assert verdicts()[name]["overridden_by"] == [str(file)]
    assert f"{file} overrides it" in run("advise", "--apply", name, "--dry-run").stderr


def test_each_session_is_replayed_under_its_own_projects_settings(tmp_path):
    limit = "model_auto_compact_token_limit = 250000"
    save_sessions(cwd=project(tmp_path / "untrusted", limit, "untrusted"))
    alone = advised()["compact-earlier"]
    save_sessions(first=4, cwd=project(tmp_path / "trusted", limit))

    assert alone["overridden_by"] == []
    halved = [share / 2 for share in alone["saving"]]
    assert verdicts()["compact-earlier"]["saving"] == pytest.approx(halved, abs=1e-4)


def test_a_saving_is_counted_from_the_projects_other_limits(tmp_path):
    save_sessions(cwd=project(tmp_path, "model_post_turn_compact_threshold_percent = 30"))

    assert verdicts()["compact-earlier"]["saving"] == [0, 0]


def test_apply_names_a_trusted_project_that_has_no_session_yet(tmp_path):
    project(tmp_path, "tool_output_token_limit = 9000")

    assert "overrides it" in run("advise", "--apply", "output-limit", "--yes").stderr


def test_a_damaged_project_config_is_named_once(tmp_path):
    save_sessions(cwd=project(tmp_path, "not toml"))

    assert run_json("advise")["warning_codes"] == ["config_unreadable"]


def test_sessions_that_a_change_never_reached_are_not_compared(tmp_path):
    cwd = project(tmp_path, "model_auto_compact_token_limit = 250000")
    save_sessions(2, days_ago=20)
    save_sessions(2, days_ago=20, first=3, cwd=cwd)
    run("advise", "--apply", "compact-earlier", "--yes")
    save_sessions(1, days_ago=0, first=5, cwd=cwd)

    assert "2 before and 0 after" in screen()


def test_an_instruction_that_agents_md_has_is_not_given_again():
    save_sessions()
    at_home("AGENTS.md").write_text(advised("--example")["poll-less"]["agents_md"])

    assert "Already in place: poll-less." in screen()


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


def test_later_runs_compare_the_sessions_before_and_after():
    save_sessions(5, days_ago=20)
    run("advise", "--apply", "compact-earlier", "--yes")
    save_sessions(4, step=1_000, days_ago=0, first=6)
    assert "Too few sessions to tell: 5 before and 4 after" in screen()

    save_sessions(1, step=1_000, days_ago=0, first=10)
    [compared] = run_json("advise", "--since", "1d")["applied"]
    assert compared["enough_history"]
    assert compared["after"]["cost_per_step_usd"] < compared["before"]["cost_per_step_usd"] / 2
    assert "has moved by -7" in screen()

    at_home("config.toml").write_text("")
    assert "your config has changed since" in screen()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--apply", "faster"], "choose from script-wait"),
        (["--apply", ""], "no change is named ''"),
        (["--apply", "poll-less"], "never edits"),
        (["--undo", "compact-earlier"], "no change named compact-earlier was applied"),
        (["--since", "last week"], "last week"),
        (["--apply", "output-limit", "--undo", "output-limit"], "not both"),
        (["--apply", "output-limit", "--example"], "--example"),
        (["--yes"], "--apply NAME"),
    ],
)
def test_bad_input_gets_one_line(arguments, cause):
    assert cause in error_of("advise", *arguments)
    assert not at_home("config.toml").exists()


@pytest.mark.parametrize(
    ("saving", "said"), [((-0.003, 0.11), "just under 0 to 11%"), ((0.003, 0.11), "0 to 11%")]
)
def test_a_small_loss_is_not_rounded_away(saving, said):
    assert percent_range(saving) == said
