"""A project with one flow and one trigger, for tests of step behavior."""

import json
from contextlib import asynccontextmanager
from textwrap import dedent

from flowops.bundle.lockfile import TriggerKey
from flowops.engine.call_types import CallOptions
from support.result import CallResult

KEY = TriggerKey("main", "Go")


class SingleFlow:
    """Writes and calls the flow `main`; `$NAME` in a flow or the settings is replaced by `names[NAME]`."""

    def __init__(self, project, **names):
        self.project = project
        self.names = names

    def substitute(self, text):
        text = dedent(text)
        for name, value in self.names.items():
            text = text.replace(f"${name}", str(value))
        return text

    def write(self, steps, returns="done", parameters="", settings=None):
        """Write the flow with `steps`, and flowops.yaml if `settings` is given."""
        indented = "".join(f"  {line}\n" for line in self.substitute(steps).splitlines())
        trigger = f"triggers: [{{name: Go, description: A test., parameters: {{{parameters}}}}}]"
        files = {"flows/main.yaml": f"{trigger}\nsteps:\n{indented}returns: [{json.dumps(returns)}]\n"}
        self.project.write(files | ({"flowops.yaml": self.substitute(settings)} if settings else {}))
        return self

    def write_step(self, step, output_path="", parameters="", settings=None):
        """Write a flow with one step, `it`, that returns the step's output at `output_path`."""
        return self.write(f"it: {{{step}}}", f"{{{{ steps.it{output_path} }}}}", parameters, settings)

    def call(self, **arguments):
        return self.project.call("go", arguments)

    @asynccontextmanager
    async def open_session(self):
        """Yield an async call function whose calls share one engine and its connections."""
        async with self.project.open_engine() as manager:

            async def call(arguments=None, resume=None, **options):
                outcome = await manager.call(KEY, arguments or {}, CallOptions(**options), resume)
                return CallResult(outcome.result, outcome)

            yield call

    def lint(self):
        """Return `(rule, severity, message)` for each finding."""
        return [(finding["rule"], finding["severity"], finding["message"]) for finding in self.project.lint()]

    def get_resources(self):
        """Return `(resource_type, name)` for each resource in the trigger's plan."""
        return {(resource_type, name) for resource_type, name, _ in self.project.build_bundle().get_plan(KEY).resources}
