import pytest

from ctxleft.tokens.pieces import Kind


def user(*parts):
    content = [{"type": "input_text", "text": p} if isinstance(p, str) else p for p in parts]
    return {"type": "message", "role": "user", "content": content}


@pytest.mark.parametrize(
    ("model", "tokens"),
    [("gpt-4o", 9), ("o3-mini", 8), ("gpt-5", 8), ("openai/gpt-5.5", 8), ("gpt-6.3-astra", 8)],
)
def test_a_request_with_two_words(pieces, model, tokens):
    counted = pieces({"role": "user", "content": "hello world"}, model=model)
    assert sum(piece.tokens for piece in counted) == tokens
    assert not any(piece.estimated or piece.caveat for piece in counted)


@pytest.mark.parametrize("model", ["llama-3", "gpt-oss-120b", "gpt-4", "gpt-3.5-turbo", ""])
def test_a_model_with_another_tokenizer_has_a_caveat(pieces, model):
    assert "may not count" in pieces(model=model)[0].caveat


def test_instructions_are_a_message_unless_empty(cost):
    assert (cost(instructions="Be brief"), cost(instructions="")) == (6, 0)


@pytest.mark.parametrize(
    ("model", "phase", "tokens"),
    [
        ("gpt-4.1", None, 5),
        ("gpt-5.5", None, 7),
        ("gpt-5.5", "final_answer", 7),
        ("gpt-5.5", "commentary", 8),
    ],
)
def test_an_assistant_message_names_its_channel(cost, model, phase, tokens):
    assert cost({"role": "assistant", "phase": phase, "content": "Done"}, model=model) == tokens


def test_each_part_is_a_piece_and_the_first_carries_the_framing(pieces):
    parts = pieces(user("one two\n", "three"))[2:]
    assert [(part.slot, part.tokens) for part in parts] == [(0, 7), (1, 1)]


def test_parts_cost_what_their_joined_text_costs(cost):
    assert cost(user("<a>x</a>", "<b>y</b>")) == cost(user("<a>x</a><b>y</b>"))
    assert cost(user("It ends.", "What next?")) == 9


def test_a_response_schema_is_shown_without_what_the_sampler_enforces(cost):
    def schema(**extra):
        properties = {"required": {"type": "integer", **extra}}
        shape = {"type": "object", "properties": properties, **extra}
        return {"format": {"type": "json_schema", "name": "answer", "schema": shape}}

    assert cost(text=schema()) == cost(text=schema(minimum=1, required=["x"])) == 21
    assert cost(text={"format": {"type": "json_object"}}) == 0


@pytest.mark.parametrize(
    ("item", "kind"),
    [
        (user({"type": "input_file", "file_id": "file-1"}), Kind.FILE),
        (user({"type": "input_hologram"}), Kind.FILE),
        (user({"type": "input_image", "image_url": "https://example.com/a.png"}), Kind.IMAGE),
        ({"type": "agent_message", "content": [{"type": "encrypted_content"}]}, Kind.TEXT),
        ({"type": "reasoning", "id": "rs_1"}, Kind.REASONING),
        ({"type": "compaction", "encrypted_content": "A" * 4000}, Kind.SUMMARY),
        ({"type": "compaction_trigger"}, Kind.FILE),
        ({"type": "web_search_call", "action": {"query": "tides"}}, Kind.SEARCH),
        ({"type": "local_shell_call", "action": {"command": ["ls"]}}, Kind.CALL),
        ({"type": "item_reference", "id": "msg_1"}, Kind.FILE),
        ({"id": "msg_1"}, Kind.FILE),
        ({"type": "teleport_call_output", "output": "arrived"}, Kind.RESULT),
    ],
)
def test_what_cannot_be_seen_is_an_estimate_that_says_why(pieces, item, kind):
    [piece] = pieces(item)[2:]
    assert (piece.kind, piece.estimated, bool(piece.caveat)) == (kind, True, True)


@pytest.mark.parametrize("field", ["fingerprint", "container_id", "approval_request_id"])
def test_an_opaque_field_costs_nothing(cost, field):
    program = {"type": "program", "code": "text(await tools.tide())"}
    assert cost(program | {field: "k3Jx9Qz" * 1_000}) == cost(program) > cost({"type": "program"})


def test_ciphertext_in_an_unknown_item_is_sized_as_a_summarys_is(cost):
    secret = {"encrypted_content": "k3Jx9Qz" * 1_000}
    added = cost({"type": "diary"} | secret) - cost({"type": "diary"})
    assert added == cost({"type": "compaction"} | secret)


def test_history_on_the_server_has_a_caveat(pieces):
    assert "previous_response_id" in pieces(previous_response_id="resp_1")[-1].caveat
