"""The report leads from a row, a sign or an address to a place on its chart."""

import pytest

from ctxleft.index.locate import EXAMPLE

from support.cli import run_json
from support.pages import cells, eventful, is_on_screen, number, pick, picked

ARRIVALS = "links => links.map(link => [...link.childNodes].map(node => node.textContent))"


def arrivals(page):
    page.evaluate("document.querySelector('#arrivals .more')?.click()")
    return [tuple(map(number, each)) for each in page.eval_on_selector_all("#arrivals a", ARRIVALS)]


def shown_everywhere(page, index):
    page.locator("#request-name", has_text=f"Request {index}").wait_for()
    assert page.input_value("#number") == page.text_content("#cursor") == str(index)


@pytest.mark.parametrize("rank", [0, 1, 5])
def test_a_consumers_row_marks_where_it_entered(open_report, rank):
    page, timeline = open_report(EXAMPLE), run_json("timeline", "--example")
    consumer = timeline["consumers"][rank]
    expected = [
        (step["index"], part["tokens"])
        for step in timeline["requests"]
        for part in step["added"]
        if (part["category"], part["label"]) == (consumer["category"], consumer["label"])
    ]
    page.locator("#consumer-rows tr").nth(rank).locator("td.number").last.click()
    assert is_on_screen(page, "#stage")
    assert page.inner_text("#arrivals").startswith(consumer["label"])
    assert arrivals(page) == expected and page.locator(".arrival").count() == len(expected)
    assert picked(page) == f"Request {max(expected, key=lambda each: each[1])[0]}"
    page.reload()
    assert arrivals(page) == expected
    page.click("#unmark")
    assert page.locator(".arrival").count() == 0 and page.is_hidden("#marked")


def test_a_request_survives_a_reload_going_back_and_being_sent(open_report):
    page = open_report(EXAMPLE)
    pick(page, 40)
    address = page.url
    page.reload()
    shown_everywhere(page, 40)
    pick(page, 70)
    page.click("#next")
    page.click("#next")
    page.goto("about:blank")
    page.go_back()
    shown_everywhere(page, 72)
    page.go_back()
    shown_everywhere(page, 40)
    page.go_back()
    shown_everywhere(page, 128)
    page.goto("about:blank")
    page.goto(address)
    shown_everywhere(page, 40)


@pytest.mark.parametrize("ending", ["request=999", "request=-3", "request=x&consumer=%", "x"])
def test_a_damaged_address_shows_the_end(open_report, ending):
    page = open_report(eventful().save())
    page.goto(f"{page.url}#{ending}")
    page.reload()
    shown_everywhere(page, 8)


def test_a_held_key_reaches_the_address_when_it_is_let_go(open_report):
    page = open_report(EXAMPLE)
    for _ in range(5):
        page.keyboard.down("ArrowLeft")
    page.keyboard.up("ArrowLeft")
    assert page.evaluate("location.hash") == "#request=123"


def test_the_jumps_are_listed_and_the_tip_gives_their_cause(open_report):
    page, jumps = open_report(EXAMPLE), run_json("explain", "--example")["jumps"]
    listed = cells(page, "[aria-label='Largest jumps']")
    assert [(number(request), number(size)) for _, request, size in listed] == [
        (jump["request"], jump["tokens"]) for jump in jumps
    ]
    cause = f"+{jumps[0]['tokens']:,} tokens, most from {jumps[0]['cause']}"
    page.locator(".linked td").first.click()
    shown_everywhere(page, jumps[0]["request"])
    assert cause in page.inner_text("#caption") and is_on_screen(page, "#stage")
    page.hover("#cursor circle", force=True)
    assert cause in page.inner_text("#tip")


@pytest.mark.parametrize("width", [360, 1_280])
@pytest.mark.parametrize("target", [".event-sign", "#plot text:text-is('compaction')"])
@pytest.mark.parametrize("device", ["touchscreen", "mouse"])
def test_a_compactions_sign_and_word_lead_to_it(open_report, width, target, device):
    page, effect = open_report(EXAMPLE), run_json("explain", "--example")["compactions"][0]
    page.set_viewport_size({"width": width, "height": 800})
    page.reload()
    page.locator("#stage").scroll_into_view_if_needed()
    box = page.locator(target).first.bounding_box()
    press = page.touchscreen.tap if device == "touchscreen" else page.mouse.click
    press(box["x"] + box["width"] - 1, box["y"] + box["height"] / 2)
    shown_everywhere(page, effect["after_request"] + 1)
    table = ".compaction:not([hidden]) [aria-label='By category']"
    *rows, whole = (tuple(map(number, row[1:])) for row in cells(page, table))
    assert rows == [(each["before"], each["after"]) for each in effect["categories"]]
    assert whole == tuple(map(sum, zip(*rows, strict=True))) and is_on_screen(page, table)


def tab_to(page, selector):
    for _ in range(150):
        page.keyboard.press("Tab")
        if page.evaluate("wanted => document.activeElement.matches(wanted)", selector):
            return
    pytest.fail(f"Tab never reaches {selector}")


def test_the_keyboard_alone_reaches_a_jump_a_compaction_and_a_consumer(open_report):
    page, found = open_report(EXAMPLE), run_json("explain", "--example")
    tab_to(page, ".fold button")
    page.keyboard.press("Enter")
    page.keyboard.press("Enter")
    shown_everywhere(page, found["jumps"][3]["request"])
    tab_to(page, "a[data-shows=compaction]")
    page.keyboard.press("Enter")
    assert page.inner_text(":focus h2").startswith("Compaction 1")
    tab_to(page, "#consumer-rows button")
    page.keyboard.press("Enter")
    page.keyboard.press("Home")
    for index, _ in arrivals(page)[:3]:
        page.keyboard.press("Shift+ArrowRight")
        shown_everywhere(page, index)
    page.keyboard.press("Escape")
    assert page.is_hidden("#marked")
    tab_to(page, "#more-consumers")
    page.keyboard.press("Enter")
    assert page.locator("#consumer-rows tr").nth(12).locator(":focus").count() == 1


@pytest.mark.parametrize("is_open", [False, True])
def test_a_link_brings_its_request_into_view(open_report, is_open):
    page = open_report(EXAMPLE)
    address = f"{page.url}#request=104"
    if not is_open:
        page.goto("about:blank")
    page.goto(address)
    shown_everywhere(page, 104)
    assert is_on_screen(page, "#request-name") and is_on_screen(page, "#request-figures")


@pytest.mark.parametrize("width", [360, 1_280])
def test_a_step_through_a_compaction_leaves_the_button_under_the_mouse(open_report, width):
    page, effect = open_report(EXAMPLE), run_json("explain", "--example")["compactions"][0]
    page.set_viewport_size({"width": width, "height": 800})
    pick(page, effect["after_request"] - 1)
    page.click("#to-request")
    box = page.locator("#next").bounding_box()
    for step in range(4):
        page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        shown_everywhere(page, effect["after_request"] + step)
        assert page.locator("#next").bounding_box() == pytest.approx(box, abs=1)
