"""A client of Codex's app-server protocol, for whichever program serves it."""

import json
import queue
import subprocess
import threading

USAGE_UPDATED = "thread/tokenUsage/updated"
TIMEOUT_SECONDS = 60


class AppServerClient:
    """Runs the server while it is entered as a context manager."""

    def __init__(self, command, codex):
        self.messages = []
        self._command, self._codex = command, codex
        self._inbox = queue.Queue()
        self._sent = 0

    def __enter__(self):
        self._process = subprocess.Popen(
            self._command,
            cwd=self._codex.project,
            env=self._codex.env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        threading.Thread(target=self._listen, daemon=True).start()
        return self

    def __exit__(self, *exc_info):
        self._process.stdin.close()
        try:
            self.status = self._process.wait(TIMEOUT_SECONDS)
        finally:
            self._process.terminate()

    @property
    def usages(self):
        """The `tokenUsage` of every notification so far."""
        updates = (message for message in self.messages if message.get("method") == USAGE_UPDATED)
        return [update["params"]["tokenUsage"] for update in updates]

    def open_thread(self, method="thread/start", **params):
        self.call("initialize", clientInfo={"name": "tests", "version": "1"})
        self._send({"method": "initialized"})
        self.thread_id = self.call(method, **params)["thread"]["id"]

    def turn(self, *replies, text="Hello", **params):
        self._run("turn/start", replies, input=[{"type": "text", "text": text}], **params)

    def compact(self, *replies):
        self._run("thread/compact/start", replies)

    def call(self, method, **params):
        self._sent += 1
        self._send({"id": self._sent, "method": method, "params": params})
        reply = self._wait(lambda message: message.get("id") == self._sent)
        assert "result" in reply, reply
        return reply["result"]

    def wait_for(self, method):
        return self._wait(lambda message: message.get("method") == method)

    def _run(self, method, replies, **params):
        self._codex.backend.script(*replies)
        self.call(method, threadId=self.thread_id, **params)
        self.wait_for("turn/completed")
        assert not self._codex.backend.unused_replies

    def _send(self, message):
        self._process.stdin.write(json.dumps(message).encode() + b"\n")
        self._process.stdin.flush()

    def _wait(self, is_wanted):
        while line := self._inbox.get(timeout=TIMEOUT_SECONDS):
            self.messages.append(message := json.loads(line))
            if is_wanted(message):
                return message
        raise AssertionError("the server closed its output")

    def _listen(self):
        with self._process.stdout as lines:
            for line in lines:
                self._inbox.put(line)
        self._inbox.put(None)


def listed_hooks(codex):
    with AppServerClient([codex.binary, "app-server"], codex) as client:
        client.call("initialize", clientInfo={"name": "tests", "version": "1"})
        [listed] = client.call("hooks/list")["data"]
    assert not listed["warnings"] and not listed["errors"]
    return listed["hooks"]


def trust_hooks(codex):
    state = {hook["key"]: {"trusted_hash": hook["currentHash"]} for hook in listed_hooks(codex)}
    codex.configure(hooks={"state": state})
