"""Measures how many tool-result tokens of real code-mode sessions lack a name worth acting on."""

import argparse
import os
import re
import sys
import tempfile
from collections import Counter
from pathlib import Path

from ctxleft.index.session import Session
from ctxleft.window.events import Compacted
from ctxleft.window.parts import WEB_SEARCH, Category

DATA = Path(__file__).resolve().parents[2] / "shared" / "data" / "more-sessions"

CARRIERS = frozenset({"wait", "write_stdin", "exec", "exec_command"})
# A tool's full name, such as `web__run`, is all that there is to say of it.
BARE_PROGRAM = re.compile(r"(?!.*__)\S+|shell command")
MEASURES = {
    "under wait, write_stdin, exec or exec_command": (CARRIERS.__contains__, 3),
    "under any bare program's name": (BARE_PROGRAM.fullmatch, 12),
    "under several commands, named together": (lambda name: " + " in name, 38),
}


def is_in_code_mode(path):
    return re.search(rb'"name": ?"exec"', path.read_bytes())


def windows_of(path):
    """The parts that each compaction found, and those at the end, so each result counts once."""
    session = Session(path)
    for event in session.reader.events():
        if isinstance(event, Compacted):
            yield session.snapshot().parts
        session.window.apply(event)
    yield session.snapshot().parts


def tokens_by_name(paths):
    tokens = Counter()
    for path in paths:
        for parts in windows_of(path):
            for part in parts:
                if part.category is Category.TOOL_RESULTS and part.name != WEB_SEARCH.name:
                    tokens[part.name] += part.tokens
    return tokens


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--check", action="store_true", help="fail if a share is past its bound")
    parser.add_argument("--largest", type=int, default=0, metavar="N", help="list N names too")
    options = parser.parse_args()
    paths = list(filter(is_in_code_mode, sorted(options.data.glob("*.jsonl"))))
    if not paths:
        print(f"Cannot run the labels benchmark: no code mode in {options.data}.", file=sys.stderr)
        return 2

    with tempfile.TemporaryDirectory() as os.environ["CODEX_HOME"]:
        tokens = tokens_by_name(paths)

    def share(applies):
        return 100 * sum(n for name, n in tokens.items() if applies(name)) / tokens.total()

    print(f"{tokens.total():,} tool-result tokens in {len(paths)} sessions")
    worse = False
    for measure, (applies, bound) in MEASURES.items():
        print(f"{share(applies):5.1f}% {measure} (at most {bound}%)")
        worse |= share(applies) > bound
    for name, count in tokens.most_common(options.largest):
        print(f"{count:>9,} {name}")
    return 1 if worse and options.check else 0


if __name__ == "__main__":
    sys.exit(main())
