"""Remake the bundled example session: `python scripts/make_example.py`, with ctxleft installed.

Every word of it is made up. Its "provider" reports what ctxleft's own rules count, plus a fixed
amount for tools, so it shows what the screens look like and proves nothing about accuracy.
"""

import json
import random
import sys
from datetime import UTC, datetime, timedelta

from ctxleft.index.locate import EXAMPLE
from ctxleft.tokens.counter import RequestCounter
from ctxleft.tokens.tokenizer import count_tokens

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MODEL, WINDOW, COMPACTS_AT = "gpt-5.5", 258_400, 244_800
TOOL_TOKENS, SUMMARY_TOKENS = 8_100, 2_600
FILLER = "the cart adds each item to an order and checks its price tax stock and total"
TASKS = {
    "Why does checkout round the tax twice?": [
        ("rg -n round src", 2_400),
        ("cat src/checkout/tax.py", 5_200),
        ("git log --oneline src/checkout", 900),
    ],
    "Fix it and add a test": [("cat tests/test_tax.py", 3_100), ("pytest tests", 6_800)],
    "Review pull request 39": [("gh pr view 39", 1_100), ("gh pr diff 39", 9_400)],
    "The coupon tests fail on main": [
        ("pytest tests", 8_900),
        ("cat src/checkout/coupons.py", 4_300),
        ("git diff main", 3_600),
    ],
    "Why is the order page slow?": [
        ("cat src/orders/views.py", 6_100),
        ("cat logs/app.log", 9_700),
    ],
    "Update the changelog": [("cat CHANGELOG.md", 2_700)],
}
TURNS = 25
POLLS = {"pytest tests": 6}
# The user steps away before these turns, for long enough to lose the cache.
BREAK_MINUTES = {8: 25, 15: 70, 23: 40}
CACHE_BLOCK = 128
WEEK_RESETS_AT = datetime(2026, 1, 9, 18, 30, tzinfo=UTC)
POINTS_BEFORE, TOKENS_A_POINT = 21, 35_000

dice = random.Random(39)


def filler(tokens):
    return " ".join(FILLER.split()[n % 15] for n in range(tokens))


def message(role, text, **fields):
    kind = "output_text" if role == "assistant" else "input_text"
    return {"type": "message", "role": role, "content": [{"type": kind, "text": text}], **fields}


INSTRUCTIONS = filler(4_396)
SKILLS = "".join(f"- skill-{n}: {filler(30)}\n" for n in range(41))
CONTEXT = [
    message("developer", f"<permissions instructions>\n{filler(880)}"),
    message("developer", f"<skills_instructions>\n### Available skills\n{SKILLS}"),
    message("user", f"# AGENTS.md instructions for ~/src/shop\n\n<INSTRUCTIONS>\n{filler(6_880)}"),
    message("user", f"<environment_context>\n{filler(200)}"),
]


class Script:
    def __init__(self):
        self.lines, self.asked = [], []
        self.clock = datetime(2026, 1, 5, 9, 0, tzinfo=UTC)
        self.spent = {}
        self.start_window(0)

    def start_window(self, summary_tokens):
        self.counter = RequestCounter(MODEL, count_tokens)
        self.tokens = self.counter.instructions(INSTRUCTIONS).tokens + TOOL_TOKENS + summary_tokens
        self.dropped = self.cached = 0

    def write(self, kind, **payload):
        self.clock += timedelta(seconds=dice.randint(1, 20))
        stamp = self.clock.isoformat().replace("+00:00", ".000Z")
        self.lines.append(json.dumps({"timestamp": stamp, "type": kind, "payload": payload}))

    def count(self, item, reasoning=0):
        change = self.counter.add(item, reasoning)
        dropped = sum(piece.tokens for piece in change.dropped)
        self.tokens += sum(piece.tokens for piece in change.added) - dropped
        self.dropped += dropped

    def append(self, item, reasoning=0):
        self.write("response_item", **item)
        self.count(item, reasoning)

    def respond(self, item, thinks=True):
        sent, reasoning = self.tokens, dice.randint(100, 900) if thinks else 0
        cached, self.cached = min(self.cached, sent) // CACHE_BLOCK * CACHE_BLOCK, sent
        if thinks:
            self.append({"type": "reasoning", "summary": []}, reasoning)
        self.append(item)
        last = {
            "input_tokens": sent,
            "cached_input_tokens": cached,
            "output_tokens": self.tokens - sent,
            "reasoning_output_tokens": reasoning,
            "total_tokens": self.tokens,
        }
        self.spent = {key: self.spent.get(key, 0) + last[key] for key in last}
        info = {"total_token_usage": self.spent, "last_token_usage": last}
        info["model_context_window"] = WINDOW
        self.write("event_msg", type="token_count", info=info, rate_limits=self.limits())

    def limits(self):
        sent, cached, output = list(self.spent.values())[:3]
        points = (sent - 0.9 * cached + 6 * output) // TOKENS_A_POINT
        week = {"window_minutes": 10_080, "resets_at": WEEK_RESETS_AT.timestamp()}
        return {"plan_type": "plus", "primary": week | {"used_percent": POINTS_BEFORE + points}}

    def call(self, name, arguments, output, thinks=True):
        call = {"call_id": f"call_{len(self.lines)}"}
        item = {"type": "function_call", "name": name, "arguments": json.dumps(arguments)}
        self.respond(item | call, thinks)
        self.append({"type": "function_call_output", "output": output} | call)

    def run(self, command, tokens):
        process = len(self.lines)
        running = f"Process running with session ID {process}\nOutput:\n"
        ended = filler(round(tokens * dice.uniform(0.8, 1.05)))
        first, *later = [running] * POLLS.get(command, 0) + [ended]
        self.call("exec_command", {"cmd": command}, first)
        poll = {"session_id": process, "chars": "", "yield_time_ms": 5_000}
        for output in later:
            self.call("write_stdin", poll, output, thinks=False)
        if self.tokens + self.dropped >= COMPACTS_AT:
            self.compact()

    def compact(self):
        history = [*self.asked[-6:], *CONTEXT]
        self.write("compacted", message="", replacement_history=history)
        self.start_window(SUMMARY_TOKENS)
        for item in history:
            self.count(item)

    def step_away(self, minutes):
        self.clock += timedelta(minutes=minutes)
        self.cached = 0

    def turn(self, task):
        self.write("event_msg", type="task_started", model_context_window=WINDOW)
        self.write("turn_context", model=MODEL)
        for item in [] if self.asked else CONTEXT:
            self.append(item)
        self.asked.append(message("user", task))
        self.append(self.asked[-1])
        for command, tokens in TASKS[task]:
            self.run(command, tokens)
        self.respond(message("assistant", filler(dice.randint(150, 500)), phase="final_answer"))
        self.write("event_msg", type="task_complete")


script = Script()
script.write(
    "session_meta",
    id="made-up-example",
    cwd="~/src/shop",
    cli_version="0.177.3",
    source="cli",
    base_instructions={"text": INSTRUCTIONS},
)
for turn in range(TURNS):
    if turn + 1 in BREAK_MINUTES:
        script.step_away(BREAK_MINUTES[turn + 1])
    script.turn(list(TASKS)[turn % len(TASKS)])
EXAMPLE.write_bytes(zstd.compress("\n".join([*script.lines, ""]).encode(), 19))
