"""The resources that steps use, and how the compiler, the graph and the diff treat each type."""

from typing import NamedTuple


class ResourceRef(NamedTuple):
    """A resource that a step uses. `parent` is an upstream tool's server, or a called flow's trigger."""

    resource_type: str
    name: str
    parent: str = ""


class ResourceType(NamedTuple):
    """A type of resource, which one step kind declares and any may use. Bundles store its `name`."""

    name: str
    is_open_world: bool = True  # a tool that uses one has `openWorldHint`
    is_destination: bool = False  # it receives requests: the graph draws it, and idempotency keys are scoped to it
    added_rule: tuple[str, str] | None = None  # the diff rule for a new one, and its message with `{}` for the name

    def make_ref(self, name: str, parent: str = "") -> ResourceRef:
        return ResourceRef(self.name, name, parent)


# The types that belong to no kind.
SECRET = ResourceType("secret", is_open_world=False, added_rule=("secret-added", "it now uses the secret {}"))
VAR = ResourceType("var", is_open_world=False)
ENV = ResourceType("env", is_open_world=False, added_rule=("env-added", "it now reads the environment variable {}"))
