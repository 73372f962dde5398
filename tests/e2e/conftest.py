import shutil

import pytest
from playwright.sync_api import sync_playwright
from support.canvas_page import open_canvas_page

OFFLINE_FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]


@pytest.fixture(scope="module")
def browser():
    """One browser per module: while Playwright's event loop runs, no other test can start its own."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "chromium is not on PATH; `make e2e` installs it"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE_FLAGS)


@pytest.fixture
def page(browser):
    with browser.new_context() as context:
        context.set_default_timeout(20_000)
        yield context.new_page()


@pytest.fixture
def canvas(page, project):
    with open_canvas_page(page, project) as canvas:
        yield canvas
