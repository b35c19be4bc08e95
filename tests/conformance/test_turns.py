"""Turns that run their course, and turns that are steered, stopped or broken off."""

import pytest

from support.conversation import tokens_in
from support.counting_backend import Slow
from support.replies import Stream, respond, say


def test_turns_with_reasoning_and_commands(user):
    user.says("What is here?", user.command("git status", reasoning=900), say(reasoning=700))
    user.says("And the log?", user.command("git log"), say("There is none.", reasoning=800))
    user.says("Thanks", say())

    user.conforms()


def test_output_that_codex_cuts(user):
    user.says("Count a long way", user.command("seq 60000"), say())
    user.says("Thanks", say())

    snapshot = user.conforms()

    assert 10_000 < tokens_in("tool_results", snapshot) < 60_000


def test_a_steer_while_the_model_thinks(user):
    user.says("Hello", say())
    user.starts_turn("Rename the module", Slow(respond(reasoning=900)), say("Both, then."))
    user.sees("reasoning")
    user.steers("And its tests")
    if not user.in_code_mode:  # Only the newer models can be interrupted in mid-response.
        user.backend.finish_slow_reply()
    user.waits()
    user.says("Thanks", say())

    user.conforms()


def test_an_interrupt_while_the_model_thinks(user):
    user.says("Hello", say())
    user.starts_turn("Rewrite everything", Slow(respond(reasoning=900)))
    user.sees("reasoning")
    user.interrupts()
    user.says("Only the README", say())

    user.conforms()


def test_an_interrupt_while_a_command_runs(user):
    user.starts_turn("Run the slow tests", user.command("sleep 20"))
    user.sees("commandExecution")
    user.interrupts()
    user.says("Skip them", say())
    user.says("Thanks", say())

    user.conforms()


@pytest.mark.parametrize("websocket", [True, False], ids=["websocket", "http"])
def test_a_stream_that_drops_after_some_reasoning(user, websocket):
    user.backend.websocket = websocket
    dropped = Stream(respond(reasoning=3_000).items, ending=None)
    user.says("Hello", say())
    user.says("Think hard", dropped, user.command("git status", reasoning=900), say())
    user.says("Thanks", say())

    user.conforms()


def test_a_crash_during_a_command_and_a_resume(user):
    user.says("Hello", say())
    user.starts_turn("Run the slow tests", user.command("sleep 5"))
    user.sees("commandExecution")
    user.crashes()
    user.says("Where were we?", say())
    user.says("Thanks", say())

    user.conforms()
