"""Per-trigger data that is the same for every call, computed on the trigger's first call."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Self

from flowops._utils.json import Json, JsonObject
from flowops.bundle.lockfile import TriggerKey
from flowops.bundle.plan import PlannedStep
from flowops.engine.arguments import ArgumentValidator
from flowops.engine.environment import Environment
from flowops.engine.results import ResultBuilder
from flowops.expr.evaluate import EvalContext
from flowops.model.modifiers import Repeat, Retry
from flowops.steps.flow_file import Step
from flowops.steps.runtime import StepRun

STEP_TIMEOUT = 30.0
READ_CONCURRENCY = 8


@dataclass(slots=True)
class PreparedStep:
    """A step combined with its plan entry. A slot is read several times faster than a pydantic field."""

    id: str
    definition: Step
    dependencies: list[str]
    writes: bool
    is_external: bool
    nested: bool
    read_only: bool
    is_output_shown: bool  # whether a failed run may show the output
    kind: str
    run: Callable[[Any, StepRun], Awaitable[Json]]
    spec: Any
    when: str | None
    for_each: str | None
    concurrency: int
    repeat: Repeat | None
    retry: Retry | None
    timeout: float | None
    checks_time_slice: bool  # whether an expression or a wait may come between the step's check and an attempt

    @classmethod
    def from_plan(cls, step: Step, planned: PlannedStep) -> Self:
        return cls(
            id=planned.id,
            definition=step,
            dependencies=planned.dependencies,
            writes=planned.writes,
            is_external=planned.external,
            nested=planned.nested,
            read_only=bool(step.read_only),
            is_output_shown=step.share or not planned.private,
            kind=step.kind.name,
            run=step.kind.run,
            spec=step.spec,
            when=step.when,
            for_each=step.for_each,
            concurrency=(step.concurrency or (1 if planned.writes else READ_CONCURRENCY)) if planned.external else 1,
            repeat=step.repeat,
            retry=step.retry,
            # A callee's steps have their own timeouts.
            timeout=step.timeout or (STEP_TIMEOUT if planned.external and not planned.nested else None),
            checks_time_slice=bool(planned.external or step.when or step.repeat or step.retry),
        )


class PreparedTrigger:
    """A trigger's stages, argument validator and result builder."""

    def __init__(self, environment: Environment, key: TriggerKey) -> None:
        compiled, plan = environment.bundle.flows[key.flow], environment.bundle.get_plan(key)
        self.key = key
        self.files = compiled.files
        self.is_external = plan.external
        self.reads_run = compiled.reads_run
        self.stages = [
            [PreparedStep.from_plan(compiled.flow.steps[planned_step.id], planned_step) for planned_step in stage]
            for stage in plan.stages
        ]
        # With at most one step that waits there is nothing to overlap, and a task costs more than a template.
        self.parallel_stages = {
            index for index, stage in enumerate(self.stages) if sum(step.is_external for step in stage) > 1
        }
        self.writes = any(step.writes for stage in self.stages for step in stage)
        self.is_immediate = not self.stages and not self.reads_run
        self.parameters = ArgumentValidator(plan.input_schema)
        self.results = ResultBuilder(compiled, key.trigger, environment)
        self._max_bytes = environment.context.max_bytes
        self._variables: JsonObject = {
            **environment.context.variables,
            "input": None,
            "steps": {},
            "errors": {step_id: [] for step_id in compiled.continuing_steps},
            "trigger": key.trigger,
        }

    def build_context(self, arguments: JsonObject) -> EvalContext:
        """Build a run's initial context. All calls share its `steps` and `errors`, so never mutate those."""
        variables = self._variables.copy()
        variables["input"] = arguments
        return EvalContext(variables, self._max_bytes)
