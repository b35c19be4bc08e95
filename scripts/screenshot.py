"""Remake docs/report.png from the bundled example: python scripts/screenshot.py

Needs Chromium on PATH. The picture in the repository was made with the Inter font installed.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from environment import PYTHON, ROOT, VENV, hand_over, prepare

PICTURE = ROOT / "docs" / "report.png"
WIDTH = 1_100


def take_picture(chromium):
    from playwright.sync_api import sync_playwright

    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        report = Path(folder, "report.html")
        subprocess.run([PYTHON, "-m", "ctxleft", "report", "--example", "-o", report], check=True)
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-lcd-text"])
        page = browser.new_page(viewport={"width": WIDTH, "height": 800}, color_scheme="light")
        page.goto(report.as_uri())
        height = page.locator("#request").bounding_box()["y"] - 1
        area = {"x": 0, "y": 0, "width": WIDTH, "height": height}
        page.screenshot(path=PICTURE, clip=area, full_page=True)


if Path(sys.prefix).resolve() != VENV.resolve():
    prepare("test")
    hand_over(PYTHON, __file__)
take_picture(shutil.which("chromium") or sys.exit("This needs chromium on PATH."))
