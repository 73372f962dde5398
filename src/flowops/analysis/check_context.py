"""Type-checks the template fields of one part of a file in one scope."""

from collections.abc import Collection, Iterable

from flowops._utils.json import Json, JsonObject
from flowops._utils.suggestions import find_closest, format_choices
from flowops.analysis.facts import ScopedTemplate
from flowops.analysis.file_context import EXPRESSION_USES, FileContext
from flowops.analysis.findings import Problem
from flowops.diagnostics import KeyPath, RuleId, Span
from flowops.expr.check import TypeScope, Use, check_template
from flowops.expr.schemas import find_mismatches
from flowops.expr.types import ANY, Type, get_fields, is_absent, make_literal, make_object, make_tuple, may_be_absent
from flowops.model.base import Model
from flowops.model.pin import Pin
from flowops.model.trigger import Trigger
from flowops.source.layout import SETTINGS
from flowops.source.yaml.document import SourceDocument
from flowops.steps.kind import Callee, ConnectionType, TemplateField
from flowops.steps.settings_file import Settings


class ScopedChecker:
    """Implements `steps.kind.CheckContext`. Key paths are relative to `base`."""

    def __init__(self, file_ctx: FileContext, base: KeyPath, scope: TypeScope, *, quiet: bool = False) -> None:
        self.file_ctx = file_ctx
        self.base = base
        self.scope = scope
        self._quiet = quiet
        self._types: dict[KeyPath, Type] = {}

    @property
    def settings(self) -> Settings:
        return self.file_ctx.lookups.project_settings.settings

    def check_field(self, field: TemplateField) -> Type:
        if not field.is_file:
            found = self._infer_type(field.value, field.path, field.use)
        elif file := self.file_ctx.include_text_file(field.value, (*self.base, *field.path)):
            found = self._check_template(file.text, field.path, field.use, file)[0]
        else:
            found = ANY
        self._types[field.path] = found
        return found

    def check_condition(self, path: KeyPath, source: str) -> bool | None:
        """Narrow the scope to where the condition holds; return its truth value if that is known statically."""
        truth = self._check_template(source, path, "condition", None)[1]
        template = self.file_ctx.parse_template(source, (*self.base, *path), True, None)
        # After a syntax error in a guard, errors in the guarded fields are suppressed.
        self.scope = self.scope.assume(template) if template else self.scope.as_unreachable()
        return truth

    def _infer_type(self, value: Json, path: KeyPath, use: Use) -> Type:
        if isinstance(value, str):
            return self._check_template(value, path, use, None)[0]
        if isinstance(value, dict):
            for key in (key for key in value if "{{" in str(key) or "{%" in str(key)):
                message, note = "a key is used as written, not rendered", "build the object in one `{{ }}`"
                self.report("template-syntax", message, (*path, key), on_key=True, warning=True, note=note)
            return make_object({key: self._infer_type(item, (*path, key), "entry") for key, item in value.items()})
        if isinstance(value, list):
            inner: Use = "text" if use == "text" else "value"
            return make_tuple([self._infer_type(item, (*path, index), inner) for index, item in enumerate(value)])
        return make_literal(value)

    def _check_template(
        self, source: str, path: KeyPath, use: Use, file: SourceDocument | None
    ) -> tuple[Type, bool | None]:
        file_ctx, key_path, is_expression = self.file_ctx, (*self.base, *path), use in EXPRESSION_USES
        if file_ctx.scoped is not None and not self._quiet:
            file_ctx.scoped.append(ScopedTemplate(key_path, source, is_expression, self.scope, file))
        template = file_ctx.parse_template(source, key_path, is_expression, file)
        if template is None:
            return ANY, None
        found, problems, truth = check_template(
            template, self.scope, use, 0 if self._quiet else file_ctx.suggestion_quota
        )
        for p in () if self._quiet else problems:
            within, is_warning = Span(p.start, p.end), p.severity == "warning"
            file_ctx.report(Problem(p.rule, p.message, key_path, False, within, is_warning, p.suggestion, p.note, file))
        return found, truth

    def get_type(self, *path: str | int) -> Type:
        return self._types[path]

    def report(
        self,
        rule: RuleId,
        message: str,
        path: KeyPath = (),
        *,
        on_key: bool = False,
        within: Span | None = None,
        warning: bool = False,
        suggestion: str | None = None,
        note: str | None = None,
    ) -> None:
        if not self._quiet:
            self.file_ctx.report(Problem(rule, message, (*self.base, *path), on_key, within, warning, suggestion, note))

    def check_name(self, noun: str, name: str, choices: Iterable[str], path: KeyPath) -> bool:
        names = choices if isinstance(choices, Collection) else list(choices)
        if name not in names:
            note = f"choose from: {format_choices(names)}" if names else None
            message = f"there is no {noun} `{name}`"
            self.report("unknown-reference", message, path, suggestion=find_closest(name, names), note=note)
        return name in names

    def get_connection[M: Model](self, connection: ConnectionType[M], name: str, path: KeyPath) -> M | None:
        entries, section = connection.get_entries(self.settings), connection.section
        if name not in entries and section not in self.file_ctx.lookups.project_settings.invalid_sections:
            message = f"there is no {connection.resource_type.name} `{name}`"
            note = f"`{section}` in {SETTINGS} has: {format_choices(entries)}"
            self.report("unknown-reference", message, path, suggestion=find_closest(name, entries), note=note)
        return entries.get(name)

    def get_pin(self, server: str, path: KeyPath) -> Pin | None:
        loaded = self.file_ctx.lookups.get_pin(server)
        if loaded is None:
            note = f"run `flowops mcp sync {server}`, and commit the pin"
            self.report("unknown-reference", f"the tools of server `{server}` are not pinned", path, note=note)
        return loaded.pin if loaded else None

    def get_trigger(self, flow: str, trigger: str | None, flow_path: KeyPath, trigger_path: KeyPath) -> Trigger | None:
        """Resolve a trigger's definition. Unlike `get_callee`, this works for a flow in a cycle with this one."""
        loaded = self.file_ctx.lookups.get_flow(flow)
        if loaded is None:
            self.check_name("flow", flow, self.file_ctx.lookups.list_flow_ids(""), flow_path)
        if loaded is None or loaded.model is None or any(each[0] == "triggers" for each in loaded.dropped):
            return None
        names = [each.name for each in loaded.model.triggers]
        if trigger is None and len(names) != 1:
            message = f"`{flow}` has several triggers; name one with `trigger`" if names else f"`{flow}` has no trigger"
            note = f"choose from: {format_choices(names)}" if names else None
            self.report("unknown-reference", message, flow_path, note=note)
            return None
        is_known = trigger is None or self.check_name(f"trigger in `{flow}` named", trigger, names, trigger_path)
        return loaded.model.get_trigger(trigger) if is_known else None

    def get_callee(self, flow: str, trigger: str | None, flow_path: KeyPath, trigger_path: KeyPath) -> Callee | None:
        called = self.get_trigger(flow, trigger, flow_path, trigger_path)
        checked = self.file_ctx.lookups.get_checked_flow(flow)
        return checked.callees.get(called.name) if called and checked else None

    def check_arguments(self, path: KeyPath, schema: JsonObject, target: str, *, null_omits: bool = False) -> None:
        if self.scope.dead:
            return
        for name, actual in get_fields(self._types[path]).items():
            if name in schema.get("required", ()) and may_be_absent(actual) and not is_absent(actual):
                message, note = f"`{name}` may be omitted, but {target} requires it", "give it a `| default(...)`"
                self.report("maybe-absent", message, (*path, name), warning=True, note=note)
        for error in find_mismatches(self._types[path], schema, null_omits=null_omits):
            note = f"{target} takes: {format_choices(error.choices)}" if error.choices else f"in the call to {target}"
            key_path, message = (*path, *error.path), error.message
            self.report("argument", message, key_path, on_key=error.on_key, suggestion=error.suggestion, note=note)
