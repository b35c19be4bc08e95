"""The keyword and the notices in the real Codex TUI, after a real `ctxleft install --hooks`."""

import asyncio
import json
import subprocess
import sys
import threading
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import tomli
from aiohttp import web

from support.accounts import Subscriber, window
from support.app_server import AppServerClient, listed_hooks, trust_hooks
from support.backend import Backend
from support.counting_backend import CountingBackend, ForAgent
from support.replies import Limit, call_tool, remote_compaction, say
from support.tui import Tui

BREAKDOWN = "of working room"
LATE = "Send the same words again"
NOTICE = "Hook · "


def ctxleft(codex, *arguments):
    result = subprocess.run(
        [Path(sys.executable).with_name("ctxleft"), *arguments, "--yes"],
        cwd=codex.project,
        env=codex.env,
        capture_output=True,
        encoding="utf-8",
    )
    assert result.returncode == 0, result.stderr
    return result.stderr


def app_server(codex):
    return AppServerClient([codex.binary, "app-server"], codex)


def install_trusted(codex, *, names_turn=True):
    """The first release's hooks do not name the turn."""
    ctxleft(codex, "install", "--hooks")
    if not names_turn:
        hooks = tomli.loads(codex.config_path.read_text(encoding="utf-8"))["hooks"]
        del hooks["UserPromptSubmit"][0]["hooks"][0]["input"]["turn_id"]
        codex.configure(hooks=hooks)
    trust_hooks(codex)


def use_model(codex, model):
    if model:  # The notice keeps the TUI from offering a newer one.
        codex.configure(model=model, notice={"model_migrations": {model: "gpt-6-sol"}})


def send(client, text, method="turn/start", **params):
    prompt = [{"type": "text", "text": text}]
    return client.call(method, threadId=client.thread_id, input=prompt, **params)


def ask(tui, words, expected):
    """On a busy machine a screen is late, and the user is told to send the words again."""
    for _ in range(20):
        if tui.send_for(words, expected, LATE) == expected:
            return
    pytest.fail(f"asked in vain for {expected!r}:\n{tui.screen()}")


def take_turns_until(tui, text, reply):
    """What misses its turn's end comes with a later turn. Returns how many more it took."""
    for turns in range(20):
        if text in tui.transcript():
            return turns
        tui.take_turn("Go on", reply)
    pytest.fail(f"no turn brought {text!r}:\n{tui.screen()}")


def all_sent(codex):
    return json.dumps([request.body for request in codex.backend.requests], ensure_ascii=False)


@pytest.mark.parametrize("model", [None, "gpt-5.5"])
def test_from_the_question_of_trust_to_uninstall_the_model_hears_nothing(codex, model):
    use_model(codex, model)
    assert "Codex will ask" in ctxleft(codex, "install", "--hooks")
    assert ctxleft(codex, "install").count("not trusted yet") == 3
    with Tui(codex, rows=150) as tui:
        tui.choose("Trust all and continue")
        tui.send_for("ctxleft", "Blocked by hook")
        tui.take_turn("Hello", say(total=31_200))
        tui.take_turn("Go on", say(total=135_200))
        ask(tui, "ctxleft", "54% left   ")
        ask(tui, "ctxleft explain", "tokens in the window")
        ask(tui, "ctxleft usage --by model", "2 requests")
        ask(tui, "Ctxleft --help", "Everyday:")
        tui.send_for("ctxleft install", "only in a terminal")
        tui.take_turn("And on", say(total=240_000))
        more_turns = take_turns_until(tui, NOTICE, say(total=241_000))
        notice = tui.transcript().partition(NOTICE)[2][:30]
        assert "Hook failed" not in tui.transcript()

    assert len(codex.backend.scripted_requests) == 3 + more_turns
    for text in (all_sent(codex), codex.rollouts()[0].read_text(encoding="utf-8")):
        assert "ctxleft" not in text.lower()
        assert BREAKDOWN not in text and notice not in text
    assert ctxleft(codex, "install").count("and trusted") == 3
    ctxleft(codex, "uninstall")
    assert "hooks" not in tomli.loads(codex.config_path.read_text(encoding="utf-8"))


def test_a_resumed_session_answers_at_once_and_a_sentence_goes_through(codex):
    codex.exec("Hello", say(total=31_200))
    codex.resume("Go on", say(total=135_200))
    install_trusted(codex)
    with Tui(codex, "resume", codex.rollouts()[0].stem[-36:]) as tui:
        tui.wait_for_text("Go on")
        ask(tui, "ctxleft", "54% left   ")
        tui.take_turn("ctxleft explain this file", say(total=136_000))

    assert len(codex.backend.scripted_requests) == 3
    assert (
        all_sent(codex).count("ctxleft") == all_sent(codex).count("ctxleft explain this file") > 0
    )


def start_held_turn(tui, model=None):
    """The turn's command runs until the project has a file named `go`."""
    arguments = {"cmd": "touch begun; until test -e go; do sleep 0.05; done", "login": False}
    arguments["yield_time_ms"] = 30_000
    script = f"text(await tools.exec_command({json.dumps(arguments)}))"
    call = call_tool("exec_command", arguments) if model else call_tool("exec", script)
    tui.codex.backend.script(call, say("All finished."))
    tui.send_for("Hello", "Working")
    tui.wait_until((tui.codex.project / "begun").exists, "the command to start")


@pytest.mark.parametrize(("model", "is_slow"), [("gpt-5.5", False), (None, True)])
def test_the_keyword_in_mid_turn_lets_the_turn_go_on(codex, model, is_slow):
    use_model(codex, model)
    install_trusted(codex)
    if is_slow:
        server = "from ctxleft.live import hooks; hooks.SCREEN_WAIT_SECONDS = 0; "
        server += "import runpy; runpy.run_module('ctxleft', run_name='__main__')"
        start = {"command": sys.executable, "args": ["-c", server, "statusline"]}
        codex.configure(mcp_servers={"ctxleft": start})
    with Tui(codex, "--sandbox", "danger-full-access", rows=80) as tui:
        start_held_turn(tui, model)
        # A script's wait ends for a message, which is then queued too briefly to be seen.
        tui.send_for("ctxleft", "↳ ctxleft", "went on to the model")
        (codex.project / "go").touch()
        tui.wait_until(tui.turns_ended, "the turn to end")
        tui.wait_for_text("All finished.")
        assert "went on to the model" in tui.transcript()
        take_turns_until(tui, BREAKDOWN, say())
        assert not is_slow or "do not ask again" in tui.transcript()
    assert BREAKDOWN not in all_sent(codex)
    assert all_sent(codex).count("ctxleft") == 1  # The user's own word.


class SlowBackend(Backend):
    """A response stops after its reasoning until `go` is set."""

    def __init__(self):
        super().__init__(websocket=False)
        self.reasoning, self.go = threading.Event(), threading.Event()

    async def _send_http(self, request, reply, response_id):
        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        await response.prepare(request)
        with suppress(ConnectionError):
            for event in reply.events(response_id):
                if event.get("item", {}).get("type") == "reasoning":
                    self.reasoning.set()
                    await asyncio.to_thread(self.go.wait, 60)
                await response.write(f"data: {json.dumps(event)}\n\n".encode())
        return response


@pytest.mark.parametrize("names_turn", [True, False])
class TestDuringTheFirstResponse:
    @pytest.fixture
    def backend(self):
        with SlowBackend() as running:
            running.script(say("Looking.", reasoning=50), say("All finished."))
            yield running

    def test_the_task_is_answered_in_the_tui(self, codex, names_turn):
        install_trusted(codex, names_turn=names_turn)
        with Tui(codex, rows=80) as tui:
            tui.send_for("Hello", "Working")
            tui.wait_until(codex.backend.reasoning.is_set, "the response to begin")
            tui.send_for("ctxleft", "↳ ctxleft")
            codex.backend.go.set()
            tui.wait_for_text("All finished.")
            assert "went on to the model" in tui.transcript()
            assert "Blocked by hook" not in tui.transcript()
            tui.wait_until(tui.turns_ended, "the turn to end")
            tui.send_for("ctxleft", "Blocked by hook")
        assert len(codex.backend.scripted_requests) == 2

    def test_the_task_is_answered_in_an_ephemeral_thread(self, codex, names_turn):
        install_trusted(codex, names_turn=names_turn)
        with app_server(codex) as client:
            client.open_thread(ephemeral=True)
            turn = send(client, "Hello")["turn"]["id"]
            assert codex.backend.reasoning.wait(60)
            send(client, "ctxleft", "turn/steer", expectedTurnId=turn)
            codex.backend.go.set()
            client.wait_for("turn/completed")
        assert "All finished." in json.dumps(client.messages)
        assert "went on to the model" in json.dumps(client.messages)


@pytest.mark.parametrize("goes_on", [False, True])
def test_the_keyword_during_the_stop_hooks_is_held_back_unless_one_goes_on(codex, goes_on):
    answer = json.dumps({"decision": "block", "reason": "Run the tests."} if goes_on else {})
    command = f"test -e go && exit; until test -e go; do sleep 0.05; done; echo '{answer}'"
    codex.configure(hooks={"Stop": [{"hooks": [{"type": "command", "command": command}]}]})
    install_trusted(codex)
    codex.backend.script(say(), say("Tested."))
    with app_server(codex) as client:
        client.open_thread()
        turn = send(client, "Hello")["turn"]["id"]
        while client.wait_for("hook/started")["params"]["run"]["eventName"] != "stop":
            pass
        send(client, "ctxleft --version", "turn/steer", expectedTurnId=turn)
        (codex.project / "go").touch()
        client.wait_for("turn/completed")
    assert len(codex.backend.scripted_requests) == 1 + goes_on


def test_the_keyword_is_held_back_after_the_compaction_that_opens_its_turn(codex):
    codex.configure(model_auto_compact_token_limit=100_000)
    install_trusted(codex)
    with app_server(codex) as client:
        client.open_thread()
        client.turn(say(total=150_000))
        codex.backend.script(remote_compaction())
        send(client, "ctxleft")
        client.wait_for("turn/completed")
    assert [request.kind for request in codex.backend.scripted_requests] == ["turn", "compaction"]


def test_the_keyword_queued_with_tab_waits_for_the_turn_and_is_held_back(codex):
    install_trusted(codex)
    with Tui(codex, "--sandbox", "danger-full-access", rows=80) as tui:
        start_held_turn(tui)
        tui.submit("ctxleft", key="Tab")
        tui.wait_for_text("↳ ctxleft")
        (codex.project / "go").touch()
        if tui.wait_for_text(BREAKDOWN, LATE) == LATE:
            ask(tui, "ctxleft", BREAKDOWN)
        assert "All finished." in tui.transcript()
    assert "ctxleft" not in all_sent(codex)


def test_an_ephemeral_session_says_that_it_has_no_rollout(codex):
    """Only a client of the app-server can open one: even the TUI's /side has a rollout."""
    install_trusted(codex)
    with app_server(codex) as client:
        client.open_thread(ephemeral=True)
        client.turn(say())
        send(client, "ctxleft")
        client.wait_for("turn/completed")
    runs = [m["params"]["run"] for m in client.messages if m.get("method") == "hook/completed"]
    assert [run["status"] for run in runs] == ["completed", "completed", "blocked"]
    assert "saved nothing" in runs[-1]["entries"][0]["text"]
    assert len(codex.backend.scripted_requests) == 1


def test_a_prompt_goes_through_when_ctxleft_is_deleted(codex):
    install_trusted(codex)
    codex.configure(mcp_servers={"ctxleft": {"command": str(codex.home / "gone")}})
    with Tui(codex) as tui:
        tui.take_turn("Hello", say())


@pytest.mark.parametrize("server", ["raise SystemExit(2)", "import sys; sys.stdin.read()"])
def test_a_prompt_goes_through_when_ctxleft_fails(codex, server):
    ctxleft(codex, "install", "--hooks")
    config = codex.config_path.read_text(encoding="utf-8")
    codex.config_path.write_text(config.replace("timeout = 5", "timeout = 1"), encoding="utf-8")
    trust_hooks(codex)
    codex.configure(mcp_servers={"ctxleft": {"command": sys.executable, "args": ["-c", server]}})
    codex.exec("Hello", say())


@pytest.mark.parametrize("form", ["config.toml", "hooks.json"])
def test_the_users_hooks_stay_trusted_before_and_after_ours(codex, form):
    path = codex.codex_home / form

    def add_hook(word):
        command = f"echo {word} >> seen"
        if form == "config.toml":
            with path.open("a", encoding="utf-8") as file:
                file.write("\n[[hooks.Stop]]\n[[hooks.Stop.hooks]]\n")
                file.write(f'type = "command"\ncommand = "{command}"\n')
        else:
            document = json.loads(path.read_bytes()) if path.exists() else {"hooks": {"Stop": []}}
            document["hooks"]["Stop"].append({"hooks": [{"type": "command", "command": command}]})
            path.write_text(json.dumps(document))
        trust_hooks(codex)

    def statuses():
        return sorted(hook["trustStatus"] for hook in listed_hooks(codex))

    add_hook("before")
    assert ctxleft(codex, "install", "--hooks")
    assert statuses() == ["trusted", *["untrusted"] * 3]
    add_hook("after")
    assert ctxleft(codex, "install").count(f"{form}, and trusted") == 3
    with Tui(codex) as tui:
        tui.take_turn("Hello", say())
        ask(tui, "ctxleft", BREAKDOWN)
    ctxleft(codex, "uninstall")
    assert statuses() == ["trusted"] * 2
    codex.exec("Hello", say())
    assert sorted((codex.project / "seen").read_text().split()) == ["after"] * 2 + ["before"] * 2


class TestSubAgents:
    @pytest.fixture
    def backend(self):
        with CountingBackend() as running:
            yield running

    @pytest.mark.parametrize("model", [None, "gpt-5.5"])
    def test_a_task_that_is_the_keyword_reaches_the_sub_agent(self, codex, model):
        use_model(codex, model)
        codex.configure(features={"multi_agent_v2": True})
        install_trusted(codex)
        task = {"task_name": "reader", "message": "ctxleft"}
        spawn = call_tool("spawn_agent", task, namespace="collaboration")
        codex.backend.script(spawn, ForAgent(say("Read.")), say("Asked."))
        with Tui(codex) as tui:
            tui.send_for("Ask a sub-agent", "Asked.")
            tui.wait_until(lambda: not codex.backend.agent_replies, "the sub-agent's request")
            ask(tui, "ctxleft", BREAKDOWN)
            assert "Hook failed" not in tui.transcript()


def test_a_limit_that_runs_down_shows_in_the_footer_the_notices_and_the_keyword(codex):
    start = datetime.now(UTC) - timedelta(minutes=30)
    earlier = Subscriber(1, start)
    for minute in range(10, 30):
        earlier.asks(minute, 60 + minute, tokens=10_000 + minute, plan_type="plus")
    (folder := codex.codex_home / "sessions").mkdir(exist_ok=True)
    (folder / f"rollout-2026-01-05T10-00-00-{earlier.id}.jsonl").write_bytes(earlier.bytes())
    install_trusted(codex)

    def reply(used):
        return say(total=20_000 + used, limits=[Limit(window(used, start=start), has_credits=True)])

    with Tui(codex, rows=100) as tui:
        tui.take_turn("Hello", reply(90))
        tui.wait_for_footer("weekly limit likely out")
        ask(tui, "ctxleft limits", "At this pace it runs out")
        for used, notice in (90, "Using most"), (100, "requests spend credits"):
            take_turns_until(tui, notice, reply(used))
        assert tui.transcript().count("Using most: session") == 1
    assert "ctxleft" not in all_sent(codex)
