"""A scripted model that starts a command, and polls it every five seconds until it ends."""

import json
import re
import time

from support.backend import Backend
from support.replies import call_tool, say

WAYS = ("script", "cell", "classic")
"""The model polls by `write_stdin` in a script, by a cell's `wait`, or by `write_stdin` itself."""
LAST_WORDS = "The job is over."


class PollingBackend(Backend):
    """Each request comes whole over HTTP. Set `way` and `command` before the turn."""

    def __init__(self, way="script", command="sleep 600"):
        super().__init__(websocket=False)
        self.way, self.command = way, command
        self.times = []
        self.outputs = []
        """The model has been sent these results."""

    def prepare(self, codex):
        if self.way == "classic":  # The notice keeps the TUI from offering a newer model.
            codex.configure(model="gpt-5.5", notice={"model_migrations": {"gpt-5.5": "gpt-6-sol"}})
        codex.configure(sandbox_mode="danger-full-access")

    def _next_reply(self, request):
        self.times.append(time.monotonic())
        items = request.body["input"]
        self.outputs = [json.dumps(item["output"]) for item in items if "output" in item]
        if not self.outputs:
            return self._start_job()
        if any("Stop waiting" in json.dumps(item) for item in items if item.get("role") == "user"):
            return say("I have stopped.")
        if cell := re.search(r"running with cell ID (\w+)", self.outputs[-1]):
            return call_tool("wait", {"cell_id": cell[1], "yield_time_ms": 5_000})
        if process := re.search(r"session[_ ]id\W+(\d+)", self.outputs[-1], re.IGNORECASE):
            poll = {"session_id": int(process[1]), "chars": "", "yield_time_ms": 5_000}
            return self._call("write_stdin", poll)
        return say(LAST_WORDS)

    def _start_job(self):
        arguments = {"cmd": self.command, "login": False, "yield_time_ms": 1_000}
        if self.way != "cell":
            return self._call("exec_command", arguments)
        script = f"""// @exec: {{"yield_time_ms": 1000}}
            let r = await tools.exec_command({json.dumps(arguments)}), all = r.output;
            while (r.session_id) {{
              r = await tools.write_stdin({{session_id: r.session_id, chars: ""}});
              all += r.output;
            }}
            text(all);"""
        return call_tool("exec", script)

    def _call(self, tool, arguments):
        if self.way == "classic":
            return call_tool(tool, arguments)
        return call_tool("exec", f"text(await tools.{tool}({json.dumps(arguments)}))")
