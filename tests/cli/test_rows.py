"""Rows add up to their heading, lead to their sessions, and have one figure in every command."""

import re
import shlex

import pytest

import ctxleft
from ctxleft.index.index import Index
from ctxleft.index.session import Session

from support.cli import error_of, run, run_json
from support.rollouts import THREAD, Rollout, thread_id, words

SINCE = ("--since", "2026-01-01")
LONG_PATH = "services/checkout/src/pricing/discounts/seasonal_rules.py"
ROW = re.compile(r"( *)(\S.*?)? +<?\d+% +\$([\d.]+)")


def busy(id=THREAD, **meta):
    """It reads, diffs, searches, waits for tests, calls a server, compacts and misses the cache."""
    rollout, sent, cached = Rollout(id, **meta).user(), 20_000, 0
    reads = [f"cat {name}" for name in (LONG_PATH, "a.py", "b.py", "c.py")]
    for command in (*reads, "git diff a.py", "rg price", "git log", "make test"):
        rollout.call(command).report(sent, 20, cached=cached).result(words(6_000))
        sent, cached = sent + 6_030, sent - 4_000
    rollout.call("cargo test").report(sent, 20, cached=cached)
    rollout.result("Process running with session ID 7\nOutput:\n")
    rollout.call({"session_id": 7, "chars": ""}, "write_stdin").report(sent + 40, 20, cached=sent)
    rollout.result(words(2_000)).call({}, "mcp__docs__search").report(sent + 2_070, 20)
    rollout.result(words(30_000)).say().report(sent + 32_100, 300)
    return rollout.compact_locally(sent + 32_500).turn(22_000)


def child_of(parent, number):
    spawn = {"parent_thread_id": parent, "agent_nickname": f"A{number}"}
    return Rollout(thread_id(number), source={"subagent": {"thread_spawn": spawn}})


def screen(*arguments):
    return run(*arguments, env={"COLUMNS": "80"}).stdout


def rows_of(text):
    """A long name stands on the line above its figures."""
    lines = text.splitlines()
    for above, line in zip(["", *lines], lines, strict=False):
        if found := ROW.match(line):
            name = line[: found.end(2)] if found[2] else above
            yield len(name) - len(name.lstrip()), name.strip(), float(found[3])


@pytest.mark.parametrize("options", [(), ("--all",)])
def test_the_rows_under_each_heading_add_up_to_it(options):
    for number in range(1, 11):
        busy(thread_id(number)).save()
    rows, headings = list(rows_of(screen("usage", *SINCE, *options))), 0
    for position, (depth, name, cost) in enumerate(rows):
        later = rows[position + 1 :]
        end = next((n for n, row in enumerate(later) if row[0] <= depth), len(later))
        if under := [row[2] for row in later[:end] if row[0] == depth + 2]:
            headings += 1
            assert sum(under) == pytest.approx(cost, abs=0.005 * (len(under) + 1) + 0.01), name
    assert headings >= 6
    names = [name for _, name, _ in rows]
    start = names.index("Tool results, re-sent")
    assert names[start + 1 : start + 3] == ["Reading files", f"read {LONG_PATH}"]


def test_every_row_on_the_screen_leads_to_sessions_that_add_up_to_it():
    busy().save()
    busy(thread_id(2), cwd="/home/dev/blog").save()
    rows = [row for row in rows_of(screen("usage", *SINCE, "--all")) if row[1] != "the rest"]
    names = {name for _, name, _ in rows}
    assert {
        "Reading files",
        f"read {LONG_PATH} (blog)",
        "MCP server docs",
        "no known reason",
    } <= names
    for _, name, cost in rows:
        part = run_json("usage", *SINCE, "--part", name)["part"]
        costs = [row["cost_usd"] for row in part["rows"]]
        assert cost in [pytest.approx(each, abs=0.0051) for each in costs], name
        assert sum(each["cost_usd"] for each in part["sessions"]) == pytest.approx(sum(costs))


def test_a_stretch_that_matches_a_row_and_its_heading_counts_once():
    busy().save()
    document = run_json("usage", *SINCE, "--part", "e")
    assert sum(row["share"] for row in document["part"]["rows"]) <= 1
    assert "nowhere" in error_of("usage", *SINCE, "--part", "nowhere")
    assert "--part" in error_of("usage", "--part", "a.py", "--csv")


@pytest.mark.parametrize("text", ["cargo test", "a.py", "Reading files", "docs", "fixed cost"])
def test_the_command_that_a_part_offers_runs(text):
    busy().save()
    command = shlex.split(screen("usage", *SINCE, "--part", text).splitlines()[-1])
    assert command[:2] == ["ctxleft", "explain"]
    assert run(*command[1:]).exit_code == 0


def test_explain_gives_a_row_the_cost_that_usage_does():
    first = busy()
    reverted = first.continued(THREAD).turn(23_000)
    first.user().call("cat a.py").report(23_000, 20).result(words(900)).say().report(24_000, 5)
    first.save()
    found = run_json("explain", reverted.save(f"_{thread_id(9)}"))
    usage = run_json("usage", *SINCE)
    rows = usage["consumers"] + [row for row in usage["activities"] if row["kind"] == "activity"]
    theirs = {(row["cause"], row["name"]): row["cost_usd"] for row in rows}
    ours = {row["name"]: row for key in ("activities", "commands", "files") for row in found[key]}
    for name in ("reading", "diffs", "mcp", "a.py", "git log", "cargo test"):
        assert ours[name]["cost_usd"] == pytest.approx(theirs["tool_results", name]), name
    assert ours["user"]["cost_usd"] == pytest.approx(theirs["conversation", "user"])
    assert ours["cargo test"]["waiting_cost_usd"] == pytest.approx(theirs["waiting", "cargo test"])


def test_a_session_is_listed_with_the_cost_that_usage_gives_it(monkeypatch):
    rollout = busy()
    rollout.save()
    for number in (2, 3, 4):
        rollout = rollout.continued(thread_id(number), forked_from_id=rollout.id).turn(30_000)
        rollout.save()
    child_of(THREAD, 5).turn(10_000).save()
    child_of(thread_id(5), 6).turn(12_000).save()
    rows = {row["id"]: row for row in run_json("sessions", "--all")["sessions"]}
    with monkeypatch.context() as patch:
        patch.setattr(Session, "write_record", None)
        patch.setattr(Index, "record", None)
        assert "↳ 2 sub-agents" in screen("sessions", "--all")
    groups = run_json("usage", *SINCE, "--by", "session")["groups"]
    costs = {group["key"]: group["cost_usd"] for group in groups}
    agents = costs.pop(thread_id(5)) + costs.pop(thread_id(6))
    assert {key: row["cost_usd"] for key, row in rows.items()} == pytest.approx(costs)
    assert rows[THREAD]["subagents_cost_usd"] == pytest.approx(agents)
    assert [row["compactions"] for row in rows.values()] == [1] * 4


def test_sub_agents_stand_under_their_parent_and_the_rest_has_a_row():
    Rollout().turn(5_000).save()
    for number in range(2, 7):
        child_of(THREAD, number).turn(number * 20_000).save()
    for number in range(10, 35):
        Rollout(thread_id(number)).turn(30_000).save()
    rows = list(rows_of(screen("usage", *SINCE, "--by", "session")))
    assert rows[0][1].endswith("Hello") and rows[1][1].endswith("A6")
    assert (rows[4][1], rows[-1][1]) == ("↳ 2 more sub-agents (--all)", "6 more sessions (--all)")
    total = run_json("usage", *SINCE)["totals"]["cost_usd"]
    assert sum(cost for *_, cost in rows) == pytest.approx(total, abs=0.05)


def test_weeks_start_on_monday_and_reach_back_over_whole_ones():
    rollout = Rollout()
    for number, day in enumerate(("2026-01-31", "2026-02-01", "2026-02-02")):
        rollout.turn(10_000 + number).lines[-1]["timestamp"] = f"{day}T12:00:00"
    rollout.save()

    def groups(by):
        found = run_json("usage", "--by", by, "--until", "2026-03-01")["groups"]
        return [(group["key"], group["requests"]) for group in found]

    assert groups("week") == [("2026-01-26", 2), ("2026-02-02", 1)]
    assert groups("month") == [("2026-01", 1), ("2026-02", 2)]


def test_the_library_explains_and_advises_and_takes_an_id():
    path = busy().save()
    assert ctxleft.explain(THREAD[:13], part="a.py") == ctxleft.explain(path, part="a.py")
    assert ctxleft.read_session(THREAD) == ctxleft.read_session(path)
    assert ctxleft.read_timeline(THREAD) == ctxleft.read_timeline(path)
    assert ctxleft.advise(since="2026-01-01").requests == 14
    assert ctxleft.read_usage(since="2026-01-01", part="a.py").part.sessions[0].id == THREAD
    with pytest.raises(ctxleft.CtxleftError, match="abcdef"):
        ctxleft.explain("abcdef")
