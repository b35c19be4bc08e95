"""A narrow screen leaves a fact out rather than cut into it."""

import pytest

from support.cli import run
from support.rollouts import THREAD, Rollout, words

NARROW = {"COLUMNS": "40"}


@pytest.mark.parametrize("columns", [40, 60, 80, 120])
@pytest.mark.parametrize("command", ["show", "explain", "timeline", "timeline --all"])
def test_a_long_name_is_wrapped_and_never_cut(command, columns):
    file = "packages/checkout/test/evaluation/payments/refunds/partial-refund-of-a-gift.test.ts"
    rollout = Rollout(cwd="/home/someone/projects/a-long-way-down/and-further-still/shop")
    rollout.user("Hi").call(f"cat {file}").report(20_000, 20).result(words(9_000))
    path = rollout.say().report(29_100).save()
    screen = run(*command.split(), path, env={"COLUMNS": str(columns)}).stdout
    assert file in "".join(screen.split()) and "…" not in screen
    assert max(map(len, screen.splitlines())) <= columns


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
