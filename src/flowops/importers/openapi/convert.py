"""Selects operations from OpenAPI descriptions and converts each to a flow."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from flowops._utils.progress import track
from flowops._utils.suggestions import make_unknown_name_error
from flowops.errors import FlowopsError
from flowops.importers.client_compat import get_tool_name_limit
from flowops.importers.draft import ImportDraft, build_fail_step, drop_empty, dump_parameters
from flowops.importers.names import NameAllocator, to_identifier
from flowops.importers.openapi.connections import ConnectionBuilder
from flowops.importers.openapi.document import OpenApiSpec, Operation, get_text
from flowops.importers.openapi.flattening import SchemaFlattener
from flowops.importers.openapi.parameters import ParameterBuilder
from flowops.importers.openapi.request import RequestBuilder
from flowops.importers.openapi.response import STEP, convert_response

_MAX_TITLE_LENGTH = 200
_GENERIC_WORDS = re.compile(r"\b(the|an?|for|of|rest(ful)?|web|http|(open)?apis?|spec\w*|doc\w*|reference|v?[\d.]+)\b")


@dataclass(frozen=True)
class OpenApiOptions:
    """The options of `flowops import openapi`."""

    tags: Sequence[str] = ()
    operations: Sequence[str] = ()
    name: str | None = None
    url: str | None = None
    share_errors: bool = False

    def includes(self, operation: Operation) -> bool:
        is_named = operation.id in self.operations or any(tag in self.tags for tag in operation.tags)
        return is_named or not (self.tags or self.operations)


def import_openapi(paths: Sequence[Path], draft: ImportDraft, options: OpenApiOptions) -> None:
    if len(paths) > 1 and (options.name or options.url):
        raise FlowopsError("--name and --url are for one description at a time")
    specs = {spec: list(spec.iter_operations()) for spec in map(OpenApiSpec, paths)}
    all_operations = [*operations for operations in specs.values()]
    _check_choice("tag", options.tags, [*operation.tags for operation in all_operations])
    _check_choice("operation id", options.operations, [operation.id for operation in all_operations if operation.id])
    names = NameAllocator()
    for spec, operations in specs.items():
        for path, error in spec.unread_paths:
            draft.warn(f"{spec.path}: {path}", f"its operations are left out: {error}")
        if not operations:
            reason = f": {spec.unread_paths[0][1]}" if spec.unread_paths else ""
            raise FlowopsError(f"{spec.path} has no operations{reason}")
        if spec.root.get("webhooks"):
            draft.warn(str(spec.path), "its webhooks are left out: the API sends those, so they are not tools")
        _convert_api(spec, operations, names.allocate(_derive_api_name(spec, options)), options, draft)


def _check_choice(noun: str, selected: Sequence[str], known: list[str]) -> None:
    for name in (name for name in selected if name not in known):
        raise make_unknown_name_error(noun, name, dict.fromkeys(known))


def _derive_api_name(spec: OpenApiSpec, options: OpenApiOptions) -> str:
    title = _GENERIC_WORDS.sub(" ", get_text(spec.root.get("info", {}), "title").lower())
    return to_identifier(options.name or "_".join(to_identifier(title, "api").split("_")[:3]), "api")


def _derive_name(operation: Operation) -> str:
    """Derive an operation's name, without the path and method that FastAPI appends to each id."""
    generated = re.sub(r"\W", "_", operation.path) + f"_{operation.method.lower()}"
    name = operation.id.removesuffix(generated) or f"{operation.method} {operation.path.replace('{', 'by ')}"
    return to_identifier(name, "call", _MAX_TITLE_LENGTH)


def _describe_tool(operation: Operation) -> str:
    summary = get_text(operation.spec, "summary") or get_text(operation.path_item, "summary")
    text = get_text(operation.spec, "description") or get_text(operation.path_item, "description")
    deprecation = "Deprecated." if operation.spec.get("deprecated") is True else ""
    parts = filter(None, [deprecation, "" if text.startswith(summary) else summary, text])
    return "\n\n".join(parts) or f"{operation.method} {operation.path}"


def _convert_api(
    spec: OpenApiSpec, operations: list[Operation], name: str, options: OpenApiOptions, draft: ImportDraft
) -> None:
    flattener, connections = SchemaFlattener(spec), ConnectionBuilder(spec, operations, name, options.url, draft)

    def add_flow(operation: Operation, tool: str) -> None:
        flow = draft.add_flow(tool, operation.location, name)
        api, auth_error = connections.resolve_api(operation)
        inputs = ParameterBuilder(flattener, flow)
        response = convert_response(operation, spec, flattener, flow)
        builder = RequestBuilder(operation, spec, inputs)
        request = builder.build_keys(draft.apis[api], response.headers, connections.declare_secret)
        http = drop_empty(api=api, method=None if operation.method in ("GET", "TRACE") else operation.method) | request
        blockers = [*filter(None, [auth_error]), *inputs.blockers, *response.blockers]
        if operation.method == "TRACE":
            blockers.append("the method TRACE has no translation")
        for blocker in blockers:
            flow.warn(blocker, is_blocking=True)
        if operation.spec.get("callbacks"):
            flow.warn("its callbacks are left out: the API sends those")
        steps = {"not_imported": build_fail_step("; ".join(blockers))} if blockers else {}
        steps[STEP] = drop_empty(share=options.share_errors or None) | {"http": http | response.keys}
        trigger = drop_empty(
            name=_derive_name(operation).replace("_", " ").capitalize(),
            tool=tool,
            active=False if blockers else None,
            description=_describe_tool(operation),
            parameters=dump_parameters(inputs.parameters),
        )
        flow.body = {"triggers": [trigger], "steps": steps, "returns": [response.returns]}

    # Unselected operations are named too, so that file names are stable across imports.
    limit = get_tool_name_limit(draft.settings)
    names = NameAllocator(limit)
    for operation in track(operations, "Converting operations"):
        tool = names.allocate(to_identifier(_derive_name(operation), "call", limit))
        if options.includes(operation):
            add_flow(operation, tool)
    if not connections.has_schemes:
        message = "it names no security scheme; if the API needs one, add `headers` to its entry of `apis`"
        draft.warn(str(spec.path), message)
