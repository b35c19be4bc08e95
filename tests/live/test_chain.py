"""A chain of WebSocket frames, from the tap to the recordings."""

import itertools
import json

import pytest

from ctxleft.proxy.recorder import Recorder
from ctxleft.proxy.tap import Backlog, Tap
from ctxleft.store.files import recordings_path
from ctxleft.store.recordings import read_recordings

from support.rollouts import THREAD, message, tool, usage

TOOLS = {"type": "additional_tools", "role": "developer", "tools": [tool("exec")]}
INTERRUPT = Tap.framed, {"type": "response.interrupt", "response_id": "a"}
ERROR = Tap.answered, {"type": "error", "status": 400}


def create(previous=None):
    metadata = json.dumps({"thread_id": THREAD, "request_kind": "turn"})
    return Tap.framed, {
        "type": "response.create",
        "model": "gpt-5.5",
        "previous_response_id": previous,
        "input": [message("user", "Hello")] if previous else [TOOLS],
        "client_metadata": {"x-codex-turn-metadata": metadata},
    }


def end(name, kind="completed", *, counted=True):
    response = {"id": name, "usage": usage(20_000, 5) if counted else None}
    return Tap.answered, {"type": f"response.{kind}", "response": response}


def play(*frames):
    """Returns the responses that were recorded with their one tool, and the warnings."""
    warnings, backlog = [], Backlog()
    with Recorder(warnings.append) as recorder:
        tap = Tap(recorder, backlog, itertools.count(1))
        for direction, frame in frames:
            direction(tap, json.dumps(frame).encode())
        tap.close()
        backlog.drain()
    recordings = read_recordings([THREAD]).values() if recordings_path().exists() else []
    assert all(each.measurement.baseline.tool_count == 1 for each in recordings)
    return {each.response_id for each in recordings}, warnings


@pytest.mark.parametrize(
    ("frames", "recorded"),
    [
        ([INTERRUPT, end("a", "incomplete"), create("a")], "abc"),
        ([INTERRUPT, end("a", "incomplete", counted=False), create("a")], "bc"),
        ([end("a", "done"), create("a")], "abc"),
        ([end("a", "failed"), create("a")], "bc"),
        ([INTERRUPT, end("a", "cancelled"), create("a")], "bc"),
        ([INTERRUPT, ERROR, end("a"), create("a")], "abc"),
        ([end("a"), INTERRUPT, ERROR, create("a")], "abc"),
        ([end("a"), INTERRUPT, create("a"), ERROR], "abc"),
        ([end("a"), create("a"), ERROR, create("a")], "abc"),
    ],
)
def test_the_chain_outlives_any_ending_and_any_other_frame(frames, recorded):
    assert play(create(), *frames, end("b"), create("b"), end("c")) == (set(recorded), [])


def test_a_lost_chain_is_told_once_and_a_whole_request_starts_another():
    lost = create("unseen"), end("a"), create("a"), end("b")
    recorded, (warning,) = play(*lost, create(), end("c"))
    assert recorded == {"c"}
    assert "continues a response that ctxleft did not see" in warning


def test_overlapping_requests_are_told():
    recorded, (warning,) = play(create(), create(), end("a"), end("b"))
    assert not recorded
    assert "overlapped" in warning


def test_an_idle_chain_outlives_a_busy_one():
    busy = [create(), end("0")]
    for number in range(300):
        busy += create(str(number)), end(str(number + 1), counted=False)
    recorded, warnings = play(create(), end("idle"), *busy, create("idle"), end("woken"))
    assert (recorded, warnings) == ({"idle", "0", "woken"}, [])
