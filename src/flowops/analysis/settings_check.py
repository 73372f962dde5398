"""Checks flowops.yaml, and infers the types of `vars` and `secrets`."""

import re

from flowops._utils.json import JSON_TYPE_OF, Json, iter_strings
from flowops.analysis.check_context import ScopedChecker
from flowops.analysis.dependency_tracker import DependencyTracker, ProjectInputs, ProjectSettings
from flowops.analysis.file_context import FileContext
from flowops.analysis.loader import load_model
from flowops.analysis.rule import Rules
from flowops.analysis.secret_uses import SECRET_LOCATIONS, find_leaks
from flowops.diagnostics import Span
from flowops.expr.check import TypeScope
from flowops.expr.types import ANY, NULL, SCALARS, STRING, Type, make_array, make_object, make_union
from flowops.model.settings import Limits, VarSpec
from flowops.source.layout import SETTINGS
from flowops.source.tree import MemoryTree
from flowops.source.yaml.document import SourceDocument
from flowops.steps.kind import TemplateField
from flowops.steps.registry import CONNECTION_TYPES
from flowops.steps.settings_file import Settings
lazy from flowops.analysis.key_fields import USE_RUN_KEY, find_key_fields

_DECLARE_HINT = f"declare it under `{{}}` in {SETTINGS}, which"
# Below the first value no call can succeed; below the second only a trivial one can. These are not constraints of the
# model, because a stored bundle must still load.
_MIN_LIMITS = {"request_bytes": (128, 1024, "B"), "result_bytes": (0, 1024, "B"), "run_timeout": (0, 1, "s")}


def check_settings(content: bytes | None, rules: Rules) -> ProjectSettings:
    checked = ProjectSettings(content)
    loaded = None if content is None else load_model(SourceDocument(SETTINGS, content), Settings, Limits())
    if loaded:
        checked.settings, checked.findings = loaded.model or Settings(), loaded.findings
        is_unusable = loaded.model is None or any(each[0] not in Settings.model_fields for each in loaded.dropped)
        checked.invalid_sections = frozenset(
            Settings.model_fields if is_unusable else (str(each[0]) for each in loaded.dropped)
        )
    settings = checked.settings
    variables = {name: _infer_var_type(var) for name, var in settings.vars.items()}
    checked.names = {
        name: make_object(
            fields, rest=ANY if name in checked.invalid_sections else None, label=_DECLARE_HINT.format(name)
        )
        for name, fields in (("vars", variables), ("secrets", dict.fromkeys(settings.secrets, STRING)))
    }
    if loaded and loaded.model:
        file_ctx = FileContext(
            loaded.document, DependencyTracker(ProjectInputs(MemoryTree({}), checked, rules)), loaded.dropped
        )
        context = ScopedChecker(file_ctx, (), TypeScope(checked.names))
        _check_references(checked, context)
        _check_limits(settings.limits, context)
        checked.findings += file_ctx.locate_findings()
    return checked


def _check_limits(limits: Limits, context: ScopedChecker) -> None:
    for name, (minimum, usable_minimum, unit) in _MIN_LIMITS.items():
        if (value := getattr(limits, name)) < usable_minimum:
            message = (
                f"`limits.{name}` is {value:g}{unit}, so {'every call' if value < minimum else 'most calls'} would fail"
            )
            note = f"use at least {usable_minimum}{unit}; a number without a unit is in bytes or seconds"
            context.report("schema", message, ("limits", name), warning=value >= minimum, note=note)


def _check_references(checked: ProjectSettings, context: ScopedChecker) -> None:
    settings = checked.settings
    for connection in CONNECTION_TYPES.values():
        section = connection.section
        for name, entry in connection.get_entries(settings).items():
            fields = entry.dump()
            keys = {
                key.key_path: key.is_certain
                for field in ("url", "headers", "query")
                for key in find_key_fields(fields.get(field), (field,))
            }
            for path, source in iter_strings(fields, (section, name)):
                if path[2:] in keys:
                    message = f"an idempotency key in `{section}` is the same for every request"
                    context.report("idempotency-key", message, path, warning=not keys[path[2:]], note=USE_RUN_KEY)
                    continue
                context.file_ctx.scan([TemplateField(path, source, secrets=True)], ())
                context.check_field(TemplateField(path, source))
            connection.check(entry, ScopedChecker(context.file_ctx, (section, name), context.scope))
    for problem in find_leaks(context.file_ctx.references):
        context.file_ctx.report(problem)
    plain = {"instructions": settings.instructions, "vars": {name: var.default for name, var in settings.vars.items()}}
    for path, text in iter_strings(plain):
        if secret := re.search(r"\{\{\s*secrets\b", text):
            message = f"`{path[0]}` is not a template, so this secret is not substituted"
            note = f"secrets are read in: {SECRET_LOCATIONS}"
            context.report("secret-leak", message, path, within=Span(*secret.span()), warning=True, note=note)
    for index, rule in enumerate(settings.lint.ignore):
        context.check_name("rule", rule, context.file_ctx.lookups.rules, ("lint", "ignore", index))
    if settings.auth and settings.auth.oidc and (reason := settings.auth.oidc.shared_issuer_error):
        context.report("schema", reason, ("auth", "oidc", "issuer"))
    if settings.auth and "secrets" not in checked.invalid_sections:
        for index, token in enumerate(settings.auth.tokens):
            context.check_name("secret", token.secret, settings.secrets, ("auth", "tokens", index, "secret"))
        if settings.auth.state_key is not None:
            context.check_name("secret", settings.auth.state_key, settings.secrets, ("auth", "state_key"))


def _infer_var_type(var: VarSpec) -> Type:
    if var.env is None:
        return _infer_type(var.default)
    if var.default is None:
        return make_union(STRING, NULL) if "default" in var.model_fields_set else STRING
    return _infer_type(type(var.default)())


def _infer_type(value: Json) -> Type:
    """Infer a value's type, never as a literal, because a flow must stay valid when the value changes."""
    if isinstance(value, dict):
        return make_object({key: _infer_type(item) for key, item in value.items()}, rest=None if value else ANY)
    if isinstance(value, list):
        return make_array(make_union(*map(_infer_type, value)))
    return ANY if value is None else SCALARS[JSON_TYPE_OF[type(value)]]
