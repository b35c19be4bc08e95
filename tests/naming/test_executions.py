"""Codex's record of a command names the output that a script's text leaves in doubt."""

import json

import pytest

from ctxleft.index.index import Index
from ctxleft.index.record import Depth
from ctxleft.tokens.tokenizer import count_tokens

from support.rollouts import Rollout
from support.stored import everything_stored

ANY_COMMANDS = "for (const cmd of load('all')) text(await tools.exec_command({cmd}))"
RUNNING = '{"session_id":41,"output":""}'
HEADINGS = "Status lines and headings of scripts"


def lines(word, count=100):
    return "".join(f'{word} = "{number}"\n' for number in range(count))


A, B = lines("apple"), lines("berry", 300)


def run(command):
    return f"tools.exec_command({json.dumps({'cmd': command})})"


def started(source=ANY_COMMANDS, **meta):
    return Rollout(**meta).turn(20_000).user().script(source)


def results(rollout):
    parts = rollout.turn(90_000).read().parts
    return {p.name: p.tokens for p in parts if p.category == "tool_results" and p.name != HEADINGS}


def sized(texts):
    return pytest.approx({name: count_tokens(text) for name, text in texts.items()}, abs=30)


@pytest.mark.parametrize(
    "shown",
    [
        str,
        str.strip,
        lambda text: f"Here it is: {text}",
        lambda text: json.dumps({"exit_code": 0, "output": text}),
        lambda text: f"{text[:405]}…99 tokens truncated…{text[-405:]}",
        lambda text: text[500:1_100],
    ],
)
def test_output_is_found_however_a_script_prints_it(shown):
    rollout = started().ran("cat b.py", B).ran("ls", "a.py\nb.py\n").ran("cat a.py", A)
    found = results(rollout.printed(f"{shown(A)}\n{shown(B)}"))
    assert found == sized({"read a.py": shown(A), "read b.py": shown(B)})


def test_files_that_begin_alike_are_told_apart():
    a, b = lines("licence") + A, lines("licence") + B
    found = results(started().ran("cat a.py", a).ran("cat b.py", b).printed(b + a))
    assert found == sized({"read a.py": a, "read b.py": b})


def test_the_same_output_is_named_for_both_commands_unless_the_script_settles_it():
    def named(source):
        return results(started(source).ran("cat a.py", A).ran("cat b.py", A).printed(A))

    assert list(named(ANY_COMMANDS)) == ["read a.py + read b.py"]
    assert list(named(f"await {run('cat a.py')}; text(await {run('cat b.py')})")) == ["read b.py"]


def test_one_long_line_is_found_when_it_is_cut():
    line = json.dumps([{"number": n} for n in range(500)])
    found = results(started().ran("gh pr list", line).ran("cat a.py", A).printed(line[:2_000], A))
    assert found == sized({"gh pr list": line[:2_000], "read a.py": A})


def test_output_that_a_script_rewrote_is_not_given_to_another_command():
    source = f"text((await {run('cat a.py')}).output + shout(await {run('cat b.py')}))"
    found = results(started(source).ran("cat a.py", A).ran("cat b.py", B).printed(A + B.upper()))
    assert found == sized({"read a.py": A, "read b.py": B.upper()})


def test_a_running_command_keeps_the_lines_that_it_shares_with_a_finished_one():
    rollout = started().ran("cargo check", A)
    found = results(rollout.printed(A, lines("apple", 5) + B))
    assert found == sized({"cargo check": A, "shell command": lines("apple", 5) + B})


def test_a_process_is_the_command_that_has_not_exited():
    source = f"await Promise.all([{run('cargo test')}, {run('cat a.py')}].map(p => p.then(text)))"
    rollout = started(source).ran("cat a.py", A).printed(A, RUNNING)
    rollout.script("text(await tools.write_stdin({session_id: 41}))").printed(B)
    assert results(rollout) == sized({"read a.py": A, "cargo test": RUNNING + B})


def test_a_process_that_exits_between_scripts_names_its_last_poll():
    rollout = started().printed(RUNNING).ran("cargo test", A + B, process="41")
    rollout.script("text(await tools.write_stdin({session_id: 41}))").printed(B)
    assert results(rollout)["cargo test"] == pytest.approx(count_tokens(B), abs=30)


def test_a_cell_prints_what_exited_before_its_last_result():
    rollout = started().ran("cat a.py", A).printed(header="Script running with cell ID 7\n")
    rollout.call({"cell_id": "7"}, "wait").ran("cat b.py", B).printed(A, B)
    assert results(rollout) == sized({"read a.py": A, "read b.py": B, "shell command": ""})


def test_an_earlier_script_s_command_is_not_looked_for():
    rollout = started().ran("cat a.py", A).printed().script(ANY_COMMANDS).printed(A)
    assert list(results(rollout)) == ["shell command"]


@pytest.mark.parametrize(
    ("cwd", "url", "name"),
    [
        ("/my shop", "file:///my%20shop/src", "read src/a.py"),
        (r"C:\shop", "file:///C:/shop/src", r"read src\a.py"),
        (r"\\nas\work\shop", "file://nas/work/shop/src", r"read src\a.py"),
    ],
)
def test_a_record_has_its_own_shell_and_folder(cwd, url, name):
    rollout = started(cwd=cwd).ran("$p='a.py'; Get-Content $p", A, shell="pwsh.exe", cwd=url)
    assert list(results(rollout.printed(A))) == [name]


@pytest.mark.parametrize("field", ["command", "cwd", "process_id", "aggregated_output"])
@pytest.mark.parametrize("value", [None, 7, [], [{}], "\ud800"])
def test_a_damaged_record_leaves_the_total_alone(field, value):
    rollout = started().ran("cat a.py", A)
    rollout.lines[-1]["payload"]["item"][field] = value
    assert sum(results(rollout.printed(A)).values()) == pytest.approx(count_tokens(A), abs=30)


def test_the_index_keeps_no_text_of_a_record():
    rollout = started().ran("rg okapi src", lines("okapi")).printed(lines("okapi"))
    rollout.ran("echo okapi", "okapi").turn(30_000)
    Index().record(str(rollout.save()), Depth.ITEMS)
    assert b"rg src" in everything_stored() and b"okapi" not in everything_stored()
