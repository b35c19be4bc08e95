"""Editing TOML text."""

import re
import tomllib

import pytest
import tomli
from hypothesis import given
from hypothesis import strategies as st

from ctxleft.errors import CtxleftError
from ctxleft.setup.toml_edit import edited


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", "[a]\nb = 1\n"),
        ("x = 0", "x = 0\n\n[a]\nb = 1"),
        ("[a]\r\nx = 0\r\n", "[a]\r\nx = 0\r\nb = 1\r\n"),
        ("[a]\nx = 0\n\n# About c\n[c]\n", "[a]\nx = 0\nb = 1\n\n# About c\n[c]\n"),
        ("a.x = 0\ny = 0\n", "a.x = 0\na.b = 1\ny = 0\n"),
        ('[ "a" ] # quoted\n', '[ "a" ] # quoted\nb = 1\n'),
        ("[a]\n[a.x]\n", "[a]\nb = 1\n[a.x]\n"),
        ("a = {}\n", "a = {b = 1}\n"),
        ("[a.x]\n[c]\n[a]\ny = 0\n[a.z]\n", "[a.x]\n[c]\n[a]\ny = 0\nb = 1\n[a.z]\n"),
        ('x = """\n[a]\nb = 2\n"""\n', 'x = """\n[a]\nb = 2\n"""\n\n[a]\nb = 1\n'),
        ("[a]\n'x=y' = [\n  [0],\n]\n", "[a]\n'x=y' = [\n  [0],\n]\nb = 1\n"),
        ("[a]\nx = nan\n", "[a]\nx = nan\nb = 1\n"),
    ],
)
def test_a_key_comes_and_goes(before, after):
    assert edited(before, {("a", "b"): 1}) == after
    key = ("a", "b") if "a" in tomli.loads(before) else ("a",)
    assert edited(after, {key: None}) == before


def test_a_bare_header_goes_with_its_last_key_where_inner_tables_imply_it():
    before = "[a.x]\ny = 0\n"
    after = edited(before, {("a", "b"): 1})
    assert after == before + "\n[a]\nb = 1\n"
    assert edited(after, {("a", "b"): None}) == before
    assert edited("[a.x]\n[a] # why\nb = 1\n", {("a", "b"): None}) == "[a.x]\n[a] # why\n"
    assert edited("[a]\nb = 1\n", {("a", "b"): None}) == "[a]\n"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("{b = 1, x = 0}", "{x = 0}"),
        ("{ x = 0, b.c = 1, y = 0, b.d = 2 }", "{ x = 0, y = 0 }"),
        ("{\n  b = 1, # why\n  x = 0,\n}", "{\n  # why\n  x = 0,\n}"),
        ("{x = 0, # why\n  b = 1}", "{x = 0 # why\n  }"),
    ],
)
def test_a_key_leaves_an_inline_table_from_any_place(before, after):
    assert edited(f"a = {before}\n", {("a", "b"): None}).replace(" ", "") == f"a={after}\n".replace(
        " ", ""
    )


@pytest.mark.parametrize(
    "table", ["{ }", "{ x = 0, }", "{\n  x = '}', # {\n}", "{\r\n\tx = 0 # c\r\n}"]
)
def test_a_key_joins_an_inline_table_of_toml_1_1_and_its_comments_stay(table):
    before = f"a = {table}\n"
    after = edited(before, {("a", "b"): 1})
    assert tomli.loads(after) == {"a": tomli.loads(before)["a"] | {"b": 1}}
    assert re.findall("#.*", after) == re.findall("#.*", before)


@pytest.mark.parametrize("value", ['"""\n{}"""', "'''\n{}'''", "[\n{}]"])
def test_a_long_value_is_parsed_a_few_times_and_not_once_for_each_line(monkeypatch, value):
    text, parsed, loads = "x = " + value.format("1,\n" * 1_500) + "\n", [], tomli.loads
    monkeypatch.setattr(tomli, "loads", lambda piece: parsed.append(len(piece)) or loads(piece))
    assert edited(text, {("a", "b"): 1}) == text + "\n[a]\nb = 1\n"
    assert len(text) < sum(parsed) < 5 * len(text)


def test_an_inline_table_stays_inline():
    after = edited("a = {x = 0} # why\n", {("a", "b", "c"): 1})
    assert after.replace(" ", "") == "a={x=0,b={c=1}}#why\n"
    assert edited(after, {("a", "b"): None}) == "a = {x = 0} # why\n"


def test_a_new_value_keeps_its_spacing_and_comment():
    assert edited("[a]\n  b  =  1 # why\n", {("a", "b"): True}) == "[a]\n  b  =  true # why\n"


def test_a_table_goes_with_its_inner_tables_but_not_with_the_next_ones_comment():
    before = "x = 0\n\n[a]\nb = 1\n\n# About c\n[c]\n\n[a.d]\ne = 1\n"
    assert edited(before, {("a",): None}) == "x = 0\n\n# About c\n[c]\n"


def test_a_key_of_the_root_goes_above_the_tables():
    assert edited("[a]\n", {("b",): "c"}) == 'b = "c"\n[a]\n'


@pytest.mark.parametrize("text", ["a = 3\n", "[[a]]\nb = 2\n"])
def test_a_key_under_something_else_than_a_table_is_refused(text):
    with pytest.raises(CtxleftError, match="a is not a table"):
        edited(text, {("a", "b"): 1})


def test_an_edit_that_would_disturb_other_keys_is_refused(monkeypatch):
    monkeypatch.setattr("ctxleft.setup.toml_edit._edit", lambda *_: "x = true\nb = 1\n")
    with pytest.raises(CtxleftError, match="disturbing other keys"):
        edited("x = 1\n", {("b",): 1})


@given(st.text("ab .=#'\"\\[]\té"), st.text("ab '\"\\\n\té"))
def test_names_and_values_are_quoted(name, value):
    text = edited("", {("a", name, "b"): [value, {name: value}]})
    assert tomllib.loads(text) == {"a": {name: {"b": [value, {name: value}]}}}


@pytest.mark.parametrize(
    "text", ["", '[[skills.config]]\nname = "a"  # why\n\n[tui]\nx = 1\n', "[skills]\nx = 1\n"]
)
def test_a_table_is_appended_to_its_array_and_the_rest_stands(text):
    rules = [*tomllib.loads(text).get("skills", {}).get("config", []), {"name": "b"}]
    result = edited(text, {("skills", "config"): rules})
    assert result == text + '\n[[skills.config]]\nname = "b"\n'
