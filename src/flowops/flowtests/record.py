"""Saving a real run as a flow test, with secrets redacted."""

import asyncio
import json
from collections import defaultdict
from collections.abc import Callable
from itertools import count
from pathlib import Path

from flowops._utils.json import Json, JsonObject, format_time
from flowops.analysis.loader import load_model
from flowops.bundle.lockfile import Tool
from flowops.engine.call_types import CallOutcome
from flowops.engine.environment import Environment
from flowops.errors import FlowopsError
from flowops.flowtests.expectations import CaseFailure, extract_texts, strip_warning
from flowops.flowtests.mocks import RUN_ID, MockRuntime
from flowops.flowtests.recorder import RunRecorder
from flowops.flowtests.runner import FlowTestRunner
from flowops.lint.reports import as_text
from flowops.model.flow_test import FlowTest, FlowTests
from flowops.source.atomic import write_in_project
from flowops.source.tree import DiskTree, UnreadableError
from flowops.source.yaml import editor
from flowops.source.yaml.document import SourceDocument

# The only response headers that the engine reads itself, and those that are credentials.
_ENGINE_HEADERS = ("retry-after",)
_PRIVATE_HEADERS = ("set-cookie", "authorization")


class _ReplayRuntime(MockRuntime):
    """Repeats a recorded run. It matches responses by request, since concurrent ones arrive in any order."""

    def __init__(self, recorder: RunRecorder, redact: Callable[[Json], Json]) -> None:
        super().__init__({}, recorder.get_time())
        self._run_id, self._redact = recorder.generate_run_id(), redact
        self._used: defaultdict[str, list[Json]] = defaultdict(list)
        self._unused = {
            path: [(redact(exchange.request), exchange.mock) for exchange in exchanges]
            for path, exchanges in recorder.exchanges.items()
        }

    def generate_run_id(self) -> str:
        return self._run_id

    def get_sorted_mocks(self) -> dict[str, list[Json]]:
        return {path: self._used[path] + [mock for _, mock in unused] for path, unused in self._unused.items()}

    def _find_mock(self, path: str, request: JsonObject) -> Json:
        if not (unused := self._unused.get(path)):
            return super()._find_mock(path, request)
        request = self._redact(request)
        match_index = next((index for index, (recorded, _) in enumerate(unused) if recorded == request), 0)
        self._used[path].append(unused.pop(match_index)[1])
        return self._used[path][-1]


def read_tests(environment: Environment, file: Path) -> tuple[bytes, list[FlowTest]]:
    """Read the test file, or raise `FlowopsError` if it cannot be extended. Call it before the run, which may write."""
    path, limits = file.relative_to(environment.root).as_posix(), environment.settings.limits
    try:
        content = DiskTree(environment.root).read(path, limits.file_bytes) or b""
    except UnreadableError as error:
        raise FlowopsError(f"no test can be added: {error}") from error
    if not content.strip():
        return content, []
    read = load_model(SourceDocument(path, content), FlowTests, limits)
    if read.model is None or read.findings:
        raise FlowopsError(f"no test can be added to {path} until it is fixed:\n{as_text(read.findings)}")
    return content, read.model.tests


def save_test(
    file: Path, recorder: RunRecorder, tool: Tool, arguments: JsonObject, outcome: CallOutcome
) -> tuple[str, list[CaseFailure]]:
    """Append the run to `file`; return the test's name, and its failures if it does not reproduce the run."""
    root, limits = recorder.environment.root, recorder.environment.settings.limits
    content, existing_tests = read_tests(recorder.environment, file)
    existing_names = {other.name for other in existing_tests}
    try:
        test, failures = asyncio.run(_TestBuilder(recorder, tool, arguments, outcome).build_minimal_test())
        name = next(name for n in count(1) if (name := f"recorded run {n} of {test['tool']}") not in existing_names)
        content = editor.append(content, ("tests",), test | {"name": name})
    except RecursionError:
        raise FlowopsError("the run was not saved, since a value in it nests too deeply (limits.yaml_depth)") from None
    # A file that exceeds a limit would make its existing tests unreadable too.
    if findings := load_model(SourceDocument(file.name, content), FlowTests, limits).findings:
        raise FlowopsError(f"the run was not saved, since {file} could then not be read: {findings[0].message}")
    write_in_project(root, file.relative_to(root).as_posix(), content, was_read=True)
    return name, failures


class _TestBuilder:
    def __init__(self, recorder: RunRecorder, tool: Tool, arguments: JsonObject, outcome: CallOutcome) -> None:
        environment = recorder.environment
        self._recorder, self._environment, self._key = recorder, environment, tool.key
        self._runner = FlowTestRunner(environment.bundle, environment.root)
        self._arguments, self._outcome, self._has_views = arguments, outcome, bool(tool.views)
        self._call = {
            "name": "recorded",
            "tool": environment.bundle.names[tool.key],
            "arguments": self._sanitize(arguments),
            "now": format_time(recorder.get_time()),
        }

    def _sanitize(self, value: Json) -> Json:
        text = json.dumps(self._environment.redactor.redact(value))
        return json.loads(text.replace(self._recorder.generate_run_id(), RUN_ID))

    async def build_minimal_test(self) -> tuple[JsonObject, list[CaseFailure]]:
        """Build the test, keeping only the vars and response headers that the result depends on."""
        settings, found = self._environment.settings, self._environment.vars.found
        changed = {name: value for name, value in found.items() if value != settings.vars[name].default}
        mocks, expect = await self._replay_run(changed)
        changed = self._sanitize(changed)
        headers = sorted({name for listed in mocks.values() for mock in listed for name in _get_headers(mock)})
        extras = [("vars", name) for name in changed] + [("headers", n) for n in headers if n not in _PRIVATE_HEADERS]

        def build_test(kept: list[tuple[str, str]]) -> JsonObject:
            names = {*_ENGINE_HEADERS, *(name for section, name in kept if section == "headers")}
            filtered = {path: [_filter_headers(mock, names) for mock in listed] for path, listed in mocks.items()}
            return self._call | {
                "vars": {name: changed[name] for section, name in kept if section == "vars"},
                "mocks": {path: listed[0] if len(listed) == 1 else listed for path, listed in filtered.items()},
                "expect": expect,
            }

        for extra in list(extras):
            candidate = [each for each in extras if each != extra]
            if not (await self._runner.run(self._key, FlowTest.model_validate(build_test(candidate)))).failures:
                extras = candidate
        test = build_test(extras)
        result = await self._runner.run(self._key, FlowTest.model_validate(test))
        writes = {path: entries for path, entries in result.requests.items() if path in self._recorder.writing_steps}
        calls = {path: [_drop_empty(request) for request in entries] for path, entries in writes.items()}
        test["expect"] = expect | ({"calls": calls} if calls else {})
        return _drop_empty(test), result.failures

    async def _replay_run(self, variables: JsonObject) -> tuple[dict[str, list[Json]], JsonObject]:
        """Return the sanitized mocks in the order of their use, and the expectation that follows from them."""
        redact_placeholders = self._runner.placeholders.get_environment({}).redactor.redact
        runtime = _ReplayRuntime(self._recorder, lambda request: self._sanitize(redact_placeholders(request)))
        exact_call = self._call | {"arguments": self._arguments, "vars": variables}
        exact = (await self._runner.run(self._key, FlowTest.model_validate(exact_call), runtime)).outcome
        mocks = {path: self._sanitize(listed) for path, listed in runtime.get_sorted_mocks().items()}
        expect = self._to_expectation(self._outcome)
        if exact is None or self._to_expectation(exact) != expect:
            return mocks, expect
        # The result may derive from a secret or the run id, as with `upper` or `run.idempotency_key`. Only a run
        # with sanitized inputs gives the value that the test will see.
        test = FlowTest.model_validate(self._call | {"vars": self._sanitize(variables), "mocks": mocks})
        sanitized = (await self._runner.run(self._key, test)).outcome
        if sanitized is None or sanitized.code != exact.code:
            return mocks, expect if exact.code else {}
        return mocks, self._to_expectation(sanitized)

    def _to_expectation(self, outcome: CallOutcome) -> JsonObject:
        expect = _build_expectation(outcome, has_views=self._has_views)
        return {key: self._sanitize(value) for key, value in expect.items()}


def _build_expectation(outcome: CallOutcome, *, has_views: bool) -> JsonObject:
    if outcome.code:
        step = json.loads(outcome.result["content"][1]["text"])["failedAt"]["step"]
        return {"error": outcome.code} | ({"contains": f"`{step}` failed"} if step else {})
    result = strip_warning(outcome)
    if has_views:
        return {"views": result["structuredContent"]["views"]}
    is_text = all(block["type"] == "text" for block in result["content"])
    expect = {"text": extract_texts(result)} if is_text else {"content": result["content"]}
    return expect | ({"output": result["structuredContent"]} if "structuredContent" in result else {})


def _get_headers(mock: Json) -> JsonObject:
    headers = mock.get("headers") if isinstance(mock, dict) else None
    return headers if isinstance(headers, dict) else {}


def _filter_headers(mock: Json, names: set[str]) -> Json:
    if not _get_headers(mock):
        return mock
    kept = {name: value for name, value in mock["headers"].items() if name in names}
    return {key: kept if key == "headers" else value for key, value in mock.items() if key != "headers" or kept}


def _drop_empty(entries: JsonObject) -> JsonObject:
    return {key: value for key, value in entries.items() if value not in (None, {})}
