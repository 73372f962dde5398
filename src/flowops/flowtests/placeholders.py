"""Placeholder vars and secrets for tests. The environment is never read, so results are reproducible."""

import re
from collections.abc import Iterator
from pathlib import Path

from flowops._utils.json import Json, JsonObject
from flowops.bundle.format import Bundle
from flowops.engine.environment import Environment

_STARTS_WITH_NAME = re.compile(r"\s*\{\{\s*((?:vars|secrets)\.\w+)\s*\}\}")


class PlaceholderFactory:
    """Builds test environments with a placeholder for each secret and each var without a default."""

    def __init__(self, bundle: Bundle, root: Path) -> None:
        self._bundle, self._root = bundle, root
        settings = bundle.settings
        unset = [name for name, var in settings.vars.items() if "default" not in var.model_fields_set]
        urls = set(_find_url_variables(bundle)) if unset or settings.secrets else set()

        def make_placeholder(kind: str, name: str) -> str:
            value = f"{kind}-{name}".lower().replace("_", "-")
            return f"https://{value}.invalid" if f"{kind}s.{name}" in urls else value

        self._secrets = {name: make_placeholder("secret", name) for name in settings.secrets}
        self._vars = {name: make_placeholder("var", name) for name in unset}
        self._default_environment = self._build_environment({})

    def get_environment(self, variables: JsonObject) -> Environment:
        return self._build_environment(variables) if variables else self._default_environment

    def _build_environment(self, variables: JsonObject) -> Environment:
        environment = Environment(self._bundle, self._root, self._secrets)
        environment.vars.found.update(self._vars | variables)
        environment.vars.missing.clear()
        return environment


def _find_url_variables(bundle: Bundle) -> Iterator[str]:
    """Yield the vars and secrets that start a URL, whose placeholders must be valid URLs."""
    yield from _iter_url_prefixes("", bundle.settings.dump())
    for compiled in bundle.flows.values():
        for step in compiled.flow.steps.values():
            for slot in step.kind.list_fields(step.spec):
                if slot.secrets and slot.path:
                    yield from _iter_url_prefixes(str(slot.path[-1]), slot.value)


def _iter_url_prefixes(key: str, value: Json) -> Iterator[str]:
    if isinstance(value, dict):
        for inner_key, inner in value.items():
            yield from _iter_url_prefixes(inner_key, inner)
    elif key.endswith("url") and isinstance(value, str) and (start := _STARTS_WITH_NAME.match(value)):
        yield start[1]
