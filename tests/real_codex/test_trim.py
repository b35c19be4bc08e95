"""Advice from real Codex, applied to a real config."""

import json
import re
from datetime import UTC, datetime

import pytest
import tomlkit

from ctxleft.store.files import data_directory

from support.cli import run
from support.mcp_servers import memory_server, real_servers, server_with_tools
from support.probing import enter
from support.replies import call_tool, say
from support.rollouts import Rollout, words
from support.running import ctxleft, ctxleft_json
from support.schema import validate

UNKNOWN_MODEL = "some-local-model"


def fixed_tokens(codex):
    probe = ctxleft_json(codex, "probe")
    validate(probe, "ProbeDocument")
    return probe["fixed_tokens"]


def advice(codex):
    return {a["name"]: a for a in ctxleft_json(codex, "trim")["advice"]}


def add_skill(folder, name, description="Does one thing."):
    (folder / name).mkdir(parents=True)
    text = f"---\nname: {name}\ndescription: {description}\n---\nSteps.\n"
    (folder / name / "SKILL.md").write_text(text)


def long_skills(codex):
    codex.configure(features={"omit_skill_descriptions": False})
    add_skill(codex.codex_home / "skills", "wordy", words(180))


def quiet_skills(codex):
    for number in range(20):
        add_skill(codex.codex_home / "skills", f"chore-{number}")
    for number in range(5):
        rollout = Rollout(f"01a00000-0000-7000-8000-{number:012}").turn(20_000)
        path = codex.codex_home / "sessions" / f"rollout-{rollout.id}.jsonl"
        path.parent.mkdir(exist_ok=True)
        for line in rollout.call("cat skills/chore-0/SKILL.md").lines:
            line["timestamp"] = datetime.now(UTC).isoformat()
        path.write_bytes(rollout.bytes())


def loaded_server(codex):
    codex.configure(model=UNKNOWN_MODEL, mcp_servers={"memory": memory_server(codex)})


def memories(codex):
    codex.configure(features={"memories": True})
    (codex.codex_home / "memories").mkdir()
    (codex.codex_home / "memories" / "memory_summary.md").write_text("v1\nLikes small commits.")


def plugin(codex):
    root = codex.codex_home / "plugins/cache/shop/chores/local"
    (root / ".codex-plugin").mkdir(parents=True)
    (root / ".codex-plugin/plugin.json").write_text(json.dumps({"name": "chores"}))
    for number in range(12):
        add_skill(root / "skills", f"chore-{number}")
    codex.configure(plugins={"chores@shop": {"enabled": True}})


def classic(codex):
    codex.configure(model="gpt-5.5")


@pytest.mark.parametrize(
    ("name", "set_up"),
    [
        ("web-search", None),
        ("sub-agents", None),
        ("bundled-skills", classic),
        ("skill-list", classic),
        ("memories", memories),
        ("mcp:memory", loaded_server),
        ("plugin:chores@shop", plugin),
        ("skill:wordy", long_skills),
        ("quiet-skills", quiet_skills),
    ],
)
def test_applying_advice_saves_what_it_promised(codex, name, set_up):
    if set_up:
        set_up(codex)
    before = codex.config_path.read_bytes()
    listing = ctxleft_json(codex, "trim")
    validate(listing, "TrimDocument")
    (promise,) = [a["saving_tokens"] for a in listing["advice"] if a["name"] == name]
    assert "Measured again" in ctxleft(codex, "trim", "--apply", name, "--yes").stdout
    assert listing["fixed_tokens"] - fixed_tokens(codex) == pytest.approx(promise, rel=0.02)
    assert not codex.backend.scripted_requests
    ctxleft(codex, "trim", "--undo", name, "--yes")
    assert codex.config_path.read_bytes() == before


def test_a_rough_estimate_is_marked_and_comes_after_what_was_counted(codex):
    classic(codex)
    rows = re.findall(r"^ *[\d,]+  (\S+)(   rough estimate)?$", ctxleft(codex, "trim").stdout, re.M)
    is_rough = [bool(mark) for _, mark in rows]
    assert dict(rows)["web-search"]
    assert is_rough == sorted(is_rough) and not is_rough[0]


def test_deferred_servers_are_not_worth_advising_and_nothing_is_changed(codex):
    codex.configure(mcp_servers=real_servers(codex))
    before = codex.config_path.read_bytes()
    screen = ctxleft(codex, "trim").stdout
    assert "mcp:memory" in screen.partition("Saves under 100 tokens")[2]
    assert "mcp_servers" not in screen and "permissions" not in screen
    assert "Too little history" in screen and "unused" not in screen
    assert codex.config_path.read_bytes() == before


def test_a_server_that_a_real_session_called_is_shown_in_use(codex):
    codex.configure(model=UNKNOWN_MODEL, mcp_servers={"notes": server_with_tools(20)})
    codex.exec("Look it up", call_tool("tool_0", {}, namespace="mcp__notes"), say("Done"))
    *others, last = advice(codex).values()
    assert (last["name"], last["use"]["calls"]) == ("mcp:notes", 1)
    assert last["saving_tokens"] > min(each["saving_tokens"] for each in others)


def test_a_skill_is_turned_off_in_the_layer_that_works(codex):
    long_skills(codex)
    (codex.project / ".codex").mkdir()
    rule = '[[skills.config]]\nname = "wordy"\nenabled = false\n'
    (codex.project / ".codex/config.toml").write_text(rule)
    listing = ctxleft_json(codex, "trim")
    (row,) = [a for a in listing["advice"] if a["name"] == "skill:wordy"]
    assert listing["config_path"] == str(codex.config_path)
    with codex.config_path.open("a") as config:
        config.write(f"\n{row['toml']}\n")
    assert listing["fixed_tokens"] - fixed_tokens(codex) == row["saving_tokens"]


def test_it_says_so_when_a_project_overrides_the_change(codex):
    (codex.project / ".codex").mkdir()
    (codex.project / ".codex/config.toml").write_text('web_search = "cached"\n')
    assert "It saved only" in ctxleft(codex, "trim", "--apply", "web-search", "--yes").stdout


def test_a_profiles_server_is_listed_and_turned_off_in_the_profile(codex):
    codex.configure(model=UNKNOWN_MODEL)
    profile = codex.codex_home / "work.config.toml"
    profile.write_text(tomlkit.dumps({"mcp_servers": {"notes": server_with_tools(20)}}))
    before = codex.config_path.read_bytes()
    listing = ctxleft_json(codex, "trim", "-p", "work")
    assert "mcp:notes" in [each["name"] for each in listing["advice"]]
    assert listing["config_path"] == str(profile)
    applied = ctxleft(codex, "trim", "-p", "work", "--apply", "mcp:notes", "--yes")
    assert "Measured again" in applied.stdout
    assert codex.config_path.read_bytes() == before


def test_a_projects_server_is_not_half_defined_in_the_users_config(codex, monkeypatch):
    (codex.project / ".codex").mkdir()
    servers = tomlkit.dumps({"mcp_servers": {"notes": server_with_tools(20)}})
    (codex.project / ".codex/config.toml").write_text(servers)
    before = codex.config_path.read_bytes()
    enter(codex, monkeypatch)
    assert "is not defined in" in run("trim", "--apply", "mcp:notes", "--yes", status=2).stderr
    assert codex.config_path.read_bytes() == before


def test_several_changes_all_take_effect_and_are_measured_together(codex):
    long_skills(codex)
    add_skill(codex.codex_home / "skills", "wordier", words(180))
    codex.configure(model=UNKNOWN_MODEL, mcp_servers={"my.notes": server_with_tools(20)})
    before, cost = codex.config_path.read_bytes(), fixed_tokens(codex)
    names = ["skill:wordy", "skill:wordier", "mcp:my.notes"]
    applied = ctxleft(codex, "trim", *(f"--apply={name}" for name in names), "--yes")
    saved = cost - fixed_tokens(codex)
    assert f"Together they should save {saved:,} tokens" in applied.stderr
    assert f"together they save {saved:,} tokens" in applied.stdout
    assert len(tomlkit.parse(codex.config_path.read_text())["skills"]["config"]) == 2
    for name in names:
        ctxleft(codex, "trim", "--undo", name, "--yes")
    assert codex.config_path.read_bytes() == before


@pytest.mark.parametrize("set_up", [None, classic])
def test_deferring_is_advised_where_it_saves_as_much_as_removing(codex, set_up):
    if set_up:
        set_up(codex)
    servers = real_servers(codex)
    servers["filesystem"]["omit_tools_from"] = ["code_mode", "deferred"]
    codex.configure(mcp_servers=servers)
    listed = advice(codex)
    assert "mcp:filesystem" not in listed and listed["defer:filesystem"]["saving_tokens"] > 1000
    applied = ctxleft(codex, "trim", "--apply", "defer:filesystem", "--yes")
    assert "Measured again" in applied.stdout
    probed = ctxleft_json(codex, "probe")["servers"]
    assert {server["state"] for server in probed} == {"deferred"}


def test_a_large_agents_md_is_shown_by_section_and_not_stored(codex, monkeypatch):
    codex.configure(project_root_markers=[".top"])
    (codex.project / ".top").touch()
    (codex.project / "web/.git").mkdir(parents=True)
    text = f"# Shop\n## Style\n{words(300)}\n## Zebra crossings\n{words(1500)}\n"
    (codex.project / "AGENTS.md").write_text(text)
    (codex.project / "web/AGENTS.md").write_text(f"## Forms\n{words(600)}\n")
    enter(codex, monkeypatch)
    monkeypatch.chdir(codex.project / "web")
    listing = json.loads(run("trim", "--json").stdout)
    validate(listing, "TrimDocument")
    sections = listing["agents_md"]["sections"]
    assert [(each["file"], each["heading"]) for each in sections[:3]] == [
        ("AGENTS.md", "Zebra crossings"),
        ("web/AGENTS.md", "Forms"),
        ("AGENTS.md", "Style"),
    ]
    in_sections = sum(each["tokens"] for each in sections)
    assert 0 < listing["agents_md"]["tokens"] - in_sections < 100
    assert "web/AGENTS.md: Forms" in run("trim").stdout
    stored = [path for path in data_directory().rglob("*") if path.is_file()]
    assert not any(b"Zebra" in path.read_bytes() for path in stored)
    assert (codex.project / "AGENTS.md").read_text() == text


def test_empty_rollouts_share_one_warning(codex):
    (codex.codex_home / "sessions").mkdir(exist_ok=True)
    for number in range(3):
        (codex.codex_home / f"sessions/rollout-01a00000-0000-7000-8000-{number:012}.jsonl").touch()
    (warning,) = ctxleft(codex, "trim").stderr.splitlines()
    assert "Left out 3 rollouts" in warning
