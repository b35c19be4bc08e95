"""A rollout as people and other tools save it reads as the clean one does."""

import codecs
import json
import os

import pytest

from support.cli import error_of, run, run_json
from support.rollouts import Rollout


def rewritten(data, *, parse_int=int, **options):
    records = (json.loads(line, parse_int=parse_int) for line in data.splitlines())
    return "".join(json.dumps(record, **options) + "\n" for record in records).encode()


FORMS = {
    "CRLF": lambda data: data.replace(b"\n", b"\r\n"),
    "byte-order mark": lambda data: codecs.BOM_UTF8 + data,
    "blank lines": lambda data: b"\n" + data.replace(b"\n", b"\n \n"),
    "no last line end": lambda data: data.rstrip(),
    "sorted keys": lambda data: rewritten(data, sort_keys=True),
    "unescaped": lambda data: rewritten(data, ensure_ascii=False),
    "numbers with a point": lambda data: rewritten(data, parse_int=float),
}


@pytest.fixture
def path():
    rollout = Rollout().turn(20_000, "Привет\u2028你好 👩‍🔬").call("ls").result("a.py")
    return rollout.compact_remotely().turn(21_000, "مرحبا").save()


def figures(path):
    shown, (listed,) = run_json("show", path), run_json("sessions", "--all")["sessions"]
    return shown | {"session": None}, listed | {"path": None, "is_approximate": None}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_its_form_does_not_matter(path, form):
    clean = figures(path)
    path.write_bytes(form(path.read_bytes()))
    assert figures(path) == clean


@pytest.mark.parametrize("name", ["my chat (1)", "résumé 会話", "[bold]#%?", "-", "caf\udce9"])
def test_its_name_does_not_matter(path, name):
    clean = figures(path)
    try:
        path = path.rename(path.with_stem(name))
    except (OSError, UnicodeError):
        pytest.skip(f"this file system takes no such name as {os.fsencode(name)}")
    assert figures(path) == figures(path) == clean  # the second time from the cache
    for command in (["show"], ["timeline"], ["report", "-o-"], ["diff", path]):
        run(*command, path)


def test_utf_16_is_refused_by_name(path):
    path.write_bytes(path.read_text().encode("utf-16"))
    assert "UTF-8" in error_of("show", path)
