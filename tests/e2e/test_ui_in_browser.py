"""`flowops ui` in Chromium: cards, canvas, running a tool, and editing."""

import re

import pytest
from playwright.sync_api import expect
from support.large_flow import build_large_flow
from support.mock_server import MockResponse
from support.ui import REFUND, TABLE, WEATHER

NO_TRIGGER = "This flow has no trigger nodes and cannot be executed via MCP."


@pytest.fixture
def api(api):
    api.on("/orders/7", {"total": 42})
    return api


def test_cards_list_their_tools_and_can_be_searched(canvas, page):
    canvas.open({"weather": WEATHER, "people": TABLE})
    expect(page.locator(".card", has_text="Weather")).to_contain_text("MCP Tools: get_weather, lookup_weather")
    for words, expected_ids in [("list_peo", ["people"]), ("WARM cafe", ["Weather"]), ("nothing", [])]:
        page.get_by_role("searchbox").fill(words)
        expect(page.locator(".card h2")).to_have_text(expected_ids)


def test_flow_with_no_active_trigger_warns_on_its_card_and_canvas(canvas, page):
    canvas.open({"idle": "triggers: [{name: Idle, active: false}]\nreturns: [x]", "weather": WEATHER})
    for selector in (".card", ".flow-page .bar"):
        page.locator(selector).get_by_role("img", name=NO_TRIGGER).hover()
        expect(page.get_by_text(NO_TRIGGER)).to_be_visible()
        page.goto(f"{canvas.ui.origin}/#/flows/idle")


def test_page_without_token_shows_instructions(canvas, page):
    canvas.open({"weather": WEATHER})
    expect(page.locator(".card")).to_have_count(1)
    assert canvas.ui.token not in page.url
    page.evaluate("localStorage.clear()")
    page.reload()
    expect(page.get_by_role("alert")).to_contain_text("Open the link that flowops ui printed")
    expect(page.locator(".card")).to_have_count(0)


def test_page_updates_when_files_change(canvas, page, project):
    canvas.open({"weather": WEATHER})
    project.write({"flows/team/people.yaml": TABLE})
    page.get_by_role("link", name="team/people").click()
    page.get_by_role("button", name="Update the lock").click()
    expect(page.locator("#banner")).to_be_empty()
    assert "list_people" in canvas.read_locked_tools()
    project.write({"flows/team/people.yaml": TABLE.replace("People", "Staff")})
    expect(canvas.locate_node("views/0")).to_contain_text("Staff")
    project.write({"flows/team/people.yaml": "views: ["})
    expect(page.get_by_role("alert")).to_contain_text("flows/team/people.yaml:")
    (project.root / "flows/team/people.yaml").unlink()
    expect(page.get_by_text("There is no flow")).to_be_visible()


def test_canvas_shows_step_kinds_writes_and_both_edge_types(canvas, page):
    canvas.open({"refund": REFUND.replace("API", "https://shop.example"), "broken": "steps: ["}, "refund")
    expect(page.locator(".node .kind")).to_have_text(["trigger", "http", "ask", "httpwrites", "text"])
    expect(canvas.locate_node("triggers/0").locator(".summary")).to_have_text("refund")
    expect(canvas.locate_node("returns/0")).to_contain_text("Refunded: {{ steps.pay.status }}")
    expect(page.locator('[data-to="steps/pay"]')).to_have_css("stroke-dasharray", "4px, 4px")
    expect(page.locator('[data-to="returns/0"]')).to_have_css("stroke-dasharray", "none")


@pytest.mark.parametrize(("width", "height"), [(1280, 800), (390, 780)])
def test_canvas_fits_its_window_and_pans_and_zooms(canvas, page, width, height):
    page.set_viewport_size({"width": width, "height": height})
    canvas.open({"weather": WEATHER}, "weather")
    expect(page.locator(".node")).to_have_count(6)
    for node in page.locator(".node").all():
        expect(node).to_be_in_viewport(ratio=0.99)
    node = canvas.locate_node("steps/by_city")
    initial_box = node.bounding_box()
    page.mouse.move(8, 200)
    page.mouse.down()
    page.mouse.move(48, 230)
    page.mouse.up()
    assert node.bounding_box() == pytest.approx(
        initial_box | {"x": initial_box["x"] + 40, "y": initial_box["y"] + 30}, abs=1
    )
    page.get_by_role("button", name="Zoom in").click()
    assert node.bounding_box()["width"] == pytest.approx(initial_box["width"] * 1.25, abs=1)
    page.locator(".frame").press("0")
    assert node.bounding_box() == pytest.approx(initial_box)


def test_selecting_trigger_highlights_its_path(canvas, page):
    canvas.open({"weather": WEATHER}, "weather")
    canvas.locate_node("triggers/1").press("Enter")
    expect(canvas.drawer).to_contain_text("This trigger exposes an MCP tool: lookup_weather")
    expect(page.locator(".node.lit strong")).to_have_text(
        ["Lookup weather", "by_code", "Return value 1", "Return value 2"]
    )
    expect(canvas.locate_node("steps/by_city")).to_have_css("opacity", "0.45")
    page.keyboard.press("Escape")
    expect(page.locator(".lit")).to_have_count(0)


def test_findings_appear_on_nodes_and_markup_is_escaped(canvas, page):
    text = WEATHER.replace("input.city", "input.citty").replace("Have a nice day", "<img src=x>")
    canvas.open({"weather": text}, "weather")
    expect(page.locator(".node:has(.badge.error) strong")).to_have_text(["by_city"])
    expect(canvas.locate_node("returns/1")).to_contain_text("<img src=x>")
    canvas.locate_node("steps/by_city").click()
    expect(canvas.drawer.get_by_role("alert")).to_contain_text("did you mean city?")


def test_ui_handles_1000_flows_and_200_steps(canvas, page):
    flows = {f"f{n:04}": f"triggers: [{{name: Tool {n}, description: A.}}]\nreturns: [x]" for n in range(999)}
    canvas.open(flows | {"large": build_large_flow(200)})
    expect(page.get_by_text("1,000 flows")).to_be_visible()
    assert page.locator(".card").count() < 200
    page.locator(".end").scroll_into_view_if_needed()
    expect(page.get_by_role("link", name="f0050")).to_be_attached()
    page.get_by_role("searchbox").fill("large")
    page.get_by_role("link", name="large").click()
    expect(page.locator(".node.steps")).to_have_count(200)
    expect(canvas.locate_node("triggers/0")).to_be_in_viewport()
    canvas.run_tool(text="hello")
    expect(page.locator('.node[data-status="done"]')).to_have_count(200)


def test_running_tool_shows_steps_outputs_and_result(canvas):
    canvas.open({"weather": WEATHER}, "weather")
    canvas.run_tool(city="Oslo", days="9")
    expect(canvas.drawer.get_by_role("alert")).to_contain_text("days")
    canvas.run_tool(city="<b>Oslo</b>", days="2")
    expect(canvas.drawer.locator(".result > pre")).to_have_text(["Warm in <b>Oslo</b> for 2", "Have a nice day"])
    expect(canvas.locate_node("steps/by_city").locator(".status")).to_have_text(re.compile(r"\d+ ms"))
    canvas.locate_node("steps/by_city").click()
    expect(canvas.drawer.locator('[data-step="by_city"] pre')).to_be_visible()


def test_writing_tool_requires_confirmation_and_shows_approvals_inline(canvas, api):
    held_refund = api.hold("/refunds", MockResponse(201))
    canvas.open({"refund": REFUND.replace("API", api.url)}, "refund")
    canvas.run_tool(order="7")
    expect(canvas.drawer).to_contain_text("refund writes, in pay")
    canvas.click_button("Cancel")
    assert api.paths == []

    for name in ("Run", "Run anyway", "Decline"):
        canvas.click_button(name)
    expect(canvas.drawer.get_by_role("alert")).to_contain_text("declined")
    assert api.paths == ["/orders/7"]

    canvas.click_button("Run")
    canvas.click_button("Run anyway")
    expect(canvas.drawer.locator("form.question")).to_contain_text("Refund 42?")
    canvas.click_button("Approve")
    expect(canvas.locate_node("steps/pay")).to_have_attribute("data-status", "running")
    held_refund.release()
    expect(canvas.drawer.locator(".result")).to_contain_text("Refunded: 201")
    assert len(api.get_requests("/refunds")) == 1


def test_question_with_fields_is_a_form_and_a_run_can_be_stopped(canvas):
    flow = """
        triggers: [{name: Order, description: Orders.}]
        steps: {size: {ask: {message: Which size?, parameters: {cups: {type: string, enum: [small, large]}}}}}
        returns: ["A {{ steps.size.cups }} one"]
    """
    canvas.open({"order": flow}, "order")
    canvas.run_tool()
    expect(canvas.drawer).to_contain_text("Which size?")
    canvas.click_button("Stop")
    expect(canvas.drawer).not_to_contain_text("Which size?")
    canvas.click_button("Run")
    canvas.drawer.get_by_role("combobox", name="cups").select_option("large")
    canvas.click_button("Send")
    expect(canvas.drawer.locator(".result")).to_contain_text("A large one")


def test_view_is_rendered_in_a_sandbox_and_its_actions_ask_before_writing(canvas, page, api):
    action = "{label: Refund, flow: refund, args: {order: 7}}"
    table = TABLE.replace("{label: Greet, trigger: List people}", action)
    canvas.open({"people": table, "refund": REFUND.replace("API", api.url)}, "people")
    canvas.run_tool()
    view = page.frame_locator("iframe.view")
    expect(view.get_by_role("cell", name="Alan")).to_be_visible()
    assert view.locator("body").evaluate("() => origin") == "null"
    view.get_by_role("button", name="Refund").click()
    canvas.click_button("Run anyway")
    canvas.click_button("Approve")
    expect(view.get_by_text("Refunded: 200")).to_be_visible()


def test_return_values_are_added_edited_moved_and_deleted(canvas, page):
    canvas.open({"weather": WEATHER}, "weather")
    page.get_by_role("button", name="Add next step").click()
    expect(canvas.drawer.locator(".choice")).to_have_text([re.compile("^ViewShow"), re.compile("^Return valueSend")])
    canvas.add_next("Return value")
    canvas.locate_field("Template").fill("In {{ input.city }}")
    canvas.locate_field("Get weather").check()
    added = '  - {text: "In {{ input.city }}", only: [Get weather]}\n'
    assert canvas.save("weather", "Save") == WEATHER + added
    expect(canvas.locate_node("returns/2")).to_contain_text("In {{ input.city }}")
    assert canvas.save("weather", "Delete", "Delete") == WEATHER

    canvas.locate_node("returns/1").click()
    canvas.click_button("Edit")
    canvas.locate_field("Template").fill("Goodbye")
    assert canvas.save("weather", "Save") == WEATHER.replace("Have a nice day", "Goodbye")
    assert canvas.save("weather", "Move earlier").endswith(
        "returns:\n  - 'Goodbye'  # manners\n  # The answer comes first.\n"
        '  - "{{ steps.by_city or steps.by_code }}"\n'
    )
    expect(canvas.locate_node("returns/0")).to_contain_text("Goodbye")


def test_views_are_added_edited_moved_and_deleted(canvas):
    canvas.open({"people": TABLE}, "people")
    canvas.locate_node("views/0").click()
    canvas.click_button("Edit")
    canvas.locate_field("Title").fill("Staff")
    retitled = TABLE.replace("People", "Staff")
    assert canvas.save("people", "Save") == retitled
    canvas.click_button("Edit")
    canvas.click_button("Add column")
    canvas.locate_field("Key").fill("name")
    with_column = canvas.save("people", "Save")
    assert with_column.replace("    columns: [name]\n", "") == retitled != with_column

    canvas.add_next("View")
    canvas.locate_field("Layout").select_option("Stat cards")
    canvas.locate_field("Stats").fill("- {label: People, value: 2}")
    added = "  - layout: stat-card\n    stats:\n      - {label: People, value: 2}\n"
    assert canvas.save("people", "Save") == with_column + added
    canvas.save("people", "Move earlier")
    assert canvas.read_locked_tools()["list_people"]["views"] == ["stat-card", "table"]
    assert canvas.save("people", "Delete", "Delete") == with_column


@pytest.mark.parametrize(
    ("flow", "choice", "present"), [(WEATHER, "View", "return values"), (TABLE, "Return", "views")]
)
def test_views_and_return_values_are_mutually_exclusive(canvas, flow, choice, present):
    canvas.open({"a": flow}, "a")
    canvas.add_next(choice)
    expect(canvas.drawer.get_by_role("alert")).to_contain_text(f"cannot be added: this flow has {present}")


def test_new_trigger_shows_its_tool_name_and_suffix_as_it_is_typed(canvas, page):
    canvas.open({"weather": WEATHER, "people": TABLE.partition("    actions")[0]}, "people")
    page.get_by_role("button", name="Add trigger").click()
    preview = canvas.drawer.locator(".name-preview")
    for name, expected_text in [
        ("Café menu", "cafe_menu"),
        ("3 days", "starts with a digit"),
        ("getWeather", "get_weather_2"),
    ]:
        canvas.locate_field("Name").fill(name)
        expect(preview).to_contain_text(expected_text)
    canvas.locate_field("Description").fill("Another.")
    canvas.click_button("Add parameter")
    canvas.locate_field("Parameter").fill("limit")
    canvas.locate_field("Type").select_option("integer")
    canvas.locate_field("Default").fill("5")
    canvas.save("people", "Save")
    assert canvas.read_locked_tools()["get_weather_2"]["inputSchema"]["properties"] == {
        "limit": {"type": "integer", "default": 5}
    }
    canvas.save("people", "Delete", "Delete")
    assert set(canvas.read_locked_tools()) == {"get_weather", "lookup_weather", "list_people"}


def test_trigger_is_renamed_deactivated_and_edited(canvas):
    canvas.open({"weather": WEATHER}, "weather")
    canvas.locate_node("triggers/0").click()
    assert "active: false" in canvas.save("weather", "Switch off")
    assert canvas.read_locked_tools()["get_weather"]["active"] is False
    assert canvas.save("weather", "Switch on") == WEATHER

    canvas.click_button("Edit")
    canvas.locate_field("What it is for").last.fill("How far ahead")
    described = WEATHER.replace("maximum: 7", "maximum: 7, description: How far ahead")
    assert canvas.save("weather", "Save") == described

    canvas.click_button("Edit")
    canvas.locate_field("Name").fill("Forecast")
    canvas.locate_field("Keep get_weather working as an alias").check()
    renamed = canvas.save("weather", "Save")
    assert renamed.replace("    aliases: [get_weather]\n", "") == described.replace("Get weather", "Forecast")
    assert canvas.read_locked_tools()["forecast"]["aliases"] == ["get_weather"]


def test_edit_that_adds_errors_is_written_only_when_confirmed(canvas):
    canvas.open({"weather": WEATHER}, "weather")
    canvas.add_next("Return value")
    canvas.locate_field("Template").fill("{{ steps.by_citty }}")
    canvas.click_button("Save")
    expect(canvas.drawer.get_by_role("alert")).to_contain_text("by_citty")
    assert canvas.read_flow("weather") == WEATHER
    canvas.locate_field("Template").fill("{{ steps.by_town }}")
    expect(canvas.drawer.get_by_role("button", name="Save with errors")).to_have_count(0)
    assert "by_town" in canvas.save("weather", "Save", "Save with errors")
    expect(canvas.locate_node("returns/2").locator(".badge.error")).to_be_visible()


def test_stale_form_is_rejected_and_reloaded(canvas, page, project):
    canvas.open({"weather": WEATHER}, "weather")
    canvas.locate_node("returns/1").click()
    canvas.click_button("Edit")
    canvas.locate_field("Template").fill("Mine")
    theirs = WEATHER.replace("Have a nice day", "Theirs")
    project.write({"flows/weather.yaml": theirs})
    expect(canvas.locate_node("returns/1")).to_contain_text("Theirs")
    canvas.click_button("Save")
    expect(page.locator("#toast")).to_contain_text("changed on disk")
    expect(canvas.drawer).to_contain_text("Theirs")
    assert canvas.read_flow("weather") == theirs
