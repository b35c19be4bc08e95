"""Both pages stay readable from a phone to a wide screen."""

import pytest

from support.pages import eventful, pick
from support.rollouts import words

WIDTHS = 360, 480, 601, 667, 761, 844, 861, 1_024, 1_025, 1_280, 1_920
FEWEST_PIXELS_FOR_A_NAME = 120
# A name is too narrow where it is cut, or wraps in less room than the least that we allow.
CRAMPED = """least => [...document.querySelectorAll(".label")].filter(label => {
    const [width, height] = [label.closest("th, td, .name").offsetWidth, label.offsetHeight];
    const isCut = [label, ...label.children].some(each => each.scrollWidth > each.clientWidth + 1);
    return isCut || (height > 30 && width < least);
}).map(label => label.textContent)"""
UNFOLD = """() => {
    for (const button of document.querySelectorAll(".fold button")) button.click();
    for (const each of document.querySelectorAll("#causes .more, summary.cost")) each.click();
    for (const branch of document.querySelectorAll("details")) branch.open = true;
}"""


@pytest.mark.parametrize("command", ["report", "usage"])
def test_no_width_cramps_a_name_or_scrolls_sideways(open_page, command):
    rollout = eventful().user().call("cat " + "deep/" * 20 + "x.py").report(21_200, 20)
    rollout.result(words(150_000)).say().report(171_300, 20).compact_remotely()
    path = rollout.user().call("cat " + "long" * 30).report(21_000, 20).result(words(900)).save()
    page = open_page(command, *([path] if command == "report" else ["--since", "2026-01-01"]))
    if command == "report":
        page.click("#consumer-rows button")
        pick(page, 11)
        assert page.locator(".compaction:visible").count() == 1
    page.evaluate(UNFOLD)
    for width in WIDTHS:
        page.set_viewport_size({"width": width, "height": 400})
        page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
        assert page.evaluate(CRAMPED, FEWEST_PIXELS_FOR_A_NAME) == [], width
        assert page.evaluate("document.documentElement.scrollWidth") == width
