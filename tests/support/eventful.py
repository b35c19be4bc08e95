"""Makes sessions in which anything happens, in any order."""

from hypothesis import strategies as st

from support.rollouts import Rollout, agents_md, message, tool, words

RULES = message("user", agents_md(words(60)))
LONG_OUTPUT = "\n".join(f"line {number} of the same file" for number in range(60))
STEPS = {
    "turn": lambda r, n: r.turn(n, "Bonjour, café"),
    "unanswered": lambda r, n: r.user(words(30)),
    "command": lambda r, n: (
        r.think().call("ls").report(n, 60, 40, response_id=f"r{len(r.lines)}").result(words(50))
    ),
    "early report": lambda r, n: r.user().report(n, 60, 40).think().say(),
    "search": lambda r, n: r.user().search().say().report(n, 30),
    "switch": lambda r, n: r.user(model="gpt-5.4" if r.model == "gpt-5.5" else "gpt-5.5"),
    "go local": lambda r, n: r.user(model="qwen3-coder"),
    "rules": lambda r, n: r.item(RULES),
    "tools": lambda r, n: r.tools(tool("read", words(n % 40 + 1))),
    "remote compaction": lambda r, n: r.compact_remotely(message("user", "Kept")).estimate(n),
    "compaction with rules": lambda r, n: r.compact_remotely(RULES),
    "local compaction": lambda r, n: r.compact_locally(n),
    "old compaction": lambda r, n: r.line("compacted", {"message": "So far, so good."}),
    "rollback": lambda r, n: r.estimate(n).roll_back(1 + n % 2),
    "same output": lambda r, n: r.call("cat a.py").report(n, 20).result(LONG_OUTPUT),
    "poll": lambda r, n: r.call({"session_id": 7}, "write_stdin").report(n, 20).result("..."),
    "script": lambda r, n: r.script("text(await tools.exec_command(load('next')))").report(n, 30),
    "exit": lambda r, n: r.ran(f"cat {n % 2}.py", LONG_OUTPUT, process="7"),
    "printed": lambda r, n: r.printed(LONG_OUTPUT, '{"session_id":7}'),
    "recorded script": lambda r, n: [STEPS[s](r, n) for s in ("script", "exit", "printed")],
    "move": lambda r, n: r.user().line("turn_context", {"cwd": f"/home/dev/shop/{n % 2}"}),
    "hook": lambda r, n: r.inject(words(40), kinds=["hooks.additional_context"]),
    "overflow": lambda r, n: r.overflow(),
}
steps = st.lists(st.tuples(st.sampled_from(list(STEPS)), st.integers(15_000, 40_000)), max_size=14)


def steps_of(*names):
    return [(name, 15_000) for name in names]


def played(steps):
    rollout = Rollout(instructions="Be brief.").item(RULES)
    for name, tokens in steps:
        STEPS[name](rollout, tokens)
    return rollout
