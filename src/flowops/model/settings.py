"""The models of the vars, the linter's settings and the limits in flowops.yaml."""

from typing import Annotated, Any

from pydantic import BeforeValidator

from flowops._utils.json import Json
from flowops.model.base import Bytes, Model, Seconds, doc


class VarSpec(Model):
    """A variable that an environment variable may override."""

    env: str | None = doc("The environment variable to read.", None)
    default: Any = doc("The value if `env` is unset. The variable is parsed as this value's type.", None)


def _as_var(value: Json) -> Json:
    if isinstance(value, dict) and ("env" in value or "default" in value):
        return value
    return value if isinstance(value, VarSpec) else {"default": value}


Var = Annotated[VarSpec, BeforeValidator(_as_var, json_schema_input_type=VarSpec | Any)]


class LintSettings(Model):
    """Settings of the linter."""

    ignore: list[str] = doc("Rules whose warnings are not reported. Errors always are.", list)


class Limits(Model):
    """Limits on source files, requests and runs."""

    file_bytes: Bytes = doc("Maximum size of a source file.", 2**20, gt=0)
    yaml_depth: int = doc("Maximum nesting depth of a YAML file.", 64, ge=1, le=128)
    yaml_nodes: int = doc("Maximum number of nodes in a YAML file, with aliases expanded.", 100_000, ge=1)
    steps: int = doc("Maximum number of steps in a flow.", 1000, ge=1)
    request_bytes: Bytes = doc("Maximum size of a request to the server.", 4 * 2**20, gt=0)
    result_bytes: Bytes = doc("Maximum size of a step's result, or of rendered text.", 16 * 2**20, gt=0)
    for_each_items: int = doc("Maximum number of items in one `for_each`.", 10_000, ge=1)
    run_timeout: Seconds = doc("Maximum duration of a run, excluding waits for the user.", 300.0, gt=0)
    runs_in_flight: int = doc("Maximum number of concurrent runs in one server process.", 1000, ge=1)
