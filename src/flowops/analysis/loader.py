"""Loads a YAML file into a model. Invalid nodes are reported and dropped, so that the rest can be checked."""

from collections.abc import Callable
from dataclasses import dataclass, field

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails
from yaml import ScalarNode

from flowops._utils.json import Json, get_at_path
from flowops.analysis.findings import MAX_FINDINGS, Problem, locate, make_file_finding, make_finding
from flowops.diagnostics import Finding, KeyPath, Span
from flowops.model.settings import Limits
from flowops.source.yaml.document import SourceDocument
from flowops.source.yaml.loader import DuplicateKeysError, YamlError, load_yaml
lazy from flowops.analysis.schema_messages import describe_invalid_value, describe_unknown_key


@dataclass(eq=False, repr=False)
class LoadResult[M: BaseModel]:
    """A loaded file. If there are findings, `model` is partial: it may be checked, but must never run."""

    document: SourceDocument
    model: M | None = None
    findings: list[Finding] = field(default_factory=list)
    dropped: set[KeyPath] = field(default_factory=set)

    @property
    def is_complete(self) -> bool:
        return self.model is not None and not self.dropped


def check_file_size(document: SourceDocument, limits: Limits) -> str | None:
    if len(document.content) <= limits.file_bytes:
        return None
    return f"{document.path} is larger than {limits.file_bytes:,} bytes (limits.file_bytes)"


def load_model[M: BaseModel](
    document: SourceDocument,
    model: type[M],
    limits: Limits,
    get_placeholder: Callable[[KeyPath], Json] = lambda _: None,
) -> LoadResult[M]:
    """Load and validate `document`; `get_placeholder` supplies values for invalid nodes that must not be dropped."""
    loaded: LoadResult[M] = LoadResult(document)
    if message := check_file_size(document, limits):
        loaded.findings.append(make_file_finding(document.path, "yaml", message))
        return loaded
    try:
        data = load_yaml(document, max_depth=limits.yaml_depth, max_nodes=limits.yaml_nodes)
    except YamlError as error:
        for problem in error.problems[:MAX_FINDINGS]:
            span = Span(problem.offset, problem.offset + problem.length)
            loaded.findings.append(make_finding(document, span, Problem("yaml", problem.message)))
        if not isinstance(error, DuplicateKeysError):
            return loaded
        data, loaded.dropped = error.value, error.paths
    recovery = _ValidationRecovery(loaded, model, data, get_placeholder)
    while loaded.model is None:
        try:
            loaded.model = model.model_validate(data)
        except ValidationError as error:
            if not recovery.repair(error.errors(include_url=False)):
                break
    return loaded


class _ValidationRecovery[M: BaseModel]:
    def __init__(
        self, loaded: LoadResult[M], model: type[M], data: Json, get_placeholder: Callable[[KeyPath], Json]
    ) -> None:
        self._loaded = loaded
        self._model = model
        self._data = data
        self._get_placeholder = get_placeholder
        self._replaced: set[KeyPath] = set()

    def repair(self, errors: list[ErrorDetails]) -> bool:
        """Repair the data, least invasive repair first; return whether to validate it again."""
        if sum(self._coerce_to_string(error) for error in errors if error["type"] == "string_type"):
            return True
        if unknown := [error for error in errors if error["type"] == "extra_forbidden"]:
            for error in unknown[:MAX_FINDINGS]:
                self._repair_key(error["loc"])
        else:
            invalid = [(error, self._trim_to_existing(error["loc"])) for error in errors[:MAX_FINDINGS]]
            for error, path in invalid:
                is_consequence = error["type"] in ("missing", "value_error") and self._has_repair_below(path)
                if not is_consequence and path not in self._loaded.document.corrected_keys:
                    self._report(describe_invalid_value(self._model, error, path))
            is_key_invalid = {path: "[key]" in error["loc"] for error, path in reversed(invalid)}
            if not all(self._drop_node(*entry) for entry in is_key_invalid.items()):
                return False
        return len(self._loaded.findings) < MAX_FINDINGS

    def _report(self, problem: Problem) -> None:
        finding = locate(self._loaded.document, problem)
        if finding not in self._loaded.findings:  # an error in an anchor recurs at each alias
            self._loaded.findings.append(finding)

    def _get_value(self, path: KeyPath) -> Json:
        return get_at_path(self._data, path)

    def _trim_to_existing(self, path: KeyPath) -> KeyPath:
        value = self._data
        for depth, part in enumerate(path):
            in_list = isinstance(value, list) and isinstance(part, int) and part < len(value)
            if not in_list and not (isinstance(value, dict) and part in value):
                return path[:depth]
            value = value[part]
        return path

    def _has_repair_below(self, path: KeyPath) -> bool:
        return any(repaired[: len(path)] == path for repaired in self._loaded.dropped)

    def _coerce_to_string(self, error: ErrorDetails) -> bool:
        """Replace a number with its source text where a string is expected, so `1.10` becomes "1.10"."""
        path = self._trim_to_existing(error["loc"])
        value = self._get_value(path)
        is_string_list = isinstance(value, list) and path[-1:] in (("enum",), ("examples",), ("default",))
        changed = False
        for item_path in [(*path, index) for index in range(len(value))] if is_string_list else [path]:
            if item_path and isinstance(self._get_value(item_path), int | float):
                node = self._loaded.document.find(item_path)[1]
                if isinstance(node, ScalarNode):
                    self._get_value(item_path[:-1])[item_path[-1]] = node.value
                    changed = True
        return changed

    def _repair_key(self, path: KeyPath) -> None:
        siblings = self._get_value(path[:-1])
        problem = describe_unknown_key(self._model, path, siblings)
        self._report(problem)
        value = siblings.pop(path[-1])
        if problem.suggestion:
            siblings[problem.suggestion] = value
            self._loaded.document.corrected_keys[*path[:-1], problem.suggestion] = str(path[-1])
        else:
            self._loaded.dropped.add(path)

    def _drop_node(self, path: KeyPath, is_key_invalid: bool) -> bool:
        if self._trim_to_existing(path) != path:
            return True  # an ancestor was already dropped
        while path:
            placeholder = None if is_key_invalid or path in self._replaced else self._get_placeholder(path)
            container = self._get_value(path[:-1])
            if placeholder is not None:
                container[path[-1]] = placeholder
                self._replaced.add(path)
            elif isinstance(container, dict):
                del container[path[-1]]
            else:
                path = path[:-1]  # removing an array element would shift the indexes of the others
                continue
            self._loaded.dropped.add(path)
            return True
        return False
