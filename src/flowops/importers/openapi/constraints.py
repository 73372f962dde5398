"""Converts the validation keywords of a schema to those of a parameter."""

from functools import lru_cache

from flowops._utils.json import Json, JsonObject
from flowops.importers.openapi.flattening import FlatSchema
from flowops.schema.validation import compile_schema

_FORMATS = ("date", "date-time", "time", "duration", "email", "hostname", "ipv4", "ipv6", "uri", "uuid")
_NUMBER = ("minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum", "multipleOf")
_KEYWORDS_BY_TYPE = {
    "string": ("minLength", "maxLength", "pattern", "format"),
    "integer": _NUMBER,
    "number": _NUMBER,
    "array": ("minItems", "maxItems", "uniqueItems"),
}
_MIN_SIZES = ("minLength", "minItems")
_UNSUPPORTED = ["not", "if", "contains", "prefixItems", "minProperties", "maxProperties", "propertyNames"]
_UNSUPPORTED += ["dependentRequired", "dependentSchemas"]
_RANGES = [("minLength", "maxLength"), ("minItems", "maxItems")]
_RANGES += [(low, high) for low in _NUMBER[:2] for high in _NUMBER[2:4]]
_MAX_INT = 2**53 - 1
_INT32_LIMITS = (2**31 - 1, 2**31)


def convert_constraints(flat: FlatSchema) -> tuple[JsonObject, list[str]]:
    """Return the supported constraints, and the names of those that only the API will check."""
    keywords = dict(flat.keywords)
    for key, exclusive in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        if keywords.get(exclusive) is True:  # a flag in OpenAPI 3.0
            keywords[exclusive] = keywords.pop(key, None)
    keys = dict.fromkeys(*_KEYWORDS_BY_TYPE.get(name, ()) for name in flat.types or _KEYWORDS_BY_TYPE)
    declared = {key: keywords[key] for key in keys if key in keywords and _is_meaningful(key, keywords[key])}
    kept = {key: value for key, value in declared.items() if _is_usable(key, value)}
    for low, high in _RANGES:
        if low in kept and high in kept and kept[low] > kept[high]:
            del kept[low], kept[high]
    unsupported = [key for key in _UNSUPPORTED if keywords.get(key)]
    return kept, [*(key for key in declared if key not in kept), *unsupported]


def _is_meaningful(key: str, value: Json) -> bool:
    """Return False for generator noise: machine integer limits as bounds, and widths as formats."""
    if key == "format":
        return value in _FORMATS
    if type(value) in (int, float):
        return abs(value) < _MAX_INT and abs(value) not in _INT32_LIMITS and not (value == 0 and key in _MIN_SIZES)
    return value is not None and value is not False


def _is_usable(key: str, value: Json) -> bool:
    match key:
        case "format":
            return True
        case "pattern":
            return isinstance(value, str) and _is_pattern(value)
        case "uniqueItems":
            return value is True
        case "multipleOf":  # with a fraction, validators disagree on rounding
            return type(value) is int and value > 0
    return type(value) in (int, float) if key in _NUMBER else type(value) is int and value >= 0


@lru_cache(maxsize=4096)
def _is_pattern(pattern: str) -> bool:
    """Return whether `pattern` is usable. A JavaScript `/^.../` literal would match nothing."""
    try:
        compile_schema({"pattern": pattern})
    except ValueError:
        return False
    return not pattern.startswith("/^")
