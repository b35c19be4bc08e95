"""Output belongs to the command that made it."""

import json

import pytest

from ctxleft.index.index import Index
from ctxleft.index.record import Depth

from support.rollouts import Rollout, about, words
from support.stored import everything_stored

DONE = "Script completed\nWall time 0.1 seconds\nOutput:\n"
RUNNING = "Script running with cell ID 7\nWall time 10.0 seconds\nOutput:\n"


def run(command):
    return f"tools.exec_command({json.dumps({'cmd': command})})"


def poll(process, chars=""):
    return f"tools.write_stdin({json.dumps({'session_id': process, 'chars': chars})})"


def parts(*texts):
    return [{"type": "input_text", "text": text} for text in texts]


def script(rollout, source, *texts):
    call = {"call_id": f"script_{len(rollout.lines)}"}
    rollout.item({"type": "custom_tool_call", "name": "exec", "input": source} | call)
    return rollout.item({"type": "custom_tool_call_output", "output": parts(*texts)} | call)


def started():
    return Rollout().turn(20_000).user()


def rows(rollout, category="tool_results"):
    return [p for p in rollout.turn(90_000).read().parts if p.category == category]


def results(rollout):
    return {part.name: part.tokens for part in rows(rollout)}


def lines(count, tokens_each=9):
    return f"{words(tokens_each)}\n" * count


STATUS, LOG = run("git status"), run("cat big.log")


@pytest.mark.parametrize(
    "source",
    [
        f"text((await {STATUS}).output); text((await {LOG}).output)",
        f"const rs = await Promise.all([{STATUS}, {LOG}]); for (const r of rs) text(r.output)",
        f"const [b, a] = await Promise.all([{LOG}, {STATUS}]); text(a.output); text(b.output)",
        f"const [, b] = [0, await {LOG}]; text(await {STATUS}); text(b)",
        f"(await Promise.all([{STATUS}, {LOG}])).forEach((r, i) => text(`${{i}}: ${{r.output}}`))",
        """const file = 'big.log', commands = ["git status", `cat ${file}`];
        const rs = await Promise.all(commands.map(cmd => tools.exec_command({cmd})));
        for (const [i, {output}] of rs.entries()) text(output)""",
        f"""for (const r of [await {STATUS}, await {LOG}]) {{
            text(r.output); if (r.session_id) text(r.session_id) }}""",
        f"// {run('ls')}\ntext(await {STATUS}); text(await {LOG})",
    ],
)
def test_the_commands_of_a_script_are_told_apart(source):
    found = results(script(started(), source, DONE, words(50), words(7_000)))
    assert (found["git status"], found["read big.log"]) == (50, 7_000)


@pytest.mark.parametrize(
    ("source", "texts"),
    [
        (f"text((await {STATUS}).output + (await {LOG}).output)", [words(900)]),
        (f"text(await {STATUS}); text(await {LOG})", [f"Warning: truncated output{words(900)}"]),
        (f"await Promise.all([{STATUS}, {LOG}].map(p => p.then(r => text(r))))", ["a", "b"]),
        (f"const rs = [await {STATUS}, await {LOG}]; while (rs.length) text(rs.pop())", ["a", "b"]),
        (f"text(await {STATUS}); text(await {LOG})", ["a", "b", "c"]),
    ],
)
def test_output_of_unsure_origin_is_named_for_all_its_commands(source, texts):
    assert list(results(script(started(), source, DONE, *texts))) == ["git status + read big.log"]


def test_output_is_followed_through_cells_and_polls():
    rollout = script(started(), f"text(await {run('cargo test')})", RUNNING)
    rollout.call({"cell_id": "7"}, "wait").result(parts(DONE, '{"session_id":41,"output":""}'))
    script(rollout, f"text(await {poll(41)})", RUNNING)
    rollout.call({"cell_id": "7"}, "wait").result(parts(DONE, words(3_000)))

    [result] = rows(rollout)
    assert (result.name, result.activity, result.count) == ("cargo test", "tests_and_builds", 4)
    calls = {(part.name, part.activity): part.count for part in rows(rollout, "tool_calls")}
    assert calls == {("cargo test", "tests_and_builds"): 1, ("cargo test", "waiting"): 3}


def test_a_cell_goes_on_where_its_last_result_stopped():
    rollout = script(started(), f"text(await {STATUS}); text(await {LOG})", RUNNING, words(50))
    rollout.call({"cell_id": "7"}, "wait").result(parts(DONE, words(3_000)))
    assert results(rollout) == {"git status": about(70, 2), "read big.log": about(3_015, 2)}


def test_a_process_is_followed_across_a_compaction():
    rollout = started().call("cargo test").result("Process running with session ID 41\nOutput:\n")
    rollout.turn(21_000).compact_remotely().turn(22_000).user()
    rollout.call({"session_id": 41}, "write_stdin").result(words(500))
    assert results(rollout) == {"cargo test": about(500, 2)}


@pytest.mark.parametrize(
    ("source", "waits"),
    [
        (f"text(await {poll(41)})", True),
        (f"await new Promise(done => setTimeout(done, 900)); text(await {poll(41)})", True),
        (f"await Promise.all([{poll(41)}, {poll(42)}])", True),
        (f"await {run('sleep 30')}", True),
        (f"await {run('sleep 30; git status')}", False),
        (f"await {run('gh run watch 12')}", False),
        (f"await {poll(41, 'yes')}", False),
        (f"await {poll(41)}; await {STATUS}", False),
        ("text(1 + 1)", False),
    ],
)
def test_a_call_waits_only_if_that_is_all_it_does(source, waits):
    [call] = rows(script(started(), source, DONE), "tool_calls")
    assert (call.activity == "waiting") is waits


def test_a_wait_for_an_agent_has_its_name():
    rollout = started().call({}, "spawn_agent").result('{"agent_id":"a1","nickname":"Noether"}')
    rollout.call({"targets": ["a1"]}, "wait_agent").result("Finished.")
    assert ("agent Noether", "waiting") in {
        (p.name, p.activity) for p in rows(rollout, "tool_calls")
    }


def test_an_mcp_call_in_a_script_has_its_server():
    [result] = rows(script(started(), "text(await tools.mcp__db__query({}))", DONE, "No rows."))
    assert (result.name, result.server, result.activity) == ("mcp__db__query", "db", "mcp")


def test_every_way_to_read_a_file_is_one_row():
    rollout = started()
    for command in ("cat a.py", "sed -n 1,9p a.py", "nl -ba /home/dev/shop/a.py | head"):
        rollout.call(command).result("pass")
    [row] = rows(rollout)
    assert (row.name, row.file, row.activity, row.count) == ("read a.py", "a.py", "reading", 3)


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("gh pr checks {0}7 --watch", "gh pr checks"),
        ("gh issue view {0}", "gh issue view"),
        ("go test ./internal/part{0}", "go test"),
        ("bun test src/part{0}.test.ts", "bun test"),
        ("rg error /tmp/job-8209{0}.log", "rg /tmp/job-….log"),
        ("rg error logs/2026-01-0{0}.log", "rg logs/….log"),
        ("python3.11 /opt/kit/1.{0}.0/sync.py", "python3.11 /opt/kit/…/sync.py"),
        ("ls build/deadbe{0}", "ls build/…"),
        ("curl http://127.0.0.1:4100{0}/health", "curl http://127.0.0.1:…"),
        ("rg k{0} e2e/sha256 v2", "rg e2e/sha256 v2"),
    ],
)
def test_runs_of_one_command_are_one_row(command, name):
    rollout = started()
    for number in (1, 2):
        rollout.call(command.format(number)).result("Fine.")
    assert [(row.name, row.count) for row in rows(rollout)] == [(name, 2)]


def test_a_flag_that_a_name_leaves_out_does_not_split_its_row():
    rollout = started().call("gh pr checks 7 --watch").result("a").call("gh pr checks").result("b")
    assert [(row.name, row.count) for row in rows(rollout)] == [("gh pr checks", 2)]


def test_numbered_files_are_rows_of_their_own():
    rollout = started().call("cat db/0001.sql").result("a").call("cat db/0002.sql").result("b")
    assert {row.file for row in rows(rollout)} == {"db/0001.sql", "db/0002.sql"}


@pytest.mark.parametrize(
    ("cwd", "shell", "command"),
    [
        ("/shop", "/usr/bin/pwsh", "$p='a.py'; Get-Content $p"),
        (r"C:\shop", r"C:\Program Files\Git\bin\bash.exe", "p=a.py; cat $p"),
    ],
)
def test_a_command_is_read_in_the_shell_that_its_call_names(cwd, shell, command):
    rollout = Rollout(cwd=cwd).turn(20_000).user().call({"cmd": command, "shell": shell})
    assert list(results(rollout.result("pass"))) == ["read a.py"]


def test_a_file_whose_name_a_loop_makes_is_not_guessed():
    source = "for (let n = 0; n < 2; n++) text(await tools.exec_command({cmd: `cat f${n}.py`}))"
    [row] = rows(script(started(), source, DONE, "a", "b"))
    assert (row.name, row.file) == ("cat f….py", None)


def numbered(count):
    return "".join(f"{number:6}\t{words(6)}\n" for number in range(1, count + 1))


@pytest.mark.parametrize(
    ("command", "output", "expected"),
    [
        ("sed -n 1,20p a.py; head -60 b.py", lines(80), {"read a.py": 200, "read b.py": 600}),
        (
            "nl -ba a.py; nl -ba b.py",
            numbered(20) + numbered(60),
            {"read a.py": 200, "read b.py": 600},
        ),
        (
            "cat a.py; echo ---; cat b.py",
            f"{lines(20)}---\n{lines(60)}",
            {"read a.py": 200, "read b.py": 600},
        ),
        ("cat a.py; cat b.py", lines(80), {"read a.py + read b.py": 800}),
        (
            "cat a.py; echo ---; cat b.py",
            f"{lines(20)}---\n{lines(30)}---\n{lines(30)}",
            {"read a.py + read b.py": 800},
        ),
        (
            "head -20 a.py; cat b.py",
            lines(80),
            {"read a.py + read b.py": 200, "read b.py": 600},
        ),
        (
            "head -40 a.py; head -60 b.py",
            f"{lines(40)}…900 tokens truncated…\n{lines(39)}",
            {"read a.py + read b.py": 800},
        ),
    ],
    ids=["limits", "numbers", "echo", "no hint", "echo in a file", "short file", "cut"],
)
def test_a_shell_s_output_is_divided_only_where_that_is_certain(command, output, expected):
    found = results(started().call(command).result(output))
    assert found == pytest.approx(expected, abs=20)
    assert sum(found.values()) == results(started().call("ls").result(output)).popitem()[1]


def test_a_diff_of_several_files_is_divided_by_its_headings():
    changes = {"a.py": lines(20), "b.py": lines(60), "moved.py": lines(10)}
    output = "".join(f"diff --git a/{file} b/{file}\n{text}" for file, text in changes.items())
    found = {p.file: p.tokens for p in rows(started().call("git diff -- a.py b.py").result(output))}
    assert found == pytest.approx({"a.py": 210, "b.py": 620, None: 110}, abs=15)


def test_output_printed_as_json_is_divided_too():
    source = f"text(await {run('head -20 a.py; head -60 b.py')})"
    found = results(script(started(), source, DONE, json.dumps({"output": lines(80)})))
    assert found == pytest.approx({"read a.py": 200, "read b.py": 630}, abs=20)


def test_each_file_of_a_patch_is_charged_for_its_changes():
    patch = f"*** Add File: a.py\n+{words(100)}\n*** Update File: b.py\n+{words(900)}\n"
    rollout = script(started(), f"await tools.apply_patch({json.dumps(patch)})", DONE)
    found = {part.file: part.tokens for part in rows(rollout, "tool_calls")}
    assert found == pytest.approx({"a.py": 110, "b.py": 920}, abs=20)


def test_the_index_keeps_no_text_of_a_running_script():
    source = f"text('okapi'); text(await {run('echo okapi; rg okapi src; cargo test')})"
    Index().record(
        str(script(started(), source, RUNNING, "okapi").turn(30_000).save()), Depth.ITEMS
    )
    assert b"cargo test" in everything_stored() and b"okapi" not in everything_stored()


DIFF = f"diff --git a/a.py b/a.py\n--- a/a.py\n+++ b/a.py\n@@ -1 +1,2 @@\n b\n+{words(500)}\n"


@pytest.mark.parametrize("is_polled", [False, True])
def test_a_diff_is_told_from_the_output_around_it(is_polled):
    rollout, source = started(), f"text(await {run('git diff; cargo test')})"
    if is_polled:
        script(rollout, source, DONE, '{"session_id":42,"output":""}')
        source = f"text(await {poll(42)})"
    found = results(script(rollout, source, DONE, f"{DIFF}  {words(300)}\n"))
    assert found["git diff"] == about(530, 2)
    assert found["git diff + cargo test"] == about(320, 3)


def test_a_patch_that_is_read_is_not_charged_to_a_diff():
    rollout = script(started(), f"text(await {run('git diff; cat fix.patch')})", DONE, DIFF)
    assert list(results(rollout)) == ["git diff + read fix.patch"]


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ('while true; do s=$(gh run view 1); print -r -- "$s"; sleep 20; done', "gh run view"),
        ('s=$(git rev-parse HEAD); echo "$s"; cargo test', "cargo test"),
    ],
)
def test_a_script_that_only_echoes_is_named_for_what_filled_its_variables(command, name):
    assert list(results(started().call(command).result("done"))) == [name]
