"""Each stated limit, in a process that is capped in memory and processor time."""

import json
import subprocess
import sys

import pytest

from support.cli import CTXLEFT
from support.compression import zstd
from support.rollouts import Rollout, message, thread_id

pytestmark = [
    pytest.mark.starts_program,
    pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's resource limits"),
]

MIB = 2**20


def capped(*arguments):
    def cap():
        import resource

        resource.setrlimit(resource.RLIMIT_AS, (1024 * MIB,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (15,) * 2)

    command = [*CTXLEFT, *arguments, "--json"]
    return subprocess.run(command, preexec_fn=cap, capture_output=True, text=True)


def refusal(*arguments):
    result = capped(*arguments)
    (line,) = result.stderr.splitlines()
    assert result.returncode == 2
    return line


def document(*arguments):
    result = capped(*arguments)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


@pytest.fixture
def rollout():
    return Rollout().turn(20_000)


def test_a_line_of_20_mb_is_read(rollout):
    image = {"type": "input_image", "image_url": "data:image/png;base64," + "A" * 20 * MIB}
    rollout.item(message("user") | {"content": [image]}).say().report(21_000)
    shown = document("show", rollout.save())
    assert (shown["reading"]["used_tokens"], shown["warnings"]) == (21_000, [])


@pytest.mark.parametrize(("command", "limit"), [("show", "128 MiB"), ("count", "256 MiB")])
def test_an_endless_line_is_refused(tmp_path, command, limit):
    path = tmp_path / "sparse.jsonl"
    with path.open("wb") as file:
        file.truncate(20 * 1024 * MIB)
    assert limit in refusal(command, path)


def test_a_million_spaces_in_a_tool_result_are_counted(rollout, tmp_path):
    result = {"type": "function_call_output", "call_id": "a", "output": " " * 1_000_000}
    path = tmp_path / "request.json"
    path.write_text(json.dumps({"model": "gpt-5.5", "input": [result]}))
    assert document("count", path)["input_tokens"] == pytest.approx(1_000_000 / 128, abs=20)
    # Codex will send only 48,000 bytes of it.
    rollout.user().call("ls").report(20_030, 20).result(result["output"])
    assert rollout.read().reading.pending_tokens == pytest.approx(48_000 / 128, abs=30)


def test_endless_nesting_costs_a_rollout_one_line_and_refuses_a_request(rollout, tmp_path):
    nested = b"[" * MIB + b"]" * MIB
    path = rollout.save()
    path.write_bytes(rollout.bytes() + b'{"type": "event_msg", "payload": {"a": %b}}\n' % nested)
    assert document("show", path)["warnings"] == ["Skipped 1 damaged line."]
    path.write_bytes(b'{"input": %b}' % nested)
    assert "nested too deeply" in refusal("count", path)


def test_references_that_multiply_are_cut_short_and_said_to_be(tmp_path):
    levels = {
        str(level): {"properties": {name: {"$ref": f"#/$defs/{level + 1}"} for name in "abcdefgh"}}
        for level in range(30)
    }
    tool = {"type": "function", "name": "f", "parameters": {"$ref": "#/$defs/0", "$defs": levels}}
    path = tmp_path / "request.json"
    path.write_text(json.dumps({"model": "gpt-5.5", "input": "Hi", "tools": [tool]}))
    counted = document("count", path)
    assert counted["estimated"] and "too large to count in full" in counted["warnings"][0]


@pytest.mark.parametrize(
    ("unit", "cause"),
    [
        (b"\n", "10,000 lines in a row"),
        (b"\0", "128 MiB"),
        (b'{"type": "response_item", "payload": {"type": "message"}}\n', "1,000 times its size"),
    ],
    ids=["blank lines", "one line", "tiny items"],
)
def test_a_file_that_expands_without_end_is_refused(rollout, tmp_path, unit, cause):
    frame = zstd.compress(unit * (16 * MIB // len(unit)))
    path = tmp_path / "rollout.jsonl.zst"
    path.write_bytes(zstd.compress(rollout.bytes()) + frame * 64)
    assert cause in refusal("show", path)


def test_an_endless_chain_of_parents_is_refused():
    rollout = Rollout(instructions="")
    for number in range(2, 1_010):
        rollout.save()
        rollout = rollout.continued(thread_id(number), instructions="")
    assert "endless chain" in refusal("show", rollout.save())
