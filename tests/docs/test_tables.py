"""The generated tables are complete, and the hand-written tables match the product."""

import json
import re

import pytest
from generated import insert_tables
from reference import functions
from reference.keys import render_key_tables
from support.project import REPOSITORY
from walkthrough import list_pages, replay_page

from flowops.compiler.editor_schemas import MODELS, build_editor_schema
from flowops.diff.changes import LEVEL_BY_RULE


def read_page(name):
    return (REPOSITORY / "docs" / name).read_text("utf-8")


@pytest.mark.parametrize("name", MODELS)
def test_every_editor_schema_key_is_documented(name):
    manual = "".join(path.read_text("utf-8") for path in list_pages())
    schema = build_editor_schema(name)
    for model in (schema, *schema["$defs"].values()):
        for key, key_schema in model.get("properties", {}).items():
            assert f"{key}` | {key_schema.get('description', '')}" in manual


def test_defaults_are_rendered_in_source_notation():
    limits = render_key_tables(["ParameterSpec", *(model.__name__ for model in MODELS.values())])["Settings"]
    assert re.search(r"`limits.request_bytes` .* Default: `4MiB`", limits)
    assert re.search(r"`limits.run_timeout` .* Default: `5m`", limits)


def test_filter_without_an_example_stops_the_generator(monkeypatch):
    monkeypatch.delitem(functions.FILTERS, "trim")
    with pytest.raises(SystemExit, match="trim"):
        functions.render_filter_table()


def test_every_diff_rule_is_documented_at_its_level():
    tables = re.findall(r"^\| (Breaking|Review|Safe) \| When \|\n((?:\|.*\n)+)", read_page("review.md"), re.MULTILINE)
    cells = [(level.lower(), row.split("|")[1]) for level, rows in tables for row in rows.splitlines()]
    listed = {rule: level for level, cell in cells for rule in re.findall(r"`(.+?)`", cell)}
    assert listed == LEVEL_BY_RULE


def test_documented_tool_names_match_compiler(project):
    triggers, tools = (
        re.search(rf"\| {row} \| (.*) \|", read_page("flows.md"))[1].split(" | ") for row in ("Trigger", "Tool")
    )
    project.write({"flows/a.yaml": json.dumps({"triggers": [{"name": name} for name in triggers], "returns": ["Hi"]})})
    assert {tool.trigger: f"`{name}`" for name, tool in project.build_bundle().tools.items()} == dict(
        zip(triggers, tools, strict=True)
    )


def test_every_package_is_in_architecture_page():
    packages = {path.parent.name for path in REPOSITORY.glob("src/flowops/*/__init__.py")}
    assert packages == set(re.findall(r"`(\w+)/`", read_page("architecture.md")))


def test_stale_table_or_output_is_rewritten():
    texts = {path.name: path.read_text("utf-8") for path in list_pages()}
    stale = insert_tables(texts | {"settings.md": texts["settings.md"].replace("| `steps` |", "| `stairs` |")})
    assert "| `steps` |" in stale["settings.md"] and "stairs" not in stale["settings.md"]
    assert replay_page("A\n```console\n$ echo new\nold\nolder\n```\nB\n") == "A\n```console\n$ echo new\nnew\n```\nB\n"
