"""A real llama-server's count of a request and its parts, against what inference then reports."""

import json

import pytest

from ctxleft.local.server import LocalServer, ServerFacts, UnansweredError
from ctxleft.local.server_count import count_on_server
from ctxleft.tokens.chat import TOOLS, Address

from support.model_servers import MODEL, count_text, fetch

INSTRUCTIONS = "  Work in small steps.\nCall run when a command helps.\n"
RULES = "<permissions instructions>Ask before you delete.</permissions instructions>"
RESULT = 'line "one"\n\tnaïve → 東京\n' * 20
# It puts the tools last and each description first, escapes results, and keeps one system message.
ODD_TEMPLATE = (
    "{%- for m in messages %}{%- if m.role == 'tool' %}{{- '<|im_start|>' + m.content | tojson }}"
    "{%- elif loop.first or m.role not in ('system', 'developer') %}"
    "{{- '<|im_start|>' + m.role + '\\n' + (m.content or '') | trim }}"
    '{%- for c in m.tool_calls or [] %}{{- \'<tool_call>\\n{"name": "\' + c.function.name }}'
    "{{- '\", \"arguments\": ' + c.function.arguments | tojson + '}\\n</tool_call>' }}"
    "{%- endfor %}{%- endif %}{{- '<|im_end|>\\n' }}{%- endfor %}"
    "{%- for t in tools or [] %}{{- '// ' + t.function.description + '\\ntype ' }}"
    "{{- t.function.name + ' = ' + t.function.parameters | tojson + ';\\n' }}{%- endfor %}"
    "{%- if add_generation_prompt %}{{- '<|im_start|>assistant\\n' }}{%- endif %}"
)


def message(role, text):
    kind = "output_text" if role == "assistant" else "input_text"
    return {"type": "message", "role": role, "content": [{"type": kind, "text": text}]}


def function(name, description):
    parameters = {"type": "object", "properties": {"cmd": {"type": "string"}}}
    return {"type": "function", "name": name, "description": description, "parameters": parameters}


REQUEST = {
    "model": MODEL,
    "instructions": INSTRUCTIONS,
    "tools": [
        function("run", "Runs a command. See also look."),
        {"type": "web_search"},
        function("look", "Looks at a file, as run cannot. " * 9),
        {"type": "namespace", "name": "mcp__notes", "tools": [function("add", "Adds a note.")]},
    ],
    "input": [
        message("developer", RULES),
        message("user", "user"),
        message("assistant", "I will look."),
        {"type": "function_call", "call_id": "1", "name": "run", "arguments": '{"cmd":"ls"}'},
        {"type": "function_call_output", "call_id": "1", "output": RESULT},
    ],
}


@pytest.fixture(scope="module", params=[None, ODD_TEMPLATE], ids=["plain", "odd"])
def served(request, server_for):
    return server_for(4096, request.param), request.param is not None


def counted(origin, body=REQUEST):
    return count_on_server(LocalServer(f"{origin}/v1", MODEL), body)


def reported(origin, body):
    return fetch(f"{origin}/v1/responses", body)["usage"]["input_tokens"]


def test_the_window_is_the_servers(served):
    assert LocalServer(f"{served[0]}/v1", MODEL).facts() == ServerFacts("llama.cpp", 4096)


def test_the_total_is_what_inference_reports(served):
    count = counted(served[0])
    assert count.input_tokens == reported(served[0], REQUEST)
    assert sum(part.tokens for part in count.parts) == count.input_tokens
    assert all(part.tokens > 0 for part in count.parts)


def test_a_text_costs_what_it_does_alone(served):
    origin, is_odd = served
    entries = counted(origin).entries
    result = json.dumps(RESULT.strip(), ensure_ascii=False)[1:-1] if is_odd else RESULT.strip()
    for item, text in {-1: INSTRUCTIONS.strip(), 1: "user", 2: "I will look.", 4: result}.items():
        assert entries[Address(item)][0].tokens == pytest.approx(count_text(origin, text), abs=1)


@pytest.mark.parametrize("slot", [0, 2])
def test_a_tool_costs_what_leaving_it_out_saves(served, slot):
    origin = served[0]
    without = REQUEST | {"tools": [t for n, t in enumerate(REQUEST["tools"]) if n != slot]}
    saving = reported(origin, REQUEST) - reported(origin, without)
    assert counted(origin).entries[Address(TOOLS, slot)][0].tokens == pytest.approx(saving, abs=1)


def test_what_the_model_never_sees_is_named(served):
    origin, is_odd = served
    by_template = {"Permissions"} if is_odd else set()
    dropped = {part.name for part in counted(origin).dropped}
    assert dropped == {"web_search", "mcp__notes", *by_template}


def test_an_image_is_not_passed_off_as_counted(served):
    image = {"role": "user", "content": [{"type": "input_image", "image_url": "data:,"}]}
    with pytest.raises(UnansweredError, match="image"):
        counted(served[0], REQUEST | {"input": [image]})
