"""Under `run`, a session's parts are the real server's own counts."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from support.model_servers import count_text, fetch
from support.replies import call_tool, respond, say
from support.running import ctxleft_json, recorded_turn

RULES = "Name each test after what it shows, and keep 1234567 out of the logs.\n" * 20
OWN_RULES = "Reply in short sentences, with no more than 12345 words.\n" * 10
PROMPT = "Count to 200 and 9876543210, then read the private notes."
THOUGHT = "The user wants 1, 2, 3 and so on up to 200, and seq prints just that."
REPLY = "I counted 1000000 numbers."
NO_DEVELOPER_AFTER_THE_FIRST = """
{%- for m in messages %}
{%- if m.role not in ["system", "developer"] or loop.first %}<|im_start|>{{ m.role }}
{{ m.content or "" }}<|im_end|>
{% endif %}{% endfor %}<|im_start|>assistant
"""


def thinking(reply):
    content = [{"type": "reasoning_text", "text": THOUGHT}]
    return respond({"type": "reasoning", "summary": [], "content": content}, *reply.items)


def as_templated(call):
    """A call's part runs from its name to the end of its arguments."""
    return f'{call["name"]}", "arguments": {call["arguments"]}}}'


def test_totals_are_exact_and_each_part_is_within_two_tokens(codex, backend, window):
    (codex.project / "AGENTS.md").write_text(RULES)
    (codex.codex_home / "AGENTS.md").write_text(OWN_RULES)
    (codex.project / "notes.txt").write_text("Grüße, 你好: 2026-01-02 03:04:05 ERROR\n" * 30)
    calls = [call_tool("exec_command", {"cmd": cmd}) for cmd in ("seq 200", "cat notes.txt")]

    recorded_turn(codex, [PROMPT], thinking(calls[0]), calls[1], say(REPLY))
    recorded_turn(codex, ["resume", "--last", "Thanks."], say())

    def count(text):
        return pytest.approx(count_text(backend.server_origin, text), abs=2)

    def cost_of(tool):
        """What the server's count of a real request falls by without the tool."""
        request = {"model": sent["model"], "input": "Hello."}
        whole, rest = (
            fetch(f"{backend.server_origin}/v1/responses", request | {"tools": tools})["usage"]
            for tools in (functions, [each for each in functions if each != tool])
        )
        return pytest.approx(whole["input_tokens"] - rest["input_tokens"], abs=2)

    requests = ctxleft_json(codex, "timeline")["requests"]
    totals = [total for _, total in backend.counted]
    assert [request["input_tokens"] for request in requests] == totals
    assert [request["predicted_input_tokens"] for request in requests[1:]] == totals[1:]
    shown, sent = ctxleft_json(codex, "show"), backend.counted[-1][0].body
    assert shown["reading"]["window"] == window
    assert sum(part["tokens"] for part in shown["parts"]) == shown["reading"]["used_tokens"]
    uncounted = [part["label"] for part in shown["parts"] if part["basis"] != "counted"]
    assert uncounted == ["Tools and provider overhead", "Replies"]  # No request holds the last one.

    instructions, setup, context, *talk = sent["input"]
    skills, permissions = (part["text"] for part in setup["content"])
    agents_md, environment = (part["text"] for part in context["content"])
    seq, read = (item for item in talk if item["type"] == "function_call")
    numbers, notes = (item["output"] for item in talk if item["type"] == "function_call_output")
    functions = [tool for tool in sent["tools"] if tool["type"] == "function"]
    expected = {
        ("instructions", "Base instructions"): count(instructions["content"][0]["text"]),
        ("skills", "Skills"): count(skills),
        ("environment", "Permissions"): count(permissions),
        ("environment", "Environment context"): count(environment),
        ("user", "Count to 200 and … then read the…"): count(PROMPT),
        ("user", "Thanks."): count("Thanks."),
        ("reasoning", "Reasoning"): count(THOUGHT),
        ("assistant", "Replies"): count(REPLY),
        ("tool_calls", "seq"): count(as_templated(seq)),
        ("tool_calls", "read notes.txt"): count(as_templated(read)),
        ("tool_results", "seq"): count(numbers),
        ("tool_results", "read notes.txt"): count(notes),
        **{("tools", tool["name"]): cost_of(tool) for tool in functions},
    }
    counted = [part for part in shown["parts"] if part["basis"] == "counted"]
    found = {(part["category"], part["name"]): part["tokens"] for part in counted}
    own, project = (found.pop(("agents_md", name)) for name in ("AGENTS.md (global)", "AGENTS.md"))
    assert own + project == count(agents_md)
    assert project == count(RULES)
    del found["injected", "Chat template between messages"]
    assert found == expected

    with closing(sqlite3.connect(Path(codex.env["CTXLEFT_HOME"], "recordings.sqlite3"))) as db:
        stored = "".join(db.iterdump())
    for words in ("Count to", "Name each", "user wants", "seq", "notes.txt", "I counted"):
        assert words not in stored


@pytest.mark.parametrize("template", [NO_DEVELOPER_AFTER_THE_FIRST], ids=["dropping"])
def test_what_the_template_drops_is_named_and_costs_nothing(codex):
    recorded_turn(codex, ["Hello."], say())

    shown = ctxleft_json(codex, "show")
    (warning,) = shown["warnings"]
    for name in ("Skills", "Permissions", "exec_command", "web_search"):
        assert name in warning
        assert not any(part["tokens"] for part in shown["parts"] if part["name"] == name)
    assert all(part["tokens"] >= 0 for part in shown["parts"])
