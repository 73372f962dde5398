"""`http`: one request to a URL, or to a path of an API in the settings."""

import re
from collections.abc import Iterator, Mapping

from flowops._utils.json import Json, JsonObject
from flowops.expr.evaluate import EvalContext, evaluate, render, render_parts
from flowops.expr.schemas import find_mismatches, from_schema
from flowops.expr.types import ANY, INTEGER, STRING, ObjectType, allow_absent, make_object, strip_absent
from flowops.expr.values import describe_value
from flowops.model.pin import Pin
from flowops.schema.validation import implies_types
from flowops.steps.kind import CheckContext, Effects, MockError, StepCheckResult, StepKind, TemplateField
from flowops.steps.kinds.http import request as request
from flowops.steps.kinds.http.connection import APIS, Api, OAuth
from flowops.steps.kinds.http.request import (
    BODY_TYPES,
    REDIRECTS,
    HttpRequest,
    OAuthClientConfig,
    build_mock_response,
    encode_body,
    lower_keys,
    render_headers,
    to_body_error,
    to_status_error,
)
from flowops.steps.kinds.http.spec import NO_CONTENT, HttpSpec
from flowops.steps.kinds.http.url_checks import HOST, check_hosts, check_url, find_hosts
from flowops.steps.kinds.http.urls import build_url, join_url, require_url
from flowops.steps.runtime import StepError, StepRun
from flowops.steps.template_references import has_runtime_values, uses_secrets

READ_METHODS = ("GET", "HEAD")
_HEADERS = ObjectType("object", fields={}, rest=STRING, lower_case=True)


def list_fields(spec: HttpSpec) -> Iterator[TemplateField]:
    for key in ("url", "path", "body"):
        if (text := getattr(spec, key)) is not None:
            yield TemplateField((key,), text, secrets=True)
    for key, value in (("query", spec.query), ("headers", spec.headers), ("form", spec.form), ("json", spec.json_)):
        if value:
            yield TemplateField((key,), value, "entry" if isinstance(value, str) else "value", secrets=True)
    for index, entry in enumerate(spec.hosts):
        yield TemplateField(("hosts", index), entry, secrets=True)  # `check_hosts` rejects all but vars


def check(spec: HttpSpec, site: CheckContext) -> StepCheckResult:
    resources = check_hosts(spec.hosts, site)
    api_url = None if spec.api is None else ""
    if spec.api is not None and (api := site.get_connection(APIS, spec.api, ("api",))):
        api_url = api.url
        resources |= APIS.collect_resources(spec.api, api) | find_hosts(api.url, site.settings)
        resources |= find_hosts(api.oauth.token_url, site.settings) if api.oauth else set()
    if spec.url is not None:
        resources |= check_url(spec.url, spec.hosts, api_url, site)
    for key in ("query", "form"):
        if isinstance(getattr(spec, key), str):
            for mismatch in find_mismatches(strip_absent(site.get_type(key)), {"type": "object"}):
                site.report("type-mismatch", mismatch.message, (key,))
    for name, source in spec.headers.items():
        if name.lower() == "host" and has_runtime_values(source):
            message = "a value would choose which site at this address gets the request"
            note = "put the host in `url`, and list those that it may name under `hosts:`"
            site.report("unsafe-url", message, ("headers", name), warning=True, note=note)
    if "*" in spec.hosts and uses_secrets([slot.value for slot in list_fields(spec)]):
        site.report("unsafe-url", "a step that sends a secret may not allow any host", ("hosts", spec.hosts.index("*")))
    # `schema` describes only the body of a 2xx response.
    is_typed = spec.schema_ is not None and all(str(entry)[0] == "2" for entry in spec.accept_status)
    is_string = spec.response in ("text", "bytes")
    body = from_schema(spec.schema_, upstream=True) if is_typed else STRING if is_string else ANY
    if is_string and spec.schema_ is not None and any(find_mismatches(STRING, spec.schema_)):
        site.report("type-mismatch", f"`response: {spec.response}` gives a string, which `schema` forbids", ("schema",))
    unchecked = is_typed and (not spec.enforce_schema or implies_types(spec.schema_))
    if is_typed and (spec.verb == "HEAD" or not spec.accepted.isdisjoint(NO_CONTENT)):
        body = allow_absent(body)
    result = make_object({"status": INTEGER, "headers": _HEADERS, "body": body})
    effects = Effects(
        writes=spec.verb not in READ_METHODS, external=True, resources=frozenset(resources), unchecked=unchecked
    )
    return StepCheckResult(result, effects)


def _evaluate_pairs(key: str, source: Json, context: EvalContext) -> JsonObject:
    values = evaluate({key: source}, context).get(key, {}) if source else {}
    if not isinstance(values, dict):
        raise StepError(f"`{key}` is {describe_value(values)}, not an object")
    return values


def _evaluate_body(spec: HttpSpec, context: EvalContext) -> JsonObject:
    """Return `{body_key: value}`, or `{}` if the request has no body."""
    if spec.form is not None:
        return {"form": _evaluate_pairs("form", spec.form, context)}
    if spec.body is not None:
        return {"body": render(spec.body, context)}
    return evaluate({"json": spec.json_}, context) if spec.body_key else {}  # an omitted parameter leaves no body


def _render_oauth_config(oauth: OAuth, context: EvalContext) -> OAuthClientConfig:
    return OAuthClientConfig(
        require_url(render(oauth.token_url, context), "the `token_url`"),
        render(oauth.client_id, context),
        render(oauth.client_secret, context),
        tuple(render(scope, context) for scope in oauth.scopes),
        oauth.audience and render(oauth.audience, context),
        oauth.client_auth == "form",
    )


def _apply_api_settings(request: HttpRequest, spec: HttpSpec, api: Api, context: EvalContext) -> None:
    """Add the API's headers, query and credentials. They yield to the step's own keys, but override those of a link."""
    if api.headers:
        request.headers = lower_keys(render_headers(api.headers, context)) | request.headers
    if api.query:
        step_query = request.fields["query"] if spec.url else dict(request.url.query)
        api_query = {key: render(text, context) for key, text in api.query.items() if key not in step_query}
        request.url = request.url.with_query(api_query, replacing=api_query)
    if api.basic:
        request.basic = render(api.basic.user, context), render(api.basic.password, context)
    if api.oauth:
        request.oauth = _render_oauth_config(api.oauth, context)


def _build_request(spec: HttpSpec, step: StepRun) -> HttpRequest:
    context = step.context
    hosts = [render(entry, context) for entry in spec.hosts]
    api = None if spec.api is None else APIS.get_entries(step.settings)[spec.api]
    base = require_url(render(api.url, context), f"the URL of the API `{spec.api}`") if api else None
    if spec.url is None and base is not None:
        url = join_url(base, render_parts(spec.path, context)) if spec.path else base
    else:
        url = build_url(render_parts(spec.url or "", context), hosts, base)
    is_api_origin = base is not None and url.origin == base.origin
    query = _evaluate_pairs("query", spec.query, context)
    headers = render_headers(spec.headers, context)
    body = _evaluate_body(spec, context)
    path = url.path.removeprefix(base.path.rstrip("/")) if base else url.path
    request = HttpRequest(
        f"the API `{spec.api}`" if is_api_origin else "the server" if spec.url_is_secret else url.authority,
        spec.verb,
        url.with_query(query, replacing=spec.secret_query_keys) if query else url,
        lower_keys(headers),
        None,
        {"method": spec.verb, "url": str(url), "path": path, "query": query, "headers": headers, **body},
        idempotent=not step.writes,
        redirect_hosts=hosts if spec.verb in READ_METHODS and spec.accepted.isdisjoint(REDIRECTS) else None,
        secret_names=spec.secret_names,
        connection=(APIS.section, spec.api) if spec.api and is_api_origin else None,
        accepted_statuses=spec.accepted,
        response_format=spec.response,
        charset=spec.charset,
    )
    if api and is_api_origin:
        _apply_api_settings(request, spec, api, context)
    for key, value in body.items():
        request.body = encode_body(key, value)
        request.headers.setdefault("content-type", BODY_TYPES[key])
    return request


async def run(spec: HttpSpec, step: StepRun) -> JsonObject:
    request = _build_request(spec, step)
    response: JsonObject = await step.send(request)
    status = response["status"]
    if status not in spec.accepted:
        detail = "; only GET and HEAD follow a redirect, on the same origin or within `hosts`"
        detail += ". If this status means success, add it to `accept_status`" if step.writes else ""
        error = to_status_error(request.peer, response, detail if status in REDIRECTS else "")
        error.transient |= status == 401 and request.oauth is not None  # the next attempt gets a new token
        raise error
    if violations := spec.describe_violations(response):
        message = f"the response of {request.peer} does not fit the step's `schema`: {violations}"
        raise to_body_error(message, status, withheld=response["body"])
    if spec.is_schema_enforced and not spec.has_content(status):
        return {"status": status, "headers": response["headers"]}  # null would violate the type that lint inferred
    return response


def mock(spec: HttpSpec, mock_value: Json, pins: Mapping[str, Pin]) -> JsonObject:
    response = build_mock_response(mock_value)
    if spec.response in ("text", "bytes") and response["status"] in spec.accepted:
        body = response["body"] = "" if response["body"] is None else response["body"]
        if not isinstance(body, str) or (spec.response == "bytes" and not re.fullmatch("[A-Za-z0-9+/]*={0,2}", body)):
            expected = "a string" if spec.response == "text" else "base64"
            raise MockError(f"`body` must be {expected}, because the step has `response: {spec.response}`")
    if violations := spec.describe_violations(response):
        raise MockError(f"the body does not fit the step's `schema`: {violations}")
    return response


KIND = StepKind(
    "http",
    "Sends an HTTP request. The step's value is `{status, headers, body}`; a JSON body is parsed.",
    HttpSpec,
    list_fields,
    check,
    run,
    mock=mock,
    connection=APIS,
    resource_types=(HOST,),
    connector="flowops.connectors.http:HttpConnector",
    implied=lambda spec: {"method": spec.verb, "body_key": spec.body_key, "accept_status": sorted(spec.accepted)},
)
