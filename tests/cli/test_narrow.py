"""A narrow screen leaves a fact out rather than cut into it."""

import pytest

from ctxleft.views.terminal.lines import fitted

from support.cli import run
from support.rollouts import THREAD, Rollout

NARROW = {"COLUMNS": "40"}


@pytest.mark.parametrize(
    ("label", "width", "shown"),
    [
        ("gh run view ×14 of 16", 16, "gh run view     "),
        ("gh run view --log ×14 of 16", 20, "gh ru…-log ×14 of 16"),
        ("read src/step/types.rs ×120", 16, "read …es.rs ×120"),
        ("read abcd/…/efgh/ijkl.py", 22, "read abcd/…gh/ijkl.py "),
    ],
)
def test_a_label_is_cut_once_and_never_in_its_count(label, width, shown):
    assert fitted(label, width) == shown


@pytest.mark.parametrize(
    ("options", "kept"), [([], "1 request"), (["--request", 1], "after request 1")]
)
def test_a_heading_keeps_whole_facts(options, kept):
    path = Rollout(model="gpt-5.3-codex-spark").user("Hi").say().report(20_000).save()
    heading = run("show", path, *options, env=NARROW).stdout.splitlines()[0]
    assert heading == f"gpt-5.3-codex-spark · {kept}"


def test_each_side_of_a_diff_keeps_its_name():
    Rollout().user("Hi").say().report(20_000).save()
    before = run("diff", THREAD[:13], THREAD[:13], env=NARROW).stdout.splitlines()[0]
    assert before.split()[2] == THREAD[:13]
