"""Which baseline and reading a usage notification gets, and how long it waits for them."""

import json
import threading
import time

import pytest

from ctxleft import ContextBaseline
from ctxleft.index.follow import BackgroundFollower, Follower
from ctxleft.proxy.annotator import Annotator
from ctxleft.tokens.tokenizer import load_tokenizer

from support.rollouts import THREAD, WINDOW, Rollout, thread_id, tool
from support.schema import validate_additions

BASELINE = ContextBaseline(6_000, 25_000, 200, 40)
ON_THE_WIRE = {
    "systemPromptTokens": 6_000,
    "toolSchemaTokens": 25_000,
    "outputSchemaTokens": 200,
    "toolCount": 40,
}


class FakeRecorder:
    def __init__(self):
        self.by_total = {}
        self.in_flight = False

    def baseline_for(self, thread_id, last):
        return last.total_tokens in self.by_total, self.by_total.get(last.total_tokens)

    def is_measuring(self, thread_id):
        return self.in_flight


class Relay:
    def __init__(self):
        self.recorder, self.warnings = FakeRecorder(), []
        self._annotator = Annotator(self.recorder, self.warnings.append)

    def send(self, line, waited=0):
        return self._annotator.annotate(line, time.monotonic() - waited)

    def turn(self, change):
        self.send(json.dumps({"method": f"turn/{change}", "params": {"threadId": THREAD}}).encode())

    def notify(self, last, total=None, waited=0):
        line = notification({"total": total or last, "last": last, "modelContextWindow": WINDOW})
        token_usage = json.loads(self.send(line, waited))["params"]["tokenUsage"]
        validate_additions(token_usage)
        return token_usage["contextBaseline"], token_usage["contextReading"]


def notification(token_usage, thread=THREAD):
    params = {"threadId": thread, "tokenUsage": token_usage}
    return json.dumps({"method": "thread/tokenUsage/updated", "params": params}).encode() + b"\n"


def reported(total):
    return {"totalTokens": total, "inputTokens": total - 5, "outputTokens": 5}


def summary(reading):
    return reading["usedBasis"], reading["baselineBasis"], reading["percentLeft"]


@pytest.fixture
def relay():
    load_tokenizer()  # Loading is not what these tests time.
    return Relay()


@pytest.mark.parametrize(
    "line",
    [
        b'{"method":"item/completed","params":{"threadId":"t","tokenUsage":{}}}\n',
        b'{"method":"thread/tokenUsage/updated","params":{"threadId":"t","tokenUsage":null}}\n',
        b'{"id":1,"result":{"text":"thread/tokenUsage/updated","tokenUsage":{}}}\n',
        b'\xff "tokenUsage" "turn/started" is no JSON\r\n',
        b'{"tokenUsage":' + b"[" * 100_000,
    ],
    ids=["another method", "no object", "a response", "no JSON", "too deep"],
)
def test_other_lines_are_left_alone(relay, line):
    assert relay.send(line) == line


def test_codexs_own_bytes_all_stay(relay):
    opening = (
        b'{ "params":{"new":1.50,"threadId":"t", "tokenUsage" : {"last":{"totalTokens":9,'
        b'"x":1e400},"total":{"totalTokens":9},"note":"\\u00e9}" '
    )
    ending = b'} },"method":"thread/tokenUsage/updated"}\r\n'

    line = relay.send(opening + ending)

    assert line.startswith(opening + b',"contextBaseline":null,"contextReading":{')
    assert line.endswith(ending)


def test_a_baseline_from_codex_itself_is_kept(relay):
    line = notification({"total": reported(99), "last": reported(99), "contextBaseline": "theirs"})

    token_usage = json.loads(relay.send(line))["params"]["tokenUsage"]

    assert token_usage["contextBaseline"] == "theirs"
    assert token_usage["contextReading"]["usedTokens"] == 99


def test_a_thread_without_a_rollout_reads_against_the_subtotal(relay):
    relay.recorder.by_total[31_200] = BASELINE

    baseline, reading = relay.notify(reported(31_200))

    assert baseline == ON_THE_WIRE
    assert summary(reading) == ("reported", "subtotal", 100)
    assert (reading["codexPercentLeft"], reading["compactsAt"]) == (92, 244_800)


def test_only_a_repeat_keeps_the_previous_baseline(relay):
    relay.recorder.by_total[31_200] = BASELINE
    relay.notify(reported(31_200))
    relay.recorder.by_total.clear()

    assert relay.notify(reported(31_200))[0] == ON_THE_WIRE
    baseline, reading = relay.notify(reported(40_000), reported(71_200))
    assert (baseline, summary(reading)) == (None, ("reported", "constant", 89))


def test_estimates_and_overflows_have_no_baseline(relay):
    relay.recorder.by_total = {31_200: BASELINE, 20_000: BASELINE}
    relay.notify(reported(31_200))
    filled = {"totalTokens": WINDOW}

    overflow = relay.notify({"totalTokens": WINDOW - 31_200}, filled)
    estimate = relay.notify({"totalTokens": 20_000}, filled)

    assert (overflow[0], summary(overflow[1])) == (None, ("overflow", "constant", 0))
    assert (estimate[0], summary(estimate[1])) == (None, ("estimated", "constant", 97))


def test_the_rollout_gives_the_full_reading_only_for_the_same_total(relay):
    rollout = Rollout().turn(31_200)
    rollout.save()
    same = relay.notify(reported(31_200))[1]
    rollout.turn(40_000).turn(50_000).save()
    overtaken = relay.notify(reported(40_000), reported(71_200))[1]

    assert summary(same) == ("reported", "complete", 100)
    assert (overtaken["usedTokens"], overtaken["baselineBasis"]) == (40_000, "constant")


def test_only_a_replayed_usage_takes_its_baseline_from_the_rollout(relay):
    rollout = Rollout().tools(tool("ls")).turn(31_200)
    rollout.save()
    relay.turn("started")
    relay.turn("completed")
    replayed = relay.notify(reported(31_200))[0]
    rollout.turn(40_000).save()
    relay.turn("started")
    unmeasured = relay.notify(reported(40_000), reported(71_200), waited=0.7)[0]

    assert replayed["toolCount"] == 1
    assert unmeasured is None


@pytest.mark.parametrize("sign", ["a turn", "a measurement in flight"])
def test_a_notification_waits_for_its_measurement(relay, sign):
    if sign == "a turn":
        relay.turn("started")
    else:
        relay.recorder.in_flight = True
    threading.Timer(0.05, relay.recorder.by_total.update, [{31_200: BASELINE}]).start()

    assert relay.notify(reported(31_200))[0] == ON_THE_WIRE


def test_the_second_of_waiting_counts_from_arrival(relay, monkeypatch):
    Rollout().turn(31_200).save()
    released = threading.Event()
    monkeypatch.setattr(Follower, "refresh", lambda _: released.wait(10))
    waits, snapshot = [], BackgroundFollower.snapshot

    def noting_the_wait(follower, seconds, total):
        waits.append(seconds)
        return snapshot(follower, seconds, total)

    monkeypatch.setattr(BackgroundFollower, "snapshot", noting_the_wait)
    monkeypatch.setattr(time, "sleep", waits.append)
    relay.recorder.in_flight = True

    baseline, reading = relay.notify(reported(31_200), waited=1)

    released.set()
    assert max(waits) < 0
    assert (baseline, summary(reading)) == (None, ("reported", "constant", 92))


def test_many_threads_are_each_read_once(relay, monkeypatch):
    threads = [thread_id(number) for number in range(40)]
    for thread in threads:
        Rollout(thread).turn(31_200).save()
    usage = {"total": reported(31_200), "last": reported(31_200), "modelContextWindow": WINDOW}
    first = [relay.send(notification(usage, thread)) for thread in threads]
    monkeypatch.setattr(Follower, "refresh", None)
    assert [relay.send(notification(usage, thread)) for thread in threads] == first
    assert all(b'"complete"' in line for line in first)


def test_a_failure_costs_the_figures_and_one_warning(relay):
    relay.recorder.baseline_for = lambda *_: 1 / 0

    assert relay.notify(reported(31_200)) == (None, None)
    assert relay.notify({"totalTokens": "many"}) == (None, None)
    assert relay.warnings == ["a usage notification went out unmeasured (ZeroDivisionError)"]
