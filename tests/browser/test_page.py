"""The report in Chromium."""

import re
from collections import Counter

import pytest

from ctxleft.index.locate import EXAMPLE
from ctxleft.views.page import report
from ctxleft.views.words import NO_USAGE

from support.cli import run, run_json
from support.pages import cells, eventful, number, pick, picked, private_session
from support.rollouts import Rollout, agents_md, message, thread_id, usage, words

FIGURES = "percent_left", "used_tokens", "baseline_tokens", "tokens_until_compaction"
ROWS = """rows => rows.map(row => [".label", ".number", ".basis"].map(
    (cell) => row.querySelector(cell).firstChild.textContent))"""
TREE = """rows => rows.map(row => {
    let depth = row.matches(".total") ? 0 : 1;
    for (let above = row; (above = above.parentNode.closest(".children")); ) depth++;
    const tokens = row.querySelector(".number").textContent.replaceAll(",", "").replace("−", "-");
    return [depth, row.querySelector(".label").textContent, Number(tokens)];
})"""


def rows(page, selector):
    found = page.eval_on_selector_all(selector, ROWS)
    return [(label, number(tokens), basis) for label, tokens, basis in found]


def assert_shows(page, document):
    page.evaluate("for (let b; (b = document.querySelector('#parts .more')); ) b.click()")
    shown = page.eval_on_selector_all(
        "[data-field]", "all => all.map(b => [b.dataset.field, b.textContent])"
    )
    figures = {field: number(text) for field, text in shown if field in FIGURES}
    assert [figures.get(f) for f in FIGURES] == [document["reading"][f] for f in FIGURES]
    sizes = Counter()
    for part in document["parts"]:
        sizes[part["category"], part["group"], part["label"], part["basis"]] += part["tokens"]
    parts = [(label, tokens, basis) for (_, _, label, basis), tokens in sizes.items()]
    assert sorted(rows(page, "#parts .leaf")) == sorted(parts)
    assert sum(row[1] for row in rows(page, "#parts .total")) == figures["used_tokens"]


@pytest.mark.parametrize("baseline", ["complete", "constant"])
def test_each_request_shows_what_show_does(open_report, baseline):
    path, options = eventful().save(), ("--baseline", baseline)
    page = open_report(path, *options)
    for index in range(1, 9):
        pick(page, index)
        assert_shows(page, run_json("show", path, "--request", index, *options))


def page_tree(page):
    page.evaluate("for (let b; (b = document.querySelector('#parts .more')); ) b.click()")
    return sorted(tuple(row) for row in page.eval_on_selector_all("#parts .row", TREE))


def terminal_tree(path, *options):
    screen = run("show", path, "--all", *options).stdout
    found = re.findall(r"(?m)^( *)(\S.*?) {2,}(-?[\d,]+)(?:   [a-z ]+)?$", screen)
    return sorted((len(indent) // 2, name, number(tokens)) for indent, name, tokens in found)


def test_the_page_and_the_terminal_name_and_nest_every_row_alike(open_report):
    rollout = eventful().inject(agents_md("Be brief."), role="user")
    rollout.user().call("cat cart.py").report(21_300, 20).result(words(50))
    path = rollout.call("cat cart.py").report(21_400, 20).result(words(50)).turn(21_600).save()
    page, names = open_report(path), set()
    for index in range(1, 12):
        pick(page, index)
        tree = terminal_tree(path, "--request", index)
        assert page_tree(page) == tree
        names |= {name for _, name, _ in tree}
    assert {"MCP server docs", "Base instructions", "read cart.py ×2"} <= names
    assert any(name.endswith("(stale)") for name in names)


def test_the_page_does_not_count_a_poll_as_a_run(open_report):
    assert "pytest ×2" in {name for _, name, _ in page_tree(open_report(EXAMPLE))}


def test_changes_are_those_of_the_timeline(open_report):
    path = eventful().save()
    page = open_report(path)
    for step in run_json("timeline", path)["requests"]:
        pick(page, step["index"])
        expected = [(part["label"], part["tokens"]) for part in step["added"]]
        expected += [(part["label"], -part["tokens"]) for part in step["dropped"]]
        assert sorted(row[:2] for row in rows(page, "#changes .row:not(.total)")) == sorted(
            expected
        )


def test_the_mouse_picks_the_request_under_it(open_report):
    page = open_report(EXAMPLE)
    tick = page.locator(".tick", has_text="40").bounding_box()
    page.mouse.click(tick["x"] + tick["width"] / 2, tick["y"] - 60)
    assert picked(page) == "Request 40" and "Request 40" in page.inner_text("#tip")
    assert_shows(page, run_json("show", "--example", "--request", 40))


def test_the_keyboard(open_report):
    page = open_report(eventful().save())
    page.keyboard.press("Tab")
    page.keyboard.press("Tab")
    for key, index in [
        ("Home", 1),
        ("ArrowLeft", 1),
        ("ArrowRight", 2),
        ("Shift+ArrowRight", 4),
        ("End", 8),
        ("Shift+ArrowLeft", 7),
    ]:
        page.keyboard.press(key)
        assert picked(page) == f"Request {index}", key
    assert page.get_attribute("#chart", "aria-valuenow") == "7"


def test_an_opened_branch_stays_open_and_keeps_the_focus(open_report):
    page = open_report(eventful().save())
    branch = page.locator("summary", has_text="Your messages").first
    branch.press("Enter")
    page.keyboard.press("ArrowLeft")
    assert picked(page) == "Request 7"
    assert branch.evaluate("row => row.parentNode.open && row === document.activeElement")


def test_consumers_sort_and_search(open_report):
    page = open_report(EXAMPLE)
    consumers = run_json("timeline", "--example")["consumers"]

    def labels():
        return page.eval_on_selector_all(
            "#consumer-rows .label", "all => all.map(label => label.firstChild.textContent)"
        )

    assert labels()[:3] == [consumer["label"] for consumer in consumers[:3]]
    page.get_by_role("button", name="Sent in all").press("Enter")
    assert labels()[0] == max(consumers, key=lambda c: c["carried_tokens"])["label"]
    page.fill("#search", "GH diff")
    assert set(labels()) == {"gh pr diff"}
    page.fill("#search", "no such thing")
    assert labels() == [] and page.inner_text("#consumer-notes") == "Nothing matches."


def test_markup_stays_text(open_report):
    markup = "</script><!--<img src=x> $data"
    rollout = Rollout(model=markup, cwd=f"/{markup}").user(markup).call({}, markup)
    rollout.report(20_000, 5).result(words(900)).say().report(21_000, 5)
    page = open_report(rollout.compact_remotely().turn(19_000).save())
    page.click("#consumer-rows tr:has-text('img')")
    pick(page, 2)
    assert page.locator("img").count() == 0
    for place in (
        "header",
        "#request-tags",
        "#parts",
        "#changes",
        "#consumer-rows",
        "#caption",
        "#marked",
        ".linked",
        ".compaction",
        "#spending",
        "#cost",
    ):
        assert markup in page.text_content(place)


@pytest.mark.parametrize(
    ("session", "name", "says"),
    [
        (lambda: Rollout().turn(20_000), "Request 1", "What it began with"),
        (lambda: Rollout(window=None).turn(20_000), "Request 1", "window unknown"),
        (lambda: Rollout(instructions=words(9_000)).turn(4_000), "Request 1", "Below zero"),
        (lambda: Rollout().turn(20_000).turn(15_000), "Request 2", "Below zero"),
        (lambda: Rollout().turn(20_000).user().overflow(), "Now", "overflowed"),
        (lambda: Rollout().user().overflow(), "Now", "overflowed"),
        (lambda: eventful().compact_remotely(message("user", "Hi")), "Now", "not yet counted"),
    ],
)
def test_unusual_sessions_end_as_show_does(open_report, session, name, says):
    path = session().save()
    page = open_report(path)
    assert picked(page) == name and says in page.inner_text("main")
    assert_shows(page, run_json("show", path))
    assert not any(junk in page.inner_html("main") for junk in ("NaN", "undefined", "null"))


def test_no_request(open_report):
    page = open_report(Rollout().user().save())
    assert page.inner_text("main").strip() == NO_USAGE


def test_inherited_requests_are_marked(open_report):
    parent = Rollout().turn(20_000)
    parent.save()
    page = open_report(parent.continued(thread_id(2)).turn(21_000).save())
    assert "inherited" not in page.inner_text("#request-tags")
    page.click("#previous")
    assert "inherited" in page.inner_text("#request-tags")


def test_a_phone_needs_no_sideways_scrolling_and_thinning_is_announced(open_report, monkeypatch):
    monkeypatch.setattr(report, "MOST_CONSUMERS", 3)
    rollout = Rollout(cwd="/" + "long" * 40).user().call("cat " + "deep/" * 20).result(words(900))
    for index in range(300):
        rollout.turn(20_000 + 20 * index)
    page = open_report(rollout.save())
    assert "fullest of" not in page.inner_text("#history")
    page.set_viewport_size({"width": 340, "height": 700})
    page.get_by_text("Each column shows the fullest").wait_for()
    assert "leaves out" in page.inner_text("#consumer-notes")
    assert page.evaluate("document.documentElement.scrollWidth") == 340


def test_the_theme_follows_the_system_until_switched(open_report):
    page = open_report(Rollout().turn(20_000).save())
    background = "getComputedStyle(document.body).backgroundColor"
    light = page.evaluate(background)
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(background) != light
    page.click("#theme")
    assert page.evaluate(background) == light


@pytest.mark.parametrize(("model", "cost"), [("gpt-5.5", ["$0.106"]), ("qwen3", [])])
def test_a_request_shows_its_cached_tokens_its_cost_and_its_miss(open_report, model, cost):
    rollout = Rollout(model=model).turn(20_005).user().say().report(22_000, 10, cached=1_000)
    page = open_report(rollout.user().say().report(22_100, cached=21_888).save())
    page.keyboard.press("Shift+ArrowLeft")
    assert "cache miss of 19,000, no known reason" in page.text_content("#request-tags")
    assert page.text_content("[data-field=cached_input_tokens]") == "1,000"
    assert page.locator("[data-field=cost_usd]").all_text_contents() == cost
    assert page.locator("circle.miss").count() == 1
    assert page.locator(".costs").count() == len(cost)
    assert ("$" in page.inner_text("main")) == bool(cost)


def test_a_limit_beyond_an_unknown_window_is_not_drawn(open_report):
    rollout = Rollout(model="qwen3", model_provider="local").turn(6_000).turn(6_020)
    page = open_report(rollout.save())
    assert page.locator("[data-field=percent_left], .line.limit").count() == 0
    assert page.get_attribute("path.reserve", "d") == ""


@pytest.mark.parametrize(
    ("ending", "mark"),
    [
        (lambda rollout: rollout.compact_remotely(message("user", "Hi")), "compaction"),
        (lambda rollout: rollout.compact_locally(24_200), "compaction"),
        (lambda rollout: rollout.roll_back(), "rollback"),
    ],
)
def test_what_a_session_ends_in_is_marked(open_report, ending, mark):
    page = open_report(ending(Rollout().turn(20_000).turn(24_000)).save())
    assert picked(page) == "Now" and mark in page.inner_text("#request-tags")
    assert page.locator(".event-sign").count() == 1 and mark in page.text_content("#plot")
    assert page.is_visible(".compaction") == (mark == "compaction")


def test_more_until_compaction_than_there_is_room_is_explained(open_report):
    path = Rollout().turn(31_200).turn(135_200).compact_remotely().estimate(13_000).save()
    reading, top = run_json("show", path)["reading"], open_report(path).inner_text(".overview")
    assert reading["tokens_until_compaction"] > reading["window"] - reading["used_tokens"]
    assert "Codex counts 13,000 of 244,800" in top
    assert f"expect about {244_800 - reading['used_tokens']:,} until compaction" in top


def test_the_top_and_the_last_request_have_one_until_compaction(open_report):
    path = Rollout().turn(20_000).turn(24_000).user(words(400)).save()
    until = run_json("show", path)["reading"]["tokens_until_compaction"]
    assert until != run_json("show", path, "--request", 2)["reading"]["tokens_until_compaction"]
    page = open_report(path)
    assert f"{until:,}" in page.inner_text(".overview")
    assert page.text_content("[data-field=tokens_until_compaction]") == f"{until:,}"


def test_the_findings_are_those_of_explain(open_report):
    path = private_session().save()
    page, found = open_report(path), run_json("explain", path)
    for heading, field, sizes in [
        ("By activity", "activities", ("tokens", "added_tokens")),
        ("By command", "commands", ("tokens", "added_tokens")),
        ("By file", "files", ("tokens", "added_tokens")),
        ("Read again", "read_again", ("tokens_in_window", "tokens")),
    ]:
        shown = cells(page, f"#spending [aria-label='{heading}']")
        assert shown and [tuple(map(number, row[1:])) for row in shown] == [
            tuple(each[size] for size in sizes) for each in found[field]
        ]
    assert cells(page, "#spending [aria-label='By file']")[0][0].startswith(
        found["files"][0]["name"]
    )


def compacted_by_the_provider():
    rollout = Rollout().turn(30_000, response_id="r1")
    rollout.line("token_usage_record", {"response_id": "r2", "usage": usage(30_100, 900)})
    return rollout.compact_remotely().turn(12_000, response_id="r3").save()


def reverted():
    first = Rollout().turn(10_005)
    kept = first.continued(first.id).turn(12_005)
    first.turn(11_005).save()
    return kept.save(f"_{thread_id(9)}")


@pytest.mark.parametrize(
    ("session", "why"),
    [
        (compacted_by_the_provider, "includes 1 request for a compaction by the provider"),
        (reverted, "includes 1 request that a revert abandoned"),
    ],
)
def test_the_cost_is_that_of_usage_and_says_what_the_chart_lacks(open_report, session, why):
    page = open_report(session())
    totals = run_json("usage", "--since", "2026-01-01")["totals"]
    assert totals["requests"] == 3 and "2 requests" in page.inner_text("header")
    assert page.inner_text("#cost-total").startswith("3 requests")
    assert f"${totals['cost_usd']:.2f}" in page.inner_text("#cost-total")
    assert page.inner_text("#cost div.note").startswith(f"This {why}")
    assert page.inner_text("#cost div.note").count("This ") == 1
