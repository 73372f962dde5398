"""The model of an `http` step."""

import re
from collections.abc import Iterator
from functools import cache, cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, PlainValidator, TypeAdapter, WithJsonSchema, model_validator

from flowops._utils.json import Json, JsonObject
from flowops.model.base import Model, doc
from flowops.schema.validation import JsonSchema, compile_schema
from flowops.steps.kinds.http.connection import Headers
from flowops.steps.kinds.http.request import ResponseFormat, describe_violations
from flowops.steps.template_references import list_secret_names, uses_secrets
lazy from flowops.schema.validation import SchemaValidator

NO_CONTENT = (204, 205)
_STATUSES = "[2-5]xx"


def _validate_status(value: Json) -> Json:
    if not (200 <= value <= 599 if type(value) is int else isinstance(value, str) and re.fullmatch(_STATUSES, value)):
        raise ValueError(f"`{value}` is not a status such as 404, or a class such as 4xx")
    return value


@cache
def _get_adapter(value_type: type) -> TypeAdapter[Any]:
    inner: Any = Annotated[Any, PlainValidator(_validate_strings)]
    return TypeAdapter(list[inner] if value_type is list else dict[str, inner] if value_type is dict else str)


def _validate_strings(value: Json) -> Json:
    """Validate a string, or arrays and objects of strings. Unlike a union, this gives one error per mistake."""
    return _get_adapter(value.__class__).validate_python(value, strict=True)


def _validate_pairs(value: Json) -> Json:
    if isinstance(value, dict) or (isinstance(value, str) and value.lstrip().startswith("{{")):
        return _validate_strings(value)
    raise ValueError("this must be an object, or one `{{ }}` that gives an object")


def _validate_charset(name: str) -> str:
    try:
        b"a".decode(name, "ignore")
    except LookupError, ValueError:
        raise ValueError(f"`{name}` is not a known charset, such as utf-8, windows-1252 or shift_jis") from None
    return name


Charset = Annotated[str, AfterValidator(_validate_charset)]
Method = Annotated[
    Literal["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"],
    BeforeValidator(lambda value: value.upper() if isinstance(value, str) else value),
]
Status = Annotated[
    Any,
    PlainValidator(_validate_status),
    WithJsonSchema({"type": ["integer", "string"], "minimum": 200, "maximum": 599, "pattern": f"^{_STATUSES}$"}),
]
Pairs = Annotated[Any, PlainValidator(_validate_pairs), WithJsonSchema({"type": ["object", "string"]})]


class HttpSpec(Model):
    """An HTTP request."""

    url: str | None = doc("The URL. Values in it are percent-encoded.", None)
    api: str | None = doc("An entry of `apis` in the settings: a base URL and its credentials.", None)
    path: str | None = doc("Added to the URL of `api`.", None)
    method: Method | None = doc("Default: GET, or POST if there is a body.", None)
    query: Pairs = doc("Query values. An array repeats its key, and an object adds `[key]` to it.", dict)
    headers: Headers = doc("Request headers.", dict)
    json_: Any = doc("A body, sent as JSON.", None, alias="json")
    form: Pairs = doc("A body, sent as a URL-encoded form.", None)
    body: str | None = doc("A body, sent as text.", None)
    response: ResponseFormat | None = doc("How to read the body; `bytes` gives base64. Default: by content type.", None)
    charset: Charset | None = doc("The response's charset. Default: the declared one, or UTF-8.", None)
    accept_status: list[Status] = doc("The statuses that count as success.", lambda: ["2xx"], min_length=1)
    hosts: list[str] = doc("The hosts that a value or a redirect may name.", list)
    schema_: JsonSchema | None = doc("The JSON Schema of a 2xx response's body.", None, alias="schema")
    enforce_schema: bool = doc("If false, `schema` informs the linter but never fails the step.", True)

    @model_validator(mode="after")
    def _check_exclusive_keys(self) -> Self:
        if self.url is None and self.api is None:
            raise ValueError("this needs `url`, or `api` and `path`")
        if self.url is not None and self.path is not None:
            raise ValueError("`url` and `path` cannot be used together")
        if len(bodies := list(self._iter_body_keys())) > 1:
            raise ValueError(f"`{bodies[0]}` and `{bodies[1]}` cannot be used together")
        if self.response == "bytes" and self.charset is not None:
            raise ValueError("`response: bytes` and `charset` cannot be used together")
        return self

    def _iter_body_keys(self) -> Iterator[str]:
        if "json_" in self.model_fields_set:  # null is a body too
            yield "json"
        yield from (key for key in ("form", "body") if getattr(self, key) is not None)

    @cached_property
    def body_key(self) -> str | None:
        return next(self._iter_body_keys(), None)

    @cached_property
    def verb(self) -> str:
        return self.method or ("POST" if self.body_key else "GET")

    @cached_property
    def accepted(self) -> frozenset[int]:
        classes = [int(entry[0]) * 100 for entry in self.accept_status if isinstance(entry, str)]
        statuses = [entry for entry in self.accept_status if isinstance(entry, int)]
        return frozenset(statuses).union(*(range(first, first + 100) for first in classes))

    @cached_property
    def url_is_secret(self) -> bool:
        """Whether `url` reads a secret, as a webhook's does, so that messages must not name its host."""
        return uses_secrets(self.url)

    @cached_property
    def secret_names(self) -> list[str]:
        return list_secret_names([self.url, self.path, self.query, self.headers, self.json_, self.form, self.body])

    @cached_property
    def secret_query_keys(self) -> list[str]:
        """The query keys that replace those of a next-page link, where the secret is masked."""
        return [key for key in self.query if uses_secrets(self.query[key])] if isinstance(self.query, dict) else []

    @cached_property
    def validator(self) -> SchemaValidator:
        return compile_schema(self.schema_)

    @property
    def is_schema_enforced(self) -> bool:
        return self.schema_ is not None and self.enforce_schema

    def has_content(self, status: int) -> bool:
        return self.verb != "HEAD" and status not in NO_CONTENT

    def describe_violations(self, response: JsonObject) -> str | None:
        is_checked = self.is_schema_enforced and response["status"] < 300 and self.has_content(response["status"])
        return describe_violations(self.validator, response["body"]) if is_checked else None
