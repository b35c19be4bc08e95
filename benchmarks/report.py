"""The report of a 15,000-request session: python benchmarks/report.py

The session is made up, and hard on the page: no two of its commands have the same label.
Needs Chromium on PATH. Exits with 1 when the page is over 5 MB or takes over 2 s to be usable.
"""

import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from playwright.sync_api import sync_playwright

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from support.rollouts import Rollout, message

REQUESTS = 15_000
MOST_BYTES = 5_000_000
MOST_SECONDS = 2
RUNS = 5
PAINTED = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"


def long_session():
    dice, rollout, used = random.Random(0), Rollout(), 20_000
    for index in range(REQUESTS):
        if used > 240_000:
            rollout.compact_remotely(message("user", "Carry on"))
            used = 23_000
        if index % 10 == 0:
            rollout.user(f"Now look at problem {index} in the checkout")
        reasoning, result = dice.randrange(20, 300), dice.randrange(100, 3_000)
        rollout.think("x" * 100).call(f"cat src/shop/checkout/handlers/module_{index}.py")
        rollout.report(used, reasoning + 30, reasoning).result(" word" * result)
        used += reasoning + result + 40
    return rollout.save()


def seconds(action, *arguments, **options):
    began = time.perf_counter()
    action(*arguments, **options)
    return time.perf_counter() - began


def step_back(page):
    page.keyboard.press("ArrowLeft")
    page.evaluate(PAINTED)


def open_and_use(page, report):
    """Usable means drawn, and a key press answered on the screen."""
    page.goto(report.as_uri())
    step_back(page)
    assert page.text_content("#request-name") == f"Request {REQUESTS - 1:,}"


def main():
    chromium = shutil.which("chromium") or sys.exit("This benchmark needs chromium on PATH.")
    with tempfile.TemporaryDirectory() as home, sync_playwright() as playwright:
        os.environ.update(CODEX_HOME=home, CTXLEFT_HOME=home)
        rollout, report = long_session(), Path(home, "report.html")
        command = [sys.executable, "-m", "ctxleft", "report", rollout, "-o", report]
        writing = seconds(subprocess.run, command, check=True)
        browser = playwright.chromium.launch(executable_path=chromium)
        openings, steps = [], []
        for _ in range(RUNS):
            with browser.new_page() as page:
                openings.append(seconds(open_and_use, page, report))
                steps.append(seconds(step_back, page))
                notes = page.locator("#chart-notes, #consumer-notes").all_inner_texts()
        size = report.stat().st_size
        print(f"Rollout        {rollout.stat().st_size / 1e6:.0f} MB, {REQUESTS:,} requests")
    print(f"Written in     {writing:.1f} s")
    print(f"Page           {size / 1e6:.2f} MB")
    print(f"Usable after   {median(openings):.2f} s (median of {RUNS}; worst {max(openings):.2f})")
    print(f"Next request   {1_000 * median(steps):.0f} ms")
    print("The page says ", *notes)
    return size >= MOST_BYTES or median(openings) > MOST_SECONDS


if __name__ == "__main__":
    sys.exit(main())
