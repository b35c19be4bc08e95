"""Under a compaction limit well before the window's end, the distance to it comes first."""

import os
import re
from pathlib import Path

import msgspec
import pytest

from ctxleft import read_session
from ctxleft.codex.statusline import State
from ctxleft.views.footer import footer

from support.cli import run, run_json
from support.footer import state, text_of
from support.rollouts import Rollout, thread_id

LIMIT = "model_auto_compact_token_limit = 129200"
THRESHOLD = "model_post_turn_compact_threshold_percent = 50"


def configure(text):
    Path(os.environ["CODEX_HOME"], "config.toml").write_text(text)


def footer_of(path):
    return text_of(footer(msgspec.convert(state(), State), read_session(path).reading))


def listed():
    (row,) = run_json("sessions", "--all")["sessions"]
    return row["tokens_until_early_limit"]


@pytest.fixture
def path():
    return Rollout().turn(31_200).turn(90_000).save()


@pytest.mark.parametrize("setting", [LIMIT, THRESHOLD])
def test_every_screen_leads_with_the_distance(path, setting):
    configure(setting)
    for command in ("show", "explain", "timeline"):
        assert (
            run(command, path).stdout.splitlines()[2].startswith("39,200 tokens until compaction")
        )
    assert "working room" not in run("show", path).stdout
    assert run("status", path).stdout == "compacts in 39.2K · limit 129K\n"
    assert footer_of(path) == "compacts in 39.2K · limit 129K"
    assert run("sessions", "--all").stdout.endswith("90,000 39.2K\n")
    page = run("report", path, "-o", "-").stdout
    assert "<title>39,200 tokens until compaction" in page
    assert "Codex compacts in <b>39,200 tokens</b>, at your limit of 129,200" in page
    assert re.findall("<dt>(.*?)</dt>", page)[0] == "Until compaction"


def test_percent_left_keeps_its_meaning(path):
    before = run_json("show", path)["reading"]["percent_left"]
    configure(LIMIT)
    assert run_json("show", path)["reading"]["percent_left"] == before == 74
    assert run("status", path, "--format", "{percent_left}").stdout == "74\n"


@pytest.mark.parametrize("setting", ["", "model_auto_compact_token_limit = 230000"])
def test_a_limit_near_the_windows_end_leaves_the_percentage_first(path, setting):
    configure(setting)
    for command in ("show", "explain"):
        assert run(command, path).stdout.splitlines()[2].startswith("74% left")
    assert footer_of(path).startswith("74% left")
    assert listed() is None


@pytest.mark.parametrize(
    ("used", "said"), [(125_000, "compacts in 4.2K"), (140_000, "compaction due")]
)
def test_near_the_limit_the_distance_is_said_once(used, said):
    path = Rollout().turn(31_200).turn(used).save()
    configure(LIMIT)
    assert run("status", path).stdout.strip() == footer_of(path) == f"{said} · limit 129K"


def test_an_overflow_still_comes_first():
    rollout = Rollout().turn(31_200)
    rollout.user().overflow()
    path = rollout.save()
    configure(LIMIT)
    assert footer_of(path) == "0% left · overflowed"


def test_the_timeline_leads_with_what_is_left_since_a_compaction():
    rollout = Rollout().turn(31_200).turn(125_000)
    rollout.compact_locally(126_000)
    path = rollout.save()
    configure(LIMIT)
    lead = run("timeline", path).stdout.splitlines()[2]
    assert re.fullmatch(r"about \d{2,3},\d{3} tokens until compaction", lead)
    assert run("show", path).stdout.splitlines()[2].startswith(lead)


def test_the_listing_follows_the_config_and_the_file(path):
    assert listed() is None
    configure(LIMIT)
    assert listed() == listed() == 39_200
    configure("model_auto_compact_token_limit = 100000")
    assert listed() == 10_000
    Rollout().turn(31_200).turn(90_000).turn(95_000).save()
    assert listed() == 5_000
    configure("")
    assert listed() is None


def test_a_projects_limit_holds_only_for_its_sessions(tmp_path):
    (tmp_path / ".codex").mkdir()
    (tmp_path / ".codex" / "config.toml").write_text(LIMIT)
    Rollout(thread_id(1)).turn(31_200).turn(90_000).save()
    inside = Rollout(thread_id(2), cwd=str(tmp_path)).turn(31_200).turn(90_000)
    for line in inside.lines:
        if "cwd" in line["payload"]:
            line["payload"]["cwd"] = str(tmp_path)
    inside.save()
    configure(f"[projects.'{tmp_path}']\ntrust_level = 'trusted'")
    rows = run_json("sessions", "--all")["sessions"]
    distances = {row["id"]: row["tokens_until_early_limit"] for row in rows}
    assert distances == {thread_id(1): None, thread_id(2): 39_200}
