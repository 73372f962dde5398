"""Views in Chromium, hosted by the official AppBridge under the specification's default CSP."""

import pytest
from playwright.sync_api import expect
from support.app_host import AppHost

FLOWS = {
    "flows/grid.yaml": """
        triggers: [{name: Grid, description: A table., parameters: {rows: {type: array, items: object}}}]
        views:
          - layout: table
            title: People
            rows: "{{ input.rows }}"
            columns:
              - name
              - {key: amount, type: number}
              - {key: due, type: date}
              - {key: state, type: badge}
              - {key: site, type: link}
            actions:
              - {label: Greet, flow: greet, args: {id: "{{ item.id }}"}, when: item.id}
              - {label: Totals, flow: figures, args: {stats: [{label: Total, value: 1234}]}}
    """,
    "flows/greet.yaml": """
        triggers: [{name: Greet, description: Greets., parameters: {id: integer}}]
        steps:
          refuse: {when: input.id == 13, fail: Unlucky number}
        returns: ["Hello <b>{{ input.id }}</b>"]
    """,
    "flows/feed.yaml": """
        triggers: [{name: Feed, description: Posts., parameters: {posts: {type: array, items: object}}}]
        views: [{layout: post-list, posts: "{{ input.posts }}", hosts: [images.example.com]}]
    """,
    "flows/figures.yaml": """
        triggers: [{name: Figures, description: Stats., parameters: {stats: {type: array, items: object}}}]
        views: [{layout: stat-card, stats: "{{ input.stats }}"}]
    """,
    "flows/own.yaml": """
        triggers: [{name: Own, description: Page., parameters: {word: string, alone: {type: boolean, default: false}}}]
        views:
          - {layout: stat-card, when: not input.alone, stats: [{label: Above, value: 1}]}
          - {layout: html, file: own.html, data: {word: "{{ input.word }}"}}
    """,
    "flows/own.html": """
        <!doctype html>
        <!-- <script> in a comment -->
        <div style="height: 400px"><p id="word"></p><p>{{ untouched }}</p><button>Call</button>
        <a href="https://example.com/more">More</a><p id="sdk"></p></div>
        <script>
          word.textContent = flowops.data.word;
          document.querySelector("button").onclick = async () =>
            (word.textContent = (await flowops.callTool("greet", {id: 5})).content[0].text);

          addEventListener("message", ({data}) => {
            if (data.id === 1) parent.postMessage({jsonrpc: "2.0", method: "ui/notifications/initialized"}, "*");
            if (data.method === "ui/notifications/tool-result") sdk.textContent = data.params.structuredContent.word;
          });
          parent.postMessage({jsonrpc: "2.0", id: 1, method: "ui/initialize", params: {}}, "*");
        </script>
    """,
}
MARKUP = "<img src=x onerror=\"document.title='run'\"></script><!--<script>"
PIXEL = "<svg xmlns='http://www.w3.org/2000/svg' width='3' height='2'/>"


@pytest.fixture
def host(page, project):
    project.write(FLOWS)
    errors, fetched = [], []

    def fulfill_request(route):
        fetched.append(route.request.url)
        route.fulfill(content_type="image/svg+xml", body=PIXEL)

    page.route("**/*", fulfill_request)
    page.on("pageerror", lambda error: errors.append(error))
    app_host = AppHost(page, project.build_bundle(), project.root)
    app_host.fetched = fetched
    yield app_host
    assert errors == []


def locate_column(view, number):
    return view.locator(f"tbody > tr > td:nth-child({number})")


def test_cells_follow_their_type_and_the_hosts_locale(host):
    rows = [
        {"name": 2026, "amount": 1234.5678, "due": "2026-03-01", "state": ["paid", "x"]},
        {"name": {"a": 1}, "amount": 2**63 - 1, "due": "2026-03-01T02:00:00Z"},
        {"name": False, "amount": "n/a", "due": "2026-02-30"},
        {"amount": 0.5, "due": 1772400000000},
    ]
    view = host.show("grid", {"rows": rows}, locale="de-DE", timeZone="America/New_York")
    expect(locate_column(view, 1)).to_have_text(["2026", '{"a":1}', "false", ""])
    expect(locate_column(view, 2)).to_have_text(["1.234,5678", "9223372036854775807", "n/a", "0,5000"])
    expect(locate_column(view, 3)).to_have_text(["01.03.2026", "28.02.2026, 21:00", "2026-02-30", "1772400000000"])
    expect(view.locator(".badge")).to_have_text(["paid", "x"])


def test_view_follows_host_theme(host):
    root = host.show("grid", {"rows": [{"name": "Ada"}]}, theme="dark").locator("html")
    expect(root).to_have_css("background-color", "rgb(27, 28, 31)")
    host.page.evaluate("bridge.sendHostContextChange({theme: 'light'})")
    expect(root).to_have_css("background-color", "rgb(255, 255, 255)")
    variables = {"--color-text-primary": "rgb(1, 2, 3)", "--font-sans": "monospace"}
    host.page.evaluate("variables => bridge.sendHostContextChange({styles: {variables}})", variables)
    expect(root.get_by_text("Ada")).to_have_css("color", "rgb(1, 2, 3)")
    expect(root.get_by_text("Ada")).to_have_css("font-family", "monospace")


def test_frame_grows_and_shrinks_with_its_content(host):
    view = host.show("grid", {"rows": [{"name": f"n{n}"} for n in range(11)]})
    host.wait_for_resize()
    full = host.page.locator("iframe").bounding_box()["height"]
    view.get_by_role("button", name="Next").click()
    host.wait_for_resize()
    assert host.page.locator("iframe").bounding_box()["height"] < full / 2


@pytest.mark.parametrize(("tool", "key"), [("grid", "rows"), ("feed", "posts"), ("figures", "stats")])
def test_empty_long_and_hostile_data(host, tool, key):
    expect(host.show(tool, {key: []}).get_by_text("Nothing to show.")).to_be_visible()

    fields = [
        "name",
        "amount",
        "due",
        "state",
        "title",
        "excerpt",
        "author",
        "date",
        "tags",
        "label",
        "value",
        "change",
    ]
    links = dict.fromkeys(["site", "url", "image"], "javascript:document.title='run'")
    host.page.set_viewport_size({"width": 320, "height": 600})
    view = host.show(tool, {key: [dict.fromkeys(fields, text) | links for text in (MARKUP, "w" * 3000, None)] + [{}]})
    expect(view.get_by_text(MARKUP, exact=True).first).to_be_visible()
    expect(view.locator("main :is(img, script, a)")).to_have_count(0)
    assert view.locator("html").evaluate("html => [document.title, html.scrollWidth <= innerWidth]") == [
        "flowops view",
        True,
    ]


def test_long_text_is_collapsed_until_expanded(host):
    view = host.show("grid", {"rows": [{"name": "word " * 200 + "END"}]})
    expect(locate_column(view, 1)).not_to_contain_text("END")
    view.get_by_role("button", name="More").click()
    expect(locate_column(view, 1)).to_contain_text("END")


@pytest.mark.parametrize(
    ("key", "ascending"),
    [
        ("name", ["ábaco", "item 2", "Item 10"]),
        ("amount", [-5, "9.5", 100]),
        ("amount", [2**62, 2**62 + 1, 2**62 + 2]),
        ("due", [0, "2026-01-01T09:00:00+09:00", "2026-01-01T01:00:00Z"]),
    ],
)
def test_header_cycles_sort_order_with_blanks_last(host, key, ascending):
    values = [*ascending, None]
    view = host.show("grid", {"rows": [{key: values[rank], "state": f"r{rank}"} for rank in (3, 1, 2, 0)]})
    for order in ([0, 1, 2, 3], [2, 1, 0, 3], [3, 1, 2, 0]):
        view.get_by_role("button", name=key).click()
        expect(locate_column(view, 4)).to_have_text([f"r{rank}" for rank in order])


def test_5000_rows_are_sorted_filtered_and_paginated(host):
    view = host.show("grid", {"rows": [{"id": n, "name": f"name {n}", "amount": n * 7 % 5000} for n in range(5000)]})
    expect(view.get_by_text("1–10 of 5,000 rows")).to_be_visible()
    expect(view.locator("tbody > tr")).to_have_count(10)
    view.get_by_role("button", name="amount").dblclick()
    view.get_by_role("button", name="Next").click()
    expect(locate_column(view, 2).first).to_have_text("4,989")
    view.get_by_role("searchbox").fill("NAME 4321")
    expect(locate_column(view, 1)).to_have_text(["name 4903", "name 4321"])
    view.get_by_role("button", name="Greet").last.click()
    expect(view.get_by_text("Hello <b>4321</b>")).to_be_visible()
    view.get_by_role("searchbox").fill("nobody")
    expect(view.get_by_text("No rows match")).to_be_visible()


def test_view_is_keyboard_accessible(host):
    view = host.show("grid", {"rows": [{"id": 2, "name": "Bo"}, {"id": 1, "name": "Ada"}]})
    keyboard = host.page.keyboard

    def move_focus_to(target, presses):
        for _ in range(presses):
            keyboard.press("Tab")
        expect(target).to_be_focused()

    view.get_by_role("button", name="Totals").focus()
    move_focus_to(view.get_by_role("button", name="name"), 2)
    keyboard.press("Enter")
    expect(view.locator("th").first).to_have_attribute("aria-sort", "ascending")
    move_focus_to(view.get_by_role("button", name="Greet").first, 5)
    keyboard.press("Space")
    expect(view.get_by_text("Hello <b>1</b>")).to_be_visible()
    keyboard.press("Escape")
    expect(view.get_by_text("Hello")).to_have_count(0)
    expect(view.get_by_role("button", name="Greet").first).to_be_focused()


def test_repeated_clicks_send_pending_action_once(host):
    view = host.show("grid", {"rows": [{"id": 7, "name": "Ada"}]})
    host.page.evaluate("() => { callBarrier = new Promise((resolve) => (window.release = resolve)) }")
    for _ in range(3):
        view.get_by_role("button", name="name").click()
        view.get_by_role("button", name="Greet").dispatch_event("click")
    expect(view.get_by_text("Working…")).to_be_visible()
    host.page.evaluate("release()")
    expect(view.get_by_text("Hello <b>7</b>")).to_be_visible()
    assert host.page.evaluate("calls") == [["greet", {"id": 7}]]


def test_action_result_may_be_view_failure_or_rejection(host):
    view = host.show("grid", {"rows": [{"id": 13, "name": "Ada"}]})
    view.get_by_role("button", name="Totals").click()
    expect(view.locator(".answer .figure")).to_have_text("1,234")
    view.get_by_role("button", name="Greet").click()
    expect(view.get_by_role("alert")).to_have_text("`refuse` failed: Unlucky number")
    host.page.evaluate("() => { (callBarrier = Promise.reject(new Error('Not allowed'))).catch(() => {}) }")
    view.get_by_role("button", name="Greet").click()
    expect(view.get_by_role("alert")).to_contain_text("Not allowed")


def test_failed_or_cancelled_call_is_shown_and_teardown_is_acknowledged(host):
    expect(host.show("grid", {"rows": 5}).get_by_role("alert")).to_contain_text("Invalid arguments")
    host.mount("grid")
    host.page.evaluate("bridge.sendToolCancelled({})")
    expect(host.view.get_by_text("The call was cancelled.")).to_be_visible()
    assert host.page.evaluate("bridge.teardownResource({})") == {}


def test_host_opens_links_and_only_allowed_images_load(host):
    posts = [
        {"title": "Allowed", "url": "https://example.com/a", "image": "https://images.example.com/a.svg"},
        {"title": "Inline", "image": f"data:image/svg+xml,{PIXEL}"},
        {"title": "Tracked", "image": "https://tracker.example.com/b.svg"},
    ]
    view = host.show("feed", {"posts": posts})
    expect(view.locator("img")).to_have_count(2)
    for image in view.locator("img").all():
        expect(image).to_have_js_property("naturalWidth", 3)
    assert host.fetched == ["https://images.example.com/a.svg"]
    view.get_by_role("link", name="Allowed").click()
    host.page.wait_for_function("openedUrls[0] === 'https://example.com/a'")


def test_link_declined_by_host_is_shown_for_copying(host):
    view = host.show("feed", {"posts": [{"title": "Post", "url": "https://example.com/a"}]})
    host.page.evaluate("void (bridge.onopenlink = async () => ({isError: true}))")
    view.get_by_role("link").click()
    expect(view.get_by_text("Open this address yourself: https://example.com/a")).to_be_visible()


def test_change_indicator_follows_sign(host):
    changes = {"12%": "up", 3: "up", "-3%": "down", "0.0%": "flat", "2 new": "flat"}
    view = host.show("figures", {"stats": [{"label": "a", "value": 1, "change": change} for change in changes]})
    expect(view.locator(".change")).to_have_class([f"change {direction}" for direction in changes.values()])


def test_rows_without_keys_render_empty_state(host):
    view = host.show("grid", {"rows": [{"name": "Ada"}]})
    result = {"content": [], "structuredContent": {"views": [{"layout": "table", "columns": [], "rows": [{}]}]}}
    host.page.evaluate("result => bridge.sendToolResult(result)", result)
    expect(view.get_by_text("Nothing to show.")).to_be_visible()


@pytest.mark.parametrize("is_alone", [True, False])
def test_custom_page_receives_data_theme_height_and_tools(host, is_alone):
    view = host.show("own", {"word": MARKUP, "alone": is_alone}, theme="dark")
    inner_frame = view.frame_locator("iframe")
    expect(view.get_by_text("Above")).to_have_count(0 if is_alone else 1)
    expect(inner_frame.locator("#word")).to_have_text(MARKUP)
    expect(inner_frame.locator("#sdk")).to_have_text(MARKUP)
    expect(inner_frame.get_by_text("{{ untouched }}")).to_have_css("color", "rgb(236, 236, 238)")
    expect(view.locator("iframe")).to_have_css("height", "414px")
    host.page.evaluate("bridge.sendHostContextChange({theme: 'light'})")
    expect(inner_frame.locator("#word")).to_have_css("color", "rgb(23, 25, 28)")
    inner_frame.get_by_role("button", name="Call").click()
    expect(inner_frame.locator("#word")).to_have_text("Hello <b>5</b>")
    inner_frame.get_by_role("link", name="More").click()
    host.page.wait_for_function("openedUrls[0] === 'https://example.com/more'")


def test_page_taller_than_its_frame_has_bounded_height(page, project):
    project.write({**FLOWS, "flows/own.html": '<body style="min-height: 100vh; padding: 20px">Tall</body>'})
    view = AppHost(page, project.build_bundle(), project.root).show("own", {"word": "", "alone": True})
    inner_frame = view.frame_locator("iframe").locator("body")
    inner_frame.evaluate(
        "async () => { for (let frame = 0; frame < 30; frame++) await new Promise(requestAnimationFrame) }"
    )
    assert 320 < inner_frame.evaluate("() => innerHeight") < 600
