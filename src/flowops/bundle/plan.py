"""The execution plans that the bundle stores. An alias is the stored key of a field."""

from functools import cached_property

from flowops._utils.json import JsonObject, compute_digest
from flowops.model.base import Model, doc
from flowops.steps.flow_file import Flow


class PlannedStep(Model):
    """A step's dependencies and effects under one trigger."""

    id: str = doc("The step's id.")
    dependencies: list[str] = doc("Its dependencies within the same stage.", alias="waits")
    writes: bool = doc("Whether it has side effects.")
    asks: bool = doc("Whether it, or a flow that it calls, asks the user.")
    external: bool = doc("Whether it waits for external I/O or a timer.", alias="outside")
    nested: bool = doc("Whether it only runs other flows' steps.")
    private: bool = doc("Whether its output derives from more than the caller's input and the flow's source.")


class Plan(Model):
    """The execution plan of one trigger."""

    stages: list[list[PlannedStep]] = doc("Run in order. A barrier has its own stage; dependencies come first.")
    input_schema: JsonObject = doc("The JSON Schema of the trigger's arguments.")
    external: bool = doc("Whether any step waits for external I/O or a timer.", alias="outside")
    resources: list[list[str]] = doc(
        "The resources that it and its callees use, each as [type, name, parent].", alias="reach"
    )


class CompiledFlow(Model):
    """A flow with its included files and the plan of each trigger."""

    flow: Flow = doc("The flow as written.")
    files: dict[str, str] = doc("Included files, by the path in the flow. Media are base64-encoded.")
    plans: dict[str, Plan] = doc("By trigger name.")
    reads_run: bool = doc("Whether it reads a variable of the run, such as `now`.")

    @cached_property
    def digest(self) -> str:
        """The flow's digest, stable across releases so that a paused run survives an upgrade."""
        return compute_digest(self.dump())

    @cached_property
    def continuing_steps(self) -> list[str]:
        """The ids of the steps with `on_error: continue`, which have an entry in `errors`."""
        return [step_id for step_id, step in self.flow.steps.items() if step.on_error == "continue"]
