"""Real Codex's results are named for the commands that made them."""

import pytest

from ctxleft import read_session
from ctxleft.queries.anonymous import anonymised
from ctxleft.queries.report import read_report

from support.conversation import DEFAULT_MODEL
from support.replies import call_tool, say


@pytest.mark.parametrize("model", [DEFAULT_MODEL])
def test_a_script_s_commands_are_followed_through_its_cell(user):
    source = """// @exec: {"yield_time_ms": 100}
    const commands = ["sleep 1; git --version", "seq 2000"];
    const results = await Promise.all(commands.map(cmd => tools.exec_command({cmd, login: false})));
    for (const result of results) text(result.output);"""
    wait = call_tool("wait", {"cell_id": "1", "yield_time_ms": 20_000})
    user.says("Count", call_tool("exec", source), wait, say())
    user.conforms()

    parts = read_session(user.codex.rollouts()[0]).parts
    results = {part.name: part.tokens for part in parts if part.category == "tool_results"}
    assert results["seq"] > 4_000 and 0 < results["git --version"] < 20
    calls = [part for part in parts if part.category == "tool_calls"]
    assert {(call.name, call.activity) for call in calls} == {
        ("git --version + seq", "other"),
        ("git --version + seq", "waiting"),
    }


@pytest.mark.parametrize("model", [DEFAULT_MODEL])
def test_an_anonymous_report_keeps_the_name_of_every_built_in_tool(user):
    user.says("Hello", say())
    report = read_report(user.codex.rollouts()[0])
    named, hidden = (
        [each.label for each in either.subjects if each.category == "tools"]
        for either in (report, anonymised(report))
    )
    assert len(named) > 10 and hidden == named
