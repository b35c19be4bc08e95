"""Replays real sessions a turn at a time, and counts the notices given at each turn's end."""

import argparse
import os
import sys
import tempfile
from collections import Counter
from pathlib import Path

from ctxleft.codex.rollout.lines import LineReader
from ctxleft.index.index import Index
from ctxleft.queries.notices import NoticeKind, take_notices
from ctxleft.views.notices import notice_line

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
SETS = ("sessions", "more-sessions")
NOISE = 1 / 5


def turns_of(path):
    """Each turn's lines, and whether it compacted. A turn ends where the next one starts."""
    lines, compacted, has_request = [], False, False
    for line, text in LineReader(path):
        event = line.payload.type if line.type == "event_msg" else None
        if event in ("task_started", "turn_started", "user_message") and has_request:
            yield b"".join(lines), compacted
            lines, compacted, has_request = [], False, False
        lines.append(bytes(text).rstrip() + b"\n")
        compacted |= line.type == "compacted"
        has_request |= event == "token_count" and bool(line.payload.info)
    if has_request:
        yield b"".join(lines), compacted


def replay(path, folder, tally, *, show):
    """Grows a copy of the rollout, as Codex would, and asks for notices after each turn."""
    copy, turns = folder / path.name, list(turns_of(path))
    was_warned = False
    for number, (text, compacted) in enumerate(turns):
        with copy.open("ab") as file:
            file.write(text)
        tally["turns"] += 1
        if compacted:
            tally["compacted"] += 1
            tally["compacted after a notice"] += was_warned
            was_warned = False
        for notice in take_notices(Index(), copy):
            tally[notice.kind] += 1
            if show:
                print(f"{path.stem[-8:]} turn {number + 1}: {notice_line(notice)}")
            if notice.kind is NoticeKind.COMPACTION:
                was_warned = True
                later = [did_compact for _, did_compact in turns[number + 1 :]]
                tally["had a next turn"] += bool(later)
                tally["right"] += any(later[:1])
                tally["right within three"] += any(later[:3])


def report(name, tally):
    """Prints the tally, and returns the notices for each turn."""
    given = sum(tally[kind] for kind in NoticeKind)
    print(f"{name}: {given} notices in {tally['turns']} turns, {given / tally['turns']:.1%}")
    print("  " + ", ".join(f"{kind} {tally[kind]}" for kind in NoticeKind))
    print(
        f"  of {tally['had a next turn']} compaction notices with a turn after them, "
        f"{tally['right']} were right, and {tally['right within three']} within three turns\n"
        f"  of {tally['compacted']} turns that compacted, "
        f"{tally['compacted after a notice']} had been announced"
    )
    return given / tally["turns"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--check", action="store_true", help="fail past one notice in five turns")
    parser.add_argument("--show", action="store_true", help="print every notice")
    options = parser.parse_args()
    found = {name: sorted((options.data / name).rglob("*.jsonl")) for name in SETS}
    if not all(found.values()):
        print(f"Cannot run the notices benchmark: no sessions in {options.data}.", file=sys.stderr)
        return 2

    rates = []
    for name, paths in found.items():
        tally = Counter()
        with tempfile.TemporaryDirectory() as home:
            os.environ["CODEX_HOME"] = os.environ["CTXLEFT_HOME"] = home
            for path in paths:
                replay(path, Path(home), tally, show=options.show)
        rates.append(report(name, tally))
    return 1 if options.check and not all(0 < rate <= NOISE for rate in rates) else 0


if __name__ == "__main__":
    sys.exit(main())
