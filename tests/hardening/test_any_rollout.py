"""Whatever a rollout's fields hold, every command answers or refuses in one line."""

import copy

from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from ctxleft.cli.group import ctxleft

from support.accounts import window
from support.rollouts import Rollout, agents_md, message, namespace, tool

CLEAR_SCREEN = "\x1b[2J"
ODD_VALUES = [
    *(None, True, -1, 0, 2**53, 10**30, 1.5, [], [None], [{}], {}, {"type": []}),
    *("", "\0", "\ud800", "/" * 5_000, CLEAR_SCREEN, "0001-01-01T00:00:00+23:00"),
    *("user", "exec", '{"cmd": [1]}', agents_md("Be kind.", "\0")),
]


def every_kind_of_line():
    rollout = Rollout(instructions="Be brief.").tools(namespace("files", tool("read")))
    rollout.item(message("user", agents_md("Be kind."))).turn(20_000, response_id="r1")
    rollout.think().call("ls src").report(20_100, 60, 40).result("a.py").search().turn(21_000)
    week = {"limit_name": "Team", "plan_type": "pro", "credits": {"has_credits": True}}
    rollout.lines[-1]["payload"]["rate_limits"] = {"limit_id": "codex", "primary": window(9)} | week
    rollout.script("text(await tools.exec_command({cmd}))").report(21_100, 20)
    rollout.ran("cat a.py", "tax = 1").printed("tax = 1")
    return rollout.compact_locally(1_000).estimate(900).turn(22_000).roll_back().overflow()


def places_in(value, path=()):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield (*path, key)
            yield from places_in(value[key], (*path, key))


PLACES = list(places_in(every_kind_of_line().lines))


@settings(max_examples=120)
@given(st.dictionaries(st.sampled_from(PLACES), st.sampled_from(ODD_VALUES), max_size=6))
def test_odd_values_anywhere(changes):
    rollout = every_kind_of_line()
    for *path, key in sorted(changes, key=len, reverse=True):
        holder = rollout.lines
        for step in path:
            holder = holder[step]
        holder[key] = copy.deepcopy(changes[*path, key])
    path = str(rollout.save())
    for command in (["show"], ["timeline"], ["report", "-o-"], ["diff", path], ["status"]):
        assert_answered([*command, path])
    for options in ([], ["--part=e"], ["--compaction=1"]):
        assert_answered(["explain", *options, path])
    for options in ([], ["--by", "day"], ["--csv"], ["-o-"], ["-o-", "--anonymous"]):
        assert_answered(["usage", "--since", "1971-01-01", *options])
    assert_answered(["sessions", "--all"])
    assert_answered(["limits", "--since", "1971-01-01"])
    assert_answered(["limits", "--at", "2026-01-05 10:01Z"])


def assert_answered(arguments):
    result = CliRunner().invoke(ctxleft, arguments, catch_exceptions=False, color=True)
    assert result.exit_code == 0 or result.stderr.splitlines()[-1].startswith("Error: ")
    assert CLEAR_SCREEN not in result.output
