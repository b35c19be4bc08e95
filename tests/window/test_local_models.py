"""What a rollout alone tells of a model on a user's own server."""

import json
import os
from pathlib import Path

import pytest

from ctxleft.baseline.meter import TokenUsage
from ctxleft.baseline.subtotal import ContextBaseline
from ctxleft.codex.statusline import State
from ctxleft.index.session import Session
from ctxleft.tokens.counter import RequestCounter
from ctxleft.tokens.tokenizer import count_tokens
from ctxleft.views.footer import footer
from ctxleft.window.events import Measurement, Reported

from support.cli import run
from support.rollouts import Rollout, about, namespace, tokens_in, tool, words

TOO_LARGE = {"type": "exceed_context_size_error", "n_prompt_tokens": 9_000, "n_ctx": 8_192}
LLAMA_REFUSAL = json.dumps({"error": TOO_LARGE})


def local(model="qwen3-coder", **options):
    return Rollout(model=model, **{"model_provider": "local"} | options)


def refused(rollout, message=LLAMA_REFUSAL):
    return rollout.user().event("task_complete", error={"message": message})


def thought(tokens):
    content = [{"type": "reasoning_text", "text": words(tokens)}]
    return {"type": "reasoning", "summary": [], "content": content, "encrypted_content": ""}


def reading_a_file(ours, theirs):
    """A request of 5,020 tokens with its call, and then one that adds the result."""
    rollout = local().user().call("cat a.log").report(5_000, 20).result(words(ours))
    return rollout.say().report(5_020 + theirs, 5)


def listed():
    return json.loads(run("sessions", "--all", "--json").stdout)["sessions"]


def configure(text):
    Path(os.environ["CODEX_HOME"], "config.toml").write_text(text)


@pytest.mark.parametrize("model", ["qwen3-coder", "gpt-oss:20b", "openai/gpt-oss-120b"])
def test_the_fallback_window_gives_no_percentage(model):
    rollout = local(model).turn(6_000)
    reading = rollout.read().reading
    assert (reading.window, reading.percent_left, reading.window_source) == (None, None, "fallback")
    assert (reading.codex_window, reading.compacts_at) == (258_400, 244_800)
    assert run("status", rollout.save()).stdout == (
        "6K used · compacts at 245K · set model_context_window in a profile for a percentage\n"
    )
    assert [session["percent_left"] for session in listed()] == [None]


@pytest.mark.parametrize("command", ["show", "timeline", "explain"])
def test_no_screen_claims_a_share_of_the_fallback_window(command):
    screen = run(command, reading_a_file(900, 1_000).save()).stdout
    assert "6,025" in screen and "% left" not in screen and "258,400" not in screen


@pytest.mark.parametrize(
    "options",
    [
        {"model": "gpt-5.5"},
        {"model": "openai/gpt-6.3-astra"},
        {"model": "codex-auto-review"},
        {"model_provider": "openai"},
        {"window": 15_564},
    ],
)
def test_any_other_window_is_a_fact(options):
    reading = local(**options).turn(6_000).read().reading
    assert (reading.window, reading.window_source) == (options.get("window", 258_400), "codex")


@pytest.mark.parametrize(("setting", "window"), [(272_000, 258_400), (16_384, None)])
def test_a_setting_vouches_only_for_the_window_that_it_gives(setting, window):
    rollout = local().turn(6_000)
    rollout.save()
    configure(f"model_context_window = {setting}")
    assert rollout.read().reading.window == window


@pytest.mark.parametrize(
    "message",
    [
        LLAMA_REFUSAL,
        "request (9000 tokens) exceeds the available context size (8192 tokens)",
        "This model's maximum context length is 8192 tokens. However, you requested 9000 tokens",
        "The engine prompt length 9000 exceeds the max_model_len 8192.",
        "However, the model is loaded with context length of only 8192 tokens",
        "initial prompt is greater than the context length (n_keep: 9000>= n_ctx: 8192)",
        "Cannot truncate prompt with n_keep (9000) >= n_ctx (8192)",
    ],
)
def test_a_refusal_is_an_overflow_of_the_window_that_it_names(message):
    snapshot = refused(local().turn(6_000), message).read()
    reading = snapshot.reading
    assert (reading.used_basis, reading.percent_left, reading.window) == ("overflow", 0, 8_192)
    assert sum(part.tokens for part in snapshot.parts) == reading.used_tokens == 8_192


def test_a_refusal_without_a_size_claims_no_window():
    message = "The tokens to keep from the initial prompt is greater than the context length"
    reading = refused(local().turn(6_000), message).read().reading
    assert (reading.used_basis, reading.window, reading.used_tokens) == ("overflow", None, 6_000)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("qwen3-coder", "connection refused"),
        ("qwen3-coder", ["not text"]),
        ("gpt-5.5", "This model's maximum context length is 8192 tokens."),
    ],
)
def test_other_errors_change_nothing(model, message):
    assert refused(local(model).turn(6_000), message).read().reading.used_basis == "reported"


def test_every_surface_gives_the_cure():
    rollout = refused(local().turn(6_000))
    path, cure = rollout.save(), "model_context_window = 8192"
    screen = run("show", path).stdout
    assert "0% left of 8,192" in screen and "will not compact in time" in screen and cure in screen
    line = f"0% left · window 8,192 · overflowed · set {cure} in a profile\n"
    assert run("status", path).stdout == line
    assert "config.toml" not in screen
    assert cure in json.dumps(footer(State(), rollout.read().reading))


def test_sessions_sees_a_refusal_under_an_openai_name():
    rollout = refused(local("gpt-5.5").turn(6_000).turn(6_100))
    for total in range(6_200, 7_000, 100):
        rollout.turn(total)
    lines = (json.dumps(line, separators=(",", ":")) + "\n" for line in rollout.lines)
    rollout.save().write_text("".join(lines))
    assert [session["window"] for session in listed()] == [8_192]


def test_the_servers_window_lasts_until_it_is_contradicted():
    rollout = refused(local().turn(6_000)).turn(7_000)
    assert rollout.read().reading.compacts_too_late
    assert rollout.turn(9_000).read().reading.window is None
    assert refused(rollout).turn(7_000).user(model="gemma").read().reading.window is None


@pytest.mark.parametrize(
    ("codex", "window", "is_late"),
    [(258_400, 16_384, True), (31_129, 16_384, True), (15_564, 15_564, False)],
)
def test_a_measurement_can_name_the_servers_window(codex, window, is_late):
    session = Session(local(window=codex).user().say().save())
    session.catch_up()
    measurement = Measurement(ContextBaseline(0, 0, 0, 0), server_window=16_384)
    usage = TokenUsage(input_tokens=6_000, total_tokens=6_000)
    session.window.apply(Reported(usage, measurement=measurement))
    reading = session.window.reading()
    assert (reading.window, reading.compacts_too_late) == (window, is_late)


@pytest.mark.parametrize("theirs", [1_800, 3_000, 4_800])
def test_a_result_takes_the_increase_whatever_the_tokenizer(theirs):
    snapshot = reading_a_file(3_000, theirs).read()
    (result,) = (part for part in snapshot.parts if part.category == "tool_results")
    assert (result.tokens, result.basis) == (theirs, "derived")
    assert tokens_in(snapshot.parts, "tool_calls") == 20
    assert snapshot.warning_codes == ["unknown_tokenizer"]


def test_items_that_arrive_together_share_the_increase():
    rollout = local().user().call("cat a").result(words(1_000)).report(5_000, 20)
    rollout.user(words(3_000)).say().report(5_020 + 6_000, 5)
    parts = rollout.read().parts
    assert tokens_in(parts, "tool_results") == about(1_500)
    assert tokens_in(parts, "unexplained") == 0


def test_a_count_far_below_ours_warns_until_the_server_has_room():
    rollout = reading_a_file(3_000, 500)
    assert rollout.read().reading.dropped_tokens == about(2_500)
    snapshot = rollout.turn(5_540).read()
    assert "messages_dropped" in snapshot.warning_codes
    assert sum(part.tokens for part in snapshot.parts) == 5_540
    assert "server is dropping messages" in run("status", rollout.save()).stdout
    assert "messages_dropped" not in rollout.turn(8_100).read().warning_codes


def test_a_summary_written_without_tools_is_no_drop():
    session = Session(local().turn(6_000).turn(6_020).compact_locally(4_000).turn(6_100).save())
    assert [session.window.reading().dropped_tokens for _ in session.requests()] == [0] * 4


def test_plain_reasoning_is_counted_and_may_leave_with_its_turn():
    rollout = local().user().item(thought(2_000)).say(words(100)).report(5_000, 2_110)
    snapshot = rollout.read()
    assert tokens_in(snapshot.parts, "reasoning") == about(2_000)
    snapshot = rollout.turn(5_125).read()
    assert tokens_in(snapshot.parts, "reasoning") == about(0)
    assert snapshot.reading.dropped_tokens == snapshot.reading.earlier_reasoning_tokens == 0


def test_plain_reasoning_is_counted_in_a_request_too():
    (piece,) = RequestCounter("qwen3-coder", count_tokens).add(thought(300)).added
    assert piece.tokens == about(300)


@pytest.mark.parametrize("counted", [1_500, 800])
def test_tools_that_the_model_never_saw_make_no_part_negative(counted):
    rollout = local().tools(namespace("mcp__docs", tool("find", words(4_000)))).turn(counted)
    for _ in range(2):
        snapshot = rollout.read()
        assert min(part.tokens for part in snapshot.parts) >= 0
        assert snapshot.reading.baseline_tokens == about(counted, 2)
        assert not snapshot.reading.dropped_tokens
        rollout.compact_locally(counted).turn(counted + 20)
