"""The `schema` rule's checks that span a whole flow. Model validation reports the rest."""

from collections.abc import Iterator

from flowops.analysis.facts import FlowFacts
from flowops.analysis.findings import Problem
from flowops.analysis.rule import Rule


def check(facts: FlowFacts) -> Iterator[Problem]:
    names: set[str] = set()
    for each in facts.triggers:
        trigger, base = each.trigger, ("triggers", each.index)
        if trigger.name in names:
            yield Problem("schema", f'this flow already has a trigger "{trigger.name}"', (*base, "name"))
        names.add(trigger.name)
        if not trigger.is_served and (trigger.tool or trigger.aliases):
            key = "tool" if trigger.tool else "aliases"
            yield Problem("schema", f"an internal trigger is not served, so it takes no `{key}`", (*base, key), True)
        if trigger.as_ == "prompt":
            if writer := next((step_id for step_id, effects in each.steps.items() if effects.writes), None):
                yield Problem("schema", f"a prompt may not write, but step `{writer}` does", (*base, "as"))
            if any(view.is_enabled_for(trigger.name) for view in facts.flow.views):
                yield Problem("schema", "a prompt cannot show views", (*base, "as"))
            for name, parameter in trigger.parameters.items():
                if parameter.is_required and parameter.type in ("array", "object"):
                    message = f"MCP sends a prompt's arguments as strings, so no client could supply `{name}`"
                    yield Problem("schema", message, (*base, "parameters", name), on_key=True)
        for step_id, effects in each.steps.items():
            for key in ("for_each", "repeat", "retry") if effects.asks else ():
                if getattr(facts.flow.steps[step_id], key) is not None:
                    message = f"this step asks the user, so it cannot have `{key}`; ask once, in a step above"
                    yield Problem("schema", message, ("steps", step_id, key), on_key=True)


RULE = Rule(
    "schema",
    "error",
    "A key, type or default is wrong, or two keys are incompatible.",
    """
The message names the key and lists the valid ones. The rule also enforces that a trigger's name is unique in its
flow, a prompt neither writes, shows views nor requires an array or object, an internal trigger has no tool name, and
no `ask` is in a loop.
""",
    """
triggers: [{name: Greet, descripton: Says hello.}]
returns: [Hello]
""",
    check=check,
)
