"""When Codex will compact."""

import json
import os

import pytest

from ctxleft.codex.config import config_files, config_path

from support.cli import run
from support.rollouts import Rollout, message, words

LIMIT = 244_800


def configure(text, path=None):
    path = path or config_path()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def turns(*totals, **meta):
    rollout = Rollout(**meta)
    for total in totals:
        rollout.turn(total)
    return rollout


def long_turn(model="gpt-5.5"):
    """80,000 tokens of reasoning, whose text the file lacks."""
    return Rollout(model=model).user().think("").say().report(160_000, 80_005, 80_000)


def test_codex_compacts_at_nine_tenths_of_the_raw_window():
    reading = turns(20_000, 100_000).read().reading

    assert (reading.compacts_at, reading.tokens_until_compaction) == (LIMIT, LIMIT - 100_000)


def test_a_short_message_after_a_long_turn_compacts_with_a_third_left():
    rollout = long_turn().turn(170_000, "Thanks")

    reading = rollout.read().reading

    assert reading.codex_percent_left == 36
    assert reading.tokens_until_compaction == 0
    screen = run("show", rollout.save()).stdout
    assert "due now" in screen
    assert "still counts old reasoning" in screen


def test_this_turns_reasoning_is_not_counted_twice():
    assert long_turn().read().reading.tokens_until_compaction == LIMIT - 240_005


@pytest.mark.parametrize(
    ("info", "until"), [({"last_usage_includes_reasoning": True}, 4_700), ({}, 0)]
)
def test_kept_reasoning_is_added_again_unless_the_file_says_otherwise(info, until):
    rollout = long_turn("gpt-5.6-sol").turn(240_100, **info)

    assert rollout.read().reading.tokens_until_compaction == until


def test_pending_items_count_as_codex_sizes_them():
    rollout = Rollout().user().call("cat log").report(99_980, 20).result(words(8_000))

    until = rollout.read().reading.tokens_until_compaction

    assert until == pytest.approx(LIMIT - 100_000 - len(words(8_000)) / 4, abs=30)


@pytest.mark.parametrize(("version", "tokens"), [("0.155.0", 4_000), ("0.156.0", 2_000)])
def test_older_versions_count_a_pending_items_escapes(version, tokens):
    rollout = Rollout(cli_version=version).user().call("cat").report(99_980, 20).result('"' * 8_000)

    until = rollout.read().reading.tokens_until_compaction

    assert until == pytest.approx(LIMIT - 100_000 - tokens, abs=30)


@pytest.mark.parametrize(("version", "is_due"), [("0.154.0", True), ("0.177.3", False)])
def test_a_steer_made_older_versions_add_the_reasoning_on_any_model(version, is_due):
    rollout = Rollout(model="gpt-6-astra", cli_version=version).user().think("").say()
    rollout.report(120_000, 80_005, 80_000).user("Mind the tests")

    assert (rollout.read().reading.tokens_until_compaction == 0) is is_due


@pytest.mark.parametrize(
    ("version", "config", "limit"),
    [("0.177.3", "", 70_000), ("0.170.0", "", LIMIT), ("0.177.3", 'model_provider = "x"', LIMIT)],
)
def test_a_cached_catalogue_holds_for_its_version_and_provider(version, config, limit):
    models = [{"slug": "gpt-5"}, {"slug": "gpt-5.5", "auto_compact_token_limit": 70_000}]
    cache = config_path().with_name("models_cache.json")
    configure(json.dumps({"client_version": version, "models": models}), cache)
    configure(config)

    assert turns(20_000).read().reading.compacts_at == limit
    assert cache in config_files(None)


def test_a_missing_catalogue_is_named_and_watched():
    configure('model_catalog_json = "mine.json"')

    assert "mine.json" in turns(20_000).read().warnings[0]
    assert config_path().with_name("mine.json") in config_files(None)


def test_a_compaction_forgets_earlier_reasoning():
    rollout = long_turn().turn(170_000).compact_remotely(message("user", "Hi")).turn(30_000)

    assert rollout.read().reading.tokens_until_compaction == LIMIT - 30_000


@pytest.mark.parametrize(
    ("config", "limit"),
    [
        ("model_auto_compact_token_limit = 100000", 100_000),
        ("model_auto_compact_token_limit = 900000", LIMIT),
        ('profile = "a"\n[profiles.a]\nmodel_auto_compact_token_limit = 90000', 90_000),
        (
            "model_auto_compact_token_limit = 100000\n"
            'model_auto_compact_token_limit_scope = "body_after_prefix"',
            119_995,
        ),
        ("model_post_turn_compact_threshold_percent = 50", 129_200),
        ("model_post_turn_compact_threshold_percent = 99", LIMIT),
    ],
)
def test_the_configured_limit(config, limit):
    configure(config)

    reading = turns(20_000, 50_000).read().reading

    assert (reading.compacts_at, reading.tokens_until_compaction) == (limit, limit - 50_000)


@pytest.mark.parametrize(("trust", "limit"), [("trusted", 70_000), ("untrusted", LIMIT)])
def test_a_projects_limit_holds_if_it_is_trusted(tmp_path, trust, limit):
    configure(f'[projects.{json.dumps(str(tmp_path))}]\ntrust_level = "{trust}"')
    configure("model_auto_compact_token_limit = 70000", tmp_path / ".codex" / "config.toml")

    assert turns(20_000, cwd=str(tmp_path)).read().reading.compacts_at == limit


def test_a_worktree_has_its_repositorys_trust(tmp_path):
    main, tree = tmp_path / "main", tmp_path / "tree"
    configure(f'[projects.{json.dumps(str(main))}]\ntrust_level = "trusted"')
    configure("model_auto_compact_token_limit = 70000", tree / ".codex" / "config.toml")
    configure(f"gitdir: {main}/.git/worktrees/tree\n", tree / ".git")

    assert turns(20_000, cwd=str(tree)).read().reading.compacts_at == 70_000


@pytest.mark.skipif(os.name == "nt", reason="needs symlinks")
def test_a_directory_that_became_a_loop_of_links_still_reads(tmp_path):
    (loop := tmp_path / "loop").symlink_to(loop)

    assert turns(20_000, cwd=str(loop)).read().reading.compacts_at == LIMIT


@pytest.mark.parametrize("config", ["model = ", 'model_auto_compact_token_limit = "lots"'])
def test_a_broken_config_gives_the_default_and_a_warning(config):
    configure(config)

    snapshot = turns(20_000).read()

    assert snapshot.reading.compacts_at == LIMIT
    assert "default limit" in snapshot.warnings[0]


@pytest.mark.parametrize(
    "totals",
    [
        (20_000, 30_000),
        (50_000, 40_000, 30_000),
        (20_000, 200_000, 20_010),
        (20_000, 21_000, 35_000),
    ],
    ids=["too few turns", "no growth", "too uneven", "too wide"],
)
def test_there_is_no_range_without_a_pace(totals):
    rollout = turns(*totals)

    assert rollout.read().reading.turns_until_compaction is None
    assert "turns" not in run("show", rollout.save()).stdout


def test_the_range_holds_the_pace_and_widens_when_it_is_uneven():
    steady = turns(*range(20_000, 120_001, 10_000))
    uneven = turns(20_000, 22_000, 50_000, 51_000, 52_000, 80_000, 81_000, 90_000, 119_000, 120_000)

    fewest, most = steady.read().reading.turns_until_compaction
    wider = uneven.read().reading.turns_until_compaction

    assert 10 <= fewest <= (LIMIT - 120_000) / 10_000 <= most <= 18
    assert wider[0] < fewest < most < wider[1]
