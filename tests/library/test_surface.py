"""What `import ctxleft` offers is complete, typed, and no more than was meant."""

import inspect
import subprocess
import sys
import typing
from enum import Enum

import msgspec
import pytest

import ctxleft

from support.cli import run
from support.programs import python_examples, run_python

PUBLIC = {name: getattr(ctxleft, name) for name in ctxleft.__all__}
RECORDS = [each for each in PUBLIC.values() if hasattr(each, "__struct_fields__")]


def our_types_in(annotation):
    if inspect.isclass(annotation) and annotation.__module__.startswith("ctxleft"):
        yield annotation
    for argument in typing.get_args(annotation):
        yield from our_types_in(argument)


def types_named_by(value):
    """Those of a record's fields, or of a function's arguments and result."""
    return {t for hint in typing.get_type_hints(value).values() for t in our_types_in(hint)}


def test_the_type_of_every_field_argument_and_result_is_exported():
    functions = [each for each in PUBLIC.values() if inspect.isfunction(each)]
    named = set().union(*map(types_named_by, RECORDS + functions))
    assert {ctxleft.Usage, ctxleft.MissReason, ctxleft.Mark} <= named
    assert [each for each in named if PUBLIC.get(each.__name__) is not each] == []


def test_a_returned_record_has_only_the_fields_that_its_command_prints():
    schema = msgspec.json.decode(run("schema").stdout)["$defs"]
    documents = {
        ctxleft.Sessions: "SessionsDocument",
        ctxleft.Timeline: "TimelineDocument",
        ctxleft.Usage: "UsageDocument",
        ctxleft.Explanation: "ExplainDocument",
        ctxleft.Suggestions: "AdviseDocument",
        ctxleft.Snapshot: "ShowDocument",
        ctxleft.RequestCount: "CountDocument",
    }
    pending = list(documents)
    for record in pending:
        printed = schema[documents.get(record, record.__name__)]["properties"]
        assert set(record.__struct_fields__) == printed.keys() - {"schema_version"}
        pending += [each for each in types_named_by(record) if not issubclass(each, Enum)]
    assert ctxleft.Miss in pending


@pytest.mark.parametrize("record", RECORDS, ids=lambda record: record.__name__)
def test_a_record_is_frozen_and_has_no_private_field(record):
    assert record.__struct_config__.frozen
    assert not [field for field in record.__struct_fields__ if field.startswith("_")]


def test_importing_loads_nothing_and_offers_only_the_public_names():
    program = """
import sys, ctxleft
assert not hasattr(ctxleft, "_repr_html_") and ctxleft.__version__
print(sorted(name for name in sys.modules if name.startswith(("ctxleft", "msgspec"))))
from ctxleft import *
assert read_usage is ctxleft.read_usage and dir(ctxleft) == sorted(ctxleft.__all__)
assert not hasattr(ctxleft, "read_period")
assert not {"splintr", "click", "rich", "aiohttp", "multiprocessing"} & set(sys.modules)
"""
    assert run_python(program) == "['ctxleft', 'ctxleft.version']\n"


USERS_PROGRAM = """
from datetime import date, timedelta
from pathlib import Path
from typing import assert_type

from ctxleft import {names}

usage = read_usage(since=timedelta(days=3), until=date.today(), directory=Path(), by=GroupBy.DAY)
assert_type(usage.causes[0].cause, Cause)
assert_type(list_sessions().sessions, list[Summary])
assert_type(read_timeline("~/a.jsonl").requests[0].cache_miss, Miss | None)

# Strict checking objects to any of these comments that silences no error.
read_usage(since=7)  # type: ignore[arg-type]
ctxleft.read_period  # type: ignore[attr-defined]
"""


def test_a_users_program_passes_strict_type_checking(tmp_path):
    program = python_examples("reference.md")[0] + USERS_PROGRAM.format(names=", ".join(PUBLIC))
    (tmp_path / "program.py").write_text(program, encoding="utf-8")
    command = [sys.executable, "-m", "mypy", "--strict", "program.py"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8")
    assert result.returncode == 0, result.stdout + result.stderr
