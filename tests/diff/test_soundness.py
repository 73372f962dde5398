"""When `flowops diff` reports only safe changes, no call on the real engine gains an effect or skips an approval."""

import asyncio
import copy
import json
import random
import re
from datetime import UTC, datetime
from itertools import product
from pathlib import Path

import pytest
from support.in_memory import load_files, to_revision

from flowops.diff.compare import ProjectDiff
from flowops.engine.call_types import CallOptions
from flowops.engine.engine import Engine
from flowops.flowtests.mocks import MockRuntime
from flowops.flowtests.placeholders import PlaceholderFactory

CASES_PER_SEED = 60
ARGUMENT_VALUES = {"force": [True, False], "mode": ["a", "b"], "note": ["n"]}
SCHEMAS = {
    "force": [None, {"const": False, "optional": True}, {"type": "boolean", "optional": True}, {"default": True}],
    "mode": [{"enum": ["a"]}, {"enum": ["a", "b"]}, {"type": "string"}, {"type": "string", "default": "b"}],
    "note": [None, {"const": "n"}, {"type": "string", "optional": True}, {"type": "string", "default": "n"}],
}
SOURCES = ["input.mode", "input['mode']", "input.force | default(0)", "input", "trigger", "vars", "vars.map", "1"]
CONDITIONS = ["not input.force", "input.mode != 'b'", "trigger == 'Main'", "steps.derived", "'note' not in input"]
WRITE_STEPS = {"write", "call.write"}
CALLEE = {
    "triggers": [{"name": "Callee", "as": "internal", "parameters": {"value": {}}}],
    "steps": {"write": {"http": {"url": "https://api.test/", "json": ["{{ input.value }}", "{{ trigger }}"]}}},
    "returns": ["Sent."],
}
TARGET = {"triggers": [{"name": "Target", "parameters": {"value": {}}}], "returns": ["Done."]}
PRIVATE_TEXT = "private-text"


def generate_project(rng):
    """Return a project, as JSON values by path, whose flow passes random sources to a random guard and write."""
    source = f"{{{{ ({rng.choice([*SOURCES, 'steps.derived', 'steps.derived'])}) | tojson }}}}"
    guards = [
        {"ask": "Sure?", "when": rng.choice(CONDITIONS)},
        {"fail": "No.", "when": rng.choice(CONDITIONS)},
        {"value": "{{ 1 // (input.mode == 'b') | int }}"},
        {"template": "Mode: {{ input.mode }}"},
        {"ask": "Sure?"},
        {"value": {"debit": 1, "credit": 2}},
    ]
    writes = [
        ("write", {"http": {"url": "https://api.test/", "json": [source]}}),
        ("write", {"http": {"url": "https://api.test/", "json": [source]}, "read_only": True}),
        ("write", {"http": {"url": f"https://api.test/{source}"}}),
        ("write", {"http": {"url": "https://api.test/", "json": ["{{ steps.guard | tojson }}"]}}),
        ("write", {"command": {"argv": ["tool", "--", source]}, "read_only": rng.choice([True, False])}),
        ("call", {"flow": {"id": "callee", "args": {"value": source}}, "read_only": rng.choice([True, False])}),
    ]
    write_id, write = rng.choice(writes)
    parameters = {name: schema for name, schemas in SCHEMAS.items() if (schema := rng.choice(schemas))}
    flow = {
        "triggers": [
            {"name": "Main", "parameters": parameters, "scopes": rng.choice([[], ["admin"]])},
            {"name": "Other", "parameters": {name: schemas[2] for name, schemas in SCHEMAS.items()}, "active": False},
        ],
        "steps": {
            "derived": {"value": f"{{{{ {rng.choice(SOURCES)} }}}}"},
            "guard": rng.choice(guards),
            write_id: write | {"needs": ["guard"]},
        },
        "returns": ["{{ input.note | default('') }}"],
    }
    action = {"label": "Go", "flow": "target", "args": {"value": source}, "when": rng.choice(CONDITIONS)}
    if rng.random() < 0.3:  # no request: the only effect is a button, or a var in the result
        del flow["steps"][write_id]
        flow["steps"]["guard"] = {"value": 1}
        flow |= rng.choice(
            [
                {"views": [{"layout": "table", "rows": [{"id": 1}], "actions": [action]}]},
                {"returns": ["Public.", {"when": rng.choice(CONDITIONS), "text": "{{ vars.private }}"}]},
            ]
        )
    settings = {"vars": {"a": 1, "private": PRIVATE_TEXT, "map": {"debit": 1, "credit": 2}}}
    return copy.deepcopy(
        {"flows/main.yaml": flow, "flows/callee.yaml": CALLEE, "flows/target.yaml": TARGET, "flowops.yaml": settings}
    )


def edit_project(rng, project):
    project = copy.deepcopy(project)
    main, other = project["flows/main.yaml"]["triggers"]
    name = rng.choice(list(SCHEMAS))
    parameters = {
        key: value for key, value in (main["parameters"] | {name: rng.choice(SCHEMAS[name])}).items() if value
    }
    if rng.random() < 0.15:
        settings = project["flowops.yaml"]["vars"]
        data = rng.choice([settings, settings["map"], project["flows/main.yaml"]["steps"]["guard"].get("value")])
        if isinstance(data, dict):
            first_key = next(iter(data))
            data[first_key] = data.pop(first_key)
        return project
    target, update = rng.choice(
        [
            *[(main, {"parameters": parameters})] * 8,
            (main, {"name": "Renamed", "aliases": ["main"]}),
            (main, {"scopes": []}),
            (other, {"active": True}),
            (project["flows/callee.yaml"]["triggers"][0], {"name": "Renamed"}),
            (project["flowops.yaml"]["vars"], {rng.choice("ab"): 2}),
        ]
    )
    target.update(update)
    return project


async def collect_effects(project):
    """Call each tool with every combination of arguments; return each `(effect, was_approved, scopes, arguments)`.

    An effect is a request, a view's button, or a private var in the result.
    """
    bundle = project.bundle
    environment, steps = PlaceholderFactory(bundle, Path()).get_environment({}), bundle.flows["main"].flow.steps
    mocks = {path: {} for path in WRITE_STEPS if path.split(".")[0] in steps}
    mocks |= {"guard": True} if steps["guard"].ask else {}
    effects = set()
    for tool in (tool for tool in bundle.tools.values() if tool.active and tool.flow == "main"):
        for values in product(*([None, *values] for values in ARGUMENT_VALUES.values())):
            arguments = {name: value for name, value in zip(ARGUMENT_VALUES, values, strict=True) if value is not None}
            runtime = MockRuntime(mocks, datetime(2026, 1, 1, tzinfo=UTC))
            outcome = await Engine(environment, runtime).call(tool.key, arguments, CallOptions(ask=runtime.ask))
            result, requests = json.dumps(outcome.result), runtime.requests
            found = [json.dumps(requests[path]) for path in WRITE_STEPS & requests.keys()]
            found += [PRIVATE_TEXT] * (PRIVATE_TEXT in result) + re.findall(r'"label": "Go".*', result)
            effects |= {(each, "guard" in requests, frozenset(tool.scopes), frozenset(arguments)) for each in found}
    return effects


@pytest.mark.parametrize("seed", range(5))
def test_safe_diff_adds_no_effect_and_skips_no_approval(seed):
    rng, checked_count = random.Random(seed), 0
    for _ in range(CASES_PER_SEED):
        base = generate_project(rng)
        head = edit_project(rng, base)
        sides = [{path: json.dumps(value) for path, value in project.items()} for project in (base, head)]
        old, new = map(load_files, sides)
        if base == head or old.analysis.has_errors or new.analysis.has_errors:
            continue
        changes = ProjectDiff(to_revision(old), to_revision(new)).changes
        if any(change.level != "safe" for change in changes):
            continue
        old_effects, new_effects = asyncio.run(collect_effects(old)), asyncio.run(collect_effects(new))
        for effect, was_approved, scopes, argument_names in new_effects:
            assert any(
                effect == old_effect
                and was_approved >= old_approved
                and scopes >= old_scopes
                and argument_names >= old_names
                for old_effect, old_approved, old_scopes, old_names in old_effects
            ), (effect, base, head)
        checked_count += bool(new_effects)
    assert checked_count > 0
