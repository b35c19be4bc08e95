"""The page of `usage` in Chromium."""

from datetime import timedelta

import msgspec
import pytest

from ctxleft.queries.usage import UsageConsumer
from ctxleft.views.finding_words import CAUSE_NAMES, consumer_name, percentage
from ctxleft.views.words import dollars

from support.accounts import FIVE_HOURS, START, Subscriber, window
from support.cli import run_json
from support.pages import is_on_screen
from support.rollouts import Rollout, thread_id, words

PERIOD = ("--since", "2026-01-03", "--until", "2026-01-12")
_ROWS = """rows => rows.map(row => [
    row.querySelector(".label").firstChild.textContent,
    ...[...row.querySelectorAll(".number")].map(each => each.textContent)])"""
_UNFOLD = "() => document.querySelectorAll('.more').forEach(each => each.click())"


def rows(page, place):
    """Returns each row's name, share and amount."""
    return page.eval_on_selector_all(place, _ROWS)


def save_week():
    """Sessions cross midnight and the edges of windows, and one moves to another project."""
    for number, minutes in enumerate([(0, 280, 310, 590, 620, 900), (290, 320, 5_900)], 1):
        rollout, sent = Subscriber(number, cwd=f"/work/shop{number}"), 30_011 * number
        for turn, minute in enumerate(minutes):
            rollout.at(minute).user()
            rollout.lines[-2]["payload"]["cwd"] = f"/work/shop{2 if turn > 2 else number}"
            rollout.call(["make test", "git log"][turn % 2])
            rollout.report(sent, 27, cached=sent // 3).result(words(5_003)).say()
            rollout.report(sent + 5_040, 113, cached=sent)
            used = 100 if minute == 590 else 10 + minute % 300 // 5
            rollout.reads(window(used, FIVE_HOURS, began=minute - minute % 300))
            sent += 5_200
        rollout.save()


def choose(page, name, place="main"):
    total = page.inner_text("#chosen")
    page.evaluate(_UNFOLD)
    page.locator(f"{place} button.name", has_text=name).first.click()
    page.wait_for_function("was => document.querySelector('#chosen').innerText != was", arg=total)


def between(first, last):
    since, until = ((START + timedelta(minutes=each)).isoformat() for each in (first, last))
    return "--since", since, "--until", until


def figures(each):
    return [percentage(each["share"]), dollars(each["cost_usd"])]


SPENT, DAY = ("ran out after", "#limits"), ("2026-01-05", "#by-day")
PROJECT = ("shop2", "#by-project")
NARROWINGS = [
    ([], PERIOD),
    ([DAY], ("--since", "2026-01-05", "--until", "2026-01-05")),
    ([SPENT], between(300, 600)),
    ([PROJECT], (*PERIOD, "--project", "shop2")),
    ([SPENT, PROJECT], (*between(300, 600), "--project", "shop2")),
]


@pytest.mark.parametrize(("choices", "options"), NARROWINGS)
def test_a_choice_gives_the_figures_of_the_terminal(open_page, choices, options):
    save_week()
    page, usage = open_page("usage", *PERIOD), run_json("usage", *options, "--by", "session")
    for each in choices:
        choose(page, *each)
    page.evaluate(_UNFOLD)
    totals = usage["totals"]
    assert f"{totals['requests']} requests · about {dollars(totals['cost_usd'])}" in (
        page.inner_text("#total")
    )
    expected = [[CAUSE_NAMES[c["cause"]], *figures(c)] for c in usage["causes"] if c["share"]]
    expected += [
        [consumer_name(msgspec.convert(each, UsageConsumer), {}), *figures(each)]
        for each in usage["consumers"]
        if each["kind"] != "project"
    ]
    assert sorted(rows(page, "#causes .row")) == sorted(expected)
    costs = [dollars(each["cost_usd"]) for each in usage["groups"]]
    assert [row[2] for row in rows(page, "#sessions summary")] == costs

    choose(page, "git log", "#causes")
    part = run_json("usage", *options, "--part", "git log")["part"]
    assert [row[1:] for row in rows(page, "#causes .consumer")] == list(map(figures, part["rows"]))
    shown = [row[1:] for row in rows(page, "#sessions summary")]
    assert shown == list(map(figures, part["sessions"]))


@pytest.mark.parametrize("by", ["day", "project", "model"])
def test_each_list_has_the_figures_of_the_json(open_page, by):
    save_week()
    page, groups = open_page("usage", *PERIOD), run_json("usage", *PERIOD, "--by", by)["groups"]
    shown = rows(page, f"#by-{by} .row")
    for row, group in zip(shown[::-1] if by == "day" else shown, groups, strict=True):
        assert row[0].endswith(group["key"].split("/")[-1]) and row[2] == dollars(group["cost_usd"])


def test_a_period_that_cuts_a_session_leaves_out_the_rest_of_it(open_page):
    save_week()
    options = *between(285, 600), "--project", "shop1"
    page, totals = open_page("usage", *options), run_json("usage", *options)["totals"]
    assert page.inner_text("#total").endswith(f"2 requests · about {dollars(totals['cost_usd'])}")


def test_the_keyboard_chooses_and_the_address_remembers(open_page):
    save_week()
    page = open_page("usage", *PERIOD)
    whole, button = page.inner_text("#total"), "#by-project [data-choice='project=shop1']"
    page.press(button, "Enter")
    page.wait_for_selector(f"{button}[aria-pressed=true]:focus")
    one = page.inner_text("#total")
    page.click("#chart [data-choice='day=2026-01-05']")
    page.wait_for_url("**#project=shop1&day=2026-01-05")
    page.reload()
    assert page.locator(".chip").all_text_contents() == ["in shop1×", "2026-01-05×"]
    assert is_on_screen(page, "#chosen")
    page.go_back()
    page.locator(".chip").nth(1).wait_for(state="detached")
    assert page.inner_text("#total") == one != whole
    page.press(".chip", "Space")
    page.wait_for_selector("#chosen:focus")
    assert page.inner_text("#total") == whole


def test_an_address_from_another_page_matches_nothing_and_can_be_left(open_page):
    save_week()
    page = open_page("usage", *PERIOD)
    page.evaluate("location.hash = 'window=gone&constructor=1'")
    page.wait_for_selector(".chip")
    assert page.inner_text("#total") == "Nothing matches." and page.locator(".chip").count() == 1


def test_a_session_opens_to_its_causes_its_commands_and_its_report(open_page):
    save_week()
    page, usage = open_page("usage", *PERIOD), run_json("usage", "--session", thread_id(1))
    page.press("#sessions summary", "Enter")
    causes = [[CAUSE_NAMES[c["cause"]], *figures(c)] for c in usage["causes"] if c["share"]]
    assert sorted(rows(page, ".inside .cause")) == sorted(causes)
    commands = [[c["name"], *figures(c)] for c in usage["consumers"] if c["kind"] == "command"]
    assert rows(page, ".inside .command") == commands != []
    page.click(".inside .copy button")
    assert page.evaluate("String(getSelection())") == f"ctxleft report {thread_id(1)} --open"


def test_the_chart_spans_the_period_to_scale_and_marks_a_limit_that_ran_out(open_page):
    save_week()
    page, days = open_page("usage", *PERIOD), run_json("usage", *PERIOD, "--by", "day")["groups"]

    def middle(locator):
        box = locator.bounding_box()
        return pytest.approx(box["x"] + box["width"] / 2, abs=1)

    assert page.locator(".date").count() == 10
    chart, top = page.locator("#chart").bounding_box(), page.locator(".tick").last.text_content()
    for day in days:
        column = page.locator(f"#chart [data-choice='day={day['key']}']")
        height = sum(each.bounding_box()["height"] for each in column.locator("i").all())
        assert height / chart["height"] == pytest.approx(day["cost_usd"] / float(top[1:]), abs=0.01)
        assert column.inner_text() == dollars(day["cost_usd"])
        date = page.get_by_text(f"{int(day['key'][-2:])} Jan", exact=True)
        assert middle(column) == middle(date).expected
    assert middle(page.locator("#chart .ran-out")) == middle(page.locator(".day").first).expected
    assert "5 hours: ran out in 1 of 5 windows" in page.inner_text("#limits")
    assert is_on_screen(page, "#limits") and is_on_screen(page, "#change")


def test_an_anonymous_page_has_every_figure_and_narrows_alike(open_page):
    save_week()
    found = []
    for options in (), ("--anonymous",):
        page = open_page("usage", *PERIOD, *options)
        choose(page, "ran out after 4 h 50 min")
        found.append(page.locator(".number, #total").all_text_contents())
    assert found[0] == found[1] and "Day 3" in page.inner_text("#chart")


def test_the_headline_prices_only_the_requests_that_have_a_price(open_page):
    Rollout().turn(20_000).user(model="unheard-of").say().report(21_000).turn(22_000).save()
    page, totals = open_page("usage", *PERIOD), run_json("usage", *PERIOD)["totals"]
    priced = totals["requests"] - totals["unpriced_requests"]
    assert priced < 3 and page.inner_text("h1").startswith(f"{priced} of 3 requests came to about")
    assert rows(page, "#by-model .row")[-1] == ["unheard-of", "", "no price"]


def test_without_a_price_it_is_in_tokens_and_markup_stays_text(open_page):
    markup = "<!--<img src=x> $body&day=1#"
    Rollout(model=f"</script>{markup}", cwd=f"/{markup}").turn(20_000).save()
    page = open_page("usage", *PERIOD)
    choose(page, "$body", "#by-project")
    assert "took 20K tokens" in page.inner_text("h1") and page.locator("img").count() == 0
    assert page.inner_text("#total") == "1 session · 1 request · 20K tokens"
    for place in (".warning", "#by-project", "#by-model", ".chip"):
        assert markup in page.inner_text(place)


def test_an_empty_period_says_so(open_page):
    assert open_page("usage").inner_text("main") == "Codex made no requests in this period."
