"""Lists the variables that templates read, for the checks of the step kinds that do I/O."""

from collections.abc import Iterator

from flowops._utils.json import Json, iter_strings
from flowops.expr.builtins import SETTING_NAMES
from flowops.expr.syntax import ExprSyntaxError, Template, parse_template
from flowops.steps.resources import SECRET, VAR, ResourceRef


def try_parse(source: str) -> Template | None:
    """Parse a template; return None on a syntax error, which the check of its field reports."""
    try:
        return parse_template(source)
    except ExprSyntaxError:
        return None


def iter_references(value: Json) -> Iterator[tuple[str, str | None]]:
    """Yield `(variable, first key)` for each reference in the templates of a JSON value."""
    for _, source in iter_strings(value):
        if template := try_parse(source):
            yield from ((reference.root, reference.key) for reference in template.references)


def has_runtime_values(source: str | None) -> bool:
    """Return whether the template reads any variable other than `vars` and `secrets`."""
    return any(root not in SETTING_NAMES for root, _ in iter_references(source))


def list_secret_names(templates: Json) -> list[str]:
    """List the secrets that the templates in a JSON value read."""
    return [name for root, name in iter_references(templates) if root == "secrets" and name]


def uses_secrets(value: Json) -> bool:
    return any(root == "secrets" for root, _ in iter_references(value))


def collect_settings_refs(connection: Json) -> set[ResourceRef]:
    """Collect the secrets and vars that a connection in the settings reads."""
    return {(SECRET if root == "secrets" else VAR).make_ref(key) for root, key in iter_references(connection) if key}
