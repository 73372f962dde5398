"""Builds `apis` entries: a base URL, and a security scheme whose credentials are secrets."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import urljoin

from flowops._utils.json import Json, JsonObject, to_file_bytes
from flowops.expr.syntax import escape
from flowops.importers.client_compat import is_header_name
from flowops.importers.draft import ImportDraft, find_secret_names
from flowops.importers.names import NameAllocator, to_identifier
from flowops.importers.openapi.document import SCHEME, OpenApiSpec, Operation, UnresolvedError
from flowops.importers.templating import ExprSource
from flowops.steps.kinds.http.connection import APIS

BASE_URL = re.compile(r"https?://[^/?#{}@\s]+(/[^?#{}\s]*)?", re.IGNORECASE)
_USER_INFO = re.compile(r"(?<=://)[^/@]*@")


class ApiConnection(NamedTuple):
    """A base URL and the names of the security schemes used with it."""

    url: str
    schemes: tuple[str, ...]


class ConnectionBuilder:
    """Creates one `apis` entry per combination of server and security schemes."""

    def __init__(
        self, spec: OpenApiSpec, operations: Sequence[Operation], name: str, url: str | None, draft: ImportDraft
    ) -> None:
        self._spec, self._name, self._url, self._draft = spec, name, url, draft
        self._schemes = self._read_schemes()
        self.has_schemes = any(map(self._get_security, operations))
        # Unselected operations count too, so that a later import finds the same entries.
        requirements = (*self._get_supported(operation) for operation in operations)
        self._use_counts = Counter(map(tuple, filter(None, requirements)))
        counts = Counter(self._select_connection(operation) for operation in operations)
        self._authenticated: dict[str, ApiConnection] = {}
        for connection, _ in counts.most_common():
            if connection.schemes:
                self._authenticated.setdefault(connection.url, connection)
        self._names: dict[ApiConnection, str] = {}
        names = NameAllocator()
        for connection in dict.fromkeys(self._resolve_shared(each) for each, _ in counts.most_common()):
            main = next(iter(self._names), connection)
            suffix = " ".join(connection.schemes) if connection.schemes != main.schemes else ""
            self._names[connection] = names.allocate(to_identifier(f"{name} {suffix}", "api"))
        entries = [api.dump() for key, api in APIS.get_entries(draft.settings).items() if key in self._names.values()]
        flows = [content for id_, content in draft.existing_flows.items() if entries and id_.startswith(f"{name}/")]
        self._existing_secrets = find_secret_names(b"\n".join([to_file_bytes(entries), *flows]))

    def resolve_api(self, operation: Operation) -> tuple[str, str | None]:
        """Return the entry's name and, if it cannot authenticate `operation`, the reason."""
        connection = self._resolve_shared(self._select_connection(operation))
        name = self._names[connection]
        if name not in self._draft.apis:
            self._draft.apis[name] = self._build_entry(connection, name)
        if oauth := self._draft.apis[name].get("oauth"):
            required = next((each for each in self._get_security(operation) if tuple(each) == connection.schemes), {})
            if scopes := {escape(scope) for scopes in required.values() for scope in scopes or ()}:
                oauth["scopes"] = sorted({*oauth.get("scopes", ()), *scopes})
        if self._get_security(operation) and not self._get_supported(operation):
            return name, f"its security scheme `{'`, `'.join(self._get_security(operation)[0])}` has no translation"
        return name, None

    def declare_secret(self, label: str) -> str:
        label = to_identifier(label, "key")
        source = self._draft.generate_secret(f"{self._name} {label}", (self._name, label), self._existing_secrets)
        return str(ExprSource(source))

    def _read_schemes(self) -> dict[str, JsonObject]:
        """Return the supported security schemes by name."""
        schemes = {}
        for name, raw_scheme in ((self._spec.root.get("components") or {}).get("securitySchemes") or {}).items():
            try:
                scheme = self._spec.resolve(raw_scheme, SCHEME, f"{self._spec.path}: security scheme `{name}`")
            except UnresolvedError:
                continue
            location, key = scheme.get("in"), scheme.get("name", "")
            can_send = is_header_name(key) if location in ("header", "cookie") else location == "query" and key
            is_key = scheme["type"] == "apiKey" and can_send
            is_http = scheme["type"] == "http" and scheme.get("scheme", "").lower() in ("basic", "bearer")
            if is_key or is_http or scheme["type"] in ("oauth2", "openIdConnect"):
                schemes[name] = scheme
        return schemes

    def _get_security(self, operation: Operation) -> list[JsonObject]:
        own = operation.spec.get("security")
        return list(own if own is not None else self._spec.root.get("security") or ())

    def _get_supported(self, operation: Operation) -> list[JsonObject]:
        """Return the supported security requirements; two schemes cannot share the Authorization header."""
        known = (option for option in self._get_security(operation) if all(name in self._schemes for name in option))
        return [option for option in known if sum(_get_auth_kind(self._schemes[name]) != "key" for name in option) < 2]

    def _select_connection(self, operation: Operation) -> ApiConnection:
        def rank(schemes: tuple[str, ...]) -> tuple[int, bool, bool]:
            used = [self._schemes[name] for name in schemes]
            return (
                self._use_counts[schemes],
                not any(map(_needs_user_login, used)),
                "basic" not in map(_get_auth_kind, used),
            )

        schemes = max(map(tuple, self._get_supported(operation)), key=rank, default=())
        servers = operation.spec.get("servers") or operation.path_item.get("servers")
        default_url = _build_base_url(self._spec.root.get("servers"))
        url = _build_base_url(servers) if servers else default_url
        return ApiConnection(self._url if self._url and (url == default_url or not default_url) else url, schemes)

    def _resolve_shared(self, connection: ApiConnection) -> ApiConnection:
        """Map an unauthenticated connection to its server's most common entry."""
        return connection if connection.schemes else self._authenticated.get(connection.url, connection)

    def _build_entry(self, connection: ApiConnection, name: str) -> JsonObject:
        entry: JsonObject = {"url": escape(connection.url)}
        location = str(self._spec.path)
        if not BASE_URL.fullmatch(connection.url):
            entry["url"] = self._declare_var(f"{name}_url")
            ending = f", ending in `{connection.url}`," if connection.url.startswith("/") else ""
            message = f"it has no absolute server URL: set one{ending} in ${name.upper()}_URL, or use --url"
            self._draft.warn(location, message)
        for scheme_name in connection.schemes:
            scheme = self._schemes[scheme_name]
            # One API's schemes of the same kind have different credentials.
            is_unique = sum(_get_auth_kind(other) == _get_auth_kind(scheme) for other in self._schemes.values()) == 1
            self._add_auth(entry, scheme, "" if is_unique else scheme_name, name, connection.url)
            if _needs_user_login(scheme):
                message = f"`{scheme_name}` needs a user login; get a token that way, and set it as the secret"
                self._draft.warn(location, message)
        return entry

    def _add_auth(self, entry: JsonObject, scheme: JsonObject, prefix: str, api: str, url: str) -> None:
        def make_secret(label: str) -> str:
            return self.declare_secret(f"{prefix} {label}")

        match _get_auth_kind(scheme):
            case "basic":
                entry["basic"] = {"user": make_secret("user"), "password": make_secret("password")}
            case "client":
                token_url = scheme["flows"]["clientCredentials"]["tokenUrl"]
                is_absolute = BASE_URL.match(token_url := urljoin(f"{url}/", token_url))
                entry["oauth"] = {
                    "token_url": escape(token_url) if is_absolute else self._declare_token_url(api, token_url),
                    "client_id": make_secret("client id"),
                    "client_secret": make_secret("client secret"),
                }
            case "bearer":
                entry.setdefault("headers", {})["Authorization"] = f"Bearer {make_secret('token')}"
            case _:
                key = self.declare_secret(prefix or ("key" if "api" in self._name.split("_") else "api key"))
                values = entry.setdefault("query" if scheme["in"] == "query" else "headers", {})
                if scheme["in"] == "cookie":
                    cookies = [values.get("Cookie"), f"{escape(scheme['name'])}={key}"]
                    values["Cookie"] = "; ".join(filter(None, cookies))
                else:
                    values[scheme["name"]] = key

    def _declare_token_url(self, api: str, relative: str) -> str:
        message = f"its token URL `{relative}` is relative: set the absolute URL in ${api.upper()}_TOKEN_URL"
        self._draft.warn(str(self._spec.path), message)
        return self._declare_var(f"{api}_token_url")

    def _declare_var(self, name: str) -> str:
        """Declare a var that is read from the environment, and return its template."""
        self._draft.vars[name] = {"env": name.upper()}
        return str(ExprSource(f"vars.{name}"))


def _get_auth_kind(scheme: JsonObject) -> str:
    if scheme["type"] == "apiKey":
        return "key"
    if scheme["type"] == "http":
        return str(scheme["scheme"].lower())
    return "client" if (scheme.get("flows") or {}).get("clientCredentials", {}).get("tokenUrl") else "bearer"


def _needs_user_login(scheme: JsonObject) -> bool:
    return scheme["type"] != "http" and _get_auth_kind(scheme) == "bearer"


def _build_base_url(servers: Json) -> str:
    """Return the first server's URL, as https if that is listed too, with variable defaults and no credentials."""
    urls = []
    for server in servers or ():
        url = server["url"].strip()
        for name, variable in (server.get("variables") or {}).items():
            url = url.replace(f"{{{name}}}", str(variable.get("default", f"{{{name}}}")))
        urls.append(_USER_INFO.sub("", f"https:{url}" if url.startswith("//") else url).rstrip("/"))
    first = next(iter(urls), "")
    return secure if (secure := first.replace("http://", "https://", 1)) in urls else first
