"""The step kinds in `steps/kinds/`, and the connection and resource types that they declare."""

import importlib
import pkgutil
from typing import Any

from flowops.steps import kinds
from flowops.steps.kind import ConnectionType, StepKind
from flowops.steps.resources import ENV, SECRET, VAR, ResourceType

KINDS: dict[str, StepKind[Any]] = {
    kind.name: kind
    for module in pkgutil.iter_modules(kinds.__path__)
    for kind in [importlib.import_module(f"{kinds.__name__}.{module.name}").KIND]
}

_CONNECTIONS = sorted((kind.connection for kind in KINDS.values() if kind.connection), key=lambda each: each.order)
# By the name of the resource type, in the order of the sections in the settings.
CONNECTION_TYPES: dict[str, ConnectionType[Any]] = {each.resource_type.name: each for each in _CONNECTIONS}

RESOURCE_TYPES: dict[str, ResourceType] = {
    each.name: each
    for each in (
        *(SECRET, VAR, ENV),
        *(connection.resource_type for connection in _CONNECTIONS),
        *(resource_type for kind in KINDS.values() for resource_type in kind.resource_types),
    )
}
