"""Large inputs, made by repeating the real rollouts in ../shared/data/sessions under fresh ids."""

import itertools
import json
import re
import sys
from pathlib import Path

SESSIONS = Path(__file__).resolve().parents[2] / "shared" / "data" / "sessions"
MB = 1_000_000


def thread_id(number):
    return f"01a00000-0000-7000-8000-{number:012x}"


def real_rollouts():
    paths = sorted(SESSIONS.glob("*.jsonl"))
    if not paths:
        sys.exit(f"This benchmark needs the rollouts in {SESSIONS}.")
    return [[line + b"\n" for line in path.read_bytes().splitlines()] for path in paths]


def rollout_path(codex_home, number):
    day = f"2026/{1 + number // 28 % 12:02}/{1 + number % 28:02}"
    name = f"rollout-{day.replace('/', '-')}T10-00-00-{thread_id(number)}.jsonl"
    path = codex_home / "sessions" / day / name
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def _opening(lines, number):
    meta = json.loads(lines[0])
    meta["payload"] |= {"id": thread_id(number), "source": "cli"}
    meta["payload"].pop("forked_from_id", None)
    return json.dumps(meta, separators=(",", ":")).encode() + b"\n"


def _body(lines):
    return b"".join(line for line in lines if b'"type":"session_meta"' not in line[:80])


def one_large_rollout(codex_home, size=100 * MB):
    """The rollouts of over 400 kB in turn, with a compaction between each two."""
    rollouts = [lines for lines in real_rollouts() if sum(map(len, lines)) > 400_000]
    summary = {"type": "compaction", "encrypted_content": "x" * 8_000}
    compaction = {
        "timestamp": "2026-01-01T10:00:00.000Z",
        "type": "compacted",
        "payload": {"message": "", "replacement_history": [summary]},
    }
    path = rollout_path(codex_home, 0)
    with path.open("wb") as file:
        file.write(_opening(rollouts[0], 0))
        for body in itertools.cycle([_body(lines) for lines in rollouts]):
            file.write(body)
            if file.tell() >= size:
                return path
            file.write(json.dumps(compaction, separators=(",", ":")).encode() + b"\n")
    return path


def many_rollouts(codex_home, size=1_000 * MB):
    """Each a copy of a real one, with its own times so that no tool takes it for a repeat."""
    written = 0
    for number, lines in enumerate(itertools.cycle(real_rollouts())):
        if written >= size:
            return number
        stamp = rb"\g<1>%03d" % (number // 37 % 1_000)
        body = re.sub(rb'(?m)^(\{"timestamp":"[^".]+\.)\d{3}', stamp, _body(lines))
        written += rollout_path(codex_home, number).write_bytes(_opening(lines, number) + body)
    return 0
