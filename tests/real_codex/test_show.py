"""`ctxleft show` on sessions that the real Codex has just written."""

import json
import subprocess

import pytest

from ctxleft.tokens.tokenizer import count_tokens

from support.cli import CTXLEFT
from support.replies import local_compaction, overflow, remote_compaction, say

WINDOW = 258_400
COMPACTS_AT = 244_800
AGENTS_MD = "".join(f"- Rule {number}: keep module {number} small.\n" for number in range(300))


@pytest.fixture(autouse=True, params=[None, "gpt-5.5"], ids=["default model", "gpt-5.5"])
def model(request, codex):
    if request.param:
        codex.configure(model=request.param)


def show(codex):
    result = subprocess.run(
        [*CTXLEFT, "show", "--json"],
        cwd=codex.project,
        env=codex.env,
        capture_output=True,
        encoding="utf-8",
    )
    assert result.returncode == 0, result.stderr
    document = json.loads(result.stdout)
    assert document["warnings"] == []
    assert sum(part["tokens"] for part in document["parts"]) == document["reading"]["used_tokens"]
    return document


def parts_in(category, document):
    return [part for part in document["parts"] if part["category"] == category]


def test_a_fresh_session_has_all_its_room_left(codex):
    codex.exec("Hello", say(total=31_200))

    document = show(codex)

    reading = document["reading"]
    assert (reading["percent_left"], reading["codex_percent_left"]) == (100, 92)
    assert (reading["used_tokens"], reading["used_basis"]) == (31_200, "reported")
    assert (reading["window"], reading["compacts_at"]) == (WINDOW, COMPACTS_AT)
    assert document["session"]["model"] == codex.backend.scripted_requests[0].body["model"]


def test_agents_md_is_named_and_sized(codex):
    (codex.project / "AGENTS.md").write_text(AGENTS_MD)
    codex.exec("Hello", say(total=31_200))

    [part] = parts_in("agents_md", show(codex))

    assert "AGENTS.md" in part["label"]
    assert part["fixed"]
    # Codex adds a pair of tags, and a heading that names the directory.
    wrapper = part["tokens"] - count_tokens(AGENTS_MD)
    assert 0 <= wrapper <= count_tokens(str(codex.project)) + 30


def test_nothing_is_left_after_an_overflow(codex):
    codex.exec("Hello", say(total=31_200))
    codex.resume("Go on", say(total=230_000))
    codex.resume("Too much", overflow(), check=False)

    reading = show(codex)["reading"]

    assert (reading["used_tokens"], reading["used_basis"]) == (WINDOW, "overflow")
    assert (reading["percent_left"], reading["codex_percent_left"]) == (0, 100)


def test_a_resume_keeps_the_baseline(codex):
    codex.exec("Hello", say(total=31_200))
    before = show(codex)
    codex.resume("Go on", say(total=135_200))

    after = show(codex)

    assert after["session"]["id"] == before["session"]["id"]
    assert after["reading"]["baseline_tokens"] == before["reading"]["baseline_tokens"]
    assert (after["reading"]["percent_left"], after["reading"]["codex_percent_left"]) == (54, 50)


@pytest.mark.parametrize("compaction", [remote_compaction, local_compaction])
def test_a_compaction_gives_the_room_back(codex, compaction):
    if compaction is local_compaction:
        codex.use_custom_provider()
    (codex.project / "AGENTS.md").write_text(AGENTS_MD)
    codex.exec("Hello", say(total=31_200))
    codex.resume("Go on", say(total=COMPACTS_AT))
    before = show(codex)
    codex.resume("And on", compaction(total=COMPACTS_AT + 500, output=400), say(total=31_700))

    after = show(codex)

    assert codex.backend.scripted_requests[2].kind == "compaction"
    assert (before["reading"]["percent_left"], after["reading"]["percent_left"]) == (6, 100)
    assert after["reading"]["used_tokens"] == 31_700
    baseline = before["reading"]["baseline_tokens"]
    assert after["reading"]["baseline_tokens"] == pytest.approx(baseline, rel=0.01)
    assert parts_in("agents_md", after) == parts_in("agents_md", before)
    assert len(parts_in("summary", after)) == 1
