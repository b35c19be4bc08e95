"""Real Codex's results are named for the commands that made them."""

import re

import pytest

from ctxleft import read_session
from ctxleft.index.index import Index
from ctxleft.queries.anonymous import anonymised
from ctxleft.queries.report import read_report
from ctxleft.tokens.tokenizer import count_tokens

from support.conversation import DEFAULT_MODEL
from support.replies import call_tool, say


@pytest.mark.parametrize("model", [DEFAULT_MODEL])
def test_a_script_s_commands_are_followed_through_its_cell(user):
    source = """// @exec: {"yield_time_ms": 100}
    const commands = ["sleep 1; git --version", "seq 2000"];
    const results = await Promise.all(commands.map(cmd => tools.exec_command({cmd, login: false})));
    for (const result of results) text(result.output);"""
    wait = call_tool("wait", {"cell_id": "1", "yield_time_ms": 20_000})
    user.says("Count", call_tool("exec", source), wait, say())
    user.conforms()

    parts = read_session(user.codex.rollouts()[0]).parts
    results = {part.name: part.tokens for part in parts if part.category == "tool_results"}
    assert results["seq"] > 4_000 and 0 < results["git --version"] < 20
    calls = [part for part in parts if part.category == "tool_calls"]
    assert {(call.name, call.activity) for call in calls} == {
        ("git --version + seq", "other"),
        ("git --version + seq", "waiting"),
    }


@pytest.mark.parametrize("model", [DEFAULT_MODEL])
def test_an_anonymous_report_keeps_the_name_of_every_built_in_tool(user):
    user.says("Hello", say())
    report = read_report(Index(), user.codex.rollouts()[0])
    named, hidden = (
        [each.label for each in either.subjects if each.category == "tools"]
        for either in (report, anonymised(report))
    )
    assert len(named) > 10 and hidden == named


# Each file holds a word of its own, and so many lines that its size tells it from any other.
LINES = {f"{word}.txt": 100 + 37 * n for n, word in enumerate("ash box cat dog elm fox".split())}
SH = "const sh = (cmd, more) => tools.exec_command({cmd, login: false, ...more});\n"
SCRIPTS = [
    # Only running the script tells which files it reads.
    """const names = (await sh("ls *.txt")).output.trim().split("\\n");
    for (const name of names.slice(0, 2)) text((await sh(`cat ${name}`)).output);""",
    # Commands finish in another order than they began in, and share one part.
    """const results = await Promise.all(["sleep 0.3; cat cat.txt", "cat dog.txt"].map(c => sh(c)));
    text(results.map((result, n) => `--- ${n}\\n${result.output}`).join("\\n"));""",
    """const queue = ["elm", "fox"], found = {};
    while (queue.length) { const n = queue.pop(); found[n] = await sh(`cat ${n}.txt`); }
    text(JSON.stringify(found, null, 2));""",
    """await Promise.all(["seq -f '#%g' 300", "git --version"]
        .map(async cmd => text(await sh(cmd))));""",
    # Codex cuts the first output, and then the whole of the second script's.
    """for (let n = 0; n < 1; n++) {
        text(await sh("seq -f '#%g' 5000 9000", {max_output_tokens: 300}));
        text(await sh("cat ash.txt")); }""",
    """// @exec: {"max_output_tokens": 500}
    for (const name of "box dog".split(" ")) text((await sh(`cat ${name}.txt`)).output);""",
    """text((await sh("head -90 cat.txt; head -200 dog.txt")).output.slice(400));""",
    # A command outlives its script, and ends during another.
    """for (const cmd of "sh slow.sh,cat elm.txt".split(",")) {
        const result = await sh(cmd, {yield_time_ms: 500});
        if (result.session_id) store("slow", result.session_id);
        text(result); }""",
    """await sh("touch go");
    text((await tools.write_stdin({session_id: load("slow"), yield_time_ms: 9000})).output);
    text((await sh("cat fox.txt")).output);""",
]


@pytest.mark.parametrize("model", [DEFAULT_MODEL])
def test_codex_s_record_of_each_command_names_and_divides_a_script_s_output(user):
    project = user.codex.project
    for name, count in LINES.items():
        (project / name).write_text("".join(f'{name[:3]} "{n}"\n' for n in range(count)))
    (project / "slow.sh").write_text(
        "seq -f 'early %g' 50; until [ -e go ]; do sleep 0.1; done; sleep 0.5; seq -f 'late %g' 400"
    )
    replies = (call_tool("exec", re.sub(r"^(//.*\n)?", rf"\g<0>{SH}", s)) for s in SCRIPTS)
    user.says("Look around", *replies, say())
    parts = [part for part in user.conforms().parts if part.category == "tool_results"]

    named = {part.name: part.tokens for part in parts}

    results = [i["output"] for i in user.sent()[-1].body["input"] if i["type"].endswith("_output")]
    sent = "".join(part["text"] for result in results for part in result)

    def tokens_of(line):
        """The JSON around an output, and the mark of a cut, go with the output."""
        lines = re.findall(rf"(?:{line})(?:\n|\\n)", sent)
        return pytest.approx(count_tokens("".join(lines)) + 60, abs=65)

    for file in LINES:
        assert named.pop(f"read {file}") == tokens_of(rf'{file[:3]} \\?"\d+\\?"')
    assert named.pop("seq") == tokens_of(r"#\d+")
    assert named.pop("sh slow.sh") == tokens_of(r"late \d+")
    # Codex records a command only at its exit, and this one's script does not spell it out.
    assert named.pop("shell command") == tokens_of(r"early \d+")
    assert named.pop("git --version") < 60
    assert named.pop("Status lines and headings of scripts") < 400
    assert named == {}
