"""A plain command is read without the grammar, and comes out as the grammar would give it."""

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from ctxleft.naming.plain import plain_pipelines
from ctxleft.naming.shell import parse

PROGRAMS = st.sampled_from(["git", "./run.sh", ".", "test", "time"])
WORDS = st.sampled_from("""- -n --a=b 1,2p *.py ~/a:b in done '' 'a|b' '\\' "a;'b" "#\"""".split())
STAGES = st.builds(lambda first, rest: " ".join([first, *rest]), PROGRAMS, st.lists(WORDS))
SEPARATORS = st.sampled_from(["|", " | ", "; ", " && ", "\n"])


@settings(deadline=None, derandomize=True)
@given(st.lists(st.tuples(STAGES, SEPARATORS), max_size=5), STAGES)
def test_the_grammar_agrees(stages, last):
    script = "".join(stage + separator for stage, separator in stages) + last
    commented = f"{script} # A comment calls for the grammar."
    assume(plain_pipelines(script))
    assert not plain_pipelines(commented)
    assert parse(script) == parse(commented)


@pytest.mark.parametrize(
    "script",
    ["cd a; ls", "A=1 make", "export A", 'cat "$a"', "cat a'b'", "ls > a", "a || b", "a &", "a 'b"],
)
def test_anything_more_is_left_to_the_grammar(script):
    assert plain_pipelines(script) is None


@pytest.mark.parametrize("joint", [" && ", "\n", "\r\n", "\n\n", " # Next.\n", "\nKEY=abc "])
@pytest.mark.parametrize("rest", ["", " && true", " >out"])
def test_a_long_pipeline_ends_at_the_command_that_follows_it(joint, rest):
    pipelines, _ = parse(f'curl "$url" | tr a b | jq \\\n .{joint}ls{rest}')
    words = [[stage.words for stage in each.stages] for each in pipelines]
    assert words[:2] == [[("curl", "…"), ("tr", "a", "b"), ("jq", ".")], [("ls",)]]
