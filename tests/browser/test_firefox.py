"""Both pages in Firefox. Playwright cannot drive a stock one, so Selenium does."""

import pytest
from selenium.webdriver import ActionChains, Firefox, FirefoxOptions, FirefoxService, Keys
from selenium.webdriver.support.expected_conditions import text_to_be_present_in_element
from selenium.webdriver.support.wait import WebDriverWait

from support.cli import run, run_json
from support.tools import require_firefox

# Firefox's own window cannot be as narrow as a phone, but a viewport in it can.
WIDTHS = 360, 844, 1_920


@pytest.fixture(scope="module")
def firefox():
    program, driver = require_firefox()
    options = FirefoxOptions()
    options.binary_location = str(program)
    options.enable_bidi = True
    options.add_argument("-headless")
    with Firefox(options, FirefoxService(str(driver))) as running:
        yield running


@pytest.fixture
def load(firefox, tmp_path):
    errors = []
    handler = firefox.script.add_javascript_error_handler(errors.append)

    def loaded(command):
        run(command, "--example", "-o", tmp_path / "page.html")
        resize(firefox, 1_280)
        firefox.get((tmp_path / "page.html").as_uri())
        return lambda selector: firefox.find_element("css selector", selector)

    yield loaded
    firefox.script.remove_javascript_error_handler(handler)
    assert errors == []


def resize(firefox, width):
    viewport = {"width": width, "height": 800}
    firefox.browsing_context.set_viewport(firefox.current_window_handle, viewport)


def shows_request(firefox, index):
    name = "id", "request-name"
    WebDriverWait(firefox, 20).until(text_to_be_present_in_element(name, f"Request {index}"))
    assert firefox.find_element("id", "number").get_property("value") == str(index)


def test_the_report_answers_the_mouse_the_keyboard_and_the_address(firefox, load):
    find, found = load("report"), run_json("explain", "--example")
    jump, after = found["jumps"][0], found["compactions"][0]["after_request"] + 1
    find(".linked a").click()
    shows_request(firefox, jump["request"])
    ActionChains(firefox).move_to_element(find("#cursor circle")).perform()
    assert jump["cause"] in find("#tip").text
    ActionChains(firefox).click(find(".event-sign")).perform()
    shows_request(firefox, after)
    assert find(".compaction").is_displayed()
    ActionChains(firefox).send_keys(Keys.ARROW_RIGHT).perform()
    firefox.refresh()
    shows_request(firefox, after + 1)
    firefox.back()
    shows_request(firefox, jump["request"])
    find("#consumer-rows button").send_keys(Keys.ENTER)
    assert find("#marked").is_displayed() and find(".arrival").rect["height"] > 0
    tick = firefox.find_element("xpath", "//*[@class='tick' and .='120']")
    ActionChains(firefox).move_to_element_with_offset(tick, 0, -60).click().perform()
    shows_request(firefox, 120)


@pytest.mark.parametrize(("command", "drawn"), [("report", ".band"), ("usage", ".day i")])
def test_a_page_is_drawn_and_fits_each_width(firefox, load, command, drawn):
    find = load(command)
    for width in WIDTHS:
        resize(firefox, width)
        firefox.refresh()
        assert firefox.execute_script("return innerWidth") == width
        assert firefox.execute_script("return document.documentElement.scrollWidth") <= width
        assert find(drawn).rect["width"] > 0
    find(".fold button, #cause-rows .more").send_keys(Keys.ENTER)
    assert firefox.switch_to.active_element.is_displayed()
