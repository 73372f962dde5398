"""The forms of `flowops ui` in Chromium preserve values and unsaved input, and are keyboard accessible."""

from playwright.sync_api import expect
from support.ui import REFUND, WEATHER

EXACT = """\
triggers:
  - name: Find
    description: Finds.
    parameters:
      id: {type: integer, default: 9007199254740993, enum: [9007199254740993, 9007199254740995]}
      ids: {type: array, items: integer, default: []}
      place: {type: string, enum: ["Paris, Texas", 1.10], default: 1.10}
returns:
  - 1.10
  - "{{ input.id }} {{ input.ids }} {{ input.place }}"
"""

POSTS = """\
triggers: [{name: News, description: Shows news.}]
views:
  - layout: post-list
    hosts: [images.example.com]
    posts: [{title: Write to us, url: "mailto:team@example.com"}]
"""


def test_values_keep_their_digits_and_commas_when_edited(canvas):
    canvas.open({"a": EXACT}, "a")
    canvas.edit("triggers/0")
    canvas.locate_field("Default").first.fill("9007199254740995")
    expect(canvas.locate_field("Choices").last).to_have_value('"Paris, Texas", 1.10')
    canvas.locate_field("Choices").last.fill('"Paris, Texas", 1.10, Oslo')
    canvas.save("a", "Save")
    properties = canvas.read_locked_tools()["find"]["inputSchema"]["properties"]
    assert properties["id"]["default"] == 9007199254740995
    assert properties["place"]["enum"] == ["Paris, Texas", "1.10", "Oslo"]

    canvas.edit("returns/0")
    canvas.locate_field("Only when").fill("input.ids")
    assert '{text: "1.10", when: input.ids}' in canvas.save("a", "Save")


def test_long_id_reaches_the_tool_unrounded(canvas, page):
    canvas.open({"a": EXACT}, "a")
    page.get_by_role("button", name="Try it").click()
    canvas.drawer.get_by_role("combobox", name="id").select_option("9007199254740995")
    canvas.drawer.get_by_role("textbox", name="ids").fill("[9007199254740997]")
    canvas.click_button("Run")
    expect(canvas.drawer).to_contain_text("9007199254740995 [9007199254740997] 1.10")


def test_view_changes_its_layout_with_its_hosts_and_opens_mail_links(canvas, page):
    canvas.open({"a": POSTS}, "a")
    canvas.run_tool()
    page.evaluate("void (window.open = (url) => (window.opened = url))")
    page.frame_locator("iframe").get_by_role("link").click()
    page.wait_for_function("() => window.opened === 'mailto:team@example.com'")

    canvas.edit("views/0")
    canvas.locate_field("Layout").select_option("Table")
    canvas.locate_field("Title").fill("Rows")
    canvas.locate_field("Rows").fill("{{ [] }}")
    assert canvas.save("a", "Save").endswith('  - layout: table\n    title: Rows\n    rows: "{{ [] }}"\n')


def test_unsaved_input_is_discarded_only_after_confirmation(canvas, page):
    canvas.open({"weather": WEATHER}, "weather")
    canvas.edit("returns/1")
    canvas.locate_field("Template").fill("Mine")
    exit_controls = [canvas.locate_node("triggers/0"), *(page.get_by_text(name) for name in ("Add trigger", "Flows"))]
    for leave in [
        lambda: page.keyboard.press("Escape"),
        page.go_back,
        *(control.first.click for control in exit_controls),
    ]:
        leave()
        expect(canvas.drawer).to_contain_text("Discard what you typed?")
        page.keyboard.press("Escape")
        expect(canvas.locate_field("Template")).to_have_value("Mine")
    page.go_back()
    canvas.click_button("Discard")
    expect(page.locator(".card")).to_have_count(1)


def test_unsaved_input_survives_unrelated_file_change(canvas, project):
    canvas.open({"weather": WEATHER}, "weather")
    canvas.edit("returns/1")
    canvas.locate_field("Template").fill("Mine")
    theirs = WEATHER.replace("Cold at", "Icy at")
    project.write({"flows/weather.yaml": theirs})
    canvas.click_button("Save")
    expect(canvas.drawer.get_by_role("alert")).to_contain_text("changed on disk")
    assert canvas.read_flow("weather") == theirs
    assert canvas.save("weather", "Save") == theirs.replace("Have a nice day", "Mine")


def test_focus_is_preserved_across_edit(canvas, page):
    canvas.open({"weather": WEATHER}, "weather")
    page.keyboard.press("Tab")
    canvas.locate_node("returns/0").press("Enter")
    expect(canvas.drawer).to_be_focused()
    delete = canvas.drawer.get_by_role("button", name="Delete")
    delete.press("Enter")
    page.keyboard.press("Escape")
    expect(delete).to_be_focused()
    canvas.save("weather", "Move later")
    page.keyboard.press("Escape")
    expect(canvas.locate_node("returns/1")).to_be_focused()


def test_focus_is_preserved_across_run(canvas, page, api):
    api.on("/orders/7", {"total": 42})
    canvas.open({"refund": REFUND.replace("API", api.url)}, "refund")
    canvas.run_tool(order="7")
    canvas.click_button("Run anyway")
    expect(canvas.drawer.get_by_role("form", name="Question from approval")).to_be_focused()
    canvas.click_button("Decline")
    expect(canvas.drawer.get_by_role("alert")).to_be_visible()
    expect(canvas.drawer.get_by_role("button", name="Run")).to_be_focused()


def test_unknown_flow_url_shows_error(canvas, page):
    canvas.open({"weather": WEATHER})
    page.goto(f"{canvas.ui.origin}/#/flows/100%")
    expect(page.locator(".problem")).to_contain_text("There is no flow “100%”")
