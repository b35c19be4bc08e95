"""The script reader takes any text, and stops quickly on one that is too intricate."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctxleft.naming.javascript import known_text
from ctxleft.naming.scripts import read_script

FRAGMENTS = """tools.exec_command(
{cmd: text( const let a b = => ( ) [ ] { } , ; ... . + ? : && ` ${
"ls" 'x\\n' "\\ud800" 1 ² await Promise.all( .map( .forEach( .join( .push( .entries() for( of in if(
else while( function return break new try catch ALL_TOOLS setTimeout( // \\""".split()


def commands_of(source):
    return [known_text(call.argument["cmd"]) for call in read_script(source).calls]


@pytest.mark.parametrize(
    ("source", "commands"),
    [
        (r"tools.exec_command({'cmd': 'echo \'a\'\nls'})", ["echo 'a'\nls"]),
        ("tools['exec_command']({cmd: ['git', 'diff'].join(' ')})", ["git diff"]),
        ("const f = cmd => tools.exec_command({cmd}); f('ls'); f('pwd')", ["ls", "pwd"]),
        ("for (const f of ['a', 'b']) tools.exec_command({cmd: 'cat ' + f})", ["cat a", "cat b"]),
        ("tools.exec_command({cmd: `cat ${load('name')}`})", ["cat ${_}"]),
        ("let f = 'a'; if (x) f = 'b'; tools.exec_command({cmd: `cat ${f}`})", ["cat ${_}"]),
        ("""text("tools.exec_command({cmd: 'ls'})")""", []),
    ],
)
def test_commands_are_read_as_far_as_the_script_spells_them_out(source, commands):
    assert commands_of(source) == commands


@settings(max_examples=300)
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=40).map(" ".join) | st.text())
def test_a_print_refers_only_to_calls_that_the_script_makes(source):
    script = read_script(source)
    assert all(call < len(script.calls) for p in script.prints or [] for call in p.calls)


@pytest.mark.parametrize(
    "source",
    [
        "[" * 5_000 + "]" * 5_000,
        "const " + "[" * 5_000 + "a" + "]" * 5_000 + " = 1",
        "const f = () => f(); f()",
        "const a = []; a.push(a); text(a)",
        "var a = 'x';" + "var a = a + a;" * 100,
        "text(1);" * 100_000,
    ],
    ids=["nested", "nested pattern", "recursive", "circular", "doubling", "vast"],
)
def test_an_intricate_script_has_no_known_order(source):
    assert read_script(source).prints is None


@pytest.mark.parametrize("before", ["", "// A comment calls for a trial.\n"])
def test_a_long_string_is_read_whole(before):
    written = r"echo \"é\"\n" * 500
    assert commands_of(f'{before}tools.exec_command({{cmd: "{written}"}})') == ['echo "é"\n' * 500]
