"""The report agrees with itself and with the terminal, on costs and on compaction."""

import pytest

from support.cli import run, run_json
from support.pages import cells, number, picked
from support.rollouts import Rollout, words


def missing_while_waiting():
    """Requests 2 and 3 miss the cache, and request 2 does nothing but poll."""
    running = "Process running with session ID 7\nOutput:\n"
    rollout = Rollout().user().call("make").report(20_000, 20).result(running)
    rollout.call({"session_id": 7, "chars": ""}, "write_stdin").report(20_100, 20, cached=1_000)
    return rollout.result("Process exited with code 0\n").say().report(20_200, 5, cached=9_000)


def test_each_miss_leads_to_its_request_and_the_cost_says_where_it_is(open_report):
    path = missing_while_waiting().save()
    page, steps = open_report(path), run_json("timeline", path)["requests"]
    listed = cells(page, "[aria-label='Cache misses']")
    assert [(number(index), number(size)) for _, index, size in listed] == [
        (step["index"], step["cache_miss"]["tokens"]) for step in steps[1:]
    ]
    assert ["Waiting for commands" in name for name, *_ in listed] == [True, False]
    assert "1 of 2 is counted under “Waiting for commands”" in page.inner_text("#cost")
    page.locator("[aria-label='Cache misses'] a").first.click()
    assert picked(page) == "Request 2"


@pytest.mark.parametrize(
    "uncounted",
    [lambda r: r.say().estimate(21_300), lambda r: r.say().report(0, 20)],
    ids=["only a total", "only the output"],
)
def test_a_request_without_an_input_count_has_no_price(open_report, uncounted):
    path = uncounted(Rollout().user(words(20_000))).save()
    cost = open_report(path).inner_text("#cost")
    assert "no price known" in cost and "$" not in cost and "100%" not in cost
    usage = run_json("usage", "--session", path)
    assert (usage["totals"]["cost_usd"], usage["unpriced_models"]) == (None, [])


def test_what_a_server_dropped_is_a_row_below_zero_so_that_the_shares_add_up(open_report):
    rollout = Rollout(model="local-coder").turn(5_000)
    for total in 9_000, 13_000:
        rollout.call("cat app.log").report(total - 4_000).result(words(4_000)).say().report(total)
    path = rollout.turn(7_000).turn(7_100).save()
    shares = open_report(path).locator("#cost .cause .number").all_inner_texts()[::2]
    assert any(share.startswith("-") for share in shares)
    assert sum(int(share.strip("<%")) for share in shares) == pytest.approx(100, abs=2)
    assert "Below zero" in run("usage", "--session", path).stdout


@pytest.mark.parametrize("times", [0, 1, 2])
def test_a_compaction_that_the_cost_leaves_out_is_named(open_report, times):
    rollout = Rollout().turn(30_000)
    for _ in range(times):
        rollout.compact_remotely().turn(20_000)
    path, said = rollout.save(), f"not counting {times or ''}".strip()
    assert (said in open_report(path).inner_text("#cost-total")) == bool(times)
    assert (said in run("timeline", path).stdout) == bool(times)


@pytest.mark.parametrize("model", ["gpt-5.5", "local-coder"])
def test_no_distance_is_given_to_a_compaction_that_will_not_come(open_report, model):
    rollout = Rollout(model=model).user().call("cat log").report(0, 20).result(words(9_000))
    path = rollout.say().report(0, 5).save()
    page, screen = open_report(path), run("show", path).stdout
    assert "will not compact in time" in page.inner_text("h1")
    assert "will not compact in time" in screen
    for text in (page.inner_text("body").lower(), screen.lower()):
        assert "until compaction" not in text and "compacts in" not in text
