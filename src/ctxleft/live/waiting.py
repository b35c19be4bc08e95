"""The worker of `hold-polls` follows a rollout's end, and says whether the model only waits.

The worker reads a rollout's path on a line, and answers with the seconds to hold and bytes read.
"""

import json
import re
import sys
import time
from dataclasses import dataclass, field
from datetime import datetime
from itertools import takewhile
from pathlib import Path

from ctxleft.advice.holds import Wait, hold_seconds
from ctxleft.codex import kinds, messages
from ctxleft.codex.config import keeps_history, load_config
from ctxleft.codex.rollout.lines import LineReader
from ctxleft.codex.rollout.records import decode_item_line
from ctxleft.codex.rollout.translator import Translator
from ctxleft.naming.calls import CallLabels
from ctxleft.naming.results import output_texts, processes_in, running_cell
from ctxleft.naming.splitting import output_in
from ctxleft.tokens.pieces import Json, text_of
from ctxleft.window import events as ev
from ctxleft.window.parts import Place, PollMethod

LOOK_BACK_BYTES = 2 * 1024 * 1024
_LAST_CHARACTERS = 400
_ESCAPE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")
# A prompt leaves the cursor on its line, or else its last line has a prompt's words. A menu has
# them further up.
_PROMPT = re.compile(
    r"(?:[?:>$#\u203a\u276f] *|[\])] +)\Z"
    r"|(?:\?\s*\Z|\by(?:es)?/no?\b|\bpass(?:word|phrase)\b|\b(?:press|hit) \W?\w).*\s*\Z"
    r"|(?:\(END\)|--More--|\bwaiting for (?:your|input)\b).*\s*\Z"
    r"|^\? \S|^\W*(?:please )?"
    r"(?:choose|(?:pick|select|enter|type) (?:an?|one|the|your|['\"\[]\w+))\b",
    re.IGNORECASE | re.MULTILINE,
)
_TIMED_OUT = re.compile(r'"timed_out": ?true')


@dataclass
class _Response:
    ended_at: float
    only_polls: bool = True
    open_calls: dict[str, PollMethod | None] = field(default_factory=dict)
    jobs: set[str] = field(default_factory=set)
    processes: set[str] = field(default_factory=set)
    cells: set[str] = field(default_factory=set)
    awaits_agents: bool = False
    has_news: bool = False
    """A result shows that its job has ended or wants input, or cannot show that it runs."""


class Follower:
    """Each question reads only what the rollout has gained since the last."""

    def __init__(self, path: Path) -> None:
        self.lines = LineReader(path, max(0, path.stat().st_size - LOOK_BACK_BYTES))
        self._translator, self._calls = Translator(), CallLabels("")
        self._responses = [_Response(time.time(), only_polls=False)]
        """The first is the last thing that was no poll."""
        self._is_responding = False
        self._started: set[str] = set()
        self._exited: set[str] = set()
        self._agents: set[str] = set()
        self._prompting: dict[str, bool] = {}
        """Whether each process's latest output looked like a prompt."""
        self._last_result_prompts = False

    def is_near_end_of(self, path: Path) -> bool:
        behind = path.stat().st_size - self.lines.offset
        return path == self.lines.path and 0 <= behind <= LOOK_BACK_BYTES

    def wait(self, now: float) -> Wait | None:
        self._follow()
        last = self._responses[-1]
        if not (last.only_polls and last.jobs and self._still_runs(last)):
            return None
        *_, first = takewhile(lambda each: each.jobs == last.jobs, reversed(self._responses[1:]))
        return Wait(since_first_poll=now - first.ended_at, since_last_poll=now - last.ended_at)

    def _still_runs(self, polls: _Response) -> bool:
        return (
            not (polls.has_news or polls.open_calls)
            and polls.processes <= self._started - self._exited
            and not any(map(self._prompting.get, polls.processes))
            and all(map(self._calls.runs_command, polls.cells))
            and bool(self._agents or not polls.awaits_agents)
        )

    def _follow(self) -> None:
        unread = self._unread()
        for line, text in self.lines:
            place = Place(str(self.lines.path), self.lines.line_offset)
            for event in self._translator.translate(line, text, place):
                self._apply(event)
            if line.payload.item and line.payload.item.type == "SubAgentActivity":
                self._note_agent(decode_item_line(text).payload["item"])
            self._responses[-1].has_news |= self._unread() > unread
            unread = self._unread()
        self._responses[-1].has_news |= self._unread() > unread

    def _unread(self) -> int:
        return self.lines.damaged + self._translator.damaged + self._translator.unknown

    def _apply(self, event: ev.Event) -> None:
        match event:
            case ev.Appended(author=ev.Author.MODEL):
                self._note_reply(event.load(), event.place)
            case ev.Appended(author=ev.Author.TOOL):
                self._note_result(event.load())
            case ev.Appended() if (message := event.load()).get("role") == "developer":
                self._note_context(message)
            case ev.Appended() | ev.TurnStarted() | ev.Compacted() | ev.RolledBack():
                self._responses = [_Response(self._now(), only_polls=False)]
                self._is_responding = False
            case ev.Ran():
                self._calls.note_command(command := event.load())
                self._exited.add(command.process)

    def _note_reply(self, item: Json, place: Place) -> None:
        if not self._is_responding:
            self._responses.append(_Response(self._now()))
            self._is_responding = True
        response = self._responses[-1]
        response.ended_at = self._now()
        if text_of(item.get("type")).endswith("_call"):
            poll = self._calls.of_call(item, place).source.poll
            response.open_calls[text_of(item.get("call_id"))] = poll
            if not poll:
                response.only_polls, self._responses = False, [response]

    def _note_result(self, result: Json) -> None:
        self._is_responding = False
        response, texts = self._responses[-1], output_texts(result)
        method = response.open_calls.pop(text_of(result.get("call_id")), None)
        answer, polled = self._calls.answer_in(result), self._calls.processes_polled(result)
        cell = running_cell(result) if answer and answer.wait_began != answer.call else None
        self._calls.of_result(result)
        printed = {process for text in texts for process in processes_in(text)}
        outputs = [output_in(text, has_header=not n)[0] for n, text in enumerate(texts)]
        self._last_result_prompts = any(map(seems_to_prompt, outputs))
        if any(map(str.strip, outputs)):
            self._prompting |= dict.fromkeys(polled | printed, self._last_result_prompts)
        if answer:
            # A script that works out which process to poll may still print that.
            processes = polled if all(map(str.isdecimal, polled)) else printed & self._started
            is_silent = answer.is_running is None and texts[0].startswith("Script completed")
            is_running = (answer.is_running or is_silent) and (processes or cell)
            response.jobs.add(answer.job)
            response.processes |= processes
            response.cells |= {cell} if cell and not processes else set()
            response.has_news |= self._last_result_prompts or not is_running
        elif method is PollMethod.AGENT:
            response.jobs.add(method.name)
            response.awaits_agents = True
            response.has_news |= not _TIMED_OUT.search(texts[0])
        self._started |= printed

    def _note_context(self, message: Json) -> None:
        """Codex lists the running commands when they change, which a script need not print."""
        self._is_responding = False
        if messages.kind_at(message, 0) == kinds.COMMAND_SESSIONS:
            listed = re.search(r"running((?: \d+)+)", messages.text_at(message, 0))
            running = set(listed[1].split() if listed else ())
            self._prompting |= dict.fromkeys(running - self._started, self._last_result_prompts)
            self._started = running

    def _note_agent(self, activity: Json) -> None:
        agent = text_of(activity.get("agent_thread_id"))
        if activity.get("kind") == "started":
            self._agents.add(agent)
        elif activity.get("kind") != "interacted":
            self._agents.discard(agent)
            self._responses[-1].has_news = True

    def _now(self) -> float:
        return datetime.fromisoformat(self._translator.timestamp or "").timestamp()


def seems_to_prompt(output: str) -> bool:
    return bool(_PROMPT.search(_ESCAPE.sub("", output[-_LAST_CHARACTERS:])))


def main() -> None:
    """An error ends the worker, and so lets the request go."""
    follower = None
    # Without the TUI's history, a message that the user types could not end a hold.
    sees_typing = keeps_history(load_config(Path.cwd()))
    for line in sys.stdin.buffer:
        path = Path(json.loads(line))
        if not (follower and follower.is_near_end_of(path)):
            follower = Follower(path)
        wait = follower.wait(time.time()) if sees_typing else None
        print(json.dumps([hold_seconds(wait) if wait else 0, follower.lines.offset]), flush=True)


if __name__ == "__main__":
    main()
