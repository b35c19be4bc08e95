"""`ctxleft count` and `count_request`."""

import codecs
import json

import pytest

from ctxleft import count_request

from support.cli import error_of, run, run_json
from support.rollouts import about, agents_md, message, namespace, tokens_in, tool, words

# One user message costs its text plus 6.
HELLO = {"model": "gpt-5.5", "input": words(10)}
LONGER = {"model": "gpt-5.5", "input": words(30)}

INSTRUCTIONS = words(500)
TOOLS = [tool("read", words(100)), tool("write", words(300))]
ASKED = message("user", words(20))
LITE_TOOLS = {
    "type": "additional_tools",
    "role": "developer",
    "tools": [namespace("functions", *TOOLS)],
}
WIRE_FORMS = {
    "classic": {"instructions": INSTRUCTIONS, "tools": TOOLS, "input": [ASKED]},
    "current": {"tools": TOOLS, "input": [message("developer", INSTRUCTIONS), ASKED]},
    "lite": {"input": [LITE_TOOLS, message("developer", INSTRUCTIONS), ASKED]},
}


def counted(**fields):
    return count_request({"model": "gpt-5.5"} | fields)


def totals(result):
    return [json.loads(line)["input_tokens"] for line in result.stdout.splitlines()]


def lines(*bodies):
    return "".join(json.dumps(body) + "\n" for body in bodies)


@pytest.mark.parametrize("form", WIRE_FORMS)
@pytest.mark.parametrize("frame", [{}, {"type": "response.create"}], ids=["HTTP", "WebSocket"])
def test_each_wire_form_has_the_same_parts(form, frame):
    count = counted(**WIRE_FORMS[form], **frame)

    assert tokens_in(count.parts, "instructions") == 504
    assert tokens_in(count.parts, "user") == 24
    assert tokens_in(count.parts, "tools", "read") == about(100)
    assert tokens_in(count.parts, "tools", "write") == about(300)
    assert sum(part.tokens for part in count.parts) == count.input_tokens
    assert count.context_baseline.tool_count == 2
    assert count.context_baseline.system_prompt_tokens == -(-len(INSTRUCTIONS) // 4)
    assert (count.estimated, count.partial, count.warnings) == (False, False, [])


def test_the_wrapper_that_tools_share_is_counted_once():
    def cost(number):
        return counted(input="Hi", tools=[tool(f"look{n}") for n in range(number)]).input_tokens

    first, second, third = (cost(number + 1) - cost(number) for number in range(3))

    assert second == third
    assert first - second == pytest.approx(15, abs=1)


def test_context_calls_results_and_a_schema_are_told_apart():
    call = {"type": "function_call", "name": "read", "call_id": "1", "arguments": "{}"}
    result = {"type": "function_call_output", "call_id": "1", "output": words(700)}
    schema = {"type": "object", "description": words(200)}

    parts = counted(
        input=[message("user", agents_md(words(400))), ASKED, call, result],
        text={"format": {"type": "json_schema", "name": "answer", "schema": schema}},
    ).parts

    assert tokens_in(parts, "agents_md") == about(400, items=2)
    assert tokens_in(parts, "output_schema") == about(200, items=2)
    assert tokens_in(parts, "tool_results") == about(700)
    assert {p.category for p in parts if not p.fixed} == {"user", "tool_calls", "tool_results"}


def showing(part):
    return {"input": [{"role": "user", "content": [part]}]}


@pytest.mark.parametrize(
    "fields",
    [
        showing({"type": "input_file", "file_id": "file-1"}),
        showing({"type": "input_image", "image_url": "https://example.com/cart.png"}),
        {"tools": [{"type": "web_search"}]},
        {"input": [{"type": "reasoning", "encrypted_content": "x" * 5_000}]},
    ],
    ids=["file", "remote image", "hosted tool", "encrypted reasoning"],
)
def test_what_cannot_be_known_is_an_estimate_and_not_zero(fields):
    count = count_request(HELLO | fields)

    assert count.estimated
    assert sum(part.tokens for part in count.parts if part.basis == "estimated") > 100


CALL = {"type": "function_call", "name": "read", "call_id": "1", "arguments": "{}"}


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"tools": [tool("read") | {"output_schema": {"type": "string"}}]}, "output_schema"),
        ({"tools": [tool("read") | {"allowed_callers": ["programmatic"]}]}, "allowed_callers"),
        ({"tools": [{"type": "custom", "name": "read", "async": True}]}, "async"),
        ({"input": [{"type": "additional_tools", "tools": [tool("a") | {"novel": 1}]}]}, "novel"),
        ({"input": [CALL | {"caller": {"type": "program", "caller_id": "2"}}]}, "program"),
        ({"reasoning": {"mode": "pro"}}, "reasoning.mode"),
        ({"reasoning": {"experimental": {"persistent": {}}}}, "reasoning.experimental"),
        ({"image": {"context_compression": "enabled"}}, "image.context_compression"),
        ({"personality": "friendly"}, "personality"),
    ],
)
def test_a_field_that_was_never_measured_is_named(fields, named):
    count = count_request(HELLO | fields)

    assert (count.estimated, count.partial) == (True, False)
    assert named in count.warnings[0]


def test_such_a_field_at_its_default_changes_nothing():
    defaults = {"output_schema": None, "allowed_callers": None, "async": False}

    count = counted(
        input=[CALL | {"caller": {"type": "direct"}}],
        tools=[tool("read") | defaults],
        reasoning={"mode": "standard"},
        image={"context_compression": "disabled"},
    )

    assert count.parts == counted(input=[CALL], tools=[tool("read")]).parts
    assert not count.estimated


def test_an_output_schema_adds_to_its_own_tool_and_shares_a_warning():
    schema = {"properties": {"text": {"type": "string", "description": words(300)}}}
    tools = [tool(name) | {"output_schema": schema} for name in ("read", "list")]

    count = counted(input="Hi", tools=[*tools, tool("write")])

    assert tokens_in(count.parts, "tools", "read") == about(300, items=2)
    assert {p.name for p in count.parts if p.basis == "estimated"} == {"read", "list"}
    assert len(count.warnings) == 1


@pytest.mark.parametrize(
    ("item", "is_partial"),
    [
        ({"type": "item_reference", "id": "msg_1"}, True),
        ({"id": "msg_1"}, True),
        ({"type": None, "id": "msg_1"}, True),
        ({"id": "msg_1", "role": "user", "content": "Hi"}, False),
        ({"type": "reasoning", "id": "rs_1", "summary": []}, True),
        ({"type": "reasoning", "id": "rs_1", "encrypted_content": "x" * 2_000}, False),
        ({"type": "web_search_call", "id": "ws_1", "action": {"query": "tides"}}, True),
        ({"type": "file_search_call", "id": "fs_1", "results": [{"text": "Tides"}]}, False),
        ({"type": "image_generation_call", "id": "ig_1"}, True),
    ],
)
def test_an_item_that_only_names_its_content_makes_the_count_partial(item, is_partial):
    assert counted(input=[ASKED, item]).partial is is_partial


def test_a_reference_reads_the_same_without_its_type():
    assert counted(input=[{"id": "m"}]) == counted(input=[{"id": "m", "type": "item_reference"}])


def test_a_model_with_another_tokenizer_is_named():
    result = run("count", input=lines(HELLO | {"model": "qwen3-coder"}))

    assert result.stdout.startswith("about ")
    assert "qwen3-coder" in result.stderr


def test_a_delta_frame_says_that_the_server_holds_the_rest():
    frame = {"type": "response.create", "previous_response_id": "resp_1"}
    delta = HELLO | frame | {"input": [message("developer", words(50)), ASKED]}

    result = run("count", input=lines(delta))

    assert "plus what the server holds" in result.stdout.splitlines()[0]
    assert "previous_response_id" in result.stderr
    assert tokens_in(count_request(delta).parts, "instructions") == 0


def test_a_prewarm_is_counted_and_named():
    count = counted(generate=False, input=[], instructions=INSTRUCTIONS)

    assert (count.input_tokens, count.estimated) == (506, False)
    assert "prewarm" in count.warnings[0]


def test_a_file_and_standard_input_agree(tmp_path):
    path = tmp_path / "request.json"
    path.write_text(json.dumps(HELLO, indent=2))

    document = run_json("count", path)

    assert (document["schema_version"], document["input_tokens"]) == (1, 16)
    assert document["context_baseline"]["tool_count"] == 0
    assert run_json("count", "-", input=lines(HELLO)) == document
    assert run("count", input=lines(HELLO)).stdout.startswith("16 input tokens on gpt-5.5\n")


@pytest.mark.parametrize(
    "data",
    [
        lines(HELLO, LONGER),
        codecs.BOM_UTF8 + lines(HELLO, LONGER).replace("\n", "\r\n\r\n").encode(),
        json.dumps([HELLO, LONGER], indent=2),
        lines({"body": HELLO}, {"request": LONGER}),
        codecs.BOM_UTF8 + json.dumps([HELLO, LONGER], indent=2).replace("\n", "\r\n").encode(),
        codecs.BOM_UTF8 + b"\r\n" + lines(HELLO, LONGER).encode(),
    ],
    ids=["JSON Lines", "BOM and CRLF", "array", "batch", "array with BOM", "blank first line"],
)
def test_many_requests_get_a_line_each(data):
    assert totals(run("count", "--json", input=data)) == [16, 36]


@pytest.mark.parametrize("bad", ['{"input": ', "[1]", '{"input": 3}', '{"messages": []}'])
def test_a_bad_line_is_reported_and_the_others_are_counted(bad):
    result = run("count", "--json", input=f"{lines(HELLO)}\n{bad}\n{lines(LONGER)}", status=2)

    assert totals(result) == [16, 36]
    assert result.stderr.startswith("Error: line 3: ")


@pytest.mark.parametrize(
    ("data", "complaint"),
    [
        ("", "empty"),
        ("[]", "no request"),
        ('{\n  "input": "Hi",\n  oops\n}', "line 3"),
        (b"\x89PNG\r\n", "not JSON"),
        ('{"model": "gpt-5.5"}', "`input`"),
        ('{"input": "Hi", "tools": [{"name": "cut \\ud83d"}]}', "half of a character: \\ud83d"),
        ('{"type": "session_meta", "payload": {}}\n' * 3, "ctxleft show"),
        ('{"messages": [{"role": "user", "content": "Hi"}]}', "Chat Completions"),
    ],
)
def test_what_is_no_request_is_refused(data, complaint):
    assert complaint in error_of("count", input=data)


@pytest.mark.parametrize("bad", ["// mine", '{"input": '])
def test_a_bad_first_line_costs_only_itself(bad):
    result = run("count", "--json", input=f"{bad}\n{lines(HELLO, LONGER)}", status=2)

    assert totals(result) == [16, 36]
    assert result.stderr.startswith("Error: line 1: ")


def test_many_tools_fold_to_a_screen():
    body = lines(HELLO | {"tools": [tool(f"look{n}") for n in range(60)]})

    assert len(run("count", input=body).stdout.splitlines()) <= 30
    assert run("count", "--all", input=body).stdout.count("look") == 60
