"""Convert another MCP client's server configuration to a `servers` entry without literal credentials."""

import json
import re
from collections.abc import Iterator

from pydantic import ValidationError

from flowops._utils.credentials import TOKEN_PATTERN, get_auth_scheme, is_credential_name
from flowops._utils.json import Json, JsonObject
from flowops.errors import FlowopsError
from flowops.expr.syntax import escape
from flowops.importers.names import make_unique, to_identifier
from flowops.steps.kinds.mcp import SERVERS
from flowops.steps.settings_file import Settings

# flowops references, and other clients' syntax: ${NAME}, ${NAME:-default}, ${env:NAME}, ${input:name}.
_REFERENCE = re.compile(
    r"\{\{\s*(?P<section>secrets|vars)\.(?P<own>\w+)\s*\}\}|\$\{(?P<source>env:|input:)?(?P<name>[\w-]+)(?::-(?P<default>[^}]*))?\}"
)
_PAIR = re.compile(r"(?:^|(?<=[?&; ]))([\w.-]+)=([^&;#\s]+)")
_JSON_PAIR = re.compile(r'"([\w.-]+)"\s*:\s*"(?:Bearer |Basic )?((?:[^"\\]|\\.)+)"')
_NAMED_ARGUMENT = re.compile(r"([\w.-]+)(=|: *(?!//))(.+)", re.DOTALL)
_URL_USER = re.compile(r"://(?:[^/@:\s]*:([^/\s]+)|([^/@:\s]{16,}))@")
_RANDOM = r"(?=[\w+=.-]*\d)(?=[\w+=.-]*[A-Za-z])[\w+=.-]*[A-Za-z0-9]{20}[\w+=.-]*"
_URL_KEY = re.compile(rf"(?<=[^/]/)(?:{_RANDOM}|[0-9a-f]{{8}}(?:-[0-9a-f]{{4}}){{3}}-[0-9a-f]{{12}})(?=[/?]|$)")
_NOT_A_CREDENTIAL = re.compile(r"true|false|none|[01]?|(~|\.{0,2})/[\w./ -]+\.\w{1,5}", re.IGNORECASE)


def read_servers(config: Json, name: str | None) -> dict[str, Json]:
    """Return the servers of a client's configuration, or a single server's entry under `name`."""
    match config:
        case {"mcpServers": dict(servers)} | {"servers": dict(servers)} | {"mcp": {"servers": dict(servers)}}:
            pass
        case {"command": str()} | {"url": str()} if name:
            servers = {name: config}
        case _:
            raise FlowopsError("--json needs an object with `mcpServers`, or a NAME and that one server's entry")
    if name is None:
        servers = {key: each for key, each in servers.items() if not (isinstance(each, dict) and each.get("disabled"))}
    elif name in servers or len(servers) == 1:
        servers = {name: servers.get(name, next(iter(servers.values())))}
    else:
        raise FlowopsError(f"--json has no server `{name}`; it has {', '.join(servers) or 'none'}")
    if not servers:
        raise FlowopsError("--json holds no enabled server")
    return {re.sub(r"[^A-Za-z0-9_.-]+", "-", key).strip("-."): entry for key, entry in servers.items()}


class ImportedServer:
    """`entry` goes under `servers`; `secrets` maps each new secret to its literal value, if any."""

    def __init__(self, name: str, config: Json, settings: Settings) -> None:
        self.name = name
        self.secrets: dict[str, str | None] = {}
        self.vars: JsonObject = {}
        self._settings = settings
        if name in SERVERS.get_entries(settings):
            raise FlowopsError(f"the server `{name}` exists already; edit flowops.yaml, or `flowops mcp remove {name}`")
        if not isinstance(config, dict):
            raise FlowopsError(f"the server `{name}` is not an object")
        if "sse" in (config.get("type"), config.get("transport")):
            raise FlowopsError(f"`{name}` uses the retired HTTP+SSE transport; use its Streamable HTTP URL, often /mcp")
        if "envFile" in config:
            raise FlowopsError(
                f"`{name}` has an `envFile`, which flowops does not read; list its variables under `env`"
            )
        self.entry = {key: value for key, value in self._iter_fields(config) if value}
        try:
            Settings.model_validate({SERVERS.section: {name: self.entry}})
        except ValidationError as error:
            reason = error.errors()[0]["msg"].removeprefix("Value error, ")
            raise FlowopsError(f"cannot add the server `{name}`: {reason}") from error

    def _iter_fields(self, config: JsonObject) -> Iterator[tuple[str, Json]]:
        def get(key: str, kind: type) -> Json:
            value = config.get(key) or kind()
            if not isinstance(value, kind):
                raise FlowopsError(f"`{key}` of the server `{self.name}` is not a JSON {type(kind()).__name__}")
            return value

        yield "command", self._to_template(get("command", str))
        args = list(map(_to_string, get("args", list)))
        yield "args", [self._convert_arg(arg, previous) for previous, arg in zip(["", *args], args, strict=False)]
        env = get("env", dict)
        yield "env", {key: self._convert_value(key, _to_string(value), exact=True) for key, value in env.items()}
        yield "cwd", self._to_template(get("cwd", str))
        yield "url", self._to_template(get("url", str) or get("serverUrl", str) or get("httpUrl", str))
        yield "headers", {key: self._convert_value(key, _to_string(raw)) for key, raw in get("headers", dict).items()}

    def _convert_arg(self, argument: str, previous: str) -> str:
        if re.fullmatch(r"-+(?!-|no-)[\w-]+", previous) and _is_secret(previous) and not argument.startswith("-"):
            return self._convert_value(previous, argument)
        if named := _NAMED_ARGUMENT.fullmatch(argument):  # --token=x, KEY=x, Authorization: x
            return named[1] + named[2] + self._convert_arg_value(named[1], named[3])
        return self._convert_value("", argument)

    def _convert_arg_value(self, name: str, value: str) -> str:
        return self._convert_value(name, value) if _is_secret(name) else self._convert_arg(value, "")

    def _convert_value(self, name: str, value: str, *, exact: bool = False) -> str:
        is_secret = _is_secret(name) and not _NOT_A_CREDENTIAL.fullmatch(value)
        scheme = get_auth_scheme(value)
        if _REFERENCE.search(value) or not (is_secret or re.fullmatch(_RANDOM, value.removeprefix(scheme))):
            return self._to_template(value, is_secret=is_secret)
        label = "token" if not name or name.lower() == "authorization" else name
        return scheme + self._add_secret(label, value.removeprefix(scheme), exact=exact)

    def _to_template(self, text: str, *, is_secret: bool = False) -> str:
        spans = [(match.start(), match.end(), "") for match in _REFERENCE.finditer(text)]
        secret_spans = [(*match.span(match.lastindex or 0), "password") for match in _URL_USER.finditer(text)]
        pairs = [*_PAIR.finditer(text), *_JSON_PAIR.finditer(text)]
        secret_spans += [(*match.span(2), match[1]) for match in pairs if _is_secret(match[1])]
        secret_spans += [(*match.span(), "token") for match in TOKEN_PATTERN.finditer(text)]
        secret_spans += [(*match.span(), "key") for match in _URL_KEY.finditer(text) if text.startswith("http")]
        for start, end, label in secret_spans:
            if all(end <= other_start or other_end <= start for other_start, other_end, _ in spans):
                spans.append((start, end, label))
        template, offset = "", 0
        for start, end, label in sorted(spans):
            reference = _REFERENCE.fullmatch(text, start, end)
            is_in_secret = is_secret or any(a <= start < b for a, b, _ in secret_spans)
            if reference:
                expression = self._convert_reference(reference, is_in_secret)
            else:
                expression = self._add_secret(label, text[start:end])
            template, offset = template + escape(text[offset:start]) + expression, end
        return template + escape(text[offset:])

    def _convert_reference(self, match: re.Match[str], is_secret: bool) -> str:
        if match["name"] == "workspaceFolder":
            return "."
        name = match["own"] or match["name"]
        name = name if name.isidentifier() and match["source"] != "input:" else to_identifier(name, "value").upper()
        is_secret = is_secret or _is_secret(name) or name in self._settings.secrets
        if match["section"] == "secrets" or (is_secret and not match["section"]):
            if name not in self._settings.secrets:
                self.secrets.setdefault(name, match["default"] or None)
            return f"{{{{ secrets.{name} }}}}"
        if name not in self._settings.vars:
            self.vars[name] = {"env": name} | ({} if match["default"] is None else {"default": match["default"]})
        return f"{{{{ vars.{name} }}}}"

    def _add_secret(self, label: str, value: str, *, exact: bool = False) -> str:
        name = next((name for name, known in self.secrets.items() if known == value), None)
        if name is None:
            used = {*self._settings.secrets, *self.secrets}
            usable = exact and label.isascii() and label.isidentifier() and label not in used
            name = label if usable else make_unique(to_identifier(f"{self.name} {label}", "secret").upper(), used)
            self.secrets[name] = value
        return f"{{{{ secrets.{name} }}}}"


def _is_secret(name: str) -> bool:
    return is_credential_name(name, in_header_or_url=True) or bool(re.search(r"(?i)(^|[_-])(pat|dsn)$|password$", name))


def _to_string(value: Json) -> str:
    return value if isinstance(value, str) else json.dumps(value)
