"""The bundle: one self-contained file with everything that a server runs."""

import json
import re
from contextlib import suppress
from functools import cached_property
from hashlib import sha256
from typing import Final, Literal

from pydantic import ValidationError

from flowops._utils.json import Json, compute_digest
from flowops.bundle.lockfile import Tool, TriggerKey
from flowops.bundle.plan import CompiledFlow, Plan
from flowops.errors import FlowopsError
from flowops.expr.syntax import ExprSyntaxError, parse_template
from flowops.model.base import Model, doc
from flowops.model.pin import Pin
from flowops.steps.settings_file import Settings

VERSION: Final = 1
_LONG_TEMPLATE_LENGTH = 2000
_NOT_PRINTABLE_ASCII = re.compile(rb"[\x7f-\xff]+")


class Bundle(Model):
    """A compiled project: everything that a server needs except secrets and programs."""

    version: Literal[1] = doc("The format of this file.")
    settings: Settings = doc("The settings. They contain secrets' names, never their values.")
    pins: dict[str, Pin] = doc("The pins of the upstream servers, by name.")
    flows: dict[str, CompiledFlow] = doc("By id.")
    tools: dict[str, Tool] = doc("By name, inactive ones included.")

    @cached_property
    def digest(self) -> str:
        """The bundle's digest. Flows cache their own digests, so it is cheap to recompute after an edit."""
        pins = {name: pin.dump() for name, pin in self.pins.items()}
        flows = {flow_id: flow.digest for flow_id, flow in self.flows.items()}
        return compute_digest(
            [self.settings.dump(), pins, flows, {name: tool.key for name, tool in self.tools.items()}]
        )

    @cached_property
    def names(self) -> dict[TriggerKey, str]:
        return {tool.key: name for name, tool in self.tools.items()}

    @cached_property
    def callable(self) -> dict[str, Tool]:
        """The active tools and prompts, by name and by alias."""
        return {alias: tool for name, tool in self.tools.items() if tool.active for alias in (name, *tool.aliases)}

    def get_plan(self, key: TriggerKey) -> Plan:
        return self.flows[key.flow].plans[key.trigger]

    def to_bytes(self) -> bytes:
        content = json.dumps(self.dump(), ensure_ascii=False, separators=(",", ":"), check_circular=False).encode()
        return content[:-1] + _format_trailer(_compute_checksum(content))


def _format_trailer(checksum: object) -> bytes:
    return f',"checksum":{json.dumps(checksum)}}}\n'.encode()


def _compute_checksum(compact_json: bytes) -> str:
    """Compute the digest of the value that `compact_json` encodes, without serializing it again."""

    def escape(run: re.Match[bytes]) -> bytes:
        return json.dumps(run[0].decode(errors="surrogateescape"))[1:-1].encode()

    return sha256(_NOT_PRINTABLE_ASCII.sub(escape, compact_json)).hexdigest()


def _parse_long_templates(flows: Json) -> None:
    """Fill the parse cache, because parsing a long template in its first call would block other callers."""
    values = [part for flow in flows.values() for part in (flow["flow"], flow["files"])]
    for value in values:
        if type(value) is dict:
            values += value.values()
        elif type(value) is list:
            values += value
        elif type(value) is str and len(value) > _LONG_TEMPLATE_LENGTH:
            with suppress(ExprSyntaxError):  # not every string is a template
                parse_template(value)


def read_bundle(content: bytes, name: str) -> Bundle:
    """Parse a bundle, rejecting a truncated or edited one: only what passed the analysis may run."""
    hint = "Rebuild it with `flowops compile`."
    try:
        stored = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise FlowopsError(f"{name} is not a bundle: {error}. {hint}") from error
    if not isinstance(stored, dict) or "flows" not in stored:
        raise FlowopsError(f"{name} is not a bundle. {hint}")
    if stored.get("version") != VERSION:
        raise FlowopsError(f"{name} is a version {stored.get('version')} bundle; this flowops reads version {VERSION}.")
    checksum = stored.pop("checksum", None)
    as_written = content.removesuffix(_format_trailer(checksum)) + b"}"
    if checksum != _compute_checksum(as_written) and checksum != compute_digest(stored):  # ignore changes in whitespace
        raise FlowopsError(f"{name} has changed since it was compiled. {hint}")
    try:
        bundle = Bundle.model_validate(stored)
    except ValidationError as error:
        first = error.errors()[0]
        raise FlowopsError(
            f"{name} is damaged at {'.'.join(map(str, first['loc']))}: {first['msg']}. {hint}"
        ) from error
    _parse_long_templates(stored["flows"])
    return bundle
