"""The findings, resources and mock validation of `http`, `command` and `llm` steps."""

import subprocess
import sys

import pytest

from flowops.steps.flow_file import Step
from flowops.steps.kind import MockError

SETTINGS = """
    vars:
      base: {env: BASE, default: "https://shop.example.com"}
      bare: {env: BARE}
      region: eu
      port: {env: PORT}
    secrets: [KEY, HOOK]
    apis:
      crm:
        url: https://crm.example.com/v2
        oauth: {token_url: "https://id.example.com/token", client_id: a, client_secret: "{{ secrets.KEY }}"}
    models:
      default: {url: "http://127.0.0.1:11434/v1", model: m, api_key: "{{ secrets.KEY }}"}
    lint: {ignore: [unused-parameter]}
"""
CLOSED = "{type: object, properties: {title: {type: string}}, required: [title], additionalProperties: false}"


@pytest.fixture
def write_step(flow):
    return lambda step, output_path="": flow.write_step(step, output_path, "x: string", SETTINGS)


@pytest.mark.parametrize(
    ("step", "rule", "expected_message"),
    [
        ("http: {url: '{{ input.x }}'}", "unsafe-url", "`input.x` would choose the host"),
        ("http: {url: 'https://{{ input.x }}.example.com/a'}", "unsafe-url", "would choose the host"),
        ("http: {url: 'https://example.com{{ input.x }}'}", "unsafe-url", "would choose the host"),
        ("http: {url: 'https://example.com:{{ input.x }}/a'}", "unsafe-url", "would choose the host"),
        ("http: {url: '{{ vars.base }}{{ input.x }}'}", "unsafe-url", "would choose the host"),
        ("http: {url: '{{ vars.base | lower }}/a'}", "unsafe-url", "would choose the host"),
        ("http: {url: '{{ input.x or vars.base }}/a'}", "unsafe-url", "would choose the host"),
        ("http: {url: '{% if input.x %}{{ input.x }}{% else %}{{ vars.base }}{% endif %}'}", "unsafe-url", "choose"),
        ("http: {url: '{% set u = input.x %}{{ u }}'}", "unsafe-url", "would choose the host"),
        ("http: {url: '{{ input.x }}', hosts: ['{{ input.x }}']}", "unsafe-url", "may read only `vars`"),
        ("http: {url: '{{ input.x }}', hosts: ['*'], headers: {K: '{{ secrets.KEY }}'}}", "unsafe-url", "any host"),
        ("http: {api: crm, url: 'https://example.net/a'}", "unsafe-url", "`example.net` is neither"),
        ("http: {url: example.com/a}", "schema", "starts with `http://`"),
        ("http: {url: 'ftp://example.com/a'}", "schema", "starts with `http://`"),
        ("http: {url: '{{ input.x }}', hosts: [example.com/a]}", "schema", "is not a host"),
        ("http: {path: /a}", "schema", "needs `url`, or `api`"),
        ("http: {api: crn, path: /a}", "unknown-reference", "crn"),
        ("http: {api: crm, json: {}, body: a}", "schema", "`json` and `body`"),
        ("http: {api: crm, method: FETCH}", "schema", "GET"),
        ("http: {api: crm, accept_status: [ok]}", "schema", "is not a status"),
        ("http: {api: crm, headers: {'a b': c}}", "schema", "header's name"),
        ("http: {api: crm, headers: {Content-Length: 1}}", "schema", "is set automatically"),
        ("http: {api: crm, query: a=b}", "schema", "must be an object"),
        ("http: {api: crm, query: '{{ input.x }}'}", "type-mismatch", "object"),
        ("http: {api: crm, schema: {$ref: '$API/schema.json'}}", "schema", "JSON Schema"),
        ("http: {url: '{{ input.x'}", "template-syntax", ""),
        ("http: {api: crm, path: '/{{ input.y }}'}", "unknown-reference", "`y`"),
        ("command: {argv: ['{{ input.x }}']}", "unsafe-command", "must be a literal"),
        ("command: {argv: ['{{ vars.region }}']}", "unsafe-command", "must be a literal"),
        ("command: {argv: [./run], cwd: '{{ input.x }}'}", "unsafe-command", "which `./run` runs"),
        ("command: {argv: [ls], env: {PATH: '{{ input.x }}'}}", "unsafe-command", "which `ls` runs"),
        ("command: {argv: [/bin/bash, -ec, 'echo {{ input.x }}']}", "unsafe-command", "run a value as code"),
        ("command: {argv: [timeout, 5, sh, -c, --, '{{ input.x }}']}", "unsafe-command", "`sh` would run a value"),
        ("http: {api: crm, json: {'{{ input.x }}': 1}}", "template-syntax", "a key is used as written"),
        ("command: {argv: [git log]}", "schema", "not the name of a program"),
        ("command: {argv: git log}", "schema", "array"),
        ("llm: {prompt: Hi, model: large}", "unknown-reference", "large"),
    ],
)
def test_invalid_step_has_one_finding(write_step, api, step, rule, expected_message):
    ((expected, _, message),) = write_step(step).lint()
    assert (expected, api.requests) == (rule, [])
    assert expected_message in message


@pytest.mark.parametrize(
    ("step", "wrong"),
    [
        (f"http: {{api: crm, schema: {CLOSED}}}", ".body.titel"),
        (f"llm: {{prompt: Hi, schema: {CLOSED}}}", ".data.titel"),
        ("http: {api: crm}", ".data"),
        ("llm: {prompt: Hi}", ".data.title"),
        ("command: {argv: [ls]}", ".output"),
    ],
)
def test_wrong_path_into_the_result_is_an_error(write_step, step, wrong):
    assert [finding[:2] for finding in write_step(step, wrong).lint()] == [("unknown-reference", "error")]


@pytest.mark.parametrize(
    ("step", "reach"),
    [
        ("http: {url: 'https://Example.com:443/{{ input.x }}'}", "host example.com"),
        ("http: {url: '{{ vars.base }}{{ input.x | path }}'}", "host shop.example.com, var base"),
        ("http: {url: '{{ vars.bare }}/a?b={{ input.x }}'}", "host vars.bare, var bare"),
        ("http: {url: 'https://{{ vars.region }}.example.com'}", "host eu.example.com, var region"),
        ("http: {url: 'http://example.com:{{ vars.port }}/'}", "host example.com, var port"),
        ("http: {url: '{{ secrets.HOOK }}'}", "host secrets.hook, secret HOOK"),
        ("http: {url: 'https://{% if input.x %}a{% else %}b{% endif %}.example/'}", "host a.example, host b.example"),
        ("http: {url: '{{ input.x }}', hosts: ['*.example.com']}", "host *.example.com"),
        ("http: {url: '{{ input.x }}', hosts: ['{{ vars.base }}']}", "host shop.example.com, var base"),
        ("http: {api: crm, url: '{{ input.x }}'}", "api crm, host crm.example.com, host id.example.com, secret KEY"),
        ("command: {argv: [sh, -c, 'echo \"$1\"', sh, '{{ input.x }}']}", "command sh"),
        ("llm: {prompt: '{{ input.x }}'}", "host 127.0.0.1:11434, model default, secret KEY"),
    ],
)
def test_valid_step_has_no_findings_and_lists_its_resources(write_step, step, reach):
    flow = write_step(step)
    assert flow.lint() == []
    assert ", ".join(sorted(map(" ".join, flow.get_resources()))) == reach


def test_var_cannot_be_forged(write_step):
    assert write_step("""http: {url: "{% set vars = {'base': input.x} %}{{ vars.base }}"}""").lint()


def build_mock(step, mock):
    step = Step.model_validate(step)
    return step.kind.mock(step.spec, mock, {})


TYPED = {"type": "object", "properties": {"id": {"type": "integer"}}}
HTTP = {"http": {"url": "https://example.com", "schema": TYPED}}
COMMAND = {"command": {"argv": ["ls"]}}
LLM = {"llm": {"prompt": "Hi", "schema": TYPED}}


@pytest.mark.parametrize(
    ("step", "mock", "expected_message"),
    [
        (HTTP, {"stauts": 200}, "did you mean `status`"),
        (HTTP, {"status": "200"}, "`status` is a string"),
        (HTTP, {"status": 42}, "not an HTTP response status"),
        (HTTP, {"body": {"id": "7"}}, "`id`"),
        (HTTP, "fine", "not an object"),
        (COMMAND, {"stdout": 1}, "`stdout` is an integer"),
        (COMMAND, {"status": 0}, "no `status`"),
        (LLM, {"data": {"id": "7"}}, "`id`"),
        (LLM, {"txt": "a"}, "did you mean `text`"),
        ({"llm": {"prompt": "Hi"}}, {"data": {}}, "no `schema`"),
    ],
)
def test_impossible_mock_is_rejected(step, mock, expected_message):
    with pytest.raises(MockError, match=expected_message):
        build_mock(step, mock)


@pytest.mark.parametrize(
    ("step", "mock"),
    [
        (HTTP, {"status": 500, "body": "down", "headers": {"Retry-After": 5}}),
        (COMMAND, {"exit_code": 1}),
        (LLM, {"data": {"id": 7}}),
        (LLM, {"text": "{", "finish_reason": "length"}),
    ],
)
def test_raw_response_is_its_own_mock_so_that_it_can_be_recorded(step, mock):
    response = build_mock(step, mock)
    assert build_mock(step, response) == response


def test_kinds_load_no_network_library():
    code = "import sys, flowops.steps.flow_file; sys.exit(bool({'aiohttp', 'yarl', 'ssl'} & sys.modules.keys()))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(("host", "expected"), [("{{ input.site }}", [("unsafe-url", "warning")]), ("example.com", [])])
def test_value_in_the_host_header_is_reported(flow, host, expected):
    step = f"http: {{url: $API, query: {{q: '{{{{ input.site }}}}'}}, headers: {{Host: '{host}'}}}}"
    assert [finding[:2] for finding in flow.write_step(step, parameters="site: string").lint()] == expected
