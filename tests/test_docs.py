"""The examples in the README and the manual are what the product prints."""

import doctest
import re
import shlex

import pytest

from support.cli import run
from support.tools import REPOSITORY

PAGES = sorted([*REPOSITORY.glob("*.md"), *REPOSITORY.glob("docs/*.md")])


def text_of(page):
    return page.read_text(encoding="utf-8")


@pytest.mark.parametrize("page", [p for p in PAGES if ">>> " in text_of(p)], ids=lambda p: p.name)
def test_python_examples(page):
    failed, attempted = doctest.testfile(str(page), module_relative=False, encoding="utf-8")
    assert attempted and not failed


@pytest.mark.parametrize(
    ("command", "output"),
    [
        pytest.param(*example, id=example[0])
        for page in PAGES
        for block in re.findall(r"(?s)```console\n(.*?)```", text_of(page))
        for example in re.findall(r"(?ms)^\$ ctxleft (.*?)\n(.*?)(?=^\$ |\Z)", block)
    ],
)
def test_command_examples(command, output):
    """A line of three dots stands for one or more lines that the page leaves out."""
    printed = run(*shlex.split(command), env={"COLUMNS": "80"}).stdout
    pattern = "".join(
        r"(?:.*\n)+" if line == "...\n" else re.escape(line) for line in output.splitlines(True)
    )
    assert re.fullmatch(pattern, printed), printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text_of(page)):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", text_of(linked), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
