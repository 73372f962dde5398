"""A digest of everything that a paused run's steps depend on, so that an approval cannot outlive it."""

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path

from flowops._utils.credentials import get_auth_scheme, is_credential_name
from flowops._utils.json import Json, compute_digest, iter_strings
from flowops.bundle.commands import iter_commands, list_triggers
from flowops.bundle.lockfile import TriggerKey
from flowops.engine.environment import Environment
from flowops.expr.builtins import SETTING_NAMES
from flowops.expr.evaluate import ExprError, render
from flowops.steps.kinds.mcp import UPSTREAM_TOOL
from flowops.steps.registry import CONNECTION_TYPES
from flowops.steps.resources import VAR
from flowops.steps.runtime import StepError
from flowops.steps.template_references import iter_references
lazy from flowops.source.script_index import ScriptIndex

# A fingerprint is computed on the event loop, so its work is bounded.
MAX_LISTED_ENTRIES = 4000
MAX_SCANNED_BYTES = 2**18
MAX_HASHED_BYTES = 2**23
_OPAQUE_VALUE = re.compile(r"(?![./~]|.*://)[^\s=;{]*=*")  # not a path, a URL, a list of settings or a document
_URL_PASSWORD = re.compile(r"(://[^/:@]*):[^/@]*@")
_CODE_NAME = re.compile(
    r"(?i)(\.((ba|z)?sh|py|[cm]?[jt]sx?|rb|p[lm]|php|lua|ps1|sql|awk|jq|go|rs|mk|tf|tfvars|ya?ml|toml|ini|cfg)"
    r"|(make|just|docker|rake)file|package\.json)$"
)


def compute_fingerprint(environment: Environment, key: TriggerKey) -> str:
    """Digest the trigger's flows, connections, pinned tools, vars, scripts, and secrets other than credentials."""
    bundle, settings = environment.bundle, environment.settings
    inputs: list[Json] = []
    definitions: list[Json] = []
    for flow_id, trigger in list_triggers(bundle.flows, key):
        compiled = bundle.flows[flow_id]
        inputs.append(compiled.digest)
        definitions += [step.dump() for step in compiled.flow.steps.values() if step.is_enabled_for(trigger)]
    for resource_type, name, parent in bundle.get_plan(key).resources:
        if connection := CONNECTION_TYPES.get(resource_type):
            definitions.append(connection.get_entries(settings)[name].dump())
            inputs.append(definitions[-1])
        elif resource_type == UPSTREAM_TOOL.name:
            inputs.append(bundle.pins[parent].tools[name].dump())
        elif resource_type == VAR.name:
            inputs.append(environment.vars.found.get(name) if name else environment.vars.found)
    if commands := list(iter_commands(settings, bundle.flows, key, partial(_render_settings, environment))):
        files = _DiskListing(environment.root)
        index = ScriptIndex(files)
        inputs += files.hash_files(sorted({path for command in commands for path in index.find_files(*command)}))
    return compute_digest([*inputs, *_read_settings(environment, definitions)])


def _read_settings(environment: Environment, definitions: Json) -> Iterator[Json]:
    """Yield the vars and secrets that `definitions` read. Rotating a credential changes nothing that was approved."""
    for path, template in iter_strings(definitions):
        for root, name in iter_references(template):
            if root == "vars" and not name:
                yield environment.vars.found
            elif root == "secrets":
                is_credential_field = is_credential_name(str(path[-1]), in_header_or_url="env" not in path)
                for secret in [name] if name else environment.secrets:
                    value = environment.secrets.found.get(secret, "")
                    if not (is_credential_field and _OPAQUE_VALUE.fullmatch(value, len(get_auth_scheme(value)))):
                        yield _URL_PASSWORD.sub(r"\1@", value)


def _render_settings(environment: Environment, template: str) -> str:
    """Render `template` if it reads only vars and secrets; otherwise return it unchanged."""
    if all(root in SETTING_NAMES for root, _ in iter_references(template)):
        with suppress(ExprError, StepError):
            return render(template, environment.context)
    return template


class _DiskListing:
    """The `FileListing` of a served project. Data files are omitted, since other runs write them."""

    prefix = ""

    def __init__(self, root: Path) -> None:
        self._root, self._scan_budget = root, MAX_SCANNED_BYTES
        self.paths: list[str] = []
        directories, entry_budget = [""], MAX_LISTED_ENTRIES
        for directory in directories:  # breadth first, without dependencies and very large directories
            with suppress(OSError), os.scandir(root / directory) as iterator:
                entries = {entry.name: entry for entry in islice(iterator, MAX_LISTED_ENTRIES // 4)}
                if (entry_budget := entry_budget - len(entries) - 1) < 0:
                    break
                if len(entries) < MAX_LISTED_ENTRIES // 4 and "pyvenv.cfg" not in entries:
                    for name, entry in sorted(entries.items()):
                        if entry.is_file():
                            self.paths.append(directory + name)
                        elif entry.is_dir() and name[0] != "." and name not in ("node_modules", "__pycache__"):
                            directories.append(f"{directory}{name}/")

    def find_file(self, path: str) -> str | None:
        return path if os.path.isfile(os.path.join(self._root, path)) else None

    def is_data(self, path: str) -> bool:
        return not (_CODE_NAME.search(path) or (not os.path.isabs(path) and os.access(self._root / path, os.X_OK)))

    def read_link(self, path: str) -> str:
        return ""  # the operating system follows symlinks

    def read_content(self, path: str) -> bytes:
        with suppress(OSError), open(self._root / path, "rb") as file:
            content = file.read(min(self._scan_budget, MAX_SCANNED_BYTES // 4))
            self._scan_budget -= len(content)
            return content
        return b""

    def hash_files(self, paths: list[str]) -> Iterator[Json]:
        """Yield the hash of each file, or its size and modification time if it exceeds the byte budget."""
        byte_budget = MAX_HASHED_BYTES
        for path in paths:
            with suppress(OSError):
                status = (self._root / path).stat()
                if status.st_size > byte_budget:
                    yield path, status.st_size, status.st_mtime_ns
                else:
                    byte_budget -= status.st_size
                    yield path, hashlib.sha256((self._root / path).read_bytes()).hexdigest()
