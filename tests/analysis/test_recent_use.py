import os
from datetime import UTC, datetime

import pytest

from ctxleft.codex.rollout.uses import server_use, skill_use
from ctxleft.probe.trim import RecentUse
from ctxleft.views.terminal.probe import use_sentence

from support import rollouts

SERVER = server_use("my-notes")
NAMESPACED = {"type": "function_call", "namespace": "mcp__my_notes", "name": "find"}
ENDED = {"invocation": {"server": "my-notes", "tool": "find"}}


class Rollout(rollouts.Rollout):
    def line(self, type, payload, **more):
        return super().line(type, payload, timestamp=datetime.now(UTC).isoformat(), **more)


def script(source):
    return {"type": "custom_tool_call", "name": "exec", "input": source}


def sessions(count):
    return [Rollout(f"01a00000-0000-7000-8000-{n:012}").turn(20_000) for n in range(count)]


@pytest.mark.parametrize(
    "call",
    [
        lambda r: r.call({}, name="mcp__my_notes__find"),
        lambda r: r.item({"type": "tool_search_call"}).item(NAMESPACED),
        lambda r: r.event("mcp_tool_call_end", **ENDED),
        lambda r: r.event("item_completed", item={"type": "McpToolCall", "server": "my-notes"}),
        lambda r: r.item(script("await tools.mcp__my_notes__find({})")),
        lambda r: r.item(script("await tools['mcp__my_notes__find']({})")),
        lambda r: r.item(NAMESPACED).event("mcp_tool_call_end", **ENDED),
    ],
    ids=["direct", "after a search", "event", "item", "in exec", "in exec by key", "both ways"],
)
def test_a_call_counts_once_however_it_is_written(call):
    call(Rollout().turn(20_000)).save()
    use = RecentUse().of(SERVER)
    assert (use.calls, use.sessions) == (1, 1)
    assert use_sentence(use).startswith("In use")


def test_a_skill_is_used_when_invoked_or_opened():
    rollout = Rollout().turn(20_000).inject("<skill>\n<name>shop:deploy</name>", role="user")
    rollout.call("cat /home/dev/skills/deploy/SKILL.md").save()
    assert RecentUse().of(skill_use("shop:deploy")).calls == 2


@pytest.mark.parametrize(("count", "verdict"), [(4, "Too little history"), (5, "No use seen")])
def test_silence_means_something_only_with_enough_history(count, verdict):
    for rollout in sessions(count):
        rollout.save()
    assert use_sentence(RecentUse().of(SERVER)).startswith(verdict)


def test_copying_an_old_session_does_not_make_it_recent():
    rollouts.Rollout().turn(20_000).item(NAMESPACED).save()
    assert RecentUse().of(SERVER).recent_sessions == 0


def test_old_sessions_are_not_recent():
    os.utime(Rollout().turn(20_000).item(NAMESPACED).save(), (1, 1))
    assert RecentUse().of(SERVER).recent_sessions == 0
