"""`ctxleft app-server` in front of the real Codex."""

import os
import sysconfig

import pytest

from ctxleft import count_request
from ctxleft.proxy.protocol import usage_additions

from support.app_server import USAGE_UPDATED, AppServerClient
from support.cli import CTXLEFT
from support.codex import PATIENT
from support.programs import python_examples, run_python
from support.replies import HttpError, local_compaction, overflow, remote_compaction, say
from support.schema import validate_additions

RELAY = [*CTXLEFT, "app-server"]
OUTPUT_SCHEMA = {"type": "object", "properties": {"answer": {"type": "string"}}}


@pytest.fixture(autouse=True)
def patience(codex):
    codex.env |= PATIENT


def baseline_of(request):
    return usage_additions(count_request(request.body).context_baseline, None)["contextBaseline"]


def totals_and_baselines(client):
    """Without the repeats that Codex sends when it likes."""
    pairs = []
    for usage in client.usages:
        validate_additions(usage)
        if (pair := (usage["last"]["totalTokens"], usage["contextBaseline"])) not in pairs:
            pairs.append(pair)
    return pairs


@pytest.mark.parametrize("model", [None, "gpt-5.5"], ids=["default model", "gpt-5.5"])
def test_each_usage_has_its_own_requests_baseline_and_a_resume_replays_it(codex, model):
    codex.backend.websocket = False  # so that each body is the whole request
    with AppServerClient(RELAY, codex) as client:
        client.open_thread(model=model)
        client.turn(say(total=31_200))
        client.turn(say("{}", total=31_300), outputSchema=OUTPUT_SCHEMA)
        client.turn(say("{}", total=135_200), outputSchema=OUTPUT_SCHEMA)
        client.turn(HttpError(400))
    with AppServerClient(RELAY, codex) as resumed:
        resumed.open_thread("thread/resume", threadId=client.thread_id)
        resumed.wait_for(USAGE_UPDATED)

    plain, structured, _, _ = map(baseline_of, codex.backend.scripted_requests)
    assert plain["outputSchemaTokens"] == 0 < structured["outputSchemaTokens"]
    assert totals_and_baselines(client) == [
        (31_200, plain),
        (31_300, structured),
        (135_200, structured),
    ]
    assert totals_and_baselines(resumed) == [(135_200, structured)]
    reading = resumed.usages[0]["contextReading"]
    assert reading["baselineBasis"] == "complete"
    assert (reading["percentLeft"], reading["codexPercentLeft"]) == (54, 50)
    assert client.status == resumed.status == 0


def test_a_local_compaction_and_its_estimate_have_no_baseline(codex):
    codex.use_custom_provider()
    with AppServerClient(RELAY, codex) as client:
        client.open_thread(model="gpt-5.5")  # a lite model's tools stay, as part of the history
        client.turn(say(total=31_200))
        client.compact(local_compaction(total=32_000))
        estimate = client.usages[-1]
        client.turn(say(total=33_000))

    before, _, after = map(baseline_of, codex.backend.scripted_requests)
    assert estimate["contextReading"]["usedBasis"] == "estimated"
    assert totals_and_baselines(client) == [
        (31_200, before),
        (32_000, None),
        (estimate["last"]["totalTokens"], None),
        (33_000, after),
    ]


def test_an_ephemeral_thread_over_websocket(codex):
    with AppServerClient(RELAY, codex) as client:
        client.open_thread(ephemeral=True)
        client.turn(say(total=31_200))
        client.turn(say(total=40_000))
        client.compact(remote_compaction(total=41_000))
        client.turn(overflow())

    first = codex.backend.scripted_requests[0]
    assert (first.transport, codex.rollouts()) == ("websocket", [])
    baselines = [baseline for _, baseline in totals_and_baselines(client)]
    assert baselines == [baseline_of(first), baseline_of(first), None, None]
    assert client.usages[0]["contextReading"]["baselineBasis"] == "subtotal"
    assert client.usages[-1]["contextReading"]["percentLeft"] == 0


@pytest.mark.parametrize("model", [None, "gpt-5.5"], ids=["default model", "gpt-5.5"])
def test_the_manuals_example_for_openais_sdk_prints_a_gauge(codex, model):
    example = python_examples("reference.md")[2]
    if model:
        codex.configure(model=model)
    codex.backend.script(say("It sells hats.", total=31_200), say("The cart.", total=135_200))
    path = os.pathsep.join([sysconfig.get_path("scripts"), codex.env["PATH"]])

    printed = run_python(example, cwd=codex.project, env=codex.env | {"PATH": path})

    assert printed.splitlines() == [
        "It sells hats.",
        "100% left, 31,200 tokens used",
        "The cart.",
        "54% left, 135,200 tokens used",
    ]
