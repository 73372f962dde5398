"""Writes docs/images/canvas.png: the example flow weather in `flowops ui`, after a run. It needs Chromium on PATH."""

import shutil
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT / "tests"))

from support.ui import start_ui  # noqa: E402


def main():
    with start_ui(ROOT) as ui, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1280, "height": 880}, device_scale_factor=2)
        page.goto(ui.link)
        page.get_by_role("link", name="Weather", exact=True).click()
        page.get_by_role("button", name="Try it").click()
        page.get_by_role("textbox", name="city").fill("Lisbon")
        page.get_by_role("button", name="Run").click()
        page.locator('[data-step="place"] summary').click()
        page.screenshot(path=ROOT / "docs/images/canvas.png")


if __name__ == "__main__":
    main()
