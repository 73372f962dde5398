"""The `idempotency-key` rule, and the type of `run.idempotency_key`."""

import json

import pytest
from support.single_flow import SingleFlow

ERROR, WARNING = [("idempotency-key", "error")], [("idempotency-key", "warning")]
LOOP, REPEAT = "for_each: '[1, 2]', ", "repeat: {until: result.body.done}, "
RUN_ID, RUN_KEY = "{{ run.id }}", "{{ run.idempotency_key }}"


def build_write(key, modifiers="", host="pay.example.com"):
    return f"{{{modifiers}http: {{method: POST, url: 'https://{host}', headers: {{Idempotency-Key: '{key}'}}}}}}"


def build_call(key, modifiers=""):
    return f"{{{modifiers}flow: {{id: callee, args: {{key: '{key}'}}}}}}"


def lint_steps(project, *steps, settings=None):
    text = "\n".join(f"s{index}: {step}" for index, step in enumerate(steps))
    flow = SingleFlow(project).write(text, "{{ input.x }}", "x: string", settings)
    return [finding[:2] for finding in flow.lint()]


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([build_write(RUN_ID)], []),
        ([build_write("abc")], ERROR),
        ([build_write("{{ index }}", LOOP)], ERROR),
        ([build_write(RUN_ID, LOOP)], ERROR),
        ([build_write("{{ input.x }}", REPEAT)], []),
        ([build_write("{{ input.x }}", REPEAT, host="pay.example.com/{{ index }}")], ERROR),
        ([build_write(RUN_ID, LOOP + "when: index == 0, ")], WARNING),
        ([build_write(RUN_ID, "on_error: continue, "), build_write(RUN_ID, "when: errors.s0, ")], []),
        ([build_write(RUN_ID), build_write(RUN_ID, "when: steps.s0.body.pending, ")], []),
        ([build_write(RUN_ID), build_write(RUN_ID, "when: input.x, ")], ERROR),
        (["{value: abc}", build_write("{{ steps.s0 }}")], ERROR),
        (["{value: {id: abc}}", "{template: 'a-{{ steps.s0.id }}'}", build_write("{{ steps.s1 | upper }}")], ERROR),
        ([f"{{value: '{RUN_ID}'}}", build_write("{{ steps.s0 }}"), build_write(RUN_ID)], ERROR),
        ([f"{{value: '{RUN_ID}'}}", build_write("{{ steps.s0 }}-{{ item }}", LOOP), build_write(RUN_ID)], []),
        ([f"{{value: '{RUN_KEY}'}}", build_write("{{ steps.s0 }}", LOOP)], ERROR),
        ([build_write(RUN_ID, LOOP + "read_only: true, ")], [("unused-step", "warning")]),
        ([build_write(RUN_KEY, LOOP), build_write(RUN_KEY, REPEAT)], []),
        ([build_write("{{ run.id }}-{{ index }}", LOOP)], []),
        ([build_write("{{ run.id }}-{{ index }}", LOOP), build_write("{{ run.id }}-{{ index }}", REPEAT)], ERROR),
        ([build_write("{{ item }}", LOOP), build_write("{{ item }}", "for_each: '[3]', ")], []),
        ([build_write(RUN_ID), build_write("{{run.id}}")], ERROR),
        ([build_write("{{ run.id }}-debit"), build_write("{{ run.id }}-credit")], []),
        ([build_write(RUN_ID), build_write(RUN_ID, host="mail.example.com")], []),
        ([build_write(RUN_ID, "when: input.x, "), build_write(RUN_ID, "when: not input.x, ")], []),
        ([build_write(RUN_ID, "when: input.x > 'a', "), build_write(RUN_ID, "when: input.x > 'b', ")], WARNING),
    ],
)
def test_keys_of_one_flow(project, steps, expected):
    assert lint_steps(project, *steps) == expected


@pytest.mark.parametrize(
    "spec",
    [
        "http: {method: POST, url: 'https://a.example', headers: {x-idempotency-key: '$K'}}",
        "http: {method: POST, url: 'https://a.example', headers: {PayPal-Request-Id: '$K'}}",
        "http: {method: POST, url: 'https://a.example', query: {idempotency_key: '$K'}}",
        "http: {method: POST, url: 'https://a.example/?idempotency_key=$K&n={{ item }}'}",
        "http: {url: 'https://a.example', form: {IdempotencyToken: '$K'}}",
        "http: {url: 'https://a.example', json: {idempotencyKey: '$K'}}",
        """http: {url: 'https://a.example', body: '{"order": {{ item }}, "idempotency_key": "$K"}'}""",
        "command: {argv: [pay, '--idempotency-key=$K']}",
        "command: {argv: [curl, -H, 'Idempotency-Key: $K', 'https://a.example']}",
    ],
)
def test_key_is_found_in_each_part_of_a_request(project, spec):
    assert lint_steps(project, f"{{{LOOP}{spec.replace('$K', RUN_ID)}}}") == ERROR
    assert lint_steps(project, f"{{{LOOP}{spec.replace('$K', RUN_KEY)}}}") == []


def build_json_write(body, modifiers="", **fields):
    return f"{{{modifiers}http: {json.dumps({'url': 'https://pay.example.com', 'json': body, **fields})}}}"


def build_curl(host):
    return f"{{command: {{argv: [curl, -H, 'Idempotency-Key: {RUN_ID}', 'https://{host}']}}}}"


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([build_json_write("{{ {'idempotency_key': run.id, 'order': item} }}", LOOP)], ERROR),
        ([build_json_write('{{ {"idempotency_key": "a" ~ run.id ~ item} }}', LOOP)], []),
        ([build_json_write({"link": "{{ '/?idempotency_key=' ~ run.id ~ item }}"}, LOOP)], []),
        ([build_json_write({"metadata": {"idempotency_key": RUN_ID}}, LOOP)], WARNING),
        ([build_json_write({"idempotency_key": RUN_ID}, LOOP, headers={"Idempotency-Key": RUN_KEY})], []),
        ([build_write(RUN_ID), build_json_write({"idempotency_key": RUN_ID})], WARNING),
        ([build_json_write({"deduplication_id": "disk-full"})], []),
        ([build_json_write({"deduplication_id": RUN_ID}, LOOP)], WARNING),
        (
            [
                build_json_write(
                    {"idempotency_key": RUN_ID}, LOOP, url="https://{{ item }}.a.example", hosts=["*.a.example"]
                )
            ],
            WARNING,
        ),
        ([build_curl("pay.example.com"), build_curl("mail.example.com")], []),
        ([build_curl("pay.example.com/a"), build_curl("pay.example.com/b")], ERROR),
    ],
)
def test_key_is_an_error_only_if_it_is_certainly_shared(project, steps, expected):
    assert lint_steps(project, *steps) == expected


def test_key_from_a_step_of_a_callee_is_checked_in_its_caller(project):
    steps = f"steps: {{key: {{value: '{RUN_ID}'}}, write: {build_write('{{ steps.key }}')}}}"
    project.write({"flows/callee.yaml": f"triggers: [{{name: It, as: internal}}]\n{steps}\nreturns: [ok]"})
    assert lint_steps(project, f"{{{LOOP}flow: callee}}") == ERROR


def test_environment_variable_of_a_server_is_not_a_key(project):
    assert project.write({"flowops.yaml": "servers: {it: {command: it, env: {IDEMPOTENCY_KEY: X-Id}}}"}).lint() == []


def test_key_is_found_in_mcp_arguments(project):
    project.write({"schemas/servers/pay.json": '{"version": 1, "tools": {"refund": {"inputSchema": {}}}}'})
    step = f"{{{LOOP}mcp: {{server: pay, tool: refund, args: {{idempotency_key: '{RUN_ID}'}}}}}}"
    assert lint_steps(project, step, settings="servers: {pay: {command: pay}}") == ERROR


@pytest.mark.parametrize(
    ("callee_key", "steps", "expected"),
    [
        (RUN_ID, [build_call("a")], []),
        (RUN_ID, [build_call("{{ item | string }}", LOOP)], ERROR),
        (RUN_ID, [build_call("a"), build_call("b")], ERROR),
        (RUN_ID, [build_write(RUN_ID), build_call("a")], ERROR),
        (RUN_KEY, [build_call("a", LOOP), build_call("a")], []),
        ("{{ input.key }}", [build_call("a")], ERROR),
        ("{{ input.key }}", [build_call(RUN_ID, LOOP)], ERROR),
        ("{{ input.key }}", [build_write(RUN_ID), build_call(RUN_ID)], ERROR),
        ("{{ input.key }}", [build_call(RUN_KEY, LOOP), build_call(RUN_KEY)], []),
        ("{{ run.id }}-{{ input.key }}", [build_call("a"), build_call("b"), build_call("n{{ index }}", LOOP)], []),
        ("{{ run.id }}-{{ input.key }}", [build_call("a"), build_call("a")], ERROR),
    ],
)
def test_keys_through_two_levels_of_callees(project, callee_key, steps, expected):
    header = "triggers: [{name: It, as: internal, parameters: {key: string}}]\nreturns: ['{{ input.key }}']\n"
    project.write(
        {
            "flows/callee.yaml": header + "steps: {call: {flow: {id: leaf, args: {key: '{{ input.key }}'}}}}",
            "flows/leaf.yaml": header + f"steps: {{write: {build_write(callee_key)}}}",
        }
    )
    assert lint_steps(project, *steps) == expected


@pytest.mark.parametrize("key", ["abc", RUN_KEY])
def test_key_in_shared_api_headers_is_an_error(project, key):
    settings = f"apis: {{pay: {{url: 'https://a.example', headers: {{Idempotency-Key: '{key}'}}}}}}"
    assert lint_steps(project, "{http: {api: pay, method: POST}}", settings=settings) == ERROR


def test_run_idempotency_key_is_readable_only_in_steps(project):
    flow = SingleFlow(project).write(f"a: {{value: '{RUN_KEY}'}}", "{{ steps.a }}" + RUN_KEY)
    ((rule, _, message),) = flow.lint()
    assert rule == "unknown-reference"
    assert "only inside a step" in message
