"""The flows, settings and notes that an import would add to a project."""

import re
from collections.abc import Mapping, Set
from dataclasses import dataclass, field
from typing import NamedTuple

from flowops._utils.json import Json, JsonObject
from flowops.importers.names import NameAllocator, make_unique, to_file_stem, to_identifier
from flowops.importers.templating import escape_json
from flowops.steps.settings_file import Settings


class ImportNote(NamedTuple):
    """A message for the user about one location in the imported files."""

    location: str  # in the imported files
    message: str
    is_blocking: bool = False  # a node is untranslatable, so a tool is inactive


@dataclass(eq=False)
class FlowDraft:
    """A flow to write. A trigger's `tool` is its requested name; a test without `tool` calls the first trigger."""

    id: str
    location: str
    body: JsonObject = field(default_factory=dict)
    tests: list[JsonObject] = field(default_factory=list)
    test_comments: list[str] = field(default_factory=list)
    notes: list[ImportNote] = field(default_factory=list)
    keeps_tool_names: bool = False  # clients use these names, so `tool:` is written even where it is the default

    def warn(self, message: str, part: str = "", *, is_blocking: bool = False) -> None:
        note = ImportNote(f"{self.location}: {part}" if part else self.location, message, is_blocking)
        if note not in self.notes:
            self.notes.append(note)


@dataclass
class ImportDraft:
    """Everything that an import adds to a project."""

    settings: Settings  # the project's current settings
    existing_flows: Mapping[str, bytes]  # by id
    flows: list[FlowDraft] = field(default_factory=list)
    files: dict[str, str] = field(default_factory=dict)  # other files under flows/, by relative path
    secrets: list[str] = field(default_factory=list)
    vars: JsonObject = field(default_factory=dict)
    apis: JsonObject = field(default_factory=dict)
    notes: list[ImportNote] = field(default_factory=list)
    named_secrets: set[str] = field(default_factory=set)  # those that the imported files reference
    _ids: dict[str, NameAllocator] = field(default_factory=dict)
    _generated_secrets: dict[Json, str] = field(default_factory=dict)

    def add_flow(self, name: str, location: str, directory: str = "") -> FlowDraft:
        stem = self._ids.setdefault(directory, NameAllocator()).allocate(to_file_stem(name, "flow"))
        self.flows.append(FlowDraft(f"{directory}/{stem}" if directory else stem, location))
        return self.flows[-1]

    def warn(self, location: str, message: str) -> None:
        if ImportNote(location, message) not in self.notes:
            self.notes.append(ImportNote(location, message))

    def declare_secret(self, name: str) -> str:
        """Declare the secret, and return the expression that reads it."""
        if name not in self.secrets:
            self.secrets.append(name)
        return f"secrets.{name}"

    def generate_secret(self, label: str, identity: Json, reusable: Set[str]) -> str:
        """Declare one secret for each `identity`, and return the expression that reads it."""
        if identity not in self._generated_secrets:
            # Reusing a project secret that is not in `reusable` would send an existing credential to a new host.
            used = {*self.secrets, *self.named_secrets, *({*self.settings.secrets} - reusable)}
            self._generated_secrets[identity] = make_unique(to_identifier(label, "api").upper(), used)
        return self.declare_secret(self._generated_secrets[identity])


def find_secret_names(content: bytes) -> set[str]:
    return {name.decode() for name in re.findall(rb"\bsecrets\.(\w+)", content)}


def drop_empty(**entries: Json) -> JsonObject:
    """Return the entries whose value is neither None nor empty."""
    return {key: value for key, value in entries.items() if value not in (None, "", [], {})}


def build_fail_step(reason: str) -> JsonObject:
    """Return a `fail` step for an untranslatable node, so that its tool cannot run partially if activated."""
    return {"fail": escape_json(f"Not imported: {reason}")}


def dump_parameters(parameters: dict[str, JsonObject]) -> JsonObject:
    """Shorten each parameter that has only `type` to that type's name."""
    return {name: each["type"] if list(each) == ["type"] else each for name, each in parameters.items()}
