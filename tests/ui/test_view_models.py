"""The view models and the graph layout of `flowops ui`."""

import itertools
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.large_flow import build_large_flow
from support.ui import REFUND, TABLE, WEATHER

from flowops.errors import FlowopsError
from flowops.ui.layers import GraphTopology
from flowops.ui.layout import compute_layouts
from flowops.ui.project import CanvasProject
from flowops.ui.view_models import build_flow_model, build_project_model


def build_model(project, text):
    project.write({"flows/a.yaml": text})
    return build_flow_model(CanvasProject(project.root).state, "a")


def get_edge_types(model):
    return {(edge["source"], edge["target"]): edge["type"] for edge in model["edges"]}


def test_barriers_create_ordering_edges_and_reads_create_data_edges(project):
    assert get_edge_types(build_model(project, REFUND.replace("API", "https://shop.example"))) == {
        ("triggers/0", "steps/order"): "data",
        ("steps/order", "steps/approval"): "data",
        ("steps/approval", "steps/pay"): "order",
        ("steps/pay", "returns/0"): "data",
    }


def test_needs_and_unread_writes_create_ordering_edges(project):
    flow = """
        triggers: [{name: A, description: A.}]
        steps:
          one: {value: 1}
          two: {value: 2, needs: [one]}
          log: {command: {argv: [date]}}
        returns: ["{{ steps.two }}"]
    """
    assert get_edge_types(build_model(project, flow)) == {
        ("triggers/0", "steps/one"): "order",
        ("steps/one", "steps/two"): "order",
        ("steps/two", "steps/log"): "order",
        ("steps/log", "returns/0"): "order",
        ("steps/two", "returns/0"): "data",
    }


@pytest.mark.parametrize("text", [WEATHER, build_large_flow(200), "name: Nothing yet"], ids=["small", "large", "empty"])
def test_nodes_never_overlap_and_edges_point_forward(project, text):
    model = build_model(project, text)
    for axis, layout in enumerate([model["layouts"]["across"], model["layouts"]["down"]]):
        boxes = layout["boxes"]
        assert set(boxes) == {"add", *(node["id"] for node in model["nodes"])}
        for a, b in itertools.combinations(boxes.values(), 2):
            assert any(a[n] + a[n + 2] <= b[n] or b[n] + b[n + 2] <= a[n] for n in (0, 1))
        assert all(boxes[source][axis] < boxes[target][axis] for source, target in get_edge_types(model))
        returns = [box[1 - axis] for name, box in boxes.items() if name.startswith("returns")]
        assert returns == sorted(returns)


@pytest.mark.parametrize(
    "text",
    [
        "triggers: [1, [], {name: [x]}, {name: A, parameters: 3}]\nsteps: {a: 1, b: {htp: x}, c: }\nreturns: [[], {}]",
        "triggers: x\nsteps: [a]\nreturns: {a: 1}\noutput: 3\nviews: [3, {layout: [x]}, null]",
        'triggers: [{name: A}]\nsteps: {a: {value: "{{ steps.b }}"}, b: {value: "{{ steps.a }}", needs: [b, z]}}',
        "x: &x {returns: [a], steps: {s: {value: 1}}}\n<<: *x\ntriggers: &t [{name: A}]\nviews: *t",
        "- a list",
        "a: [",
    ],
)
def test_broken_flow_still_has_a_card_and_a_canvas(project, text):
    model = build_model(project, text)
    assert model["errors"] > 0
    assert len(model["layouts"]["down"]["paths"]) == len(model["edges"])
    assert [card["id"] for card in build_project_model(CanvasProject(project.root).state)["flows"]] == ["a"]


def test_run_is_rejected_only_with_blocking_errors(project):
    project.write({"flows/a.yaml": TABLE, "flows/b.yaml": "a: [", "flowops.yaml": "colour: red"})
    canvas_project = CanvasProject(project.root)
    with pytest.raises(FlowopsError) as raised:
        canvas_project.build_runnable(canvas_project.state, "a")
    assert {finding["file"] for finding in raised.value.details["findings"]} == {"flowops.yaml"}


@given(st.lists(st.tuples(st.integers(0, 11), st.integers(0, 11)), max_size=30))
def test_no_edge_crosses_node(pairs):
    names = ("t0", "t1", *(f"s{n}" for n in range(8)), "r0", "r1")
    edges = tuple(dict.fromkeys((names[a], names[b]) for a, b in map(sorted, pairs) if a < min(b, 10) and b > 1))
    for layout in compute_layouts(GraphTopology(names[:2], names[2:10], names[10:], edges)).values():
        for path in layout["paths"]:
            numbers = list(map(int, re.findall(r"-?\d+", path)))
            # A curve stays within the box of its points.
            for (x1, y1), (x2, y2) in itertools.pairwise(zip(numbers[::2], numbers[1::2], strict=True)):
                assert 0 <= x2 <= layout["width"]
                assert 0 <= y2 <= layout["height"]
                for x, y, width, height in layout["boxes"].values():
                    assert max(x1, x2) <= x or min(x1, x2) >= x + width or max(y1, y2) <= y or min(y1, y2) >= y + height


@pytest.mark.anyio
@pytest.mark.parametrize("link", ["flows/other.yaml", "flows/more"])
async def test_repaired_symlink_is_detected(project, tmp_path_factory, link):
    external_directory, is_file = tmp_path_factory.mktemp("outside"), link.endswith(".yaml")
    (project.root / link).symlink_to(external_directory / "a.yaml" if is_file else external_directory)
    canvas_project = CanvasProject(project.root)
    broken = canvas_project.state
    assert broken.analysis.has_errors
    await canvas_project.refresh()
    assert canvas_project.state is broken
    (project.root / link).unlink()
    project.write({link if is_file else f"{link}/a.yaml": WEATHER})
    await canvas_project.refresh()
    assert not canvas_project.state.analysis.has_errors
