"""The requests that an `http` step sends, and how it handles responses."""

import base64
import gzip

import pytest
from support.mock_server import MockResponse, MockServer


def test_products_example_lints_clean_and_runs(project, api):
    project.write(
        {
            "flowops.yaml": f"vars: {{catalogue: {{env: CATALOGUE_URL, default: '{api.url}'}}}}",
            "flows/products.yaml": """
                name: Products
                description: Look products up in the catalogue.
                triggers:
                  - name: Get product
                    description: Fetch one product by its id.
                    when_to_use: The user gives an id.
                    when_not_to_use: The user only describes the product.
                    parameters:
                      id: {type: integer, description: Catalogue id}
                  - name: Search products
                    description: Find the best match for some words.
                    parameters:
                      query: string
                      limit: {type: integer, default: 5, maximum: 50}
                steps:
                  by_id:
                    only: [Get product]
                    http: {url: "{{ vars.catalogue }}/products/{{ input.id }}"}
                  search:
                    only: [Search products]
                    http:
                      url: "{{ vars.catalogue }}/products"
                      query: {q: "{{ input.query }}", limit: "{{ input.limit }}"}
                  product:
                    value: "{{ steps.by_id.body or steps.search.body[0] }}"
                returns:
                  - "{{ steps.product.title }}"
                  - "Price: {{ steps.product.price }}"
            """,
        }
    )
    api.on("/products/7", {"title": "Lamp", "price": 12})
    api.on("/products", [{"title": "Desk", "price": 80.5}])

    def call_for_texts(tool, arguments):
        return [block["text"] for block in project.call(tool, arguments)["content"]]

    assert project.lint() == []
    assert call_for_texts("get_product", {"id": 7}) == ["Lamp", "Price: 12"]
    assert call_for_texts("search_products", {"query": "oak desk"}) == ["Desk", "Price: 80.5"]
    assert [request.target for request in api.requests] == ["/products/7", "/products?q=oak%20desk&limit=5"]


def test_strings_and_numbers_keep_their_types(flow, api):
    flow.write_step(
        """http: {url: "$API/{{ input.code }}", query: {code: "{{ input.code }}", version: 1.10, zip: 02134},
            headers: {X-Version: 1.10}, json: {code: "{{ input.code }}", n: "{{ input.n }}", written: [020, 20]}}""",
        parameters="code: string, n: integer",
    )
    assert flow.call(code="020", n=20).json["status"] == 200
    (request,) = api.requests
    assert (request.method, request.target) == ("POST", "/020?code=020&version=1.10&zip=02134")
    assert request.body == b'{"code":"020","n":20,"written":["020",20]}'
    assert (request.headers["x-version"], request.headers["content-type"]) == ("1.10", "application/json")


@pytest.mark.parametrize(
    ("value", "sent"),
    [
        (["a b", 2], {"v": ["a b", "2"]}),
        ([], {"v": [""]}),
        ("", {"v": [""]}),
        (False, {"v": ["false"]}),
        (None, {"v": ["null"]}),
        ("a&b=c+d#é%20", {"v": ["a&b=c+d#é%20"]}),
        ({"b": 1, "c": ["x", "y"], "d": [{"e": 2}]}, {"v[b]": ["1"], "v[c][]": ["x", "y"], "v[d][0][e]": ["2"]}),
    ],
)
def test_query_and_form_values_are_sent_intact(flow, api, value, sent):
    flow.write_step("http: {url: $API, query: {v: '{{ input.o.v }}'}, form: '{{ input.o }}'}", parameters="o: object")
    assert not flow.call(o={"v": value}).is_error
    assert api.requests[0].query == api.requests[0].form == sent


@pytest.mark.parametrize("body", ["json", "form"])
def test_omitted_parameter_drops_its_key(flow, api, body):
    values = "{kept: a, gone: '{{ input.x }}'}"
    step = f"http: {{url: $API, query: {values}, headers: {values}, {body}: {values}}}"
    assert flow.write_step(step, parameters="x: {type: string, optional: true}").lint() == []
    assert not flow.call().is_error
    (request,) = api.requests
    assert list(request.query) == list(getattr(request, body)) == ["kept"]
    assert request.headers.keys() & {"kept", "gone"} == {"kept"}


def test_missing_response_key_fails_instead_of_dropping_filter(flow, api):
    flow.write("""
        user: {http: {url: $API/me}}
        purge: {http: {method: DELETE, url: $API/notes, query: {owner: "{{ steps.user.body.id }}"}}}
    """)
    assert "absent" in flow.call().error
    assert api.paths == ["/me"]


def test_parameter_can_be_the_whole_body_or_none(flow, api):
    flow.write_step(
        "http: {method: put, url: $API, json: '{{ input.body }}'}",
        "",
        "body: {type: object, properties: {a: {}}, optional: true}",
    )
    assert flow.lint() == []
    flow.call(body={"a": ["é", None, 2**70]})
    flow.call()
    assert (api.requests[0].json, api.requests[1].body) == ({"a": ["é", None, 2**70]}, b"")


def test_string_body_is_sent_verbatim_with_step_content_type(flow, api):
    flow.write_step(
        "http: {url: $API, body: '<a>{{ input.x }}</a>', headers: {Content-Type: text/xml}}", "", "x: string"
    )
    flow.call(x="é {{ 1 }}")
    assert (api.requests[0].body.decode(), api.requests[0].headers["content-type"]) == ("<a>é {{ 1 }}</a>", "text/xml")


@pytest.mark.parametrize("value", ["a\r\nX-Admin: 1", "a\nb", "a\0b"])
def test_value_cannot_add_a_header(flow, api, value):
    flow.write_step("http: {url: $API, headers: {X-Name: '{{ input.x }}'}}", parameters="x: string")
    assert "`X-Name` would contain a line break" in flow.call(x=value).error
    assert api.requests == []


@pytest.mark.parametrize(
    ("media_type", "content", "body"),
    [
        ("application/json", b'\xef\xbb\xbf{"a": "caf\xc3\xa9"}', {"a": "café"}),
        ("application/problem+json; charset=UTF-8", b"[1]", [1]),
        ("application/json", b"123456789012345678901234567890", 123456789012345678901234567890),
        ("application/json", b"", None),
        ("text/plain", b"020", "020"),
        ("text/plain", b"", ""),
        ("text/csv; charset=iso-8859-1", b"caf\xe9", "café"),
        ("application/x-ndjson", b"1\n2\n", "1\n2\n"),
        ("application/x-amz-json-1.1", b"[1]", [1]),
        ("image/svg+xml", b"<svg/>", "<svg/>"),
        ("application/x-gzip", b"\xff", "/w=="),
        ("binary/octet-stream", b"\xff", "/w=="),
        ("application/vnd.ms-excel", b"\xff", "/w=="),
        ("image/png", b"\x89PNG\xff", base64.b64encode(b"\x89PNG\xff").decode()),
    ],
)
def test_body_is_read_by_its_media_type(flow, api, media_type, content, body):
    api.on("/", MockResponse(200, content, {"Content-Type": media_type}))
    assert flow.write_step("http: {url: $API}").call().json["body"] == body


def test_post_with_no_body_names_no_media_type(flow, api):
    assert "content-type" not in flow.write_step("http: {url: $API, method: POST}", ".body.headers").call().json


@pytest.mark.parametrize(
    "response", [{"id": "x"}, MockResponse(201, b"{", {"Content-Type": "application/json"}), "x" * 2000]
)
def test_write_with_unusable_response_is_reported_as_done(flow, api, response):
    api.on("/", response)
    step = f"http: {{url: $API, method: POST, schema: {SCHEMA}}}, retry: {{wait: 1ms}}"
    assert flow.write_step(step, settings="limits: {result_bytes: 1500}").call().writes == [("it", "done")]
    assert len(api.requests) == 1


def test_compressed_body_is_read_and_header_names_are_in_lower_case(flow, api):
    headers = {"Content-Type": "application/json", "Content-Encoding": "gzip", "X-Tag": "a", "x-tag": "b"}
    api.on("/", MockResponse(201, gzip.compress(b"[1]"), headers))
    response = flow.write_step("http: {url: $API}").call().json
    assert (response["status"], response["body"], response["headers"]["x-tag"]) == (201, [1], "a, b")


def test_head_of_large_file_is_within_size_limit(flow, api):
    api.on("/", MockResponse(200, b"", {"Content-Length": 10**10}))
    assert flow.write_step("http: {url: $API, method: HEAD}", ".headers['content-length']").call().text == str(10**10)


@pytest.mark.parametrize(
    ("accepted", "status", "passes"),
    [("[2xx]", 204, True), ("[2xx]", 404, False), ("[200, 404]", 404, True), ("[200, 4xx]", 201, False)],
)
def test_accept_status(flow, api, accepted, status, passes):
    api.on("/", MockResponse(status))
    result = flow.write_step(f"http: {{url: $API, accept_status: {accepted}}}", ".status").call()
    assert result.text == str(status) if passes else f"returned {status}" in result.error


SCHEMA = "{type: object, properties: {id: {type: integer}}, required: [id], additionalProperties: false}"


def test_response_is_validated_without_being_quoted(flow, api):
    api.on("/", {"id": 1}, {"id": "private"})
    flow.write_step(f"http: {{url: $API, schema: {SCHEMA}}}", ".body.id")
    assert flow.call().text == "1"
    result = flow.call()
    assert "does not fit the step's `schema`: `id`" in result.error
    assert "private" not in result.serialized
    assert (
        flow.write_step(f"http: {{url: $API, schema: {SCHEMA}, enforce_schema: false}}", ".body.id").call().text
        == "private"
    )


def test_nullable_field_may_be_null(flow, api):
    api.on("/", {"state": None}, {"state": 1})
    schema = "{type: object, properties: {state: {type: string, enum: [open], nullable: true}}}"
    flow.write_step(f"http: {{url: $API, schema: {schema}}}", ".body.state | default(0)")
    assert flow.call().text == "0"
    assert "`state`" in flow.call().error


def test_schema_does_not_apply_to_other_accepted_status(flow, api):
    api.on("/", MockResponse(404, {"error": "gone"}))
    flow.write_step(f"http: {{url: $API, accept_status: [200, 404], schema: {SCHEMA}}}", ".body.error")
    assert flow.lint() == []
    assert flow.call().text == "gone"


def test_environment_proxy_is_used_except_for_loopback_and_no_proxy(flow, api, other_api, monkeypatch):
    monkeypatch.setenv("http_proxy", other_api.url)
    monkeypatch.setenv("no_proxy", "")
    with MockServer("127.0.0.2") as remote_api:
        flow.write(f"near: {{http: {{url: $API/a}}}}\nfar: {{http: {{url: {remote_api.url}/b}}}}").call()
        assert (api.paths, other_api.paths, remote_api.paths) == (["/a"], [f"{remote_api.url}/b"], [])
        monkeypatch.setenv("no_proxy", "127.0.0.2")
        flow.call()
        assert remote_api.paths == ["/b"]


@pytest.mark.parametrize("guard", ["", " | default('none')"])
def test_uppercase_header_name_is_reported_by_lint(flow, guard):
    ((rule, severity, message),) = flow.write_step("http: {url: $API}", f".headers['Content-Type']{guard}").lint()
    assert (rule, severity, "write `content-type`" in message) == ("unknown-reference", "error", True)
