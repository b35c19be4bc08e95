import json

import pytest

from support.cli import error_of, run, run_json
from support.rollouts import THREAD, Rollout, words

LATER = "01a00000-0000-7000-8000-000000000002"


def part(category, label, tokens, group=None):
    fields = {"category": category, "label": label, "tokens": tokens, "group": group}
    return fields | {"fixed": True, "basis": "counted"}


@pytest.fixture
def saved(tmp_path):
    def save(name, *parts, encoding="utf-8"):
        document = {"schema_version": 1, "model": "gpt-5.5", "parts": parts}
        (tmp_path / name).write_text(json.dumps(document, indent=2), encoding=encoding)
        return tmp_path / name

    return save


def changes(*sides):
    return [(c["label"], c["before"], c["after"]) for c in run_json("diff", *sides)["changes"]]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_what_came_went_and_grew(saved, encoding):
    same = part("instructions", "Base instructions", 4_000)
    before = saved("a.json", same, part("skills", "Skills (4)", 200), part("tools", "web", 1_500))
    read, write = (
        part("tools", f"mcp__fs__{n}", 3_000, "MCP server fs") for n in ("read", "write")
    )
    after = saved("b.json", same, part("skills", "Skills (9)", 450), read, write, encoding=encoding)
    assert changes(before, after) == [
        ("mcp__fs__read", None, 3_000),
        ("mcp__fs__write", None, 3_000),
        ("web", 1_500, None),
        ("Skills (9)", 200, 450),
    ]
    screen = run("diff", before, after).stdout
    assert "grew by 4,750 tokens" in screen
    assert ["MCP", "server", "fs", "new", "6,000", "+6,000"] in map(str.split, screen.splitlines())


def test_an_upgrade_between_two_sessions_is_put_down_to_its_parts():
    Rollout(cli_version="0.130.0").turn(14_000).turn(90_000).save()
    Rollout(LATER, instructions=words(2_996)).turn(20_000, "A longer opening message").save()
    result = run_json("diff", THREAD, LATER)
    assert result["before"]["codex_version"] == "0.130.0"
    assert [(c["label"], c["tokens"]) for c in result["changes"]] == [
        ("Tools and provider overhead", 3_997),
        ("Base instructions", 2_000),
    ]


def test_named_tools_are_set_against_hidden_ones_as_a_whole(saved):
    session = Rollout().turn(9_010).save()
    probe = saved(
        "probe.json",
        part("instructions", "Base instructions", 1_000),
        *(part("tools", name, 3_500) for name in ("shell", "patch")),
    )
    assert changes(probe, session) == [("Tools and provider overhead", 7_000, 8_000)]
    assert "as a whole" in run("diff", probe, session).stderr


def test_no_difference(saved):
    path = saved("a.json", part("tools", "shell", 1))
    assert "the same" in run("diff", path, path).stdout


@pytest.mark.parametrize(
    ("content", "cause"), [("{", "not JSON"), ('{"a": 1}', "probe --json"), (None, "no such file")]
)
def test_a_bad_side_is_named(tmp_path, content, cause):
    path = tmp_path / "a.json"
    if content:
        path.write_text(content)
    assert cause in error_of("diff", path, path)


def test_a_session_without_a_request_has_nothing_to_compare():
    path = Rollout().user().save()
    assert "no request" in error_of("diff", path, path)


def test_a_side_is_known_by_its_content_under_any_name(saved, tmp_path):
    probe = saved("before", part("tools", "shell", 1))
    session = Rollout().turn(9_010).save().rename(tmp_path / "after")
    result = run_json("diff", probe, session)
    assert (result["before"]["kind"], result["after"]["kind"]) == ("probe", "session")
