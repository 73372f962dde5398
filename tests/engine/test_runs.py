"""Arguments, results and failures of flows that perform no I/O."""

import asyncio
import base64
import json

import jsonschema
import pytest
from support.result import CallResult

from flowops.engine.call_types import CallOptions, ResumeRequest
from flowops.steps.runtime import Answer

PARAMETERS = """
    triggers:
      - name: Echo
        parameters:
          text: string
          count: {type: integer, default: 5, maximum: 50}
          flag: {type: boolean, optional: true}
          day: {type: string, format: date, optional: true}
          range: {type: object, optional: true, properties: {low: number, high: {type: number, default: 9}}}
    output: {given: "{{ input }}"}
    """


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"text": "020"}, {"text": "020", "count": 5}),
        ({"text": "5", "count": "7", "flag": "true"}, {"text": "5", "count": 7, "flag": True}),
        ({"text": "a", "count": None, "flag": None}, {"text": "a", "count": 5}),
        (
            {"text": "a", "count": 3.0, "range": {"low": "1.5"}},
            {"text": "a", "count": 3, "range": {"low": 1.5, "high": 9}},
        ),
        ({"text": "{{ 1 + 1 }}"}, {"text": "{{ 1 + 1 }}", "count": 5}),
    ],
)
def test_coercible_arguments_are_accepted(project, arguments, expected):
    output = project.write({"flows/a.yaml": PARAMETERS}).call("echo", arguments)["structuredContent"]
    assert json.dumps(output["given"], sort_keys=True) == json.dumps(expected, sort_keys=True)


@pytest.mark.parametrize(
    ("arguments", "expected_text"),
    [
        ({}, "`text` is required"),
        ({"text": None}, "`text`"),
        ({"text": 20}, "`text`"),
        ({"text": "a", "cont": 1}, "did you mean `count`"),
        ({"text": "a", "count": 51}, "`count`"),
        ({"text": "a", "count": "1.5"}, "`count`"),
        ({"text": "a", "count": True}, "`count`"),
        ({"text": "a", "flag": "yes"}, "`flag`"),
        ({"text": "a", "day": "tomorrow"}, "`day`"),
        ({"text": "a", "range": {"low": "x"}}, "`range.low`"),
        ({"text": "a", "range": {"low": float("nan")}}, "`range`: a number is too large, or not a real"),
        ({"text": "a", "count": "1e999"}, "`count`"),
    ],
)
def test_invalid_arguments_are_rejected_by_name(project, arguments, expected_text):
    report = project.write({"flows/a.yaml": PARAMETERS}).call("echo", arguments).report
    assert report["code"] == "INVALID_ARGUMENTS"
    assert expected_text in report["message"]


@pytest.mark.parametrize(
    ("declared", "arguments", "expected"),
    [
        ("{type: [string, 'null'], default: null}", {}, {"x": None}),
        ("{type: [string, 'null'], default: 1.10}", {}, {"x": "1.10"}),
        ("{type: string, default: null}", {"x": None}, {}),
        ("{anyOf: [integer, 'null'], optional: true}", {"x": None}, {"x": None}),
        ("{anyOf: [integer, 'null']}", {"x": "1"}, {"x": 1}),
        ("{enum: [1, 2]}", {"x": "1"}, {"x": 1}),
        ("{enum: [1, '1']}", {"x": "1"}, {"x": "1"}),
        ("{anyOf: [integer, string]}", {"x": "1"}, {"x": "1"}),
        ("{oneOf: [string, {properties: {n: {type: integer, default: 2}}}]}", {"x": {"n": None}}, {"x": {"n": 2}}),
    ],
)
def test_null_and_options_in_a_parameter(project, declared, arguments, expected):
    flow = f"triggers: [{{name: A, parameters: {{x: {declared}}}}}]\noutput: {{x: '{{{{ input.x }}}}'}}"
    assert project.write({"flows/a.yaml": flow}).call("a", arguments)["structuredContent"] == expected


def test_error_list_matches_output_schema(project):
    flow = (
        "triggers: [{name: A}]\nsteps: {e: {on_error: continue, value: '{{ now | int }}'}}\n"
        "output: {e: '{{ errors.e }}'}"
    )
    output = project.write({"flows/a.yaml": flow}).call("a")["structuredContent"]
    assert [entry["code"] for entry in output["e"]] == ["EXECUTION_ERROR"]
    jsonschema.validate(output, project.build_bundle().tools["a"].outputSchema)


def test_var_that_a_called_flow_returns_is_withheld_from_a_failure(project):
    callee = "triggers: [{name: B, as: internal}]\noutput: {host: '{{ vars.internal }}'}"
    caller = "triggers: [{name: A}]\nsteps: {b: {flow: b}, stop: {fail: No}}"
    project.write({"flowops.yaml": "vars: {internal: db.corp}", "flows/a.yaml": caller, "flows/b.yaml": callee})
    (entry,) = project.call("a").report["partialResults"]
    assert (entry["step"], "output" in entry) == ("b", False)


def test_returns_keep_their_order_and_kinds(project):
    flow = """
        triggers: [{name: A, parameters: {more: boolean}}, {name: B}]
        returns:
          - first
          - {text: only B, only: [B]}
          - {text: more, when: input.more}
          - {file: t.md}
          - {image: dot.png}
          - {audio: {data: "{{ 'wav' | b64encode }}", mime_type: audio/wav}}
          - {resource: {uri: "note://{{ trigger }}", mime_type: text/plain, text: note}}
        """
    project.write({"flows/a.yaml": flow, "flows/t.md": "from {{ trigger }}", "flows/dot.png": b"\x89PNG\r\n"})
    assert project.call("a", {"more": True})["content"] == [
        {"type": "text", "text": "first"},
        {"type": "text", "text": "more"},
        {"type": "text", "text": "from A"},
        {"type": "image", "data": base64.b64encode(b"\x89PNG\r\n").decode(), "mimeType": "image/png"},
        {"type": "audio", "data": "d2F2", "mimeType": "audio/wav"},
        {"type": "resource", "resource": {"uri": "note://A", "mimeType": "text/plain", "text": "note"}},
    ]
    assert project.call("b").texts == ["first", "only B", "from B"]


def test_media_type_is_derived_from_file_extension(project):
    flow = "triggers: [{name: A}]\nreturns: [{audio: a.wav}, {audio: a.mp3}, {image: a.webp}, {image: a.JPG}]"
    project.write({"flows/a.yaml": flow} | {f"flows/a.{ending}": b"x" for ending in ("wav", "mp3", "webp", "JPG")})
    types = [block["mimeType"] for block in project.call("a")["content"]]
    assert types == ["audio/x-wav", "audio/mpeg", "image/webp", "image/jpeg"]


def test_sum_equals_sequential_addition(project):
    flow = "triggers: [{name: A}]\nreturns: ['{{ [19.99, 5.01, 0.1, 0.2] | sum }} {{ 19.99 + 5.01 + 0.1 + 0.2 }}']"
    assert project.write({"flows/a.yaml": flow}).call("a").texts == ["25.3 25.3"]


def test_output_alone_is_also_sent_as_json_text(project):
    result = project.write({"flows/a.yaml": "triggers: [{name: A}]\noutput: {n: '{{ 1 + 1 }}', é: [true]}"}).call("a")
    assert json.loads(result.texts[0]) == result["structuredContent"] == {"n": 2, "é": [True]}


def test_for_each_with_when_maps_and_filters_and_on_error_lists_the_rest(project):
    flow = """
        triggers: [{name: A, parameters: {all: {type: array, items: string}}}]
        steps:
          numbers: {for_each: input.all, when: item != '', value: "{{ (item | int) * 10 + index }}", on_error: continue}
        output: {numbers: "{{ steps.numbers }}", failed: "{{ errors.numbers | map(attribute='item') }}"}
        """
    output = project.write({"flows/a.yaml": flow}).call("a", {"all": ["1", "", "x", "4"]})["structuredContent"]
    assert output == {"numbers": [10, 43], "failed": ["x"]}


def test_called_flow_returns_text_and_data(project):
    callee = """
        triggers: [{name: Double, as: internal, parameters: {n: integer}}, {name: Other, parameters: {n: integer}}]
        returns: ["{{ trigger }}", "of {{ input.n }}"]
        output: {n: "{{ input.n * 2 }}"}
        """
    caller = """
        triggers: [{name: A}]
        steps:
          each: {for_each: "[1, 2]", flow: {id: lib/callee, trigger: Double, args: {n: "{{ item }}"}}}
        output: {all: "{{ steps.each }}"}
        """
    result = project.write({"flows/lib/callee.yaml": callee, "flows/a.yaml": caller}).call("a")
    assert result["structuredContent"]["all"] == [{"text": f"Double\n\nof {n}", "data": {"n": n * 2}} for n in (1, 2)]


def test_failure_stops_the_run_and_shows_only_what_the_caller_may_see(project):
    flow = """
        triggers: [{name: A, parameters: {who: string}}]
        steps:
          own: {template: "Hello {{ input.who }}"}
          setting: {value: "{{ vars.internal }}"}
          derived: {template: "{{ steps.setting }}!"}
          offered: {template: "{{ steps.setting | length }}", share: true}
          stop: {fail: "No {{ input.who }}"}
          never: {value: 1}
        returns: ["{{ steps }}"]
        """
    result = project.write({"flowops.yaml": "vars: {internal: db.corp}", "flows/a.yaml": flow}).call(
        "a", {"who": "Ada"}
    )
    report = result.report
    assert result["content"][0]["text"] == report["message"] == "`stop` failed: No Ada"
    assert (report["code"], report["failedAt"]) == ("EXECUTION_ERROR", {"step": "stop", "error": "No Ada"})
    visible_steps = [(entry["step"], entry.get("output")) for entry in report["partialResults"]]
    assert visible_steps == [("own", "Hello Ada"), ("setting", None), ("derived", None), ("offered", "7")]
    assert set(report["partialResults"][0]) == {"step", "startedAt", "durationMs", "output"}


@pytest.mark.parametrize(
    ("limits", "step", "code", "name"),
    [
        ("for_each_items: 2", "{for_each: '[1, 2, 3]', value: 1}", "LIMIT", "for_each_items"),
        ("result_bytes: 100", "{template: \"{{ 'a' * 101 }}\"}", "LIMIT", "result_bytes"),
        ("result_bytes: 100", "{for_each: '[1, 2, 3]', template: \"{{ 'a' * 40 }}\"}", "LIMIT", "result_bytes"),
        ("steps: 9", "{value: 1, repeat: {until: 'result == 2', max: 3}}", "LIMIT", "repeat.max"),
        ("run_timeout: 50ms", "{value: 1, repeat: {until: 'result == 2', wait: 40ms}}", "TIMEOUT", "run_timeout"),
        (
            "run_timeout: 1ms",
            "{for_each: 'range(10000)', value: '{{ range(50) | sum }}', on_error: continue}",
            "TIMEOUT",
            "run_timeout",
        ),
    ],
)  # fmt: skip
def test_run_over_limit_fails_with_limit_name(project, limits, step, code, name):
    flow = f"triggers: [{{name: A}}]\nsteps: {{s: {step}}}\nreturns: [\"{{{{ steps.s | default('') }}}}\"]"
    report = project.write({"flowops.yaml": f"limits: {{{limits}}}", "flows/a.yaml": flow}).call("a").report
    assert report["code"] == code
    assert name in report["message"]


ASKING = {
    "flows/a.yaml": """
        triggers: [{name: A}]
        steps:
          before: {value: "{{ run.id }}"}
          inner: {flow: form, on_error: continue}
          sure: {ask: "Send {{ steps.inner.text | default('') }}?"}
        returns: ["{{ steps.inner.text | default('') }} {{ steps.before == run.id }}"]
        """,
    "flows/form.yaml": """
        triggers: [{name: Form, as: internal}]
        steps:
          unit: {value: boxes}
          first: {ask: Ready}
          how_many: {ask: {message: "How many?", parameters: {count: {type: integer, maximum: 9}}}}
        returns: ["{{ steps.how_many.count }} {{ steps.unit }}"]
        """,
}


@pytest.mark.anyio
async def test_paused_run_resumes_in_another_process_without_repeating_steps(project):
    project.write(ASKING)
    started, questions, resume = [], [], None
    caller = CallOptions(pauses=True, on_step=lambda record: record.status == "done" and started.append(record.path))
    while True:
        async with project.open_engine() as manager:
            outcome = await manager.call(manager.bundle.tools["a"].key, {}, caller, resume)
        if not outcome.paused:
            break
        questions.append(outcome.paused.question.message)
        resume = ResumeRequest(json.loads(json.dumps(outcome.paused.state)), Answer(True, {"count": 3}))
    assert questions == ["Ready", "How many?", "Send 3 boxes?"]
    assert CallResult(outcome.result).texts == ["3 boxes true"]
    assert started == ["before", "inner.unit", "inner.first", "inner.how_many", "inner", "sure"]


@pytest.mark.anyio
async def test_paused_run_fails_if_callee_changed(project):
    async with project.write(ASKING).open_engine() as manager:
        paused = (await manager.call(manager.bundle.tools["a"].key, {}, CallOptions(pauses=True))).paused
    async with project.write(
        {"flows/form.yaml": ASKING["flows/form.yaml"].replace("boxes", "tonnes")}
    ).open_engine() as manager:
        resume = ResumeRequest(paused.state, Answer(True, {"count": 3}))
        outcome = await manager.call(manager.bundle.tools["a"].key, {}, CallOptions(pauses=True), resume)
    assert "changed" in CallResult(outcome.result).report["message"]


@pytest.mark.parametrize(
    ("answer", "code"),
    [(None, "DECLINED"), (Answer(False), "DECLINED"), (Answer(True, {"count": 10}), "INVALID_ARGUMENTS")],
)
def test_unaccepted_question_ends_run_despite_on_error(project, answer, code):
    async def ask(question):
        return answer

    report = project.write(ASKING).call("a", {}, CallOptions(ask=ask if answer else None)).report
    assert (report["code"], report["failedAt"]["step"]) == (
        code,
        "inner.first" if code == "DECLINED" else "inner.how_many",
    )


def test_waiting_for_user_has_separate_timeout(project):
    async def wait_forever(question):
        await asyncio.Event().wait()

    flow = "triggers: [{name: A}]\nsteps: {sure: {ask: Sure, timeout: 1500ms}}\nreturns: [done]"
    project.write({"flowops.yaml": "limits: {run_timeout: 1s}", "flows/a.yaml": flow})
    report = project.call("a", {}, CallOptions(ask=wait_forever)).report
    assert (report["code"], report["failedAt"]["error"]) == ("TIMEOUT", "the user did not answer within 1.5s")


@pytest.mark.parametrize(
    ("default", "text", "value"),
    [("a", "020", "020"), (1, "20", 20), (1.5, "2", 2), (False, "True", True), ([], '["a"]', ["a"]), (1, None, 1)],
)
def test_environment_var_is_coerced_to_type_of_default(project, monkeypatch, default, text, value):
    if text is not None:
        monkeypatch.setenv("FLOWOPS_TEST_VAR", text)
    settings = json.dumps({"vars": {"v": {"env": "FLOWOPS_TEST_VAR", "default": default}}})
    project.write({"flowops.yaml": settings, "flows/a.yaml": "triggers: [{name: A}]\noutput: {v: '{{ vars.v }}'}"})
    assert json.dumps(project.call("a")["structuredContent"]["v"]) == json.dumps(value)


def test_var_of_the_wrong_type_fails_the_step_that_reads_it(project, monkeypatch):
    monkeypatch.setenv("FLOWOPS_TEST_VAR", "many")
    project.write({"flowops.yaml": "vars: {v: {env: FLOWOPS_TEST_VAR, default: 1}}"})
    project.write({"flows/a.yaml": "triggers: [{name: A}]\nreturns: ['{{ vars.v | default(0) }}']"})
    assert "$FLOWOPS_TEST_VAR" in project.call("a").report["message"]


def test_on_error_covers_a_loops_items_and_not_its_list(project):
    flow = """
    triggers: [{name: Go, parameters: {text: string}}]
    steps:
      each: {for_each: input.text | from_json, on_error: continue, value: "{{ item }}"}
    output: {failed: "{{ errors.each }}"}
    """
    result = project.write({"flows/go.yaml": flow}).call("go", {"text": "not JSON"})
    assert result.report["failedAt"]["step"] == "each"
