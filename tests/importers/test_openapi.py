"""OpenAPI descriptions, imported, and called against loopback servers."""

import json
import re
from base64 import b64encode

import pytest
from support.import_command import call_for_texts, import_expecting_error, import_successfully, save_input
from support.mock_server import MockResponse

STRING, INTEGER = {"type": "string"}, {"type": "integer"}
STRINGS = {"type": "array", "items": STRING}


def build_description(operation, path="/x", method="get", url="https://example.com", **root):
    paths = {path: {method: {"operationId": "op", **operation}}}
    return {
        "api.json": {"openapi": "3.0.3", "info": {"title": "Acme"}, "servers": [{"url": url}], "paths": paths, **root}
    }


def build_parameter(name, schema=STRING, location="query", **extra):
    return {"name": name, "in": location, "schema": schema, **extra}


def build_body(schema, media_type="application/json", required=True, **extra):
    return {"requestBody": {"required": required, "content": {media_type: {"schema": schema, **extra}}}}


def build_responses(schema, media_type="application/json"):
    return {"responses": {"200": {"content": {media_type: {"schema": schema}}}}}


def build_ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


def read_input_properties(project):
    return project.read_locked_tools()["op"]["inputSchema"]["properties"]


def test_second_api_never_reuses_existing_entry_or_secret(project):
    project.write({"flowops.yaml": "secrets: [OTHER_TOKEN]\napis:\n  acme: {url: 'https://ours.example'}\n"})
    files = build_description(
        {}, security=[{"s": []}], components={"securitySchemes": {"s": {"type": "http", "scheme": "bearer"}}}
    )
    assert "has another API named `acme`" in import_expecting_error(project, "openapi", files)
    import_successfully(project, "openapi", files, "--name", "other")
    assert project.read_yaml("flowops.yaml")["secrets"] == ["OTHER_TOKEN", "OTHER_TOKEN_2"]


@pytest.mark.parametrize(
    ("declared", "value", "query"),
    [
        (build_parameter("a", STRINGS), ["x", "y"], {"a": ["x", "y"]}),
        (build_parameter("a", STRINGS, explode=False, required=True), ["x", "y"], {"a": ["x,y"]}),
        (build_parameter("a", STRINGS, explode=False), "x,y", {"a": ["x,y"]}),
        (build_parameter("a", STRINGS, style="pipeDelimited", required=True), ["x", "y"], {"a": ["x|y"]}),
        (build_parameter("a", STRINGS, style="deepObject"), ["x"], {"a[]": ["x"]}),
        (build_parameter("a", {"type": "object"}, style="deepObject"), {"gt": 1}, {"a[gt]": ["1"]}),
        (build_parameter("filter", {"properties": {"a": INTEGER}}), 1, {"a": ["1"]}),
        (build_parameter("$a", INTEGER | {"default": 3}), 4, {"$a": ["4"]}),
        ({"name": "a", "in": "query", "required": True, "content": {"application/json": {}}}, [1], {"a": ["[1]"]}),
    ],
)
def test_query_styles(project, api, declared, value, query):
    import_successfully(project, "openapi", build_description({"parameters": [declared]}, url=api.url))
    call_for_texts(project, "op", a=value)
    assert api.requests[0].query == query
    if not declared.get("required"):
        call_for_texts(project, "op")
        assert api.requests[1].target == "/x"


def test_query_key_is_sent_by_one_parameter(project):
    declared = [build_parameter(name, {"properties": {"city": STRING}}) for name in ("from", "to")] + [
        build_parameter("")
    ]
    assert "a second query parameter named `city`" in import_successfully(
        project, "openapi", build_description({"parameters": declared})
    )
    assert list(read_input_properties(project)) == ["city"]


def test_two_schemes_cannot_share_the_authorization_header(project):
    schemes = {"a": {"type": "http", "scheme": "basic"}, "b": {"type": "http", "scheme": "bearer"}}
    import_successfully(
        project,
        "openapi",
        build_description({"security": [{"a": [], "b": []}]}, components={"securitySchemes": schemes}),
    )
    assert project.read_locked_tools()["op"]["active"] is False


def test_path_parameters(project, api):
    declared = [
        build_parameter("ids", STRINGS, "path"),
        build_parameter("file", STRING, "path", **{"x-multi-segment": True}),
    ]
    files = build_description({"parameters": declared}, "/{ids}/{undeclared}.json/{file}/{%}", url=api.url + "/v1/")
    import_successfully(project, "openapi", files)
    call_for_texts(project, "op", ids=["a", "b"], undeclared="c/d", file="e/f", value="g")
    assert api.requests[0].target == "/v1/a%2Cb/c%2Fd.json/e/f/g"


@pytest.mark.parametrize(
    ("declared", "arguments", "media_type", "sent"),
    [
        (build_body(STRINGS), {"body": ["a"]}, "application/json", b'["a"]'),
        (build_body({"required": ["a"], "properties": {"a": STRING}}, required=False), {}, None, b""),
        (
            build_body({"properties": {"a": STRING}, "additionalProperties": True}),
            {"body": {"b": 1}},
            "application/json",
            b'{"b":1}',
        ),
        (
            build_body({"properties": {"a-b": STRING}}, "application/merge-patch+json"),
            {"a_b": "x"},
            "application/merge-patch+json",
            b'{"a-b":"x"}',
        ),
        (build_body(STRING, "application/xml"), {"body": "<a/>"}, "application/xml", b"<a/>"),
        (
            build_body(
                {"properties": {"a": STRING, "m": {"type": "object"}}},
                "application/x-www-form-urlencoded",
                encoding={"m": {"style": "deepObject"}},
            ),
            {"a": "1 2", "m": {"k": "v"}},
            "application/x-www-form-urlencoded",
            b"a=1+2&m%5Bk%5D=v",
        ),
    ],
)
def test_bodies(project, api, declared, arguments, media_type, sent):
    import_successfully(project, "openapi", build_description(declared, method="post", url=api.url))
    call_for_texts(project, "op", **arguments)
    assert (api.requests[0].headers.get("content-type") if sent else None, api.requests[0].body) == (media_type, sent)


def test_composed_schemas_become_plain_parameters(project):
    schemas = {
        "Base": {"required": ["id", "name"], "properties": {"id": STRING | {"readOnly": True}, "name": STRING}},
        "Cat": {"required": ["kind", "lives"], "properties": {"kind": {"const": "cat"}, "lives": INTEGER}},
        "Dog": {"required": ["kind"], "properties": {"kind": {"type": "string", "enum": ["dog"]}}},
        "Age": {"type": "integer", "nullable": True, "minimum": 0, "exclusiveMinimum": True, "default": 1},
    }
    own_schema = {"properties": {"age": build_ref("Age"), "zip": STRING | {"enum": [1, "a"], "pattern": "("}}}
    schema = {"allOf": [build_ref("Base"), own_schema], "oneOf": [build_ref("Cat"), build_ref("Dog")]}
    import_successfully(
        project, "openapi", build_description(build_body(schema), method="put", components={"schemas": schemas})
    )
    assert read_input_properties(project) == {
        "name": STRING,
        "kind": STRING | {"enum": ["cat", "dog"]},
        "lives": INTEGER,
        "age": {"type": ["integer", "null"], "exclusiveMinimum": 0, "description": "Default: 1"},
        "zip": STRING | {"enum": ["1", "a"]},
    }
    assert set(project.read_locked_tools()["op"]["inputSchema"]["required"]) == {"name", "kind"}


@pytest.mark.parametrize(
    ("declared", "expected", "omitted"),
    [
        (INTEGER | {"minimum": "1", "maximum": "1e3"}, {"minimum": 1, "maximum": 1000}, []),
        (INTEGER | {"minimum": 0, "exclusiveMinimum": "true", "maximum": 2**63 - 1}, {"exclusiveMinimum": 0}, []),
        (INTEGER | {"minimum": 10**12, "multipleOf": 5, "format": "int64"}, {"minimum": 10**12, "multipleOf": 5}, []),
        (STRINGS | {"uniqueItems": True, "minItems": 0, "maxItems": "2"}, {"uniqueItems": True, "maxItems": 2}, []),
        (INTEGER | {"minimum": 5, "maximum": 1}, {}, ["minimum", "maximum"]),
        ({"type": "number", "maximum": "many", "multipleOf": 0.01}, {}, ["maximum", "multipleOf"]),
        (STRING | {"maxLength": -1, "pattern": "(", "not": {"const": "x"}}, {}, ["maxLength", "pattern", "not"]),
    ],
)
def test_constraint_is_kept_or_reported(project, declared, expected, omitted):
    report = import_successfully(
        project, "openapi", build_description(build_body({"properties": {"a": declared}}), method="post")
    )
    assert {
        key: value for key, value in read_input_properties(project)["a"].items() if key not in ("type", "items")
    } == expected
    assert re.findall(r"POST /x: `a`: its `(\w+)` cannot be kept", report) == omitted


def test_string_booleans_are_accepted(project, api):
    declared = [
        build_parameter("a", STRINGS, required="true", explode="false"),
        build_parameter("stray", location="path"),
    ]
    report = import_successfully(project, "openapi", build_description({"parameters": declared}, url=api.url))
    call_for_texts(project, "op", a=["x", "y"])
    assert (api.requests[0].query, project.read_locked_tools()["op"]["inputSchema"]["required"]) == (
        {"a": ["x,y"]},
        ["a"],
    )
    assert "the path parameter `stray` is left out" in report


def test_missing_server_url_is_required(project):
    assert "Set the URL of the API `acme` in $ACME_URL" in import_successfully(
        project, "openapi", build_description({}, servers=[])
    )


def test_exponentially_nested_schemas_stay_small(project):
    schemas = {f"S{n}": {"properties": dict.fromkeys("abcd", build_ref(f"S{(n + 1) % 40}"))} for n in range(40)}
    files = build_description(
        build_body(build_ref("S0")) | build_responses(build_ref("S0")), method="post", components={"schemas": schemas}
    )
    assert "is cut off" in import_successfully(project, "openapi", files)
    assert len(project.read_tree()["flows/acme/op.yaml"]) < 50_000


def test_response_differing_from_description_is_returned(project, api):
    api.on("/x", {"name": None})
    import_successfully(
        project,
        "openapi",
        build_description(build_responses({"required": ["id"], "properties": {"id": STRING}}), url=api.url),
    )
    assert json.loads(call_for_texts(project, "op")[0]) == {"name": None}


@pytest.mark.parametrize(
    ("operation", "reply", "expected_text"),
    [
        (
            build_responses({}, "image/png"),
            MockResponse(200, b"\x89PNG", {"Content-Type": "image/png"}),
            '"data": "iVBORw=="',
        ),
        (
            build_responses({}, "application/pdf"),
            MockResponse(200, b"%PDF", {"Content-Type": "application/pdf"}),
            '"blob": "JVBERg=="',
        ),
        ({"responses": {"302": {}}}, MockResponse(302, b"", {"Location": "/there"}), '"text": "/there"'),
        ({"responses": {"202": {}}}, MockResponse(202), '"text": "HTTP 202"'),
        ({"responses": {"200": {}}}, MockResponse(200, [], {}), '"text": "[]"'),
    ],
)
def test_responses(project, api, operation, reply, expected_text):
    api.on("/x", reply)
    import_successfully(project, "openapi", build_description(operation, url=api.url))
    assert expected_text in json.dumps(project.call("op", {}))


@pytest.mark.parametrize(
    ("scheme", "secrets", "header", "sent"),
    [
        ({"type": "http", "scheme": "Bearer"}, ["ACME_TOKEN"], "authorization", "Bearer secret-0"),
        (
            {"type": "http", "scheme": "basic"},
            ["ACME_USER", "ACME_PASSWORD"],
            "authorization",
            "Basic " + b64encode(b"secret-0:secret-1").decode(),
        ),
        ({"type": "apiKey", "in": "cookie", "name": "sid"}, ["ACME_API_KEY"], "cookie", "sid=secret-0"),
        ({"type": "apiKey", "in": "query", "name": "key"}, ["ACME_API_KEY"], None, "/x?key=secret-0"),
        ({"type": "openIdConnect"}, ["ACME_TOKEN"], "authorization", "Bearer secret-0"),
        (
            {"type": "oauth2", "flows": {"clientCredentials": {"tokenUrl": "/token"}}},
            ["ACME_CLIENT_ID", "ACME_CLIENT_SECRET"],
            "authorization",
            "Bearer issued-token",
        ),
    ],
)
def test_security_schemes_become_secrets(project, api, monkeypatch, scheme, secrets, header, sent):
    api.on("/token", {"access_token": "issued-token", "token_type": "Bearer"})
    operation = {"security": [{"unknown": []}, {"s": ["read"]}]}
    import_successfully(
        project, "openapi", build_description(operation, url=api.url, components={"securitySchemes": {"s": scheme}})
    )
    assert project.read_yaml("flowops.yaml")["secrets"] == secrets
    for number, name in enumerate(secrets):
        monkeypatch.setenv(name, f"secret-{number}")
    call_for_texts(project, "op")
    assert (api.requests[-1].headers[header] if header else api.requests[-1].target) == sent
    assert all(request.form["scope"] == ["read"] for request in api.get_requests("/token"))


def test_credentials_in_a_description_are_not_written(project):
    declared = [
        build_parameter("password", STRING | {"default": "hunter2"}),
        build_parameter("Authorization", location="header", example="hunter2"),
    ]
    import_successfully(
        project, "openapi", build_description({"parameters": declared}, url="https://me:hunter2@example.com")
    )
    assert b"hunter2" not in b"".join(filter(None, project.read_tree().values()))
    assert list(read_input_properties(project)) == ["password"]
    assert project.read_yaml("flowops.yaml")["secrets"] == ["ACME_AUTHORIZATION"]


@pytest.mark.parametrize(
    ("operation", "reason"),
    [
        (build_body({}, "multipart/form-data"), "a multipart upload"),
        (build_body({}, "application/octet-stream"), "a binary upload"),
        (build_responses({}, "application/octet-stream"), "a binary response"),
        ({"parameters": [build_parameter("sid", location="cookie", required=True)]}, "the cookie parameter `sid`"),
        ({"parameters": [{"$ref": "#/nothing"}]}, "a parameter cannot be read: `#/nothing` points to nothing"),
        ({"security": [{"mtls": []}]}, "its security scheme `mtls`"),
    ],
)
def test_unsupported_operation_is_reported_and_inactive(project, operation, reason):
    assert f"POST /x: {reason}" in import_successfully(project, "openapi", build_description(operation, method="post"))
    assert project.read_locked_tools()["op"]["active"] is False


def test_references_resolve_only_to_sibling_files(project, api):
    save_input(
        project, "spec/parts/pet.yaml", "Pet: {properties: {tag: {$ref: '#/Tag'}}}\nTag: {$ref: '../tag.json'}\n"
    )
    save_input(project, "spec/tag.json", INTEGER)
    save_input(project, "private.json", {"enum": ["private"]})
    others = {"up": {"$ref": "../private.json"}, "far": {"$ref": f"{api.url}/schema.json"}}
    files = build_description(
        build_body({"allOf": [{"$ref": "parts/pet.yaml#/Pet"}], "properties": others}), method="post"
    )
    report = import_successfully(project, "openapi", {"spec/api.json": files["api.json"]})
    assert read_input_properties(project)["tag"] == INTEGER
    assert "enum" not in read_input_properties(project)["up"] and api.requests == []
    assert "outside the description's directory" in report and "nothing is fetched" in report


def test_names_are_short_and_distinct(project):
    long = "list" + "VeryLong" * 12
    paths = {
        "/a": {"get": {"operationId": f"{long}Cats"}, "put": {"operationId": f"{long}Dogs"}},
        "/b/{id}": {"get": {}},
    }
    paths["/c"] = {"get": {"operationId": "2fa"}, "put": {"operationId": "2fa"}}
    import_successfully(project, "openapi", build_description({}, paths=paths))
    assert sorted(name.rpartition("_")[2] for name in project.read_locked_tools()) == ["2", "2fa", "cats", "dogs", "id"]
    assert project.run_cli("lint", "--strict").exit_code == 0


def test_schemas_that_clients_reject_are_rewritten_equivalently(project, api):
    listed = {
        "map": {"type": "object"},
        "list": {"type": "array"},
        "level": INTEGER | {"enum": [1, 2]},
        "state": STRING | {"enum": ["on"], "nullable": True},
        "odd": {"properties": {"$ref key": STRING, "plain": STRING}},
        "@type": STRING,
    }
    import_successfully(
        project, "openapi", build_description(build_body({"properties": listed}), method="post", url=api.url)
    )
    assert project.lint() == []
    sent = {"map": {"a": 1}, "list": [1, "a"], "level": 2, "state": None, "odd": {"$ref key": "x"}}
    call_for_texts(project, "op", **sent, type="T")
    assert api.requests[0].json == sent | {"@type": "T"}
    assert read_input_properties(project)["level"]["description"] == "One of: 1, 2."


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("swagger: '2.0'\npaths: {}", "is Swagger 2.0"),
        ("openapi: 4.0.0\npaths: {}", "is OpenAPI 4.0.0"),
        ("name: x", "it has no `openapi`"),
        ("openapi: 3.1.0\npaths: {}", "has no operations"),
        ("openapi: 3.1.0\npaths:\n  /a: [\n", "is not valid YAML"),
        (
            "openapi: 3.1.0\npaths: {/a: {get: {parameters: [{name: a}]}}}",
            "GET /a: an entry of `parameters` is not a parameter: it has no `in`",
        ),
    ],
)
def test_invalid_description_is_rejected_with_cause(project, content, message):
    assert message in import_expecting_error(project, "openapi", {"api.yaml": content})
