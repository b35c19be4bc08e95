"""Large inputs. Most repeat the real rollouts in ../shared/data/sessions under fresh ids."""

import itertools
import json
import re
import sys
from pathlib import Path

SESSIONS = Path(__file__).resolve().parents[2] / "shared" / "data" / "sessions"
MB = 1_000_000
WINDOW = 950_000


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


def _line(kind, **payload):
    record = {"timestamp": "2026-01-01T10:00:00.000Z", "type": kind, "payload": payload}
    return json.dumps(record, separators=(",", ":")).encode() + b"\n"


def _new_thread(number, **meta):
    meta |= {"id": thread_id(number), "cwd": "/home/dev/shop", "source": "cli"}
    return _line("session_meta", **meta, base_instructions={"text": "Help with the shop."})


def _prompt(model="gpt-5.5"):
    content = [{"type": "input_text", "text": "Run the next check."}]
    return (
        _line("event_msg", type="task_started", model_context_window=WINDOW)
        + _line("turn_context", model=model)
        + _line("response_item", type="message", role="user", content=content)
    )


def _request(number, input_tokens):
    """A response that runs a command of its own, the provider's count, and the result."""
    call = {"call_id": f"call_{number}"}
    arguments = json.dumps({"cmd": f"cat src/module_{number}.py"})
    last = {"input_tokens": input_tokens, "output_tokens": 20, "total_tokens": input_tokens + 20}
    spent = {name: tokens * (number + 1) for name, tokens in last.items()}
    info = {"last_token_usage": last, "total_token_usage": spent, "model_context_window": WINDOW}
    return (
        _line(
            "response_item", type="function_call", name="exec_command", arguments=arguments, **call
        )
        + _line("event_msg", type="token_count", info=info)
        + _line("response_item", type="function_call_output", output=f"VALUE = {number}", **call)
    )


def distinct_commands(codex_home, count):
    """One window, in which every request reads a file that no other does."""
    requests = b"".join(_request(number, 10_000 + 40 * number) for number in range(count))
    rollout_path(codex_home, 0).write_bytes(_new_thread(0) + _prompt() + requests)


def chain_of_forks(codex_home, count):
    """Each thread names the one before as its history, and adds a turn. The last is thread 0."""
    parent = {}
    for turn, number in enumerate(reversed(range(count))):
        text = _new_thread(number, **parent) + _prompt() + _request(turn, 10_000 + 50 * turn)
        rollout_path(codex_home, number).write_bytes(text)
        base = {"thread_id": thread_id(number), "end_byte_offset": len(text)}
        parent = {"forked_from_id": thread_id(number), "history_base": base}


def append_turn(path):
    """Adds a turn on the model that the rollout last used, since a switch is other work."""
    text = path.read_bytes()
    context = text[text.rindex(b'"type":"turn_context"') :]
    model = re.search(rb'"model":"([^"]+)"', context)[1].decode()
    with path.open("ab") as file:
        file.write(_prompt(model) + _request(len(text), 100_000))
