import pytest
from playwright.sync_api import sync_playwright

from support.cli import run
from support.tools import require_program


# Not for the whole run: Playwright's event loop would be in the way of other tests.
@pytest.fixture(scope="module")
def browser():
    chromium = require_program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def open_page(browser, tmp_path):
    """Every test also holds its page to no console message and no request."""
    page, file, surprises = browser.new_page(has_touch=True), tmp_path / "page.html", []
    page.on("console", lambda message: surprises.append(message.text))
    page.on("pageerror", lambda error: surprises.append(error))
    page.on("request", lambda sent: sent.url == file.as_uri() or surprises.append(sent.url))

    def opened(*command):
        run(*command, "-o", file)
        page.goto(file.as_uri())
        return page

    yield opened
    page.close()
    assert surprises == []


@pytest.fixture
def open_report(open_page):
    """The page quotes messages, so that its rows can be compared with the terminal's."""
    return lambda *arguments: open_page("report", *arguments, "--messages")
