"""A 15,000-request session's page, and a year's of 3,000 sessions: python benchmarks/report.py

Both are made up. No two commands of the long session have the same label. Needs Chromium on PATH.
Exits with 1 when the session's page is over 5 MB, or either takes over 2 s to be usable.
"""

import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from datetime import datetime, timedelta
from pathlib import Path
from statistics import median

from playwright.sync_api import sync_playwright

from ctxleft.costs.causes import Amount, Cause, Consumed, ConsumerKind, Costs, DailyCost
from ctxleft.costs.period import Spending
from ctxleft.costs.selection import Selection
from ctxleft.costs.shares import Shares
from ctxleft.queries.usage_report import sliced_report
from ctxleft.quota.series import Series
from ctxleft.views.page.usage import usage_page

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from support.rollouts import Rollout, message, thread_id

REQUESTS = 15_000
SESSIONS = 3_000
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


def made_up_slice(dice, number, at):
    """A slice has 150 rows, drawn from 50,000 files and 5,000 commands that favour a few."""
    session, project, moment = thread_id(number), f"/work/shop{number % 40}", at.timestamp()
    day = DailyCost(at.date(), session, project, "gpt-5.5", True, project=project)
    for cause in Cause:
        setattr(day, cause, Amount(20, 2_000_000, 1_900_000, 4_000, dice.random()))
    kinds = [
        (Cause.TOOL_RESULTS, ConsumerKind.FILE, 50_000, 60),
        (Cause.TOOL_RESULTS, ConsumerKind.COMMAND, 5_000, 60),
        (Cause.WAITING, ConsumerKind.COMMAND, 5_000, 10),
        (Cause.FIXED, ConsumerKind.PART, 30, 20),
    ]
    keys = dict.fromkeys(
        (cause, kind, f"checkout/handlers/{kind}_{int(names * dice.random() ** 3)}", None, None)
        for cause, kind, names, count in kinds
        for _ in range(count)
    )
    consumers = [Consumed(key, dice.random() / 50, dice.randrange(90_000), 1, 1) for key in keys]
    quota = [
        Series("codex", minutes, moment - moment % (60 * minutes) + 60 * minutes, [(moment, used)])
        for minutes, used in ((300, dice.randrange(1, 101)), (10_080, dice.randrange(1, 101)))
    ]
    return moment, Costs(session, [day], consumers, quota)


def year_page():
    """Every second session runs on into another window, and so has two slices."""
    dice, since = random.Random(0), datetime(2026, 1, 1).astimezone()
    slices = [
        made_up_slice(dice, number, since + timedelta(364 * number / SESSIONS, hours=5 * part))
        for number in range(SESSIONS)
        for part in range(1 + number % 2)
    ]
    costs, until = Spending(), since + timedelta(365)
    for _, each in slices:
        number = costs.session_numbers.setdefault(each.session_id, len(costs.session_numbers))
        costs.days += each.days
        costs.quota += each.quota
        for consumed in each.consumers:
            costs.consumers.setdefault(consumed.key, Shares()).add(number, consumed)
    report = sliced_report(costs, lambda _: slices, since, until, [])
    return usage_page(report, "2026", Selection(), lambda id: f"started 2026-01-01 12:00 · {id}")


def choose_project(page):
    page.evaluate("document.querySelector('#by-project [aria-pressed=false]').click()")
    page.wait_for_function("() => document.querySelector('.chip')")
    page.evaluate(PAINTED)


def open_year(page, file):
    page.goto(file.as_uri())
    page.evaluate(PAINTED)
    assert page.text_content("#total").startswith(f"{SESSIONS:,} sessions")


def measure_year(browser, file):
    """Prints the year's figures, and returns how long its page takes to be drawn."""
    file.write_text(year_page(), encoding="utf-8")
    openings, choices = [], []
    for _ in range(RUNS):
        with browser.new_page() as page:
            openings.append(seconds(open_year, page, file))
            choices.append(seconds(choose_project, page))
    print(f"A year's page  {file.stat().st_size / 1e6:.2f} MB, {SESSIONS:,} sessions")
    print(f"Drawn after    {median(openings):.2f} s (median of {RUNS}; worst {max(openings):.2f})")
    print(f"A choice       {1_000 * median(choices):.0f} ms")
    return median(openings)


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
        year = measure_year(browser, Path(home, "year.html"))
        size = report.stat().st_size
        print(f"Rollout        {rollout.stat().st_size / 1e6:.0f} MB, {REQUESTS:,} requests")
    print(f"Written in     {writing:.1f} s")
    print(f"Page           {size / 1e6:.2f} MB")
    print(f"Usable after   {median(openings):.2f} s (median of {RUNS}; worst {max(openings):.2f})")
    print(f"Next request   {1_000 * median(steps):.0f} ms")
    print("The page says ", *notes)
    return size >= MOST_BYTES or max(year, median(openings)) > MOST_SECONDS


if __name__ == "__main__":
    sys.exit(main())
