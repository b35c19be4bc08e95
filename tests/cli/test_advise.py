import tomllib
from datetime import UTC, datetime, timedelta

import pytest

import ctxleft
from ctxleft.costs.period import Period
from ctxleft.costs.rates import Rates
from ctxleft.costs.selection import Selection
from ctxleft.index.index import Index
from ctxleft.index.locate import EXAMPLE
from ctxleft.queries.advice import example_advice, first_change
from ctxleft.views.terminal.advise import percent_range

from support.accounts import Subscriber
from support.advising import (
    advised,
    at_home,
    project,
    save_sessions,
    save_waiting,
    screen,
    verdicts,
)
from support.cli import error_of, run, run_json
from support.rollouts import Rollout, thread_id, words


def test_the_plan_leads_and_its_savings_add_up():
    document = run_json("advise", "--example")
    plan = [each for each in document["advice"] if not each["is_trade"]]

    assert len(plan) > 1 and document["advice"][: len(plan)] == plan
    assert plan[0]["added_saving"] == plan[0]["saving"]
    assert sum(sum(each["added_saving"]) for each in plan) == pytest.approx(
        sum(document["plan_saving"]), abs=1e-3
    )
    assert [each["rests_on_model"] for each in plan] == [False, True]
    assert "`pytest`" in plan[1]["agents_md"]
    assert "Add to the AGENTS.md of shop: - `pytest`" in screen("--example")


def test_what_adds_compactions_is_a_trade_and_is_counted_after_the_one_before():
    save_sessions()
    document, found = run_json("advise"), verdicts()

    [first], second = document["advice"], found["compact-after-turn"]
    assert document["plan_saving"] is None and first["is_trade"]
    assert tomllib.loads(first["config"]) == {"model_auto_compact_token_limit": 160_000}
    assert "3 compactions instead of 0" in first["costs"]
    assert second["saving"][1] > 0.1 and second["added_saving"][1] < second["saving"][1] / 2
    assert "Trades, which can lose details of the task: 1." in screen()
    assert first["command"] in screen() and "Assumes" not in screen()
    assert "Assumes" in screen("--all") and "compact-after-turn (" in screen("--all")


def test_holding_takes_the_place_of_asking_where_codex_can_hold():
    save_waiting()
    assert list(advised()) == ["hold-polls"] and verdicts()["poll-less"]["verdict"] == "replaced"
    assert "longer. ctxleft advise --apply hold-polls" in screen()

    at_home("config.toml").write_text('history.persistence = "none"')
    assert list(advised()) == ["poll-less"]

    at_home("config.toml").write_text("")
    save_waiting(cli_version="0.170.0")
    assert list(advised()) == ["poll-less"]
    assert verdicts()["hold-polls"]["verdict"] == "needs_newer_codex"


@pytest.mark.parametrize("setting", ['history.persistence = "none"', "features.hooks = false"])
def test_holding_saves_nothing_in_a_project_that_prevents_it(tmp_path, setting):
    save_waiting(cwd=project(tmp_path, setting))
    assert list(advised()) == ["poll-less"]

    save_waiting(first=4)
    mixed = verdicts()["hold-polls"]
    assert mixed["overridden_by"] == [str(tmp_path / ".codex" / "config.toml")]
    (tmp_path / ".codex" / "config.toml").write_text("")
    halved = [share / 2 for share in verdicts()["hold-polls"]["saving"]]
    assert mixed["saving"] == pytest.approx(halved, abs=1e-4)


def test_the_first_change_of_a_period_is_the_plans_and_never_a_trade():
    save_sessions()
    index, rates = Index(), Rates.load()

    first = first_change(Period.of_session(index, EXAMPLE), rates)

    assert first == example_advice(index, rates).advice[0]
    assert first_change(Period.of(index, Selection()), rates) is None


def test_a_selection_takes_only_its_own_requests(tmp_path, monkeypatch):
    save_sessions(days_ago=9)
    save_sessions(1, first=4, cwd=str(tmp_path))
    moved = Subscriber(5, start=datetime.now(UTC) - timedelta(days=6), cwd=str(tmp_path))
    moved.asks(0).asks(2 * 24 * 60).user().line("turn_context", {"cwd": "/home/dev/shop"})
    moved.say().report(10_000).save()
    monkeypatch.chdir(tmp_path)

    assert run_json("advise", "--here")["requests"] == 45 + 2
    assert run_json("advise", "--project", "shop")["requests"] == 3 * 45 + 1
    assert run_json("advise", "--here", "--until", "5d")["requests"] == 1
    assert ctxleft.advise(directory=tmp_path, until="5d").requests == 1
    assert "No project is named nope" in run("advise", "--project", "nope").stderr


def test_points_are_those_that_the_selected_sessions_used():
    """Each request takes half a point, after 10 that went elsewhere."""
    start = datetime.now(UTC) - timedelta(days=1)
    for number in range(4):
        session = Subscriber(number + 1, start, cwd=f"/home/dev/{'shop' if number else 'blog'}")
        for turn in range(40):
            made = 40 * number + turn
            session.at(made).turn(size := 20_000 + 5_000 * turn, cached=size - 5_005)
            session.reads(10 + made / 2)
        session.save()

    document = run_json("advise", "--project", "shop")

    assert document["used_points"] == pytest.approx(60, abs=1)
    first, used = document["advice"][0], document["used_points"]
    assert first["added_points"] == pytest.approx([used * s for s in first["saving"]], abs=0.02)
    assert "points)" in screen()
    save_sessions(first=5, cwd="/home/dev/keyed")
    assert run_json("advise", "--project", "keyed")["advice"][0]["added_points"] is None


def test_a_line_goes_to_the_project_that_flooded_or_else_to_all():
    start = datetime.now(UTC) - timedelta(days=1)
    for number, name in enumerate(["shop", "shop", "blog"], 1):
        session, size = Subscriber(number, start, cwd=f"/home/dev/{name}").user(), 10_000
        for command in ["make", "pytest" if name == "shop" else "make"] * 17:
            session.call(command).report(size, cached=max(0, size - 3_100)).result(words(3_000))
            size += 3_050
        session.save()

    lines = advised()["floods"]["agents_lines"]

    projects = {line["text"].split("`")[1]: line["project"] for line in lines}
    assert projects == {"make": None, "pytest": "/home/dev/shop"}


def test_without_sessions_it_offers_the_example():
    assert "Advice needs at least 3 sessions and 100 requests" in screen()
    assert "--example" in screen()


def test_two_sessions_are_too_few_and_old_ones_need_since():
    save_sessions(2)
    save_sessions(1, days_ago=40, first=3)

    assert advised() == {}
    assert "compact-earlier" in advised("--since", "60d")


def test_short_sessions_need_no_change_but_point_to_trim():
    save_sessions(step=50)

    assert "Change nothing: no further change" in screen()
    assert "`ctxleft trim`" in screen()


def test_the_long_context_price_is_advised_against_only_where_it_was_paid():
    save_sessions(window=475_000)
    assert "long-context" not in verdicts()

    save_sessions(step=9_000, window=475_000)
    assert verdicts()["long-context"]["config"] == "model_auto_compact_token_limit = 240000"


@pytest.mark.parametrize("limits", [{"plan_type": "pro"}, {"primary": {"used_percent": 4}}])
def test_a_subscriber_is_not_advised_against_a_price_of_the_api(limits):
    sessions = {"step": 9_000, "window": 475_000, "model": "gpt-6-astra"}
    save_sessions(limits={"limit_id": "codex", "plan_type": None}, **sessions)
    with_key = verdicts()

    save_sessions(limits=limits, **sessions)
    on_plan = verdicts()

    assert "long-context" in with_key and "long-context" not in on_plan
    assert on_plan["compact-earlier"]["saving"][1] < with_key["compact-earlier"]["saving"][1]


def test_an_unpriced_model_is_named_and_never_advised_on():
    save_sessions(model="llama-local")

    document = run_json("advise")

    assert document["advice"] == [] and document["warning_codes"] == ["model_unpriced"]
    assert "llama-local" in document["warnings"][0]


def test_a_request_without_an_input_count_changes_no_advice():
    def plan(uncounted):
        save_sessions()
        rollout = Rollout(thread_id(9)).turn(150_000)
        if uncounted:
            rollout.user().say().report(0, 4_000)
        for line in rollout.turn(150_100, cached=150_000).lines:
            line["timestamp"] = (datetime.now(UTC) - timedelta(days=1)).isoformat()
        rollout.save()
        document = run_json("advise")
        return document["cost_usd"], [each["saving"] for each in document["advice"]]

    cost, savings = plan(uncounted=True)
    assert cost == round(run_json("usage")["totals"]["cost_usd"], 4)
    assert savings and (cost, savings) == plan(uncounted=False)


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
    alone = verdicts()["compact-earlier"]["saving"]
    at_home("config.toml").write_text("model_post_turn_compact_threshold_percent = 50")

    assert alone[1] > 0.02 and "compact-earlier" not in advised()


def test_with_no_codex_to_ask_the_newest_session_says_what_it_supports():
    save_sessions(days_ago=3)
    save_sessions(1, first=4, cli_version="0.150.0")

    assert verdicts()["compact-after-turn"]["verdict"] == "needs_newer_codex"
    assert verdicts()["script-wait"]["verdict"] == "little_gain"
    assert "Codex 0.156 brings compact-after-turn (" in screen("--all")
    assert "yours is 0.150.0" in error_of("advise", "--apply", "compact-after-turn", "--yes")

    save_sessions(1, first=5, days_ago=1, cli_version="0.156.0")
    assert verdicts()["compact-after-turn"]["verdict"] != "needs_newer_codex"


def test_a_setting_that_codex_ignores_takes_nothing_from_another_saving():
    save_sessions(cli_version="0.147.0")
    alone = verdicts()["compact-earlier"]["saving"]
    at_home("config.toml").write_text("model_post_turn_compact_threshold_percent = 50")

    assert verdicts()["compact-earlier"]["saving"] == alone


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
    alone = verdicts()["compact-earlier"]
    save_sessions(first=4, cwd=project(tmp_path / "trusted", limit))

    assert alone["overridden_by"] == []
    halved = [share / 2 for share in alone["saving"]]
    assert verdicts()["compact-earlier"]["saving"] == pytest.approx(halved, abs=1e-4)


@pytest.mark.parametrize(
    "setting", ["model_post_turn_compact_threshold_percent = 30", "model_context_window = 128000"]
)
def test_a_saving_is_counted_from_the_projects_other_limits(tmp_path, setting):
    save_sessions(cwd=project(tmp_path, setting))

    assert verdicts()["compact-earlier"]["saving"] == [0, 0]


def test_a_damaged_project_config_is_named_once(tmp_path):
    save_sessions(cwd=project(tmp_path, "not toml"))

    assert run_json("advise")["warning_codes"] == ["config_unreadable"]


def test_an_instruction_that_agents_md_has_is_not_given_again():
    save_sessions()
    at_home("AGENTS.md").write_text(verdicts("--example")["poll-less"]["agents_md"])

    assert "Already in place: poll-less." in screen("--all")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--apply", "faster"], "choose from hold-polls, script-wait"),
        (["--apply", ""], "no change is named ''"),
        (["--apply", "poll-less"], "never edits"),
        (["--undo", "compact-earlier"], "no change named compact-earlier was applied"),
        (["--since", "last week"], "last week"),
        (["--apply", "output-limit", "--undo", "output-limit"], "not both"),
        (["--apply", "output-limit", "--example"], "--example"),
        (["--example", "--here"], "no period or filter"),
        (["--since", "2d", "--until", "3d"], "--since must be before --until"),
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
