"""Scores ctxleft against the provider's own counts, and prints the tables of docs/accuracy.md."""

import argparse
import json
import os
import re
import statistics
import sys
import tempfile
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from ctxleft import approx_token_count, count_request, read_timeline
from ctxleft.codex.compaction import CodexPolicy
from ctxleft.codex.config import Settings
from ctxleft.codex.rollout.items import read_items
from ctxleft.codex.rollout.reader import RolloutReader
from ctxleft.index.session import Session
from ctxleft.naming.labeller import CodexLabeller
from ctxleft.tokens.tokenizer import count_tokens
from ctxleft.window.events import Configured, Reported
from ctxleft.window.fold import Window
from ctxleft.window.parts import HIDDEN, Category
from ctxleft.window.reading import BaselineBasis, Mark

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"

OURS = "ctxleft"
RIVALS = {"bytes/4": approx_token_count, "o200k": count_tokens}
METHODS = (OURS, *RIVALS)

DUE_WITHIN = 0.02
HORIZONS = (10_000, 25_000, 50_000, 100_000)
# A fixed cost is spoilt if it hides this many times what any comparable session does.
SPOILT = 1.05

FAMILIES = {
    "gpt-5.6": r"gpt-5\.6",
    "gpt-5.4, 5.5": r"gpt-5\.[45]",
    "gpt-5 to 5.2": r"gpt-5",
    "o-series": r"o\d",
    "gpt-4.1": r"gpt-4\.1",
    "gpt-4o": r"gpt-4o",
    "other": r"",
}
# A request is of the first kind whose tag it has.
KINDS = {
    "tool search": "tool_search",
    "replayed reasoning": "encrypted_reasoning",
    "images": "image",
    "calls and results": "tool_history",
    "tools declared": "function_tools",
    "response schema": "json_schema",
}


@dataclass
class Case:
    place: str
    kind: str
    truth: int
    guesses: dict[str, int]
    family: str = ""
    tags: tuple[str, ...] = ()

    def miss(self, method=OURS):
        return self.guesses[method] - self.truth


@dataclass
class Outcome:
    """What was said of one session."""

    setup: Configured | None = None
    searched_first: bool = False
    hidden: int = 0
    """The most that it hid while its fixed cost was called complete."""
    unexplained: float = 0
    warned: bool = False


@dataclass
class Sessions:
    outcomes: list[Outcome] = field(default_factory=list)
    steps: list[Case] = field(default_factory=list)
    unexplained: list[float] = field(default_factory=list)
    readings: list[tuple] = field(default_factory=list)
    """Each request's place and reading, and whether Codex compacted before the next."""
    redacted: int = 0
    """This many steps are set aside, since their publisher replaced some of the text."""
    ranges: list[bool] = field(default_factory=list)


def exact(cases, method=OURS):
    return 100 * statistics.mean(case.miss(method) == 0 for case in cases)


def near(cases, method=OURS):
    return 100 * statistics.mean(abs(c.miss(method)) <= max(10, c.truth / 100) for c in cases)


def median_error(cases, method=OURS):
    return 100 * statistics.median(abs(case.miss(method)) / case.truth for case in cases)


def compact_json(value):
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def score_requests(path):
    for number, line in enumerate(path.read_bytes().splitlines(), 1):
        record = json.loads(line)
        body, tags = record["request"], record["tags"]
        # The rivals are spared the fields that cost nothing.
        sent = compact_json([body[k] for k in ("instructions", "tools", "input") if body.get(k)])
        if "json_schema" in tags:
            sent += compact_json(body["text"]["format"])
        yield Case(
            place=f"line {number}, {record['source']['repo']}, {body['model']}",
            kind=next((kind for kind, tag in KINDS.items() if tag in tags), "text and the rest"),
            truth=record["input_tokens"],
            guesses={OURS: count_request(body).input_tokens}
            | {name: count(sent) for name, count in RIVALS.items()},
            family=next(name for name, form in FAMILIES.items() if re.match(form, record["model"])),
            tags=tuple(tags),
        )


def items_by_request(path):
    """For each request, the items that were new in its input, and those of its response."""
    window = Window(approx_token_count, CodexLabeller, CodexPolicy(Settings()))
    for event in RolloutReader(path).events():
        before = window.pending_places() if isinstance(event, Reported) else None
        window.apply(event)
        if before is not None:
            places = before[: len(before) - len(window.pending_places())]
            booked = [item for _, item in read_items(places)]
            yield [i for i in booked if not by_model(i)], [i for i in booked if by_model(i)]


def by_model(item):
    return item.get("role") == "assistant" or item.get("type", "").endswith(("_call", "reasoning"))


def is_redacted(items):
    """Reasoning is counted by its reported size, so its redaction does no harm."""
    return any("REDACTED" in compact_json(i) for i in items if i.get("type") != "reasoning")


def step_kind(step):
    if set(step.marks) - {Mark.WEB_SEARCH}:
        return "compaction, model switch"
    if step.predicted_input_tokens is None:
        return "not predicted"
    return "predictable" if step.predictable else "web search or other estimate"


def score_session(path, into):
    session = Session(path)
    name, turns, outcome = path.stem[-6:], [], Outcome()
    into.outcomes.append(outcome)
    items = list(items_by_request(path))
    redacted = [False, *(is_redacted(old + new) for (_, old), (new, _) in pairwise(items))]
    booked = set_aside = 0
    for request, is_set_aside in zip(session.requests(), redacted, strict=False):
        parts = session.snapshot().parts
        unexplained = sum(part.tokens for part in parts if part.category is Category.UNEXPLAINED)
        if Mark.COMPACTION in request.marks:
            booked = set_aside = 0
        set_aside += unexplained - booked if is_set_aside else 0
        booked = unexplained
        into.unexplained.append(100 * abs(unexplained - set_aside) / request.usage.total_tokens)
        outcome.unexplained = into.unexplained[-1]
        outcome.warned |= any(c.code == "predictions_missed" for c in session.window.warnings())
        if request.index == 1:
            outcome.setup, outcome.searched_first = (
                session.window.setup,
                Mark.WEB_SEARCH in request.marks,
            )
        if session.window.reading().baseline_basis is BaselineBasis.COMPLETE:
            hidden = sum(part.tokens for part in parts if part.category is HIDDEN.category)
            outcome.hidden = max(outcome.hidden, hidden)
        ranges = {tokens: session.window.thread.pace.turns_to_use(tokens) for tokens in HORIZONS}
        turns.append((session.window.turn, ranges))
    steps = read_timeline(path).requests
    for (last, _), (step, (new, _)) in pairwise(zip(steps, items, strict=True)):
        total = last.input_tokens + last.output_tokens
        guesses = {OURS: step.predicted_input_tokens or 0} | {
            rival: total + sum(count(compact_json(item)) for item in new)
            for rival, count in RIVALS.items()
        }
        if redacted[step.index - 1]:
            into.redacted += 1
        else:
            place = f"{name}, request {step.index}"
            into.steps.append(Case(place, step_kind(step), step.input_tokens, guesses))
        if last.reading.compacts_at and not last.inherited and Mark.WROTE_SUMMARY not in last.marks:
            compacted = bool({Mark.COMPACTION, Mark.WROTE_SUMMARY} & set(step.marks))
            into.readings.append((f"{name}, request {last.index}", last.reading, compacted))
    into.ranges += back_test(steps, turns)


def back_test(steps, turns):
    """From the end of each turn: did using so many more tokens take as many turns as we said?"""
    for at, (step, (turn, ranges)) in enumerate(zip(steps[:-1], turns, strict=False)):
        if step.inherited or turns[at + 1][0] == turn or not step.reading.compacts_at:
            continue
        for tokens, said in ranges.items():
            for later, (later_turn, _) in zip(steps[at + 1 :], turns[at + 1 :], strict=True):
                if not said or {Mark.COMPACTION, Mark.ROLLBACK} & set(later.marks):
                    break
                used = step.reading.tokens_until_compaction - later.reading.tokens_until_compaction
                if used >= tokens:
                    yield said[0] <= later_turn - turn <= said[1]
                    break


def print_table(title, header, rows):
    print(f"\n## {title}\n\n| {' | '.join(header)} |\n{'|---' * len(header)}|")
    for row in rows:
        print(f"| {' | '.join(f'{c:,}' if isinstance(c, int) else c for c in row)} |")


def print_groups(title, cases, attribute):
    def figures(group, method):
        return f"{exact(group, method):.1f}%, {median_error(group, method):.2f}%"

    rows = []
    for name in sorted({getattr(case, attribute) for case in cases}):
        group = [case for case in cases if getattr(case, attribute) == name]
        rows.append(
            [name, len(group), f"{near(group):.1f}%", *(figures(group, m) for m in METHODS)]
        )
    print_table(title, ["", "Cases", "Near", *(f"{m}: exact, error" for m in METHODS)], rows)


def print_worst(title, cases, how_many):
    worst = sorted(cases, key=lambda case: -abs(case.miss()))[:how_many]
    rows = [[case.place, case.kind, case.truth, f"{case.miss():+,}"] for case in worst]
    print_table(title, ["Where", "Kind", "Reported", "Our miss"], rows)


def spoilt_baselines(outcomes):
    """For each session that began with a search: does it hide more than its like that did not?"""
    clean = [outcome for outcome in outcomes if not outcome.searched_first]
    return [
        outcome.hidden > SPOILT * max(o.hidden for o in clean if o.setup == outcome.setup)
        for outcome in outcomes
        if outcome.searched_first
    ]


def headline(requests, sessions, more):
    """Rows of name, cases, each method's figure, unit and the range that `--check` demands."""

    def compared(measure, cases):
        return len(cases), [measure(cases, method) for method in METHODS], "%"

    def how_many(faults):
        return len(faults), [sum(faults)], ""

    def said_due(compacted, within, among=sessions):
        readings = [reading for _, reading, did in among.readings if did is compacted]
        due = sum(r.tokens_until_compaction <= within * r.compacts_at for r in readings)
        return len(readings), [due], ""

    recent = [case for case in requests if "gpt5plus" in case.tags]
    plain = [case for case in recent if case.kind not in ("tool search", "replayed reasoning")]
    codex = [case for case in requests if "codex_cli" in case.tags]
    predictable = [step for step in sessions.steps if step.kind == "predictable"]
    shares, ranges = sessions.unexplained, sessions.ranges
    unexplained = len(shares), [statistics.quantiles(shares, n=20)[-1]], "%"
    held = len(ranges), [100 * statistics.mean(ranges)], "%"
    unsettled = [outcome.unexplained > 1 for outcome in more.outcomes]
    spoilt, warned = spoilt_baselines(more.outcomes), [o.warned for o in more.outcomes]
    return [
        ("gpt-5 and later, plain: exact", *compared(exact, plain), (96.6, 100)),
        ("gpt-5 and later, plain: near", *compared(near, plain), (99.3, 100)),
        ("gpt-5 and later, all: exact", *compared(exact, recent), (85.7, 100)),
        ("gpt-5 and later, all: near", *compared(near, recent), (96.5, 100)),
        ("Every model: exact", *compared(exact, requests), (86, 100)),
        ("Codex's own requests: median error", *compared(median_error, codex), (0, 0.05)),
        ("Session steps, all: exact", *compared(exact, sessions.steps), (95.6, 100)),
        ("Session steps, predictable: exact", *compared(exact, predictable), (97.3, 100)),
        ("`unexplained` share, 95th percentile", *unexplained, (0, 0.8)),
        ("Compactions forecast, within 2%", *said_due(True, DUE_WITHIN), (4, 4)),
        ("False alarms, within 2%", *said_due(False, DUE_WITHIN), (0, 2)),
        ('False alarms, "due now"', *said_due(False, 0), (0, 0)),
        ("Range of turns held", *held, (65, 100)),
        ("More sessions: steps exact", *compared(exact, more.steps), (95.8, 100)),
        ("More sessions: compactions forecast", *said_due(True, DUE_WITHIN, more), (11, 12)),
        ("More sessions: false alarms, within 2%", *said_due(False, DUE_WITHIN, more), (0, 35)),
        ('More sessions: false alarms, "due now"', *said_due(False, 0, more), (0, 0)),
        ("More sessions: over 1% unexplained at the end", *how_many(unsettled), (0, 1)),
        ("More sessions: fixed cost spoilt by a first search", *how_many(spoilt), (0, 0)),
        ("More sessions: false warning of a change in counting", *how_many(warned), (0, 0)),
    ]


def report(requests, sessions, more, rows):
    def cells(figures, unit):
        shown = [f"{figure:.2f}%" if unit else figure for figure in figures]
        return shown + [""] * (len(METHODS) - len(shown))

    summary = [[name, cases, *cells(figures, unit)] for name, cases, figures, unit, _ in rows]
    print_table("Results", ["", "Cases", *METHODS], summary)
    print(f"\nRedacted steps set aside: {sessions.redacted}; of more sessions, {more.redacted}.")
    recent = [case for case in requests if "gpt5plus" in case.tags]
    print_groups("Requests by model", requests, "family")
    print_groups("Requests to gpt-5 and later, by kind", recent, "kind")
    print_groups("Session steps by kind", sessions.steps, "kind")
    print_groups("Steps of more sessions by kind", more.steps, "kind")
    print_table(
        "Compactions",
        ["Last request before it", "Used", "Earlier reasoning", "Limit", "We said: in"],
        [
            [place, r.used_tokens, r.earlier_reasoning_tokens, r.compacts_at, until]
            for place, r, compacted in sessions.readings + more.readings
            if compacted
            for until in [r.tokens_until_compaction]
        ],
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="exit 1 if a figure got worse")
    parser.add_argument("--data", type=Path, default=DATA, help="default: ../shared/data")
    parser.add_argument("--worst", type=int, metavar="N", help="list the N largest misses too")
    options = parser.parse_args()
    if not options.data.is_dir():
        print(f"Cannot run the accuracy benchmark: {options.data} is absent.", file=sys.stderr)
        return 2

    requests = list(score_requests(options.data / "requests.jsonl"))
    sessions, more = Sessions(), Sessions()
    # These sessions did not run under this user's compaction limit.
    with tempfile.TemporaryDirectory() as home:
        os.environ["CODEX_HOME"] = os.environ["CTXLEFT_HOME"] = home
        for path in sorted(options.data.glob("sessions/*.jsonl")):
            score_session(path, sessions)
        for path in sorted(options.data.glob("more-sessions/*.jsonl")):
            score_session(path, more)
    rows = headline(requests, sessions, more)
    report(requests, sessions, more, rows)
    if options.worst:
        steps = [step for step in sessions.steps + more.steps if step.kind != "not predicted"]
        print_worst("Worst requests", requests, options.worst)
        print_worst("Worst steps", steps, options.worst)
    worse = [
        f"Worse: {name} is {ours:g}{unit}, outside {least} to {most}"
        for name, _, (ours, *_), unit, (least, most) in rows
        if options.check and not least <= ours <= most
    ]
    for line in worse:
        print(line, file=sys.stderr)
    return 1 if worse else 0


if __name__ == "__main__":
    sys.exit(main())
