"""Changes to the settings and the pins, which tools share."""

from collections.abc import Iterator, Mapping

from pydantic import BaseModel

from flowops._utils.json import Json, JsonObject, to_canonical
from flowops._utils.suggestions import format_choices
from flowops.diff.changes import RuleMessage
from flowops.diff.describe import format_change, iter_edits, quote, summarize_edits
from flowops.diff.normalize import normalize_data, normalize_model
from flowops.diff.revision import SECTIONS, Revision
from flowops.model.auth import Auth
from flowops.model.pin import find_tool_breaks
from flowops.model.settings import VarSpec
from flowops.steps.kinds.mcp import UPSTREAM_TOOL
from flowops.steps.resources import ENV, SECRET, VAR, ResourceRef
from flowops.steps.settings_file import Settings

_COMPARED_FIELDS: JsonObject = dict.fromkeys(("tokens", "required_scopes", "allowed_hosts", "allowed_origins"), True)
_COMPARED_FIELDS["oidc"] = {"issuer", "audience"}


def compare_shared_resources(old: Revision, new: Revision) -> dict[ResourceRef, list[RuleMessage]]:
    """Map each changed connection, var or pinned tool to its changes."""
    changes: dict[ResourceRef, list[RuleMessage]] = {}
    for resource_type, section in SECTIONS.items():
        before, after = getattr(old.settings, section), getattr(new.settings, section)
        for name in before.keys() & after.keys():
            rule = "var-changed" if resource_type == VAR.name else "connection-changed"
            if edits := [(rule, edit) for edit in iter_edits(_dump(before[name]), _dump(after[name]), (section, name))]:
                changes[ResourceRef(resource_type, name)] = edits
    if edit := summarize_edits(list(old.settings.vars), list(new.settings.vars), ("vars",)):
        changes[VAR.make_ref("")] = [("var-changed", f"{edit}, and it reads all of `vars`")]
    for server in (server for server in old.pins.keys() & new.pins.keys() if old.pins[server] is not new.pins[server]):
        before, after = old.pins[server].tools, new.pins[server].tools
        for name in before.keys() & after.keys():
            old_tool, new_tool, label = before[name], after[name], quote(f"{server}.{name}")
            if detail := "; ".join(find_tool_breaks(old_tool, new_tool)) or summarize_edits(
                old_tool.dump(), new_tool.dump()
            ):
                changes[UPSTREAM_TOOL.make_ref(name, server)] = [("pin-changed", f"upstream {label}: {detail}")]
    return changes


def compare_server_settings(old: Revision, new: Revision) -> Iterator[RuleMessage]:
    """Report the changes that belong to no single tool."""
    active_keys = [(side, tool.key) for side in (old, new) for tool in side.tools.values() if tool.active]
    used = {resource for side, key in active_keys for resource in side.get_resources(key)}
    yield from _compare_auth(old.settings.auth or Auth(), new.settings.auth or Auth())
    old_text, new_text = ((side.settings.instructions or "").strip() for side in (old, new))
    if old_text != new_text:
        yield "instructions-changed", f"the server's instructions changed {format_change(old_text, new_text)}"
    for edit in iter_edits(_dump_options(old.settings), _dump_options(new.settings)):
        yield "settings-changed", edit
    for resource_type, section in SECTIONS.items():
        before, after = getattr(old.settings, section), getattr(new.settings, section)
        for name in sorted(before.keys() | after.keys()):
            edit = f"{quote(f'{section}.{name}')} {_describe_presence(name, before, after)}"
            if name in before and name in after:
                edit = summarize_edits(_dump(before[name]), _dump(after[name]), (section, name))
            if edit and (resource_type, name, "") not in used:
                yield "unused-changed", f"{edit}; no tool uses it"
    for name in new.settings.secrets:
        if name not in old.settings.secrets and SECRET.make_ref(name) not in used:
            yield "secret-added", f"the server now needs the secret {quote(name)}"
    for name in sorted(_list_required_variables(new.settings) - _list_required_variables(old.settings)):
        if ENV.make_ref(name) not in used:
            yield "env-added", f"the server now needs the environment variable {quote(name)}"
    for server in sorted(new.pins):
        before, after = (
            {name: tool.dump() for name, tool in side.pins[server].tools.items()} if server in side.pins else {}
            for side in (old, new)
        )
        names = (name for name in sorted(before | after) if UPSTREAM_TOOL.make_ref(name, server) not in used)
        changed_names = (name for name in names if to_canonical(before.get(name)) != to_canonical(after.get(name)))
        if edits := [f"{quote(name)} {_describe_presence(name, before, after)}" for name in changed_names]:
            yield (
                "pin-changed",
                f"in the pin of {quote(server)}, among tools that no flow calls: {format_choices(edits)}",
            )


def _compare_auth(old: Auth, new: Auth) -> Iterator[RuleMessage]:
    if old.requires_token and not new.requires_token:
        return  # `ProjectDiff` reports this, even when the base's settings are unreadable
    if new.requires_token and not old.requires_token:
        yield "auth-tightened", "auth was added: callers over HTTP now need a token"
        return
    before, after = _describe_accepted(old), _describe_accepted(new)
    yield from (("auth-tightened", f"auth no longer accepts {each}") for each in sorted(before - after))
    yield from (("auth-changed", f"auth now accepts {each}") for each in sorted(after - before))
    for scope in sorted(set(new.required_scopes) - set(old.required_scopes)):
        yield "auth-tightened", f"every caller now needs the scope {quote(scope)}"
    for scope in sorted(set(old.required_scopes) - set(new.required_scopes)):
        yield "auth-weakened", f"callers no longer all need the scope {quote(scope)}"
    old_fields, new_fields = (auth.model_dump(mode="json", exclude=_COMPARED_FIELDS) for auth in (old, new))
    if old.oidc and new.oidc:
        yield from _compare_required_claims(*(fields["oidc"].pop("require", {}) for fields in (old_fields, new_fields)))
    else:
        del old_fields["oidc"], new_fields["oidc"]
    yield from (("auth-changed", edit) for edit in iter_edits(old_fields, new_fields, ("auth",)))


def _compare_required_claims(old: JsonObject, new: JsonObject) -> Iterator[RuleMessage]:
    for claim in sorted(old.keys() | new.keys()):
        before, after = (
            set(map(to_canonical, values if isinstance(values, list) else [values]))
            for values in (old.get(claim, []), new.get(claim, []))
        )
        if before != after:
            is_tightened = not before or before - after
            rule = "auth-weakened" if not after else "auth-tightened" if is_tightened else "auth-changed"
            yield rule, f"{quote(f'auth.oidc.require.{claim}')} changed {format_change(old.get(claim), new.get(claim))}"


def _describe_accepted(auth: Auth) -> set[str]:
    """Describe each token, scope, issuer, host and origin that `auth` accepts."""
    accepted = {f"the token {quote(token.secret)}" for token in auth.tokens}
    accepted |= {f"the token {quote(t.secret)} for the scope {quote(s)}" for t in auth.tokens for s in t.scopes}
    accepted |= {f"the host {quote(host)}" for host in auth.allowed_hosts}
    accepted |= {f"the origin {quote(origin)}" for origin in auth.allowed_origins}
    if auth.oidc:
        accepted.add(f"tokens from {quote(auth.oidc.issuer)} for {quote(auth.oidc.audience)}")
    return accepted


def _list_required_variables(settings: Settings) -> set[str]:
    return {var.env for var in settings.vars.values() if var.env and "default" not in var.model_fields_set}


def _dump(model: BaseModel) -> JsonObject:
    if not isinstance(model, VarSpec):
        return normalize_model(model)
    is_required = "default" not in model.model_fields_set  # `default: null` differs from no default
    return {"env": model.env, "default": normalize_data(model.default), "required": is_required}


def _dump_options(settings: Settings) -> JsonObject:
    return {
        "name": settings.name,
        "limits": settings.limits.model_dump(mode="json"),
        "lint": {"ignore": sorted(settings.lint.ignore)},
    }


def _describe_presence(name: str, old: Mapping[str, Json], new: Mapping[str, Json]) -> str:
    return "was added" if name not in old else "was removed" if name not in new else "changed"
