"""Sessions recorded on real llama.cpp and Ollama servers."""

import pytest

from ctxleft import read_session
from ctxleft.index.session import Session

from support.rollouts import tokens_in
from support.shared_data import shared_files


def after_each_request(path):
    session = Session(path)
    return [session.snapshot() for _ in session.requests()]


@pytest.mark.parametrize("path", shared_files("faults/llama-overflow/*.jsonl"))
def test_llamas_refusal_leaves_nothing_of_its_window(path):
    reading = read_session(path).reading
    assert (reading.percent_left, reading.window, reading.compacts_too_late) == (0, 16_384, True)


@pytest.mark.parametrize("path", shared_files("faults/ollama-truncation/*.jsonl"))
def test_ollamas_truncation_shows_from_its_first_request(path):
    warned = ["messages_dropped" in each.warning_codes for each in after_each_request(path)]
    assert warned == [False] * 10 + [True] * 3


@pytest.mark.parametrize("path", shared_files("faults/llama-window-set/*.jsonl"))
def test_a_lone_result_is_as_large_as_the_servers_tokenizer_makes_it(path):
    snapshots = after_each_request(path)
    assert not any(snapshot.reading.dropped_tokens for snapshot in snapshots)
    # SmolLM2's tokenizer gave these sizes for the text, without the template's framing.
    for request, label, tokens in [(8, "fnmatch.py", 1_593), (12, "app.log", 4_193)]:
        derived = tokens_in(snapshots[request - 1].parts, "tool_results", label)
        assert derived == pytest.approx(tokens, rel=0.02)
