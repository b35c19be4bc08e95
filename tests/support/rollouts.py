"""Writes rollouts in Codex's shapes, so that a test reads as a conversation."""

import json
import os
from pathlib import Path

import pytest

from ctxleft import read_session
from ctxleft.tokens.tokenizer import count_tokens

THREAD = "01a00000-0000-7000-8000-000000000001"
WINDOW = 258_400


def words(tokens):
    """Text of exactly this many tokens."""
    text = " ".join(["word"] * tokens)
    assert count_tokens(text) == tokens
    return text


def message(role, *texts, kinds=None, phase=None):
    part_type = "output_text" if role == "assistant" else "input_text"
    item = {"type": "message", "role": role}
    item["content"] = [{"type": part_type, "text": text} for text in texts]
    if kinds:
        item["internal_chat_message_metadata_passthrough"] = {"content_item_kinds": kinds}
    return item | ({"phase": phase} if phase else {})


def about(tokens, items=1):
    """This many tokens, give or take the server's framing of each item."""
    return pytest.approx(tokens, abs=15 * items)


def thread_id(number):
    """Later numbers are later threads."""
    return f"01a00000-0000-7000-8000-{number:012x}"


def tool(name, description="Does a thing."):
    parameters = {"type": "object", "properties": {}}
    return {"type": "function", "name": name, "description": description, "parameters": parameters}


def namespace(name, *tools):
    return {"type": "namespace", "name": name, "description": "", "tools": list(tools)}


def agents_md(body, directory="/home/dev/shop"):
    return f"# AGENTS.md instructions for {directory}\n\n<INSTRUCTIONS>\n{body}\n</INSTRUCTIONS>"


def usage(input_tokens=0, output=0, reasoning=0, total=None, cached=0):
    return {
        "input_tokens": input_tokens,
        "cached_input_tokens": cached,
        "output_tokens": output,
        "reasoning_output_tokens": reasoning,
        "total_tokens": input_tokens + output if total is None else total,
    }


class Rollout:
    """Each method appends lines and returns the rollout."""

    def __init__(self, id=THREAD, *, model="gpt-5.5", window=WINDOW, instructions=None, **meta):
        self.id, self.model, self.window = id, model, window
        self.lines = []
        self._spent = usage()
        self._calls = 0
        meta = {"id": id, "cwd": "/home/dev/shop", "cli_version": "0.177.3", "source": "cli"} | meta
        text = words(996) if instructions is None else instructions
        self.line("session_meta", meta | {"base_instructions": {"text": text}})

    def line(self, type, payload, **more):
        stamp = {"timestamp": "2026-01-05T10:00:00.000Z"}
        self.lines.append(stamp | {"type": type, "payload": payload} | more)
        return self

    def event(self, type, **fields):
        return self.line("event_msg", {"type": type} | fields)

    def item(self, item):
        return self.line("response_item", item)

    def inject(self, *texts, role="developer", kinds=None):
        return self.item(message(role, *texts, kinds=kinds))

    def user(self, text="Hello", *, model=None):
        self.model = model or self.model
        self.event("task_started", model_context_window=self.window)
        self.line("turn_context", {"model": self.model})
        return self.item(message("user", text))

    def think(self, encrypted="x" * 1_000):
        return self.item({"type": "reasoning", "summary": [], "encrypted_content": encrypted})

    def say(self, text="Done", phase="final_answer"):
        return self.item(message("assistant", text, phase=phase))

    def call(self, command, name="exec_command"):
        self._calls += 1
        arguments = json.dumps({"cmd": command} if isinstance(command, str) else command)
        call = {"name": name, "arguments": arguments, "call_id": f"call_{self._calls}"}
        return self.item({"type": "function_call"} | call)

    def result(self, output):
        result = {"call_id": f"call_{self._calls}", "output": output}
        return self.item({"type": "function_call_output"} | result)

    def ran(self, command, output, process="1", shell="/bin/bash", cwd="file:///home/dev/shop"):
        """Codex's record of a command that has exited."""
        record = {"command": [shell, "-c", command], "cwd": cwd, "process_id": process}
        item = {"type": "CommandExecution", "aggregated_output": output} | record
        return self.event("item_completed", item=item)

    def script(self, source):
        self._calls += 1
        call = {"name": "exec", "input": source, "call_id": f"call_{self._calls}"}
        return self.item({"type": "custom_tool_call"} | call)

    def printed(self, *texts, header="Script completed\nWall time 0.1 seconds\nOutput:\n"):
        return self.result([{"type": "input_text", "text": text} for text in (header, *texts)])

    def report(self, input_tokens, output=0, reasoning=0, *, cached=0, response_id=None, **info):
        last = usage(input_tokens, output, reasoning, cached=cached)
        self._spent = {key: self._spent[key] + last[key] for key in last}
        if response_id:
            self.line("token_usage_record", {"response_id": response_id, "usage": last})
        return self._count(last, **info)

    def turn(self, total, text="Hello", **report):
        """A message, a short answer, and a report of this total."""
        return self.user(text).say().report(total - 5, 5, **report)

    def estimate(self, total):
        return self._count(usage(total=total))

    def overflow(self):
        left = max(0, self.window - self._spent["total_tokens"])
        self._spent = usage(total=self.window)
        return self._count(usage(total=left))

    def compact(self, *history, summary="", **fields):
        """Remote, unless the summary's text is given."""
        payload = {"message": summary, "replacement_history": list(history)}
        return self.line("compacted", payload | fields)

    def tools(self, *specs):
        return self.item({"type": "additional_tools", "role": "developer", "tools": list(specs)})

    def search(self):
        action = {"type": "search", "query": "tax rates"}
        return self.item({"type": "web_search_call", "status": "completed", "action": action})

    def compact_remotely(self, *history):
        return self.compact(*history, {"type": "compaction", "encrypted_content": "x" * 2_000})

    def summarise(self, total, summary="We fixed the cart."):
        """A local compaction's own request, which carries no tools."""
        return self.event("task_started").say(summary).report(total - 50, 50)

    def compact_locally(self, total, summary="We fixed the cart."):
        text = f"Another language model started on this.\n{summary}"
        return self.summarise(total, summary).compact(message("user", text), summary=text)

    def roll_back(self, turns=1):
        return self.event("thread_rolled_back", num_turns=turns)

    def continued(self, id, *, known_as=None, **meta):
        """A fork or revert that names this file, as far as it is written, and copies nothing."""
        base = {"thread_id": known_as or self.id, "end_byte_offset": len(self.bytes())}
        child = Rollout(id, model=self.model, history_base=base, **meta)
        child._spent = self._spent
        return child

    def read(self, **options):
        return read_session(self.save(), **options)

    def _count(self, last, **info):
        figures = {"total_token_usage": self._spent, "last_token_usage": last}
        return self.event(
            "token_count", info=figures | {"model_context_window": self.window} | info
        )

    def bytes(self):
        return "".join(json.dumps(line) + "\n" for line in self.lines).encode()

    def save(self, suffix="", folder="sessions/2026/01/05"):
        """Into the test's CODEX_HOME. A revert's file has `_<rollout id>` as its suffix."""
        name = f"rollout-2026-01-05T10-00-00-{self.id}{suffix}.jsonl"
        path = Path(os.environ["CODEX_HOME"], folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(self.bytes())
        return path


def tokens_in(parts, category, label=""):
    """The sum of a category's parts, or of those whose label holds `label`."""
    return sum(p.tokens for p in parts if p.category == category and label in p.label)
