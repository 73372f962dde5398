"""Serialization of values as YAML."""

import json

import pytest
import yaml
from hypothesis import example, given, settings
from support.in_memory import load_yaml_content
from support.strategies import YAML_VALUES

from flowops.errors import FlowopsError
from flowops.source.yaml.writer import to_yaml


@settings(max_examples=400)
@given(YAML_VALUES)
@example({"k" * 2000: {"é" * 1100: 1}})
@example(["a\n b\n\n# c\n", " a\nb", "a\n\n", "a \n\tb", "---", "a\n---\n..."])
def test_written_value_round_trips(value):
    assert json.dumps(load_yaml_content(to_yaml({"value": value}))) == json.dumps({"value": value})


def test_flow_is_written_in_idiomatic_style():
    flow = {
        "name": "Café",
        "triggers": [{"name": "Get menu", "parameters": {"day": {"type": ["string", "null"], "optional": True}}}],
        "steps": {"menu": {"only": ["Get menu"], "template": "Today:\n{{ input.day }}\n"}},
        "returns": ["{{ steps.menu }}", "word " * 40 + "end"],
    }
    assert to_yaml(flow) == (
        "name: Café\n"
        "triggers:\n"
        "  - name: Get menu\n"
        "    parameters:\n"
        '      day: {type: [string, "null"], optional: true}\n'
        "steps:\n"
        "  menu:\n"
        "    only: [Get menu]\n"
        "    template: |\n"
        "      Today:\n"
        "      {{ input.day }}\n"
        "returns:\n"
        '  - "{{ steps.menu }}"\n'
        f"  - {'word ' * 40}end\n"
    )


def test_yaml_1_1_readers_see_the_same_text():
    value = {"on": ["no", "12:30", "2026-01-01", "02134", "1_000", "0b11", ".inf", "="]}
    assert yaml.safe_load(to_yaml(value)) == value


def test_value_used_twice_gets_no_anchor():
    shared = {"a": [1]}
    assert to_yaml([shared, shared]) == "- a: [1]\n- a: [1]\n"


@pytest.mark.parametrize("value", [float("nan"), float("inf"), 2**70, "\ud800"])
def test_value_that_cannot_round_trip_is_rejected(value):
    with pytest.raises(FlowopsError, match="cannot be written"):
        to_yaml({"value": value})
