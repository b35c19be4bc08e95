import json

import pytest

from ctxleft import read_session
from ctxleft.index.session import Session

from support.rollouts import tokens_in
from support.shared_data import shared_files


def sessions(*ids):
    return [param for id in ids for param in shared_files(f"sessions/*-{id}.jsonl")]


def records(path):
    """Each line with its type and payload, read without our reader."""
    for line in path.read_bytes().splitlines(keepends=True):
        try:
            record = json.loads(line)
        except ValueError:
            continue
        yield line, record["type"], record.get("payload") or {}


def last_usage(payload):
    return payload.get("type") == "token_count" and (payload["info"] or {}).get("last_token_usage")


def after_each_request(path):
    session = Session(path)
    return [session.snapshot() for _ in session.requests()]


@pytest.mark.parametrize(
    "path", shared_files("sessions/*.jsonl") + shared_files("captures/**/rollout-*.jsonl*")
)
def test_every_rollout_reads_as_the_provider_last_reported(path):
    snapshot = read_session(path)
    assert sum(part.tokens for part in snapshot.parts) == snapshot.reading.used_tokens
    usages = [] if path.suffix == ".zst" else [last_usage(p) for _, _, p in records(path)]
    for last in list(filter(None, usages))[-1:]:
        assert (snapshot.reading.used_basis == "reported") == bool(last["input_tokens"])
        if last["input_tokens"]:
            assert snapshot.reading.used_tokens == last["total_tokens"]


@pytest.mark.parametrize("path", sessions("05644f", "06b434", "0fceaa", "01316c"))
def test_one_set_up_hides_the_same_tokens_from_first_request_to_last(path):
    (hidden,) = {tokens_in(snapshot.parts, "hidden") for snapshot in after_each_request(path)}
    assert hidden == pytest.approx(6_571, abs=5)


@pytest.mark.parametrize("path", sessions("486cbd", "06b434"))
def test_web_searches_and_compactions_leave_the_baseline_steady(path):
    baselines = [snapshot.reading.baseline_tokens for snapshot in after_each_request(path)]
    assert max(baselines) < 1.05 * min(baselines)


@pytest.mark.parametrize("path", sessions("2c8873", "03e652"))
def test_a_long_session_ends_with_next_to_nothing_unexplained(path):
    assert abs(tokens_in(read_session(path).parts, "unexplained")) <= 50


@pytest.mark.parametrize("path", sessions("05644f", "06b434"))
def test_the_estimate_after_a_compaction_is_close_to_the_next_report(path, tmp_path):
    lines, types, payloads = zip(*records(path), strict=True)
    end = types.index("compacted") + 1
    cut = tmp_path / "cut.jsonl"
    cut.write_bytes(b"".join(lines[:end]))
    usages = filter(None, map(last_usage, payloads[end:]))
    reported = next(usage["input_tokens"] for usage in usages if usage["input_tokens"])
    reading = read_session(cut).reading
    assert reading.used_basis == "estimated"
    assert reading.used_tokens == pytest.approx(reported, rel=0.05)
