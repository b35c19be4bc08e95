"""A user's side of a session with real Codex, and what must hold of its rollout afterwards."""

import json
from itertools import accumulate, pairwise

import pytest

from ctxleft import count_request, read_session, read_timeline
from ctxleft.codex.kinds import METADATA

from support.app_server import TIMEOUT_SECONDS, AppServerClient
from support.counting_backend import ForAgent
from support.replies import call_tool, say

DEFAULT_MODEL = "gpt-6.3-astra"
CLASSIC_MODEL = "gpt-5.5"

default_model_only = pytest.mark.parametrize("model", [DEFAULT_MODEL])


class Conversation(AppServerClient):
    """Codex starts with the first thing that the user does, so a test can configure it before."""

    def __init__(self, codex, model):
        super().__init__([codex.binary, "app-server"], codex)
        self.codex, self.backend, self.model = codex, codex.backend, model
        self.in_code_mode = model != CLASSIC_MODEL
        self.thread_id = self._process = None
        codex.configure(model=model, sandbox_mode="danger-full-access", approval_policy="never")

    # What the user does.

    def says(self, text, *replies, attach=(), **settings):
        self.starts_turn(text, *replies, attach=attach, **settings)
        self.waits()

    def starts_turn(self, text, *replies, attach=(), **settings):
        message = [{"type": "text", "text": text}, *attach]
        self.turn_id = self.asks("turn/start", *replies, input=message, **settings)["turn"]["id"]

    def asks_a_sub_agent(self):
        task = {"task_name": "reader", "message": "See what has changed."}
        self.starts_turn(
            "Ask a sub-agent what has changed",
            call_tool("spawn_agent", task, namespace="collaboration"),
            ForAgent(self.command("until test -e go; do sleep 0.05; done")),
            ForAgent(say("Nothing has.")),
            call_tool("wait_agent", {"timeout_ms": 60_000}, namespace="collaboration"),
            say(),
        )
        # The sub-agent is held until its parent waits, or its answer could come before that.
        self.sees("collabAgentToolCall")
        (self.codex.project / "go").touch()
        self.waits()

    def steers(self, text):
        message = [{"type": "text", "text": text}]
        self.asks("turn/steer", input=message, expectedTurnId=self.turn_id)

    def interrupts(self):
        self.asks("turn/interrupt", turnId=self.turn_id)
        self.waits()

    def compacts(self, *replies):
        self.asks("thread/compact/start", *replies)
        self.waits()

    def answers(self, question, result):
        self._send({"id": question["id"], "result": result})

    def trusts_hooks(self):
        self.asks("thread/read")
        [listed] = self.call("hooks/list", cwds=[str(self.codex.project)])["data"]
        state = {hook["key"]: {"trusted_hash": hook["currentHash"]} for hook in listed["hooks"]}
        self.codex.configure(hooks={"state": state})
        self.quits()
        self.thread_id = None

    def asks(self, method, *replies, **params):
        """Send any request about the thread, starting or resuming it if Codex is not running."""
        if self._process is None:
            self._launch()
        self.backend.script(*replies)
        return self.call(method, threadId=self.thread_id, **params)

    def waits(self, turns=1):
        """Wait until Codex has ended so many turns, which must use up the replies."""
        while len(ended := self._ended_turns()) < turns:
            self._wait(lambda _: True)
        assert [turn for turn in ended if turn["status"] == "failed"] == []
        assert not self.backend.unused_replies
        self.messages.clear()

    def sees(self, item_type):
        """Wait until Codex has shown the start of such an item in this turn."""
        while not any(_starts(item_type, message) for message in self.messages):
            self._wait(lambda _: True)

    def crashes(self):
        self._process.kill()
        self.quits()

    def quits(self):
        if self._process:
            self.__exit__()
            while self._inbox.get(timeout=TIMEOUT_SECONDS):
                pass
            self._process, self.messages = None, []

    # What the model does.

    def command(self, command, **usage):
        return self.tool("exec_command", {"cmd": command, "login": False}, **usage)

    def tool(self, name, arguments, *, show="text", **usage):
        """A call as this model makes it: from a script in code mode, and otherwise directly."""
        if not self.in_code_mode:
            return call_tool(name, arguments, **usage)
        return call_tool("exec", f"{show}(await tools.{name}({json.dumps(arguments)}))", **usage)

    # What ctxleft makes of it.

    def conforms(
        self, *, thread_id=None, setup_changes_at=(), unpredictable=(), local_summary_at=None
    ):
        """Hold the rollout's reading to the wire, and return it. Requests are numbered from 1."""
        self.quits()
        thread_id = thread_id or self.thread_id
        [path] = [path for path in self.codex.rollouts() if thread_id in path.name]
        timeline, snapshot = read_timeline(path), read_session(path)
        steps = dict(enumerate((step for step in timeline.requests if not step.inherited), 1))
        sent = self.sent(thread_id)

        assert [s.input_tokens for s in steps.values()] == [each.input_tokens for each in sent]
        misses = {
            number: step.input_tokens - (step.predicted_input_tokens or 0)
            for number, step in steps.items()
            if number > 1 and step.predicted_input_tokens != step.input_tokens
        }
        assert set(misses) == set(unpredictable), f"requests missed by so many tokens: {misses}"
        summaries = [n for n, step in steps.items() if "wrote_summary" in step.marks]
        assert summaries == ([local_summary_at] if local_summary_at else [])
        balances = accumulate(map(_newly_unexplained, steps.values()))
        unexplained = {n: tokens for n, tokens in enumerate(balances, 1) if tokens}
        assert set(unexplained) <= set(summaries), f"unexplained tokens: {unexplained}"
        assert tokens_in("unexplained", snapshot) == 0
        assert timeline.warnings == snapshot.warnings == []
        labels = {consumer.label for consumer in timeline.consumers}
        assert [label for label in labels if any(raw in label for raw in _raw_kinds(path))] == []

        # A local summary's request has no tools, so it says nothing of the fixed cost.
        fixed = {n: step.reading.baseline_tokens for n, step in steps.items() if n not in summaries}
        moves = [n for before, n in pairwise(fixed) if fixed[n] != fixed[before]]
        assert moves == list(setup_changes_at), f"the fixed cost of each request: {fixed}"
        # The first request is not predicted, so a mistake in it would pass for hidden tools.
        assert tokens_in("hidden", snapshot) == _beside_the_input(sent[-1].body)
        return snapshot

    def sent(self, thread_id=None):
        """A remote compaction is left out, since its count is not that of the window."""
        counted = (each for each in self.backend.counted if not each.is_remote_compaction)
        return [each for each in counted if each.thread_id == (thread_id or self.thread_id)]

    def _launch(self):
        self.__enter__()
        client = {"name": "tests", "version": "1"}
        self.call("initialize", clientInfo=client, capabilities={"experimentalApi": True})
        self._send({"method": "initialized"})
        if self.thread_id:
            self.call("thread/resume", threadId=self.thread_id)
        else:
            self.thread_id = self.call("thread/start")["thread"]["id"]

    def _ended_turns(self):
        ends = (each["params"] for each in self.messages if each.get("method") == "turn/completed")
        return [end["turn"] for end in ends if end["threadId"] == self.thread_id]


def tokens_in(category, snapshot):
    return sum(part.tokens for part in snapshot.parts if part.category == category)


def _newly_unexplained(step):
    def among(changes):
        return sum(change.tokens for change in changes if change.category == "unexplained")

    return among(step.added) - among(step.dropped)


def _starts(item_type, message):
    started = message.get("method") == "item/started"
    return started and message["params"]["item"]["type"] == item_type


def _beside_the_input(body):
    return count_request(body | {"input": []}).input_tokens


def _raw_kinds(path):
    """Codex's own names for what the rollout holds, where they are not plain words."""
    lines = map(json.loads, path.read_text(encoding="utf-8").splitlines())
    items = [line["payload"] for line in lines if line["type"] == "response_item"]
    names = {item["type"] for item in items}
    names.update(*(item.get(METADATA, {}).get("content_item_kinds", []) for item in items))
    return {name for name in names if not name.isalpha()}
