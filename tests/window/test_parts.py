import base64
import struct
import zlib

import pytest

from support.rollouts import Rollout, about, agents_md, message, namespace, tokens_in, tool, words


def anchored(**meta):
    """20,000 tokens, nearly all fixed: 1,000 of instructions and the rest hidden."""
    return Rollout(**meta).turn(20_000)


def bases(parts, category):
    return {part.basis for part in parts if part.category == category}


def png(width, height, padding=0):
    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
    data = b"\x89PNG\r\n\x1a\n\0\0\0\r" + header + struct.pack(">I", zlib.crc32(header))
    url = "data:image/png;base64," + base64.b64encode(data + bytes(range(256)) * padding).decode()
    return {"type": "input_image", "image_url": url}


def test_each_part_of_a_conversation_has_its_own_size():
    rollout = Rollout().inject(agents_md(words(2_000)), role="user").user(words(300))
    rollout.think().call("gh pr diff 39").report(20_000, 520, reasoning=500).result(words(4_000))
    snapshot = rollout.say(words(150)).report(24_530, 155).read()
    parts = snapshot.parts
    assert tokens_in(parts, "instructions") == about(1_000)
    assert tokens_in(parts, "agents_md") == about(2_000, 2)
    assert tokens_in(parts, "hidden") == about(16_700, 3)
    assert tokens_in(parts, "user") == about(300)
    assert tokens_in(parts, "reasoning") == about(500)
    assert tokens_in(parts, "tool_calls", "gh pr diff") == about(20)
    assert tokens_in(parts, "tool_results", "gh pr diff") == about(4_000)
    assert tokens_in(parts, "assistant") == about(150)
    assert tokens_in(parts, "unexplained") == about(0, 2)
    assert [bases(parts, c) for c in ("hidden", "reasoning", "user")] == [
        {"derived"},
        {"reported"},
        {"counted"},
    ]
    assert sum(p.tokens for p in parts) == snapshot.reading.used_tokens == 24_685
    assert sum(p.tokens for p in parts if p.fixed) == snapshot.reading.baseline_tokens


def test_hidden_is_negative_when_the_provider_counts_less_than_we_do():
    assert tokens_in(Rollout().turn(800).read().parts, "hidden") == about(-200, 2)


@pytest.mark.parametrize("gap", [5_000, -3_000])
def test_a_gap_with_no_cause_is_unexplained_and_nothing_is_rescaled(gap):
    parts = anchored().turn(21_000 + gap, words(1_000)).read().parts
    assert tokens_in(parts, "unexplained") == about(gap, 2)
    assert tokens_in(parts, "user") == about(1_000, 2)
    assert tokens_in(parts, "hidden") == about(19_000, 2)


@pytest.mark.parametrize(
    ("version", "model", "cause"),
    [
        ("0.177.3", "gpt-5.4", "hidden"),
        ("0.178.0", "gpt-5.5", "hidden"),
        ("0.177.3", "gpt-5.5", "unexplained"),
    ],
    ids=["another model", "another version", "a plain resume"],
)
def test_only_evidence_that_the_tools_changed_moves_hidden(version, model, cause):
    rollout = anchored()
    before = rollout.read().parts
    rollout.lines += Rollout(cli_version=version).lines
    after = rollout.user(model=model).say().report(23_000, 5).read().parts
    assert tokens_in(after, cause) - tokens_in(before, cause) == about(3_000)


@pytest.mark.parametrize("kind", ["remote", "local", "summary missing"])
def test_the_gap_after_a_compaction_is_the_summary_s(kind):
    rollout = anchored().turn(50_000, words(30_000))
    hidden = tokens_in(rollout.read().parts, "hidden")
    if kind == "local":
        rollout.compact_locally(31_000, words(2_000))
    else:
        rollout.compact_remotely() if kind == "remote" else rollout.compact()
        assert bases(rollout.read().parts, "summary") == {"estimated"}
    parts = rollout.turn(22_015).read().parts
    assert tokens_in(parts, "summary") == about(2_000, 2)
    assert tokens_in(parts, "hidden") == hidden
    assert tokens_in(parts, "unexplained") == about(0, 2)
    assert bases(parts, "summary") == {"counted" if kind == "local" else "derived"}


def test_an_old_compaction_keeps_the_set_up_and_the_user_s_messages():
    rollout = Rollout().inject(agents_md(words(2_000)), role="user").user(words(300)).call("ls")
    rollout.report(20_000, 20).result(words(5_000)).say().report(25_030, 5)
    parts = rollout.line("compacted", {"message": words(400)}).read().parts
    sizes = [tokens_in(parts, c) for c in ("agents_md", "user", "summary", "tool_results")]
    assert sizes == [about(2_000, 2), about(300), about(400), 0]


def test_a_local_compaction_s_request_is_no_anchor_for_a_new_model():
    rollout = anchored().line("turn_context", {"model": "gpt-5.4"}).compact_locally(1_100)
    assert tokens_in(rollout.read().parts, "hidden") == about(19_000, 2)


def test_a_web_search_is_no_anchor():
    rollout = Rollout().user().search().say().report(45_000, 30)
    assert rollout.read().reading.baseline_basis == "constant"
    parts = rollout.turn(20_000).read().parts
    assert tokens_in(parts, "hidden") == about(19_000, 5)
    assert bases(parts, "hidden") == {"estimated"}


def test_web_search_results_take_the_size_that_stays():
    parts = anchored().user().search().say().report(45_000, 30).turn(27_000).read().parts
    assert tokens_in(parts, "tool_results") == about(7_000, 4)
    assert tokens_in(parts, "hidden") == about(19_000, 2)


def test_an_image_takes_the_gap_it_arrived_with():
    rollout = anchored().user().call({"path": "a.png"}, "view_image").report(20_005, 20)
    parts = rollout.result([png(640, 480)]).say().report(20_725, 5).read().parts
    assert tokens_in(parts, "images", "a.png") == about(700, 2)
    assert bases(parts, "images") == {"derived"}


def test_an_image_is_priced_by_its_pixels_up_to_a_cap():
    def price(image):
        rollout = anchored().user().call({"path": "a.png"}, "view_image").report(20_005, 20)
        return rollout.result([image | {"detail": "original"}]).read().reading.pending_tokens

    assert price(png(640, 480)) == price(png(640, 480, padding=1_000)) == about(360, 2)
    assert price(png(640, 480)) < price(png(20_000, 20_000)) < 15_000


def test_an_image_in_the_anchor_makes_hidden_an_estimate():
    rollout = Rollout().item(message("user") | {"content": [png(640, 480)]}).say().report(20_000, 5)
    assert bases(rollout.read().parts, "hidden") == {"estimated"}


@pytest.mark.parametrize(
    ("text", "tokens"), [("猫。" * 1_000, 2_000), ("a=1;" * 1_000, 3_000)], ids=["CJK", "minified"]
)
def test_dense_text_is_tokenised_not_guessed(text, tokens):
    parts = Rollout().turn(20_000, text).read().parts
    assert tokens_in(parts, "user") == pytest.approx(tokens, rel=0.02)


def test_superseded_tools_and_instructions_stay_fixed_and_stale_until_a_compaction():
    rollout = Rollout().tools(tool("read", words(500))).turn(20_000)
    rollout.tools(tool("read", words(800))).inject(f"<model_switch>{words(600)}").turn(21_500)
    stale = [part for part in rollout.read().parts if "stale" in part.label]
    assert [(p.category, p.tokens, p.fixed) for p in stale] == [
        ("instructions", about(1_000), True),
        ("tools", about(500, 2), True),
    ]
    assert not [p for p in rollout.compact_remotely().read().parts if "stale" in p.label]


def test_a_rollback_makes_what_it_uncovers_current_again():
    rollout = Rollout().tools(tool("read", words(500))).turn(20_000)
    rollout.tools(tool("read", words(800))).turn(20_830).roll_back()
    tools = {part.label: part.tokens for part in rollout.read().parts if "read" in part.label}
    assert tools == {"read": about(500, 2)}


def test_a_deferred_server_costs_its_line_until_its_tools_are_loaded():
    rollout = Rollout().inject("<tools>\nDeferred:\n- mcp__db\n</tools>").turn(20_000)
    assert 0 < tokens_in(rollout.read().parts, "tools", "db") < 19
    fixed = rollout.read().reading.baseline_tokens
    found = [namespace("mcp__db", tool("query", words(900)))]
    rollout.user().item({"type": "tool_search_output", "call_id": "c", "tools": found})
    snapshot = rollout.say().report(21_000, 5).read()
    assert tokens_in(snapshot.parts, "loaded_tools", "query") == about(900, 2)
    assert snapshot.reading.baseline_tokens == fixed


def test_tools_described_inside_exec_are_named_but_not_counted_as_tools():
    text = f"{words(100)}\n### `mcp__db__query`\n{words(700)}\n### `view_image`\n{words(200)}"
    snapshot = Rollout().tools(tool("exec", text)).turn(20_000).read()
    sizes = [tokens_in(snapshot.parts, "tools", name) for name in ("exec", "query", "view_image")]
    assert sizes == [about(100, 2), about(700, 2), about(200, 2)]
    assert snapshot.context_baseline.tool_count == 1


def test_instructions_stored_twice_count_once():
    rollout = Rollout().inject(words(996), kinds=["model.base_instructions"]).turn(20_000)
    assert tokens_in(rollout.read().parts, "instructions") == about(1_000)
