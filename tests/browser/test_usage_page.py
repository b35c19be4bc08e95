"""The page of `usage` in Chromium."""

import msgspec
import pytest

from ctxleft.queries.usage import UsageConsumer
from ctxleft.views.finding_words import CAUSE_NAMES, consumer_name
from ctxleft.views.words import dollars

from support.cli import run_json
from support.pages import cells
from support.rollouts import Rollout, thread_id, words

SINCE = ("--since", "2026-01-01")


def save_days(*days, **meta):
    for day in days:
        rollout = Rollout(thread_id(day), **{"cwd": f"/work/shop{day % 2}"} | meta)
        rollout.user(f"Day {day}").call("cat cart.py").report(10_000 * day, 20).result(words(5_000))
        rollout.say().report(10_000 * day + 5_030, 100, cached=9_984)
        for line in rollout.lines:
            line["timestamp"] = f"2026-01-{day:02}T12:00:00Z"
        rollout.save()


@pytest.mark.parametrize("by", ["day", "project", "model", "session"])
def test_each_table_has_the_figures_of_the_json(open_page, by):
    save_days(5, 6, 9)
    page, groups = open_page("usage", *SINCE), run_json("usage", *SINCE, "--by", by)["groups"]
    shown = cells(page, f"[aria-label={by.capitalize()}]")
    for row, group in zip(shown[::-1] if by == "day" else shown, groups, strict=True):
        assert group["key"] in row[0] and row[-1] == dollars(group["cost_usd"])


def test_the_columns_are_to_scale_and_leave_room_for_idle_days(open_page):
    save_days(5, 6, 9)
    page, days = open_page("usage", *SINCE), run_json("usage", *SINCE, "--by", "day")["groups"]
    heights = {}
    for box in (each.bounding_box() for each in page.locator("#columns rect").all()):
        heights[box["x"]] = heights.get(box["x"], 0) + box["height"]
    first, second, third = heights
    assert third - second == pytest.approx(3 * (second - first), rel=0.01)
    assert [height / heights[third] for height in heights.values()] == pytest.approx(
        [day["cost_usd"] / days[-1]["cost_usd"] for day in days], rel=0.01
    )


def test_every_cause_and_consumer_is_there_and_the_keyboard_unfolds_them(open_page):
    page, usage = open_page("usage", "--example"), run_json("usage", "--example")
    shown = [(row[0], row[-1]) for row in cells(page, "#causes")]
    expected = [(CAUSE_NAMES[c["cause"]], c["cost_usd"]) for c in usage["causes"] if c["share"]]
    expected += [
        (consumer_name(msgspec.convert(each, UsageConsumer)), each["cost_usd"])
        for each in usage["consumers"]
        if each["kind"] != "project"
    ]
    assert len(shown) == len(expected)
    for name, cost in expected:
        assert any(row[0].startswith(name) and row[1] == dollars(cost) for row in shown), name
    folded = page.locator("#causes tr:visible").count()
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    assert page.locator("#causes tr:visible").count() > folded


def test_without_a_price_it_is_in_tokens_and_markup_stays_text(open_page):
    markup = "</script><!--<img src=x> $body"
    save_days(5, model=markup, cwd=f"/{markup}")
    page = open_page("usage", *SINCE)
    assert "took 105K tokens" in page.inner_text("h1") and page.locator("img").count() == 0
    for place in (".warning", "[aria-label=Project]", "[aria-label=Model]"):
        assert markup in page.inner_text(place)


def test_an_empty_period_says_so(open_page):
    assert open_page("usage").inner_text("main") == "Codex made no requests in this period."
