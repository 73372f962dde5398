"""A bundle together with its runtime configuration: root directory, vars and secrets."""

import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from flowops._utils.json import JSON_TYPE_OF, Json, check_depth
from flowops.bundle.format import Bundle
from flowops.engine.redaction import Redactor
from flowops.expr.evaluate import EvalContext
from flowops.expr.types import KIND_NAMES
from flowops.model.settings import VarSpec
from flowops.steps.runtime import StepError
from flowops.steps.template_references import list_secret_names


class _UnsetValueError(Exception):
    pass


class SettingValues(Mapping[str, Json]):
    """Vars or secrets. Reading a missing one fails the step, so no request is sent without it."""

    def __init__(self) -> None:
        self.found: dict[str, Json] = {}
        self.missing: dict[str, str] = {}

    def __getitem__(self, name: str) -> Json:
        if name in self.missing:
            raise StepError(self.missing[name])
        return self.found[name]

    def __contains__(self, name: object) -> bool:
        return name in self.found

    def __iter__(self) -> Iterator[str]:
        return iter(self.found)

    def __len__(self) -> int:
        return len(self.found)


class Environment:
    """A bundle with its vars and secrets read from `environ`."""

    def __init__(
        self, bundle: Bundle, root: Path, environ: Mapping[str, str] = os.environ, redactor: Redactor | None = None
    ) -> None:
        self.bundle = bundle
        self.settings = bundle.settings
        self.root = root
        self.vars, self.secrets = SettingValues(), SettingValues()
        for name, var in self.settings.vars.items():
            try:
                self.vars.found[name] = _read_var(var, environ)
            except _UnsetValueError as reason:
                self.vars.missing[name] = f"the var {name} {reason}"
        for name in self.settings.secrets:
            try:
                self.secrets.found[name] = _read_secret(name, environ)
            except _UnsetValueError as reason:
                self.secrets.missing[name] = f"the secret {name} {reason}"
        self.missing = [*self.secrets.missing.values(), *self.vars.missing.values()]
        self.redactor = redactor or Redactor()
        self.redactor.add_secrets(self.secrets.found.values())
        variables = {"vars": self.vars if self.vars.missing else self.vars.found, "secrets": self.secrets}
        self.context = EvalContext(variables, self.settings.limits.result_bytes)
        self._credentials: dict[tuple[str, str], list[str]] = {}

    def get_credentials(self, section: str, name: str) -> list[str]:
        """Return the values of the secrets that the connection `name` in `section` of the settings reads."""
        if (section, name) not in self._credentials:
            names = list_secret_names(getattr(self.settings, section)[name].dump())
            self._credentials[section, name] = [self.secrets[secret] for secret in names if secret in self.secrets]
        return self._credentials[section, name]


def _read_secret(name: str, environ: Mapping[str, str]) -> str:
    if value := environ.get(name):
        return value
    if not (path := environ.get(f"{name}_FILE")):
        raise _UnsetValueError(f"is not set: give ${name}, or a file at ${name}_FILE")
    try:
        value = Path(path).read_text(encoding="utf-8-sig").rstrip("\n")
    except (OSError, UnicodeDecodeError) as error:
        reason = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
        raise _UnsetValueError(f"cannot be read from ${name}_FILE: {reason}") from error
    if not value:
        raise _UnsetValueError(f"is empty in the file at ${name}_FILE")
    return value


def _read_var(var: VarSpec, environ: Mapping[str, str]) -> Json:
    text = environ.get(var.env) if var.env else None
    if text is None:
        if "default" not in var.model_fields_set:
            raise _UnsetValueError(f"is not set: give ${var.env}")
        return var.default
    expected_type = type(var.default)
    if var.default is None or expected_type is str:
        return text
    try:
        value = check_depth(json.loads(text.lower() if expected_type is bool else text, parse_constant=str))
    except ValueError, RecursionError:
        value = text
    if type(value) is not expected_type and (expected_type, type(value)) != (float, int):
        raise _UnsetValueError(
            f"must be {KIND_NAMES[JSON_TYPE_OF[expected_type]]}, like its default, but ${var.env} is not"
        )
    return value
