"""Importing a thousand flows from each format, against linting the flows that result."""

import json
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import yaml

from benchmarks.exports import make_flowyprompt_export, make_manifest_export
from benchmarks.harness import FLOWOPS, BenchmarkResult, time_command, time_interleaved

FLOWS = 1000
RESOURCES = FLOWS // 5  # of five operations each


def _make_schema(n: int) -> dict:
    fields = {f"field_{n}_{k}": {"type": "string", "description": f"Field {k} of resource {n}."} for k in range(8)}
    return {
        "type": "object",
        "required": ["id", "name"],
        "properties": {
            "id": {"type": "integer", "readOnly": True},
            "name": {"type": "string", "maxLength": 80 + n},
            "state": {"type": "string", "enum": ["open", "closed", f"state_{n}"]},
            "owner": {"$ref": "#/components/schemas/Owner"},
            **fields,
        },
    }


def _make_paths(n: int) -> dict:
    one = {"$ref": f"#/components/schemas/Resource{n}"}

    def make_operation(verb: str, response_schema: dict, **more: object) -> dict:
        responses = {"200": {"description": "Done.", "content": {"application/json": {"schema": response_schema}}}}
        return {"operationId": f"{verb}Resource{n}", "summary": f"{verb} resource {n}", "responses": responses, **more}

    body = {"required": True, "content": {"application/json": {"schema": one}}}
    filters = [{"name": f"{name}_{n}", "in": "query", "schema": {"type": "string"}} for name in ("q", "sort", "page")]
    return {
        f"/resources{n}": {
            "get": make_operation("list", {"type": "array", "items": one}, parameters=filters),
            "post": make_operation("create", one, requestBody=body),
        },
        f"/resources{n}/{{id}}": {
            "parameters": [{"name": "id", "in": "path", "required": True, "schema": {"type": "integer"}}],
            "get": make_operation("get", one),
            "put": make_operation("replace", one, requestBody=body),
            "delete": make_operation("delete", one),
        },
    }


def make_description() -> dict:
    owner = {"properties": {"login": {"type": "string"}, "manager": {"$ref": "#/components/schemas/Owner"}}}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Generated", "version": "1"},
        "servers": [{"url": "https://api.example.com"}],
        "security": [{"token": []}],
        "paths": {path: item for n in range(RESOURCES) for path, item in _make_paths(n).items()},
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "schemas": {"Owner": owner, **{f"Resource{n}": _make_schema(n) for n in range(RESOURCES)}},
        },
    }


def measure() -> Iterator[BenchmarkResult]:
    inputs = [
        ("OpenAPI operations, JSON", "openapi", "api.json", json.dumps(make_description())),
        ("OpenAPI operations, YAML", "openapi", "api.yaml", _as_yaml(make_description())),
        ("FlowyPrompt flows", "flowyprompt", "export.json", json.dumps(make_flowyprompt_export(FLOWS))),
        ("Manifest flows", "manifest", "flows.json", json.dumps(make_manifest_export(FLOWS))),
    ]
    for label, importer, name, text in inputs:
        with tempfile.TemporaryDirectory() as directory:
            (source := Path(directory, name)).write_text(text)
            yield BenchmarkResult(f"import 1,000 {label}", *_import_and_lint(importer, source), "linting them", goal=3)


def _import_and_lint(importer: str, source: Path) -> list[float]:
    project = source.with_name("project")
    flowops = [*FLOWOPS, "-C", project]

    def time_import() -> float:
        shutil.rmtree(project, ignore_errors=True)
        return time_command([*flowops, "import", importer, source], "Imported 1,000 flows:")

    return time_interleaved(time_import, lambda: time_command([*flowops, "lint"], "No findings in 1,000 flows"))


def _as_yaml(value: dict) -> str:
    """Serialize through JSON, so that repeated values are written out and not aliased."""
    return yaml.dump(json.loads(json.dumps(value)), Dumper=yaml.CSafeDumper, sort_keys=False)
