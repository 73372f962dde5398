"""Resolves `$ref` and `allOf`, for every module that reads a schema."""

from collections.abc import Callable
from urllib.parse import unquote

from flowops._utils.json import Json, JsonObject


def resolve_pointer(document: Json, pointer: str) -> Json:
    """Return the value at a URL-encoded JSON pointer. Raises LookupError if there is none."""
    for token in pointer.split("/")[1:]:
        key = unquote(token).replace("~1", "/").replace("~0", "~")
        try:
            document = document[int(key) if isinstance(document, list) and key.isdecimal() else key]
        except TypeError, ValueError:
            raise LookupError(key) from None
    return document


def resolve_local(root: Json, reference: Json) -> Json:
    """Return the target of a `$ref` inside `root`, or None."""
    try:
        return resolve_pointer(root, reference) if reference == "#" or str(reference).startswith("#/") else None
    except LookupError:
        return None


def get_array(schema: JsonObject, keyword: str) -> list[Json]:
    """Return the value of `keyword`, or an empty list if it is missing or not an array."""
    return value if isinstance(value := schema.get(keyword), list) else []


def list_conjuncts(schema: JsonObject, resolve: Callable[[Json], Json], *, target_first: bool = True) -> list[Json]:
    """Return the schemas that also apply wherever `schema` does: its `$ref` target and its `allOf` members."""
    target = [resolve(schema["$ref"])] if "$ref" in schema else []
    return target + get_array(schema, "allOf") if target_first else get_array(schema, "allOf") + target
