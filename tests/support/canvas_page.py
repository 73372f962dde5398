"""Drives `flowops ui` in a browser page."""

import re
from contextlib import ExitStack, contextmanager

from playwright.sync_api import expect

from support.ui import start_ui


class CanvasPage:
    """The page object of the canvas."""

    def __init__(self, page, project, stack):
        self.page, self.project, self._stack = page, project, stack
        self.drawer = page.locator(".drawer")

    def open(self, flows, flow_id=None):
        """Write and compile `flows`, start the UI, and open `flow_id` if it is given."""
        self.project.write({f"flows/{name}.yaml": text for name, text in flows.items()})
        self.project.run_cli("compile")
        self.ui = self._stack.enter_context(start_ui(self.project.root))
        self.page.goto(self.ui.link)
        if flow_id:
            self.page.locator(".card", has_text=f"flows/{flow_id}.yaml").click()

    def locate_node(self, node_id):
        return self.page.locator(f'[data-node="{node_id}"]')

    def click_button(self, name):
        self.drawer.get_by_role("button", name=name, exact=True).last.click()

    def locate_field(self, label):
        return self.drawer.get_by_label(label, exact=True)

    def edit(self, node_id):
        self.locate_node(node_id).click()
        self.click_button("Edit")

    def run_tool(self, **arguments):
        self.page.locator(".bar").get_by_role("button", name="Try it").click()
        for name, value in arguments.items():
            self.drawer.get_by_role("textbox", name=name).fill(value)
        self.click_button("Run")

    def add_next(self, choice):
        self.page.get_by_role("button", name="Add next step").click()
        self.drawer.get_by_role("button", name=re.compile(f"^{choice}")).click()

    def save(self, flow_id, *buttons):
        """Click `buttons`, wait for the save, and return the text of the flow."""
        self.page.evaluate("document.getElementById('toast').replaceChildren()")
        for name in buttons:
            self.click_button(name)
        expect(self.page.locator("#toast")).to_contain_text("Saved")
        return self.read_flow(flow_id)

    def read_flow(self, flow_id):
        return (self.project.root / f"flows/{flow_id}.yaml").read_text()

    def read_locked_tools(self):
        """Assert that the lock is current, and return its tools."""
        assert self.project.run_cli("compile", "--check").exit_code == 0
        return self.project.read_locked_tools()


@contextmanager
def open_canvas_page(page, project):
    """Yield a `CanvasPage`, then assert that no script error or CSP violation occurred."""
    errors = []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: "Content Security Policy" in message.text and errors.append(message.text))
    with ExitStack() as stack:
        yield CanvasPage(page, project, stack)
    assert errors == []
