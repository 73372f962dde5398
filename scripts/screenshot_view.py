"""Writes docs/images/view.png: the example flow views/orders, as a chat client shows it.

It needs what the end-to-end tests need on PATH: Chromium, and esbuild beside the MCP Apps package.
"""

import shutil
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT / "tests"))

from support.app_host import AppHost  # noqa: E402
from support.project import ProjectBuilder  # noqa: E402


def main():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 760, "height": 900}, device_scale_factor=2)
        host = AppHost(page, ProjectBuilder(ROOT).build_bundle(), ROOT)
        host.show("list_orders").get_by_role("button", name="Total").dblclick()
        page.mouse.move(0, 0)
        host.save_screenshot(ROOT / "docs/images/view.png")


if __name__ == "__main__":
    main()
