"""Loads an OpenAPI description and resolves its `$ref`s, without network access."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from flowops._utils.json import Json, JsonObject, parse_json
from flowops.errors import FlowopsError
from flowops.importers.input_schema import MAYBE_OBJECT, MAYBE_STRING, STRING, InputSchema, as_array, as_object
from flowops.importers.reading import read_json_or_yaml
from flowops.schema.references import resolve_pointer

METHODS = ("get", "head", "post", "put", "patch", "delete", "options", "trace")

_NON_STRING = {"required", "nullable", "readOnly", "writeOnly", "deprecated", "explode", "allowReserved", "uniqueItems"}
_NON_STRING |= {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "additionalProperties"}
_NON_STRING |= {"minLength", "maxLength", "minItems", "maxItems"}

_OBJECT = {"type": "object"}
_CONTENT = MAYBE_OBJECT | {"additionalProperties": MAYBE_OBJECT}
_SERVER = as_object("url", url=STRING, variables=MAYBE_OBJECT | {"additionalProperties": _OBJECT})
_SERVERS = as_array(_SERVER, nullable=True)
_SECURITY = as_array(_OBJECT | {"additionalProperties": as_array(STRING, nullable=True)}, nullable=True)
_SHARED = {"servers": _SERVERS, "parameters": {"type": ["array", "null"]}}
_COMPONENTS = MAYBE_OBJECT | {"properties": {"securitySchemes": MAYBE_OBJECT}}
_ROOT_KEYS = {"info": _OBJECT, "servers": _SERVERS, "security": _SECURITY, "paths": _OBJECT, "components": _COMPONENTS}
_OPERATION_KEYS = {"operationId": {"type": ["string", "integer", "null"]}, "tags": {"type": ["array", "null"]}}
_OPERATION_KEYS |= {"responses": MAYBE_OBJECT, "security": _SECURITY}
_LOCATION = {"in": {"enum": ["path", "query", "header", "cookie"]}}
_FLOWS = MAYBE_OBJECT | {"properties": {"clientCredentials": as_object(tokenUrl=MAYBE_STRING)}}

_ROOT = InputSchema("an OpenAPI description", as_object("openapi", "paths", **_ROOT_KEYS))
_PATH_ITEM = InputSchema("a path item", as_object(**_SHARED))
_OPERATION = InputSchema("an operation", as_object(**_OPERATION_KEYS, **_SHARED))
PARAMETER = InputSchema("a parameter", as_object("name", "in", name=STRING, content=_CONTENT, **_LOCATION))
PAYLOAD = InputSchema("a request body or response", as_object(content=_CONTENT))
SCHEME = InputSchema("a security scheme", as_object("type", type=STRING, name=STRING, scheme=STRING, flows=_FLOWS))


class UnresolvedError(Exception):
    """A `$ref` has no readable target."""


class Operation(NamedTuple):
    """One HTTP method of one path in a description."""

    method: str
    path: str
    spec: JsonObject
    path_item: JsonObject
    location: str

    @property
    def id(self) -> str:
        return str(self.spec.get("operationId") or "")

    @property
    def tags(self) -> list[str]:
        return list(map(str, self.spec.get("tags") or ()))


def get_text(parent: JsonObject, key: str) -> str:
    """Return the string at `key`, which YAML may have parsed as a number."""
    value = parent.get(key)
    return str(value).replace("\r\n", "\n").strip() if isinstance(value, str | int | float) else ""


def coerce_scalars(parent: JsonObject) -> JsonObject:
    """Convert numbers and booleans that were written as strings, as in `maximum: "10"`."""
    coerced = dict(parent)
    for key in parent.keys() & _NON_STRING:
        value = parent[key]
        if isinstance(value, str):
            with suppress(ValueError):
                value = parse_json(value.lower())
        coerced[key] = int(value) if isinstance(value, float) and value.is_integer() else value
    return coerced


class OpenApiSpec:
    """An OpenAPI description and the local files that it references."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.root = read_json_or_yaml(path)
        if isinstance(self.root, dict) and "swagger" in self.root:
            raise FlowopsError(
                f"{path} is Swagger 2.0; convert it to OpenAPI 3 first, for example with swagger2openapi"
            )
        _ROOT.check(self.root, str(path))
        if not re.match(r"3\.[01]\b", version := str(self.root["openapi"])):
            raise FlowopsError(f"{path} is OpenAPI {version[:20]}; flowops reads 3.0 and 3.1")
        self.unread_paths: list[tuple[str, UnresolvedError]] = []
        self._directory = path.resolve().parent
        self._files = {"": self.root, path.name: self.root}
        self._targets: dict[str, Json] = {}

    def iter_operations(self) -> Iterator[Operation]:
        for path, raw_item in self.root["paths"].items():
            if path.startswith("x-") or raw_item is None:
                continue
            try:
                item = self.resolve(raw_item, _PATH_ITEM, f"{self.path}: {path}")
            except UnresolvedError as error:
                self.unread_paths.append((path, error))
                continue
            for method in (key for key in item if key in METHODS):
                location = f"{self.path}: {method.upper()} {path}"
                _OPERATION.check(item[method], location)
                yield Operation(method.upper(), path, item[method], item, location)

    def resolve(self, value: Json, schema: InputSchema, location: str) -> JsonObject:
        """Follow the `$ref`s of `value`, and validate the result against `schema`."""
        seen = set()
        overrides: JsonObject = {}
        while isinstance(value, dict) and isinstance(reference := value.get("$ref"), str):
            if reference in seen:
                raise UnresolvedError(f"`{reference}` refers to itself")
            seen.add(reference)
            if "description" in value:
                overrides.setdefault("description", value["description"])
            value = self.resolve_ref(reference)
        schema.check(value, location)
        return coerce_scalars(value) | overrides

    def resolve_ref(self, reference: str) -> Json:
        if reference not in self._targets:
            file, _, pointer = reference.partition("#")
            value = self._load_file(file, reference)
            if pointer[:1] not in ("", "/"):
                raise UnresolvedError(f"`{reference}` is an anchor, not a JSON pointer")
            try:
                self._targets[reference] = resolve_pointer(value, pointer)
            except LookupError:
                raise UnresolvedError(f"`{reference}` points to nothing") from None
        return self._targets[reference]

    def _load_file(self, name: str, reference: str) -> Json:
        """Load a referenced file. The description is untrusted: only JSON and YAML under its directory."""
        if name not in self._files:
            if ":" in name or "\0" in unquote(name):
                raise UnresolvedError(f"`{reference}` is a URL, and nothing is fetched")
            path = (self._directory / unquote(name)).resolve()
            is_inside = path.is_relative_to(self._directory)
            if not is_inside or any(part.startswith(".") for part in path.relative_to(self._directory).parts):
                raise UnresolvedError(f"`{reference}` is outside the description's directory, or hidden")
            if path.suffix not in (".json", ".yaml", ".yml") or not path.is_file():
                raise UnresolvedError(f"`{reference}` names no JSON or YAML file")
            relative_path = path.relative_to(self._directory).as_posix()
            if relative_path not in self._files:
                self._files[relative_path] = read_json_or_yaml(path)
                _rewrite_refs(self._files[relative_path], relative_path)
            self._files[name] = self._files[relative_path]
        return self._files[name]


def _rewrite_refs(value: Json, file: str) -> None:
    """Rewrite the `$ref`s of another file to be relative to the description's directory."""
    if isinstance(value, dict) and isinstance(reference := value.get("$ref"), str):
        if reference.startswith("#"):
            value["$ref"] = file + reference
        elif ":" not in reference.partition("#")[0]:
            value["$ref"] = file[: file.rfind("/") + 1] + reference
    for part in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        _rewrite_refs(part, file)
