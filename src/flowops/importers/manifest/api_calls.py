"""Convert an `ApiCall` node to an `http` step, replacing literal credentials with secrets."""

import json
import re
from urllib.parse import parse_qsl, unquote_plus

from flowops._utils.credentials import TOKEN_PATTERN, get_auth_scheme, is_credential_name
from flowops._utils.json import Json, JsonObject
from flowops.importers.client_compat import TRANSPORT_HEADERS, is_header_name
from flowops.importers.draft import drop_empty, find_secret_names
from flowops.importers.manifest.graph import UntranslatableError
from flowops.importers.manifest.references import UNRESOLVED, NodeReference, NodeScope
from flowops.importers.templating import ExprSource, build_template

_DEFAULT_TIMEOUT_MS = 30_000
_METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")
_ORIGIN = re.compile(r"(https?://)(?:([^/?#]*)@)?([^/?#]+)", re.IGNORECASE)
_QUERY_VALUE = re.compile(r"(?<=[?&])([^=&#]+)=([^&#]+)")
_NAMED_IN_TEXT = re.compile(r"""([\w-]+)(["']?\s*[:=]\s*["']|>)([^"'<>]+)""")


class ApiCallConverter:
    """Converts one node. During parsing, each reference is replaced by a marker that is absent from the input."""

    def __init__(self, scope: NodeScope) -> None:
        self._scope = scope
        self._references: list[NodeReference] = []
        source = json.dumps(scope.node.parameters).lower()
        self._prefix = "zref"
        while self._prefix in source:
            self._prefix += "z"
        self._marker = re.compile(rf"{self._prefix}(\d+)x")
        self._host = ""

    def build_step(self) -> JsonObject:
        parameters = self._scope.node.parameters
        method = (parameters.get("method") or "GET").upper()
        if method not in _METHODS:
            raise UntranslatableError(f"`{method}` is not an HTTP method")
        url = self._convert_url(self._insert_markers((parameters.get("url") or "").strip()))
        headers = self._convert_headers(parameters.get("headers") or [])
        body = self._convert_body(parameters.get("body") or "", method, headers)
        http = drop_empty(method=None if method == "GET" else method, url=url, headers=headers) | body
        http["accept_status"] = ["2xx", "3xx", "4xx", "5xx"]  # Manifest continues after any status
        timeout = max(round(parameters.get("timeout") or _DEFAULT_TIMEOUT_MS), 1)
        duration = f"{timeout}ms" if timeout % 1000 else f"{timeout // 1000}s"
        return drop_empty(timeout=None if timeout == _DEFAULT_TIMEOUT_MS else duration, http=http)

    def _add_marker(self, reference: NodeReference) -> str:
        self._references.append(reference)
        return f"{self._prefix}{len(self._references) - 1}x"

    def _insert_markers(self, text: str) -> str:
        tokens = self._scope.tokenize(text)
        return "".join(token if isinstance(token, str) else self._add_marker(token) for token in tokens)

    def _to_template(self, marked: str) -> str:
        parts = self._marker.split(TOKEN_PATTERN.sub(lambda match: self._add_secret("token", match[0]), marked))
        return build_template(self._references[int(part)].to_part() if n % 2 else part for n, part in enumerate(parts))

    def _add_secret(self, label: str, value: str) -> str:
        """Return the marker of a new secret for `value`, or `value` if it is blank or contains references."""
        if self._marker.search(value) or not value.strip():
            return value
        draft, flow = self._scope.draft, self._scope.flow
        reusable = find_secret_names(draft.existing_flows.get(flow.id, b""))
        source = draft.generate_secret(f"{self._host or flow.id} {label}", (self._host or flow.id, value), reusable)
        self._scope.warn(f"the credential in `{label}` is now the secret {source.removeprefix('secrets.')}")
        return self._add_marker(NodeReference(source, is_defined=True))

    def _convert_url(self, marked: str) -> str:
        if UNRESOLVED in self._references:  # without its id or filter, a request would address the whole collection
            raise UntranslatableError("its URL reads a value that nothing gives")
        origin = _ORIGIN.match(marked)
        start = origin[3] if origin else re.split("[/?#]", marked)[0]
        used = [self._references[int(number)] for number in self._marker.findall(start)]
        if not all(reference.is_secret for reference in used):
            raise UntranslatableError("a value chooses its host; write the step by hand, with `hosts:`")
        if not origin and not (used and self._marker.match(marked)):
            raise UntranslatableError("its URL does not start with http:// or https://" if marked else "it has no URL")
        labels = self._marker.sub("", start).partition(":")[0].removeprefix("www.").removeprefix("api.").split(".")
        self._host = " ".join(labels[:-1] or labels) if labels[-1].isalpha() else ""
        if origin and origin[2] is not None:
            raise UntranslatableError("its URL holds a user and password; use `basic:` in an `apis` entry")

        def replace_credential(pair: re.Match[str]) -> str:
            name = unquote_plus(pair[1])
            is_secret = is_credential_name(name, in_header_or_url=True)
            return f"{pair[1]}={self._add_secret(name, pair[2])}" if is_secret else pair[0]

        return self._to_template(_QUERY_VALUE.sub(replace_credential, marked))

    def _convert_headers(self, entries: list[JsonObject]) -> dict[str, str]:
        headers: dict[str, str] = {}
        for entry in entries:
            name, value = (entry.get("key") or "").strip(), self._insert_markers((entry.get("value") or "").strip())
            if name and not is_header_name(name):
                raise UntranslatableError(f"`{name}` is not the name of a header")
            for duplicate in [other for other in headers if other.lower() == name.lower()]:
                self._scope.warn(f"the header `{name}` is given twice; the last is kept")
                del headers[duplicate]
            if name.lower() in TRANSPORT_HEADERS:
                self._scope.warn(f"the header `{name}` is left out: it is set when the request is sent")
            elif name and is_credential_name(name, in_header_or_url=True):
                headers[name] = self._to_template(self._replace_header_credential(name, value))
            elif name:
                headers[name] = self._to_template(value)
        return headers

    def _replace_header_credential(self, name: str, value: str) -> str:
        if name.lower() == "cookie" and self._marker.search(value):
            return re.sub(r"([^=; ]+)=([^;]+)", lambda pair: f"{pair[1]}={self._add_secret(pair[1], pair[2])}", value)
        scheme = get_auth_scheme(value)
        label = "token" if value.lower().startswith("bearer") else name.lower().removeprefix("x-")
        return scheme + self._add_secret(label, value.removeprefix(scheme))

    def _convert_body(self, source: str, method: str, headers: dict[str, str]) -> JsonObject:
        if not source.strip():
            return {}
        if method in ("GET", "HEAD"):
            self._scope.warn(f"its body is left out: a {method} request has none")
            return {}
        marked = self._insert_markers(source)
        type_header = next((name for name in headers if name.lower() == "content-type"), "Content-Type")
        media_type = headers.get(type_header, "application/json").lower()
        if media_type.startswith("application/x-www-form-urlencoded"):
            form: dict[str, list[Json]] = {}
            for name, value in parse_qsl(marked.strip(), keep_blank_values=True):
                form.setdefault(self._validate_key(name), []).append(self._convert_json(value, name))
            return {"form": {name: values[0] if len(values) == 1 else values for name, values in form.items()}}
        if "json" in media_type and (value := self._parse_json(marked)) is not None:
            return {"json": self._convert_json(value, "")}
        headers.setdefault(type_header, media_type)
        return {"body": self._to_template(_NAMED_IN_TEXT.sub(self._replace_text_credential, marked))}

    def _replace_text_credential(self, match: re.Match[str]) -> str:
        return match[1] + match[2] + self._add_secret(match[1], match[3]) if is_credential_name(match[1]) else match[0]

    def _parse_json(self, marked: str) -> Json:
        """Parse a JSON body. An unquoted reference keeps its type, so it becomes a tagged object."""
        token = re.compile(rf'"(?:[^"\\]|\\.)*"|{self._marker.pattern}')
        tagged = token.sub(lambda match: match[0] if match[1] is None else f'{{"{self._prefix}": {match[1]}}}', marked)
        try:
            return json.loads(tagged, strict=False)
        except ValueError:
            if self._marker.search(marked):
                raise UntranslatableError("its body should be JSON, and is not") from None
            return None

    def _convert_json(self, value: Json, name: str) -> Json:
        if isinstance(value, dict) and self._prefix in value:
            reference: NodeReference = self._references[value[self._prefix]]
            return None if reference == UNRESOLVED else str(reference.to_expression())
        if isinstance(value, dict):
            return {self._validate_key(key): self._convert_json(entry, key) for key, entry in value.items()}
        if isinstance(value, list):
            return [self._convert_json(entry, name) for entry in value]
        if not isinstance(value, str):
            return value
        if match := self._marker.fullmatch(value.strip()):  # a lone expression would keep its type, and lose the spaces
            reference = self._references[int(match[1])]
            if isinstance(code := reference.to_part(), ExprSource) and not reference.is_secret:
                before, after = value.split(match[0])
                operands = [before and json.dumps(before), code.source, after and json.dumps(after)]
                joined = " ~ ".join(filter(None, operands))
                return str(ExprSource(joined if before or after or reference.is_string else f"{code.source} | string"))
        return self._to_template(self._add_secret(name, value) if is_credential_name(name) else value)

    def _validate_key(self, key: str) -> str:
        if self._marker.search(key):
            raise UntranslatableError("a key of its body is made from a value")
        return key
